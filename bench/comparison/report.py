"""The results of comparisons, as a Markdown table and as JSON."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Row:
    workload: str
    figure: str
    against: str = ""
    their_figure: str = ""
    ratio: str = ""
    charted: float | None = None  # the ratio, if it is against the workload's fastest peer

    def cells(self) -> list[str]:
        return [self.workload, self.figure, self.against, self.their_figure, self.ratio]


@dataclass
class Report:
    """Of one run of bench/compare."""

    workloads: list[str]
    hardware: str
    method: str
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def as_json(reports: list[Report]) -> str:
    return json.dumps([asdict(report) for report in reports], indent=1) + "\n"


def is_well_formed(report: Report) -> bool:
    cells = [cell for row in report.rows for cell in row.cells()]
    lists = [report.workloads, report.notes, report.failed, [report.hardware, report.method], cells]
    return all(
        isinstance(texts, list) and all(isinstance(text, str) for text in texts) for texts in lists
    ) and all(row.charted is None or 0 < row.charted < math.inf for row in report.rows)


def read_json(path: Path) -> list[Report]:
    """Raises ValueError, with the cause."""
    try:
        reports = [
            Report(**{**entry, "rows": [Row(**row) for row in entry["rows"]]})
            for entry in json.loads(path.read_text())
        ]
        if reports and all(map(is_well_formed, reports)):
            return reports
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError):
        pass
    raise ValueError(f"{path} is not a file that --json wrote")


def attributed(reports: list[Report], lines: list[str]) -> list[str]:
    """Each report's line once, after the workloads that it is about unless those are all."""
    about: dict[str, list[str]] = {}
    for report, line in zip(reports, lines):
        about.setdefault(line, []).extend(report.workloads)
    if len(about) == 1:
        return list(about)
    return [f"For {'; '.join(dict.fromkeys(names))}: {line}" for line, names in about.items()]


def as_markdown(reports: list[Report]) -> str:
    lines = ["| Workload | dim0 | Against | Its figure | Ratio |", "|---|--:|---|--:|--:|"]
    lines += [f"| {' | '.join(row.cells())} |" for report in reports for row in report.rows]
    lines += ["", *attributed(reports, [report.hardware for report in reports])]
    lines += attributed(reports, [report.method for report in reports])
    lines += dict.fromkeys(note for report in reports for note in report.notes)
    failed = [workload for report in reports for workload in report.failed]
    if failed:
        lines.append(f"Failed: {'; '.join(failed)}.")
    return "\n".join(lines)

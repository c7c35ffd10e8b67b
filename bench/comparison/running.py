"""Running the programs that are compared, and ranking them."""

from __future__ import annotations

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from .report import Row

Environment = dict[str, str]


class Failure(Exception):
    pass


def last_line(failure: Failure) -> str:
    return str(failure).strip().splitlines()[-1]


@dataclass
class Outcome:
    output: str
    seconds: float
    peak_bytes: int


def run(command: list[str], environment: Environment | None = None) -> Outcome:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(
                command, stdout=output, stderr=errors, env={**os.environ, **(environment or {})}
            )
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            raise Failure(f"{shlex.join(command)} ended with {child.returncode}\n{errors.read()}")
        return Outcome(output.read(), seconds, usage.ru_maxrss * 1024)


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def median_time(outcomes: list[Outcome]) -> str:
    return f"{statistics.median(outcome.seconds for outcome in outcomes):.3f} s"


@dataclass
class Entrant:
    """A command that prints a benchmark's JSON line, and its values so far."""

    label: str
    command: list[str]
    environment: Environment = field(default_factory=dict)
    values: list[float] = field(default_factory=list)
    unit: str = ""
    is_peer: bool = False
    peaks: list[int] = field(default_factory=list)
    reporter: str = ""

    def measure(self) -> None:
        outcome = run(self.command, self.environment)
        self.peaks.append(outcome.peak_bytes)
        self.record(outcome.output.splitlines()[-1])

    def record(self, text: str) -> None:
        line = json.loads(text)
        self.values.append(line["value"])
        self.unit, self.reporter = line["unit"], line["peer"]
        print(f"{line['workload']}: {self.label}: {self.values[-1]:g} {self.unit}", file=sys.stderr)

    def figure(self) -> str:
        value = statistics.median(self.values)
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def standings(ours: Entrant, others: list[Entrant]) -> Iterator[Row]:
    """One row for each of the others, the fastest first."""
    if not others:
        yield Row(ours.label, ours.figure())
    ranked = sorted(others, key=lambda entrant: -statistics.median(entrant.values))
    fastest_peer = next((other for other in ranked if other.is_peer), None)
    for other in ranked:
        ratio = statistics.median(a / b for a, b in zip(ours.values, other.values))
        charted = ratio if other is fastest_peer else None
        yield Row(ours.label, ours.figure(), other.label, other.figure(), f"{ratio:.2f}", charted)


def memory_standing(ours: Entrant, others: list[Entrant]) -> Row:
    """The peak resident memory of the runs so far, against the peer that took the least."""
    peak = statistics.median(ours.peaks)
    row = Row(f"{ours.label}, peak memory", megabytes(peak))
    theirs = [(statistics.median(other.peaks), other.label) for other in others if other.is_peer]
    if theirs:
        least, row.against = min(theirs)
        row.their_figure, row.ratio = megabytes(least), f"{least / peak:.2f}"
    return row

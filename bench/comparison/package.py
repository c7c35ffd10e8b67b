"""The Python package, beside the C that it calls."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

from .report import Row
from .running import Entrant, Failure, last_line, run
from .scaling import on_two_cores
from .session import BENCH_FOLDER, Session

WORKLOADS = ["python-anneal-large", "python-convnet", "python-sum-small", "python-tasks"]


def beside_c(session: Session, name: str) -> Iterator[Row]:
    workload, rows = name.removeprefix("python-"), session.options.rows
    python = ["env", f"PYTHONPATH={session.options.build / 'python'}", session.options.python, "-B"]
    try:
        run([*python, "-c", "import dim0; dim0.nn.Graph()"])
    except Failure as failure:
        session.notes.append(
            f"Absent: {name}, which needs `make python-package` ({last_line(failure)})."
        )
        return
    command = [*python, str(BENCH_FOLDER / "from_python.py"), workload, *session.timing(rows)]
    if workload == "tasks":
        yield from on_two_cores(session, name, command)
        return
    ours, c = Entrant(name, command), Entrant("dim0, from C", session.bench(workload, rows))
    yield from session.race(ours, [c])
    if workload == "sum-small":
        extra = statistics.median(1e6 / a - 1e6 / b for a, b in zip(ours.values, c.values))
        yield Row(f"{name}, a call beyond C's", f"{extra:.1f} µs")

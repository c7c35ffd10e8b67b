"""dim0 on two MPI ranks of one core each, against one such process."""

from __future__ import annotations

import os
import shutil
import statistics
from collections.abc import Iterator

from .machine import core_count
from .report import Row
from .running import Entrant, Failure, standings
from .scaling import pocl_threads
from .session import Session

WORKLOADS = {"compute-ranks": "compute", "convnet-ranks": "convnet", "resnet18-ranks": "resnet18"}
# The float32 in a row of rank-cost: next to none, and enough to be bound by their bytes.
COST_WIDTHS = [1, 1 << 22]
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def on_ranks(label: str, command: list[str], ranks: int) -> Entrant | None:
    launcher = shutil.which(os.environ.get("MPIEXEC") or "mpiexec.openmpi") or shutil.which(
        "mpiexec"
    )
    if not launcher or core_count() < 2:
        return None
    words = [launcher, "--bind-to", "core", "-n", str(ranks), *command, "--mpi"]
    return Entrant(label, words, {**AS_ROOT, **pocl_threads(1), "DIM0_DEVICES": "cpu"})


def race(session: Session, label: str, command: list[str]) -> tuple[Entrant, Entrant] | None:
    two, one = on_ranks(label, command, 2), on_ranks("dim0, on one", command, 1)
    if not two or not one:
        session.notes.append(f"Absent: {label}, which needs Open MPI's mpiexec and two cores.")
        return None
    session.race(two, [one])
    # The launcher of another MPI starts separate worlds of one rank.
    if two.reporter != "dim0 on 2 ranks":
        raise Failure(f"{two.command[0]} gave {two.reporter}; name dim0's own MPI's in MPIEXEC")
    return two, one


def speed_up(session: Session, name: str) -> Iterator[Row]:
    command = session.bench(WORKLOADS[name], session.options.rows)
    if pair := race(session, f"{name}, two of one core", command):
        yield from standings(pair[0], [pair[1]])


def cost(session: Session, name: str) -> Iterator[Row]:
    """The time of one reduction, of which the exchanges are what two ranks take beyond one."""

    def microseconds(entrant: Entrant) -> str:
        return f"{1e6 / statistics.median(entrant.values):,.0f} µs"

    for width in [session.options.rows] if session.options.rows else COST_WIDTHS:
        command = [*session.bench("sum-ranks", None), "--values", str(width)]
        if pair := race(session, f"{name}, a row of {4 * width:,} bytes", command):
            two, one = pair
            yield Row(two.label, microseconds(two), one.label, microseconds(one))

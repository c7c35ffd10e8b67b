"""dim0 on several cores or devices, against itself on one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator

from .machine import core_count
from .report import Row
from .running import Entrant, Environment, standings
from .session import Session

STEP_ROWS = [2, 64, 256, 1024]
# Simulated GPUs: their speed as a fraction of one core's, and their launch latency in microseconds.
SIMULATED_SPEED = 0.1
SIMULATED_LATENCY = 10


def alone(environment: Environment, device: int) -> Environment:
    return {**environment, "DIM0_DEVICES": str(device)}


def pocl_threads(threads: int) -> Environment:
    """PoCL 4 renamed the limit."""
    return dict.fromkeys(["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"], str(threads))


def pocl_indices(session: Session, environment: Environment) -> list[str]:
    return [
        str(device["index"])
        for device in session.devices(environment)
        if device["platform"] == "Portable Computing Language" and device["kind"] == "cpu"
    ]


def two_devices(session: Session, name: str, workload: str, rows: int | None) -> Iterator[Row]:
    """Two of PoCL's one-core devices against one, made in each of the two ways it has."""
    basic = {"POCL_DEVICES": "basic basic"}
    threaded, cores = pocl_indices(session, {}), pocl_indices(session, basic)
    if not threaded or len(cores) < 2 or core_count() < 2:
        session.notes.append(f"Absent: {name}, which needs PoCL and two cores.")
        return

    def pinned(threads: int, devices: str) -> Environment:
        return {**pocl_threads(threads), "POCL_AFFINITY": "1", "DIM0_DEVICES": devices}

    setups = {
        "two one-core sub-devices": (pinned(2, "cpu/2"), pinned(1, threaded[0])),
        "two `basic` devices": (
            {**basic, "DIM0_DEVICES": ",".join(cores)},
            {**basic, "DIM0_DEVICES": cores[0]},
        ),
    }
    command = session.bench(workload, rows)
    for label, (two, one) in setups.items():
        ours = Entrant(f"{name}, {label}", command, two)
        yield from session.race(ours, [Entrant("dim0, on one", command, one)])


def compute(session: Session, workload: str) -> Iterator[Row]:
    return two_devices(session, workload, workload, session.options.rows)


def convnet_devices(session: Session, workload: str) -> Iterator[Row]:
    return two_devices(session, workload, "convnet", session.options.rows)


def step_cost(session: Session, workload: str) -> Iterator[Row]:
    """Annealing steps of growing size, to show from where on a second device pays."""
    for rows in [session.options.rows] if session.options.rows else STEP_ROWS:
        yield from two_devices(session, f"{workload}, {rows} rows", "anneal-small", rows)


def tasks(session: Session, workload: str) -> Iterator[Row]:
    return on_two_cores(session, workload, session.bench(workload, session.options.rows))


def on_two_cores(session: Session, workload: str, command: list[str]) -> Iterator[Row]:
    """Default settings on two cores, against the same on one."""
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))[:2]]
    if len(cores) < 2 or not shutil.which("taskset") or session.options.gpu:
        session.notes.append(f"Absent: {workload}, which needs taskset and two cores.")
        return iter([])
    # PoCL starts a thread for each core of the machine, whichever it may use.
    two, one = (
        Entrant(label, ["taskset", "-c", ",".join(cores[:n]), *command], pocl_threads(n))
        for label, n in [(f"{workload}, two cores", 2), ("dim0, on one", 1)]
    )
    return session.race(two, [one])


def simulation(session: Session, speeds: list[float]) -> Environment | None:
    """Paced GPUs of the tests' layer, each on a thread of PoCL's; None if there are none."""
    layer = session.options.build / "tests" / "layer" / ".libs" / "strict_gpu.so"
    environment = {
        "OPENCL_LAYERS": str(layer),
        "POCL_DEVICES": " ".join("basic" for _ in speeds),
        "STRICT_GPU_SPEED": ",".join(map(str, speeds)),
        "STRICT_GPU_LATENCY": str(SIMULATED_LATENCY),
        "DIM0_DEVICES": "auto",
        # PoCL takes so long over the least launch of the GPU shape that it would be modelled
        # as 250 microseconds, where a card takes a few.
        "DIM0_KERNEL_SHAPE": os.environ.get("DIM0_KERNEL_SHAPE", "cpu"),
    }
    names = [device["name"] for device in session.devices(environment)]
    if len(names) == len(speeds) and all("Simulated" in name for name in names):
        return environment
    session.notes.append("Absent: simulated GPUs, which need PoCL alone, and `make check` run.")
    return None


def rows_for_step(session: Session, workload: str, environment: Environment, seconds: float) -> int:
    """The rows of which the first device alone does one step in about that time."""
    if session.options.rows:
        return int(session.options.rows)
    rows = 64
    for _ in range(3):
        trial = Entrant("sizing", session.bench(workload, rows), alone(environment, 0))
        trial.measure()
        steps_a_second = trial.values[0] / (rows if trial.unit == "rows/s" else 1)
        rows = 8 * max(1, round(rows * steps_a_second * seconds / 8))
    return rows


def unequal(session: Session, name: str) -> Iterator[Row]:
    """Speeds of 3:1 and no weights, against the sum of what each device does alone."""
    environment = simulation(session, [3 * SIMULATED_SPEED, SIMULATED_SPEED])
    if not environment:
        return
    for workload in ["anneal-compute", "compute"]:
        command = session.bench(workload, rows_for_step(session, workload, environment, 0.04))
        ours = Entrant(f"{name}, {workload}, simulated", command, environment)
        fixed = Entrant("dim0, in halves", command, {**environment, "DIM0_BALANCE": "never"})
        fast, slow = (Entrant(f"device {i}", command, alone(environment, i)) for i in (0, 1))
        session.race(ours, [fixed, fast, slow])
        sums = [a + b for a, b in zip(fast.values, slow.values)]
        yield from standings(ours, [Entrant("the sum of each", [], {}, sums, ours.unit), fixed])


def eight(session: Session, name: str) -> Iterator[Row]:
    """Like devices, on steps that take 10 ms on all eight, and on steps that do on one."""
    environment = simulation(session, [SIMULATED_SPEED] * 8)
    if not environment:
        return
    for where, seconds in [("eight", 0.08), ("one", 0.01)]:
        rows = rows_for_step(session, "anneal-compute", environment, seconds)
        command = session.bench("anneal-compute", rows)
        ours = Entrant(f"{name}, simulated, 10 ms on {where}", command, environment)
        yield from session.race(ours, [Entrant("dim0, on one", command, alone(environment, 0))])

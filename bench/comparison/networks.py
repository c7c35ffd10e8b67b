"""Training and per-sample gradients: beside PyTorch, in the reproducible mode, and at first."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator

from .report import Row
from .running import Entrant, Failure, last_line, median_time, memory_standing, run
from .session import PEER_FOLDER, Session

CLASSIFIERS = ["convnet", "resnet18", "oddnet"]
# For each workload, the ways in which peers/networks.py runs it, and the peer of each.
TRAINERS = {"torch": "torch", "torch-nhwc": "torch", "torch-compile": "torch-compile"}
WAYS = {
    **dict.fromkeys(CLASSIFIERS, TRAINERS),
    "ensemble": {"torch": "torch", "torch-bmm": "torch"},
    "ensemble-mixed": {"torch": "torch"},
    "ragged": {"torch": "torch"},
    "sample-grads": {"torch": "torch", "dask": "dask"},
}
MODULES = {"resnet18": "torchvision", "sample-grads": "torch, zarr"}
# Where dim0, PoCL and NVIDIA's driver keep compiled kernels.
CACHE_VARIABLES = ["DIM0_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"]

MEMORY_NOTE = (
    "A network's peak memory is the whole process's resident set, against the leanest peer's. "
    "dim0's includes the check before the timing: for a classifier, 12 bytes a parameter."
)
FIRST_RUN_NOTE = (
    "first-run is `bench/bench NETWORK --first-step` from start to exit: "
    "cold with empty caches of dim0 and the driver, and warm with what that run left in them."
)


def peer_entrants(session: Session, workload: str) -> list[Entrant]:
    ways = [way for way, peer in WAYS[workload].items() if peer in session.peers]
    if ways and workload in MODULES:
        try:
            run([session.options.python, "-c", f"import {MODULES[workload]}"])
        except Failure as failure:
            session.notes.append(f"Absent: the peers of {workload} ({last_line(failure)}).")
            return []
    script = [session.options.python, str(PEER_FOLDER / "networks.py"), workload]
    words = [*session.timing(session.options.rows), *session.peer_flags]
    return [Entrant(way, [*script, way, *words], is_peer=True) for way in ways]


def network(session: Session, workload: str) -> Iterator[Row]:
    ours = Entrant(workload, session.bench(workload, session.options.rows))
    others = peer_entrants(session, workload)
    if workload == "sample-grads":
        script = [sys.executable, "-B", str(PEER_FOLDER / "writing.py")]
        others.append(Entrant("writing alone", [*script, *session.timing(session.options.rows)]))
    yield from session.race(ours, others)
    yield memory_standing(ours, others)
    session.notes.append(MEMORY_NOTE)


def reproducible(session: Session, workload: str) -> Iterator[Row]:
    for name in session.options.networks:
        command = session.bench(name, session.options.rows)
        ours = Entrant(f"{workload}, {name}", [*command, "--reproducible"])
        yield from session.race(ours, [Entrant("dim0, without", command)])


def first_run(session: Session, workload: str) -> Iterator[Row]:
    for name in session.options.networks:
        command = [*session.bench(name, session.options.rows), "--first-step"]
        cold, warm = [], []
        for _ in range(session.options.rounds):
            with tempfile.TemporaryDirectory(dir=session.scratch) as folder:
                caches = {variable: f"{folder}/{variable}" for variable in CACHE_VARIABLES}
                cold.append(run(command, caches))
                warm.append(run(command, caches))
            times = f"{cold[-1].seconds:.3g} s cold, {warm[-1].seconds:.3g} s warm"
            print(f"{workload}: {name}: {times}", file=sys.stderr)
        yield Row(f"{workload}, {name}, cold", median_time(cold))
        yield Row(f"{workload}, {name}, warm", median_time(warm))
    session.notes.append(FIRST_RUN_NOTE)

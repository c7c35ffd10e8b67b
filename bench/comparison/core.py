"""The core's workloads, beside their peers."""

from __future__ import annotations

from collections.abc import Iterator

from .report import Row
from .running import Entrant, run, standings
from .session import PEER_FOLDER, Session

PATTERNS = {
    "add": [1],
    "scale": [3, 1000],
    "sum": [1, 3, 100, 1000, 100_000],
    "sum-rows": [4, 32, 100, 200, 1000, 1 << 24],
    "sum-columns": [4, 100, 1000, 1 << 20],
    "argmax": [1, 100_000],
    "argmax-rows": [10, 1000],
    "argmax-columns": [1000],
    "softmax": [32, 1000, 32768],
    "scan": [8, 1000],
    **{kind: [1000] for kind in ["random", "copy", "take", "upload", "download", "stream"]},
}


def anneal(session: Session, workload: str) -> Iterator[Row]:
    timing = session.timing(session.options.rows)
    script = str(PEER_FOLDER / "workloads.py")
    others = [
        Entrant(peer, [program, workload, *timing], {"OMP_PROC_BIND": "true"}, is_peer=True)
        if peer == "openmp"
        else Entrant(
            peer, [program, script, workload, peer, *timing, *session.peer_flags], is_peer=True
        )
        for peer, program in session.peers.items()
        if peer not in ("dask", "numpy")
    ]
    return session.race(Entrant(workload, session.bench(workload, session.options.rows)), others)


def sum_narrow(session: Session, workload: str) -> Iterator[Row]:
    size = ["--values", str(session.options.rows * 1000)] if session.options.rows else []
    narrow = Entrant(workload, session.bench(workload, None) + size)
    return session.race(
        narrow, [Entrant("dim0, as 1000 rows", session.bench(workload, 1000) + size)]
    )


def patterns(session: Session, _: str) -> Iterator[Row]:
    """One process times them all, each for a tenth of --seconds."""
    values = session.options.rows * 1000 if session.options.rows else 1 << 28
    names = [f"{kind}:{n}" for kind, widths in PATTERNS.items() for n in widths if n <= values]
    seconds = session.options.seconds / 10
    words = [",".join(names), "--values", str(values), "--seconds", str(seconds)]
    commands = {"dim0": [str(session.options.build / "bench" / "patterns"), *words]}
    if "torch" in session.peers:
        script = str(PEER_FOLDER / "patterns.py")
        commands["torch"] = [session.peers["torch"], script, *words, *session.peer_flags]
    entrants = {
        who: [
            Entrant(name if who == "dim0" else who, command, is_peer=who != "dim0")
            for name in names
        ]
        for who, command in commands.items()
    }
    for turn in range(session.options.rounds):
        for who in sorted(commands, reverse=turn % 2 == 1):
            for entrant, line in zip(entrants[who], run(commands[who]).output.splitlines()):
                entrant.record(line)
    for ours, *others in zip(*entrants.values()):
        yield from standings(ours, others)

"""`dim0 reduce` on files, from its start to its exit."""

from __future__ import annotations

import json
import math
import random
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .npy import random_rows, sum_of_cycle, write_npy, write_pair
from .report import Row
from .running import Environment, Failure, Outcome, median_time, megabytes, run
from .session import PEER_FOLDER, Session

ROW_SHAPE = (1000, 100)
ROWS_IN_A_CHUNK = 4


def check_sum(who: str, value: float, expected: float) -> None:
    if not math.isclose(value, expected, rel_tol=1e-12):
        raise Failure(f"{who} gave {value}, not {expected}")


def reduce(session: Session, shape: tuple[int, ...], runs: int) -> tuple[list[Outcome], int]:
    """Sums |a - b| over two files, after a run that warms the caches; also gives their size."""
    paths = [session.scratch / "a.npy", session.scratch / "b.npy"]
    expected = write_pair(paths[0], paths[1], shape)
    command = [session.dim0, "reduce", "sum", "fabs(a-b)", f"a={paths[0]}", f"b={paths[1]}"]
    outcomes = [run(command) for _ in range(1 + runs)]
    size = sum(path.stat().st_size for path in paths)
    for path in paths:
        path.unlink()
    for outcome in outcomes:
        check_sum("dim0 reduce", float(outcome.output), expected)
    return outcomes[1:], size


def reduce_small(session: Session, workload: str) -> Iterator[Row]:
    outcomes, _ = reduce(session, (100, 10, 10), 5 * session.options.rounds)
    yield Row(f"{workload}, wall time", median_time(outcomes))


def reduce_files(session: Session, workload: str) -> Iterator[Row]:
    outcomes, size = reduce(
        session, (session.options.rows or 2000, *ROW_SHAPE), session.options.rounds
    )
    peak = max(outcome.peak_bytes for outcome in outcomes)
    yield Row(f"{workload}, wall time", median_time(outcomes))
    yield Row(f"{workload}, peak memory over {size / 1e6:,.0f} MB of files", megabytes(peak))


def can_write_zarr(session: Session, what: str) -> bool:
    try:
        version = session.module_version("zarr")
    except Failure:
        version = "0"
    if int(version.split(".")[0]) < 3:
        session.notes.append(f"Absent: {what}, which needs zarr-python 3 under --python.")
        return False
    session.notes.append(f"The stores of {what} are from zarr-python {version}.")
    return True


def stores(session: Session, *words: object) -> Any:
    script = PEER_FOLDER / "stores.py"
    return json.loads(run([session.options.python, *map(str, (script, *words))]).output)


def write_zarr(session: Session, path: Path, rows: int, chunk_rows: int | None) -> Any:
    chunking = ["--chunk-rows", chunk_rows] if chunk_rows else []
    return stores(session, "write", path, "--rows", rows, *chunking)


def sum_file(session: Session, path: Path, expected: float, environment: Environment) -> Outcome:
    outcome = run([session.dim0, "reduce", "sum", "x", f"x={path}"], environment)
    check_sum("dim0 reduce", float(outcome.output), expected)
    return outcome


def zarr_sum(session: Session, workload: str) -> Iterator[Row]:
    """The whole command, from its start to its exit, against Dask's sum alone."""
    if not can_write_zarr(session, workload):
        return
    path = session.scratch / "x.zarr"
    for chunk_rows in (None, ROWS_IN_A_CHUNK):
        store = write_zarr(session, path, session.options.rows or 2000, chunk_rows)
        sum_file(session, path, store["sum"], {})
        ours, theirs = [], []
        for _ in range(session.options.rounds):
            ours.append(sum_file(session, path, store["sum"], {}))
            if "dask" in session.peers:
                line = stores(session, "sum", path)
                check_sum("Dask", line["sum"], float(ours[-1].output))
                theirs.append(line["seconds"])
        shutil.rmtree(path)
        chunks = " x ".join(map(str, store["chunks"]))
        row = Row(f"{workload}, chunks of {chunks}, wall time", median_time(ours))
        if theirs:
            ratio = statistics.median(b / a.seconds for a, b in zip(ours, theirs))
            row.against, row.ratio, row.charted = "dask", f"{ratio:.2f}", ratio
            row.their_figure = f"{statistics.median(theirs):.3f} s"
        yield row


def stream(session: Session, path: Path, rows: int) -> list[Outcome]:
    """Sums a new file under a memory limit, after a run that warms the caches."""
    if path.suffix == ".zarr":
        expected = write_zarr(session, path, rows, ROWS_IN_A_CHUNK)["sum"]
    else:
        cycle = random_rows(random.Random(0), math.prod(ROW_SHAPE))
        write_npy(path, (rows, *ROW_SHAPE), cycle)
        expected = sum_of_cycle([math.fsum(row) for row in cycle], rows)
    limit = {"DIM0_MEMORY_LIMIT": "128M"}
    outcomes = [sum_file(session, path, expected, limit) for _ in range(1 + session.options.rounds)]
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    return outcomes[1:]


def stream_scaling(session: Session, workload: str) -> Iterator[Row]:
    rows = session.options.rows or 400
    with_zarr = can_write_zarr(session, f"{workload}, .zarr")
    for suffix in [".npy", ".zarr"] if with_zarr else [".npy"]:
        runs = [stream(session, session.scratch / f"x{suffix}", n * rows) for n in (10, 1)]
        times = [statistics.median(outcome.seconds for outcome in each) for each in runs]
        peaks = [max(outcome.peak_bytes for outcome in each) for each in runs]
        for what, figures, growth in [
            ("wall time", [median_time(each) for each in runs], times[0] / times[1]),
            ("peak memory", [megabytes(peak) for peak in peaks], peaks[0] / peaks[1]),
        ]:
            label = f"{workload}, {suffix} of {10 * rows} rows, {what}"
            yield Row(label, figures[0], f"dim0, {rows} rows", figures[1], f"x{growth:.2f}")

#!/usr/bin/env python3
"""Writes a Zarr array with zarr-python, or times its sum on Dask. Prints one JSON line."""

import argparse
import json
import math
import os
import time

import numpy as np
import zarr

ROW = (1000, 100)


def write(path: str, rows: int, chunk_rows: int | None) -> dict[str, object]:
    """Random float64 under the default codecs; also gives the chunks' shape and the sum."""
    chunks = {"chunks": (chunk_rows, *ROW)} if chunk_rows else {}
    store = zarr.create_array(path, shape=(rows, *ROW), dtype="float64", **chunks)
    rng, sums = np.random.default_rng(0), []
    for first in range(0, rows, store.chunks[0]):
        values = rng.random((min(store.chunks[0], rows - first), *ROW))
        store[first : first + len(values)] = values
        sums.append(values.sum())
    # Or the system would be writing it out during the timing.
    os.sync()
    return {"chunks": store.chunks, "sum": math.fsum(sums)}


def sum_on_dask(path: str) -> dict[str, object]:
    """The time is that of a second sum, since the first still imports modules."""
    import dask.array

    def run(rows: int | None) -> float:
        values = dask.array.from_zarr(path)[:rows]
        threads = len(os.sched_getaffinity(0))
        return float(values.sum().compute(scheduler="threads", num_workers=threads))

    run(1)
    start = time.perf_counter()
    total = run(None)
    return {"seconds": time.perf_counter() - start, "sum": total}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "sum"])
    parser.add_argument("path")
    parser.add_argument("--rows", type=int, default=2000, help="of 1000 x 100 values (2000)")
    parser.add_argument("--chunk-rows", type=int, help="whole rows a chunk; else zarr's choice")
    args = parser.parse_args()
    if args.action == "write":
        print(json.dumps(write(args.path, args.rows, args.chunk_rows)))
    else:
        print(json.dumps(sum_on_dask(args.path)))


if __name__ == "__main__":
    main()

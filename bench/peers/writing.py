#!/usr/bin/env python3
"""Writes the chunks of sample-grads under TMPDIR and computes nothing. Prints one JSON line.

A thread for each core writes its share of the files, and then deletes them, as the others delete a
store within their time.
"""

import argparse
import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import rate

CHUNK_ROWS = 1000
ROW_BYTES = 402 * 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of 402 float32 (%(default)s)")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time for (3)")
    options = parser.parse_args()
    chunk, threads = os.urandom(CHUNK_ROWS * ROW_BYTES), len(os.sched_getaffinity(0))

    with tempfile.TemporaryDirectory() as store, ThreadPoolExecutor(threads) as pool:
        folders = [Path(store, str(i)) for i in range(-(-options.rows // CHUNK_ROWS))]

        def write(folder: Path) -> None:
            folder.mkdir()
            (folder / "0").write_bytes(chunk)

        def step() -> None:
            list(pool.map(write, folders))
            list(pool.map(shutil.rmtree, folders))

        value = rate(step, options.rows, options.seconds)
    line = {"workload": "sample-grads", "peer": "writing", "value": value, "unit": "rows/s"}
    print(json.dumps(line))


if __name__ == "__main__":
    main()

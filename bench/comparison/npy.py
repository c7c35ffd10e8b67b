""".npy files of known sums, written without NumPy."""

from __future__ import annotations

import array
import math
import os
import random
import struct
import sys
from pathlib import Path


def write_npy(path: Path, shape: tuple[int, ...], cycle: list[array.array[float]]) -> None:
    order = "<" if sys.byteorder == "little" else ">"
    header = str({"descr": f"{order}f8", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode())
        for row in range(shape[0]):
            file.write(cycle[row % len(cycle)])
        # Or the system would be writing it out during the timing.
        file.flush()
        os.fsync(file.fileno())


def random_rows(generator: random.Random, length: int) -> list[array.array[float]]:
    """A few rows for a file to repeat, since Python would take a minute to draw them all."""
    return [array.array("d", (generator.random() for _ in range(length))) for _ in range(7)]


def sum_of_cycle(row_sums: list[float], rows: int) -> float:
    return math.fsum(row_sums[row % len(row_sums)] for row in range(rows))


def write_pair(path_a: Path, path_b: Path, shape: tuple[int, ...]) -> float:
    """Writes two float64 files, and gives the sum of |a - b|."""
    generator = random.Random(0)
    a, b = (random_rows(generator, math.prod(shape[1:])) for _ in range(2))
    write_npy(path_a, shape, a)
    write_npy(path_b, shape, b)
    sums = [math.fsum(abs(x - y) for x, y in zip(*rows)) for rows in zip(a, b)]
    return sum_of_cycle(sums, shape[0])

"""For the long tier: bands and chunks that exceed the bounds on memory."""

import re
import zlib
from pathlib import Path

import numpy as np
from metadata import v2_metadata
from support import StoreTest

MIB = 1 << 20


def numbered_rows(first, rows, width):
    numbers = np.arange(first, first + rows) % 251
    return np.broadcast_to(numbers.astype("uint8")[:, None], (rows, width))


class Large(StoreTest):
    def store(self, shape, chunks):
        files = {}
        for band, first in enumerate(range(0, shape[0], chunks[0])):
            data = zlib.compress(numbered_rows(first, *chunks).tobytes(), 1)
            files.update({f"{band}.{column}": data for column in range(shape[1] // chunks[1])})
        metadata = v2_metadata(shape=shape, chunks=chunks, dtype="|u1", compressor={"id": "zlib"})
        return self.handmade(metadata, files)

    def check_rows(self, first, rows, width):
        self.assert_same(self.dim0.read("", first, rows), numbered_rows(first, rows, width))

    def assert_peak_below(self, mebibytes):
        process = Path(f"/proc/{self.dim0.process.pid}")
        if "san.so" in (process / "maps").read_text():
            self.skipTest("the values are right, but a sanitizer's memory cannot be judged")
        peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])
        self.assertLess(peak >> 10, mebibytes)

    def test_four_readers_share_a_cache_that_their_bands_exceed(self):
        self.dim0.open(self.store([1200, MIB], [150, MIB // 64]))
        for step in range(0, 300, 4):
            for first in range(step, 1200, 300):
                self.check_rows(first, 4, MIB)
        # A share is 64 rows, so each band takes three rounds, and four at the start.
        self.assertLessEqual(int(self.dim0.ask("files")), 1 + 64 * (8 * 3 + 4))
        self.assert_peak_below(256 + 64)

    def test_threads_take_turns_with_huge_chunks(self):
        self.dim0.open(self.store([300, 3 * MIB], [300, MIB]))
        self.check_rows(299, 1, 3 * MIB)
        self.assert_peak_below(300 + 64)

    def test_a_band_too_large_to_gather_is_written_through_the_disk(self):
        rows, width = 300, MIB
        self.dim0.begin("a.zarr", chunk_rows=rows)
        self.dim0.add(numbered_rows(0, rows, width), in_order=True)
        for first in range(0, rows, 10):
            self.dim0.put(first, numbered_rows(first, 10, width))
        self.dim0.ask("commit")
        self.assert_peak_below(96)
        self.dim0.open("a.zarr")
        for first in range(0, rows, 50):
            self.check_rows(first, 50, width)

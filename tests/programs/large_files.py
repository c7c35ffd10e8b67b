"""Two files of 1.6 GB must reduce within their own size plus 300 MB of memory."""

import math
import os

import numpy as np
from support import DIM0, ProgramTest, main

SHAPE = (2000, 1000, 100)
ALLOWANCE = 300 * 10**6


class LargeFiles(ProgramTest):
    def write_files(self):
        """Goes by rows, since a child's peak memory counts what its parent held at the fork."""
        header = {"descr": np.dtype(float).str, "fortran_order": False, "shape": SHAPE}
        row_sums = []
        with open(self.folder / "a.npy", "wb") as a, open(self.folder / "b.npy", "wb") as b:
            for file in a, b:
                np.lib.format.write_array_header_1_0(file, header)
            for _ in range(SHAPE[0]):
                rows = self.rng.random((2, *SHAPE[1:]))
                a.write(rows[0].data)
                b.write(rows[1].data)
                row_sums.append(abs(rows[0] - rows[1]).sum())
        return math.fsum(row_sums)

    def test_misfit(self):
        expected = self.write_files()
        size = sum(path.stat().st_size for path in self.folder.iterdir())
        words = [DIM0, "reduce", "sum", "fabs(a-b)", "a=a.npy", "b=b.npy"]
        for devices in "auto", "0,0,0":
            env = {"DIM0_DEVICES": devices}
            with self.subTest(devices), self.start(*words, env=env, stderr=None) as process:
                line = process.stdout.read().decode().strip()
                _, status, usage = os.wait4(process.pid, 0)
                peak = usage.ru_maxrss * 1024
                print(
                    f"\nDIM0_DEVICES={devices}: {line} (NumPy: {expected!r}); "
                    f"peak memory {peak / 1e6:.0f} MB for {size / 1e6:.0f} MB of files"
                )
                self.assertEqual(status, 0)
                self.assertAlmostEqual(float(line) / expected, 1, delta=1e-13)
                self.assertLessEqual(peak, size + ALLOWANCE)


if __name__ == "__main__":
    main()

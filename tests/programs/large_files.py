"""A reduction over two files of 1.6 GB, with and without a memory limit."""

import math

import numpy as np
from support import DIM0, LAYER, ProgramTest, main, peak_device_bytes

SHAPE = (2000, 1000, 100)
LIMIT = 256 << 20
MOST_HOST_BYTES = 600e6  # the driver's compiler takes much of it


class LargeFiles(ProgramTest):
    def write_files(self):
        """Returns the sum."""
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

    def misfit(self, **env):
        """Returns the printed sum and stderr."""
        words = [DIM0, "reduce", "sum", "fabs(a-b)", "a=a.npy", "b=b.npy"]
        line, err, peak = self.measure(*words, env=env)
        print(f"\n{env}: {line.strip()}; peak memory {peak / 1e6:.0f} MB")
        self.assertLessEqual(peak, MOST_HOST_BYTES)
        return line, err

    def test_misfit(self):
        expected = self.write_files()
        unlimited, _ = self.misfit()
        self.assertAlmostEqual(float(unlimited) / expected, 1, delta=1e-13)
        self.assertEqual(self.misfit(DIM0_DEVICES="0,0,0")[0], unlimited)
        self.assertEqual(self.misfit(DIM0_MEMORY_LIMIT="256M")[0], unlimited)

        if not LAYER.exists():
            self.skipTest("the strict GPU layer was not built")
        line, err = self.misfit(
            DIM0_MEMORY_LIMIT="256M",
            OPENCL_LAYERS=str(LAYER),
            STRICT_GPU_REPORT="1",
            STRICT_GPU_CHECK_AT_EXIT="1",
        )
        self.assertEqual(line, unlimited)
        [peak] = peak_device_bytes(err)
        print(f"peak device memory {peak / 1e6:.0f} MB")
        self.assertTrue(0 < peak <= LIMIT)


if __name__ == "__main__":
    main()

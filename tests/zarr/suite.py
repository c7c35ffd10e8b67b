"""Runs the Zarr tests; arguments such as reading.Reading.test_fill_values pick some."""

import sys
import unittest

from support import zarr

if __name__ == "__main__":
    print(f"zarr-python {zarr.__version__}" if zarr else "without zarr-python", flush=True)
    chosen = sys.argv[1:] or ["reading", "handmade", "writing", "replacing"]
    unittest.main(module=None, argv=[sys.argv[0], *chosen], verbosity=2)

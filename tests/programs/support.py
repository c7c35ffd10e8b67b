"""Runs the built programs as a user would, each test in a folder of its own."""

import importlib
import io
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

BUILD = Path(os.environ["abs_top_builddir"])  # noqa: SIM112 (Automake's name)
SOURCE = Path(os.environ["abs_top_srcdir"])  # noqa: SIM112
DIM0 = BUILD / "tools/dim0"
ANNEAL = BUILD / "examples/anneal"
LAYER = BUILD / "tests/layer/.libs/strict_gpu.so"

HANG_SECONDS = 600

# For few kernels on much data: "make check" otherwise leaves kernels unoptimised.
OPTIMISED = {"POCL_EXTRA_BUILD_FLAGS": ""}


def npy_bytes(array):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array))
    return stream.getvalue()


def safetensors_bytes(members, metadata=None):
    """`members` maps each key to a dtype's name, a shape and bytes."""
    header, data = {"__metadata__": metadata or {}}, b""
    for key, (dtype, shape, values) in members.items():
        offsets = [len(data), len(data) + len(values)]
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += values
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def peak_device_bytes(err):
    """For each device, from the strict layer's report."""
    return [int(peak) for peak in re.findall(r"peak_bytes=(\d+)", err)]


class ProgramTest(unittest.TestCase):
    environment = {}

    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=BUILD / "tests/scratch")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.rng = np.random.default_rng(1)

    def save(self, **arrays):
        """Writes NAME.npy for each array, and returns the words that bind them."""
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        return [f"{name}={name}.npy" for name in arrays]

    def save_zeros(self, name, shape):
        """Writes a float64 .npy file that takes no time and no disk."""
        np.lib.format.open_memmap(self.folder / name, "w+", float, shape)

    def module(self, name):
        try:
            return importlib.import_module(name)
        except ImportError:
            return self.skipTest(f"this Python lacks {name}")

    def zarr3(self):
        zarr = self.module("zarr")
        if int(zarr.__version__.split(".")[0]) < 3:
            self.skipTest("this Python's zarr is older than 3")
        return zarr

    def load(self, name):
        return np.load(self.folder / name)

    def start(self, *words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        options.setdefault("stdin", subprocess.DEVNULL)
        env = {**os.environ, **self.environment, **(env or {})}
        return subprocess.Popen(words, cwd=self.folder, env=env, **options)

    def finish(self, process, status=0, feed=None):
        """Checks the exit status, and returns the bytes of stdout and the text of stderr."""
        with process:
            try:
                out, err = process.communicate(feed, timeout=HANG_SECONDS)
            finally:
                process.kill()
        err = (err or b"").decode(errors="replace")
        self.assertEqual(process.returncode, status, f"{process.args}\n{err}")
        return out or b"", err

    def succeed(self, *words, **options):
        return self.finish(self.start(*words, **options))[0].decode()

    def measure(self, *words, **options):
        """Returns stdout, stderr and the peak of resident bytes. A child's peak counts what its
        parent held at the fork, so a small process stands between."""
        go_between = (
            "import resource, subprocess, sys\n"
            "status = subprocess.call(sys.argv[1:])\n"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)\n"
            "sys.exit(status)"
        )
        out, err = self.finish(self.start(sys.executable, "-c", go_between, *words, **options))
        return out.decode(), err, int(err.split()[-1]) * 1024

    def refuse(self, *words, naming, status=1, **options):
        """Expects no result, and an error that holds each string of `naming`."""
        out, err = self.finish(self.start(*words, **options), status)
        self.assertEqual(out, b"")
        for cause in naming:
            self.assertIn(cause, err)

    def assert_same(self, actual, expected):
        """The same type, shape and bits."""
        expected = np.asarray(expected)
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        np.testing.assert_array_equal(actual, expected)
        self.assertEqual(actual.tobytes(), expected.tobytes())


def skip_all(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def main(needs_io=True):
    if needs_io and not DIM0.exists():
        skip_all("configure left out libdim0-io, and the programs that need it")
    unittest.main(verbosity=2)

"""Runs the built programs as a user would, each test in a folder of its own."""

import io
import os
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
NPY_ECHO = BUILD / "tests/programs/npy_echo"

HANG_SECONDS = 600


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version=version)
    return stream.getvalue()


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


def main():
    unittest.main(verbosity=2)

"""Runs the probe, each test in a folder of its own."""

import importlib
import io
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

import numpy as np

BUILD = Path(os.environ["abs_top_builddir"])  # noqa: SIM112 (Automake's name)
PROBE = BUILD / "tests/io/probe"
HANG_SECONDS = 600
MEASURES = ("bytes_read", "read_calls", "peak_kib")


def parse(output):
    """A report for each file, with its members by key. `status` is None after a success."""
    stream, files = io.BytesIO(output), []
    while line := stream.readline():
        tag, size = line.decode().split()
        data = stream.read(int(size))
        text = "" if tag == "values" else data.decode(errors="replace")
        if tag == "file":
            item = SimpleNamespace(path=text, status=None, message="", members={}, metadata={})
            files.append(item)
        elif tag == "member":
            item = files[-1].members[text] = SimpleNamespace(status=None, message="")
        elif tag == "metadata_value":
            item.metadata[item.metadata_key] = text
        elif tag == "values":
            item.values = np.frombuffer(data, item.type).reshape(list(map(int, item.shape.split())))
        elif tag in MEASURES:
            setattr(files[-1], tag, int(text.split()[0]))
        else:
            setattr(item, tag, text)
    return files


def as_loaded(array):
    array = np.asarray(array)
    native = array.astype(array.dtype.newbyteorder("="))
    return native.astype("f4") if native.dtype == "f2" else native


class IoTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=BUILD / "tests/scratch")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.rng = np.random.default_rng(1)

    def need(self, module):
        try:
            return importlib.import_module(module)
        except ImportError:
            self.skipTest(f"this Python lacks {module}")

    def store(self, *contents):
        """Gives the names of the new files, which say nothing of their format."""
        names = [f"in {i}" for i in range(len(contents))]
        for i, content in enumerate(contents):
            (self.folder / names[i]).write_bytes(content)
        return names

    def probe(self, *words, devices=1, limit=None, env=None, status=0, **options):
        env = {**os.environ, "TMPDIR": str(self.folder), **(env or {})}
        env["DIM0_DEVICES"] = ",".join("0" * devices)
        if limit:
            env["DIM0_MEMORY_LIMIT"] = limit
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        done = subprocess.run(
            [PROBE, *words], cwd=self.folder, env=env, timeout=HANG_SECONDS, **options
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def read(self, how, *names, **options):
        files = parse(self.probe("read", how, *names, **options).stdout)
        self.assertEqual(len(files), len(names))
        return files

    def assert_same(self, actual, expected):
        """The same type, shape and bits."""
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        self.assertTrue(actual.tobytes() == expected.tobytes(), f"{actual} is not {expected}")

    def assert_holds(self, file, expected):
        """`expected` is an array, or a dictionary of them."""
        expected = expected if isinstance(expected, dict) else {"": expected}
        self.assertIsNone(file.status, file.message)
        self.assertEqual(sorted(file.members), sorted(expected))
        for key, member in file.members.items():
            self.assertIsNone(member.status, member.message)
            self.assert_same(member.values, as_loaded(expected[key]))

    def check(self, cases, *hows, **options):
        """Each case is a file's bytes and what they hold. Gives the last reports."""
        names = self.store(*(content for content, _ in cases))
        for how in hows:
            files = self.read(how, *names, **options)
            for i, (content, expected) in enumerate(cases):
                with self.subTest(how=how, start=content[:100]):
                    self.assert_holds(files[i], expected)
        return files


def main():
    unittest.main(verbosity=2)

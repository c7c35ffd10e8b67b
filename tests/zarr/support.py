"""Drives the library through tests/zarr/driver."""

import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
from metadata import write_files

try:
    import numcodecs
    import zarr
except ImportError:
    numcodecs = zarr = None

BUILD = Path(os.environ["abs_top_builddir"])  # noqa: SIM112 (Automake's name)
LIBRARY = int(zarr.__version__.split(".")[0]) if zarr else 0
VERSIONS = [version for version in (2, 3) if version <= LIBRARY]
TYPES = ["bool", "float32", "float64"] + [f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)]

needs_zarr = unittest.skipUnless(zarr, "this Python lacks zarr-python")
needs_zarr3 = unittest.skipUnless(LIBRARY >= 3, "this Python lacks zarr-python 3")


class Refusal(Exception):
    pass


class Killed(Exception):
    pass


class Driver:
    def __init__(self, folder, *arguments, **environment):
        self.process = subprocess.Popen(
            [BUILD / "tests/zarr/driver", *arguments],
            env={**os.environ, "LC_ALL": "C", **environment},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.members = []

    def close(self):
        self.process.communicate()
        return self.process.returncode

    def ask(self, *words, data=b""):
        line = "\t".join(str(int(word) if isinstance(word, bool) else word) for word in words)
        self.process.stdin.write(line.encode() + b"\n" + data)
        self.process.stdin.flush()
        head = self.process.stdout.readline().split()
        if not head:
            raise Killed(line)
        reply = self.process.stdout.read(int(head[1]))
        if head[0] != b"D0_OK":
            raise Refusal(f"{head[0].decode()}: {reply.decode(errors='replace')}")
        return reply

    def fields(self, *words):
        return self.ask(*words).decode().split("\t")

    def open(self, path):
        """Gives the format and the keys."""
        name, *keys = self.fields("open", path)
        return name, keys

    def attributes(self):
        fields = self.fields("attributes")
        return dict(zip(fields[::2], fields[1::2]))

    def read(self, key="", first=0, rows=None):
        dtype, _, _, *shape = self.fields("describe", key)
        shape = [int(extent) for extent in shape]
        if rows is None:
            rows = shape[0] if shape else 1
        values = np.frombuffer(self.ask("read", key, first, rows), dtype)
        return values.reshape([rows, *shape[1:]] if shape else [])

    def load(self, path, key=""):
        self.open(path)
        return self.read(key)

    def begin(self, path, version=3, compressed=True, chunk_rows=0, sync=False):
        self.members = []
        self.ask("begin", path, version, compressed, chunk_rows, sync)

    def add(self, values, key="", in_order=False):
        """Takes the type and shape alone."""
        self.ask("add", key, values.dtype.name, in_order, *values.shape)
        self.members.append(values)

    def put(self, first, rows, member=0):
        if rows.size:
            self.ask("put", member, first, len(rows), data=rows.tobytes())

    def get(self, first, rows, member=0):
        like = self.members[member]
        values = np.frombuffer(self.ask("get", member, first, rows), like.dtype)
        return values.reshape(rows, *like.shape[1:])

    def save(self, path, values, step=None, **options):
        self.begin(path, **options)
        self.add(values)
        rows = np.atleast_1d(values)
        step = step or max(1, len(rows))
        for first in range(0, len(rows), step):
            self.put(first, rows[first : first + step])
        self.ask("commit")


def snapshot(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def create_v2(path, **options):
    if LIBRARY >= 3:
        options["zarr_format"] = 2
    return zarr.create(store=str(path), **options)


def open_with_zarr(path):
    return zarr.open(str(path), mode="r")


class StoreTest(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore")
        folder = tempfile.TemporaryDirectory(dir=BUILD / "tests/scratch")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.rng = np.random.default_rng(1)
        self.dim0 = self.start()
        self.paths = 0

    def start(self, *arguments, **environment):
        driver = Driver(self.folder, *arguments, **environment)
        self.addCleanup(lambda: self.assertEqual(driver.close(), 0))
        return driver

    def new_path(self):
        self.paths += 1
        return self.folder / f"{self.paths}.zarr"

    def handmade(self, metadata, chunks=None):
        path = self.new_path()
        name = ".zarray" if "dtype" in metadata else "zarr.json"
        write_files(path, {name: metadata, **(chunks or {})})
        return path

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def random(self, shape, dtype):
        """Any bits, but no NaN: zarr-python may drop its payload."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind == "f":
            return np.asarray(self.rng.normal(size=shape)).astype(dtype)
        data = self.rng.bytes(int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape).copy()

    def assert_same(self, actual, expected):
        """The same type, shape and bits, once `expected` is as dim0 loads it."""
        actual, expected = np.asarray(actual), np.asarray(expected)
        name = expected.dtype.name
        expected = expected.astype("float32" if name == "float16" else name)
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        if actual.tobytes() != expected.tobytes():
            np.testing.assert_array_equal(actual, expected)
            self.fail("the bits differ")

    def assert_refused(self, naming, call, *arguments, **options):
        with self.assertRaises(Refusal) as caught:
            call(*arguments, **options)
        for cause in naming:
            self.assertIn(cause, str(caught.exception))

    def assert_stored(self, path, expected, key=""):
        """For dim0, and for zarr-python if it can read that version."""
        self.assert_same(self.dim0.load(path, key), expected)
        if (3 if (self.folder / path / "zarr.json").exists() else 2) in VERSIONS:
            node = open_with_zarr(self.folder / path)
            self.assert_same((node[key] if key else node)[...], expected)

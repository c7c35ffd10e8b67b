"""What dim0 writes, in whatever order the rows come, is what zarr-python and dim0 read back."""

import json

import numpy as np
from support import TYPES, VERSIONS, StoreTest, open_with_zarr, snapshot


class Writing(StoreTest):
    def chunk_shape(self, path):
        metadata = json.loads((path / "zarr.json").read_text())
        return metadata["chunk_grid"]["configuration"]["chunk_shape"]

    def test_ten_rows_two_at_a_time_into_chunks_of_four(self):
        values = np.arange(30, dtype="<i2").reshape(10, 3)
        for compressed in (True, False):
            path = self.new_path()
            self.dim0.save(path, values, step=2, chunk_rows=4, compressed=compressed)
            self.assert_stored(path, values)
        files = snapshot(path)
        self.assertEqual(sorted(files), ["c/0/0", "c/1/0", "c/2/0", "zarr.json"])
        self.assertEqual(files["c/1/0"], values[4:8].tobytes())
        self.assertEqual(files["c/2/0"], values[8:].tobytes() + bytes(12))

    def test_every_type_as_a_scalar_an_empty_array_and_a_matrix(self):
        for version in (2, 3):
            for dtype in TYPES:
                for shape in [(), self.pick([(0,), (0, 3), (3, 0)]), (3, 5)]:
                    with self.subTest(version=version, dtype=dtype, shape=shape):
                        path, values = self.new_path(), self.random(shape, dtype)
                        compressed = self.pick([False, True])
                        self.dim0.save(path, values, version=version, compressed=compressed)
                        self.assert_stored(path, values)

    def write_at_random(self, shape, dtype, in_order, longest):
        """Gives the values that the output's only member ends up with."""
        rows, values = shape[0], self.random(shape, dtype)
        self.dim0.add(values, in_order=in_order)
        cuts = [0]
        while cuts[-1] < rows:
            cuts.append(min(rows, cuts[-1] + self.between(1, longest)))
        pieces = list(zip(cuts, cuts[1:]))
        if not in_order:
            self.rng.shuffle(pieces)
        written = np.zeros(rows, bool)
        for first, end in pieces:
            self.dim0.put(first, values[first:end])
            written[first:end] = True
            if in_order:
                continue
            start = self.between(0, rows - 1)
            chosen = slice(start, min(rows, start + self.between(1, 2 * longest)))
            if self.pick([False, False, True]):
                values[chosen] = self.random(values[chosen].shape, dtype)
                self.dim0.put(start, values[chosen])
                written[chosen] = True
            elif written[chosen].all():
                self.assert_same(self.dim0.get(start, len(values[chosen])), values[chosen])
        if not in_order:
            self.assert_same(self.dim0.get(0, rows), values)
        self.dim0.ask("commit")
        return values

    def test_rows_in_any_order_rewritten_and_read_back(self):
        for _ in range(40):
            shape = (self.between(1, 90), *self.pick([(), (3,), (2, 5)]))
            options = {
                "version": self.pick([2, 3]),
                "compressed": self.pick([False, True, True]),
                "chunk_rows": self.pick([0, 2, 4, 7, 100]),
            }
            in_order = self.pick([False, False, True])
            with self.subTest(shape=shape, in_order=in_order, **options):
                path = self.new_path()
                self.dim0.begin(path, **options)
                longest = self.pick([1, 3, 20])
                values = self.write_at_random(shape, self.pick(TYPES), in_order, longest)
                self.assert_stored(path, values)

    def test_wide_rows_are_cut(self):
        for shape, chunk_rows, compressed, chunks in [
            ((2, 3, 3_000_001), 0, True, [1, 1, 3_000_001]),
            ((3, 3_000_001), 3, True, [3, 1_000_001]),
            ((3, 3_000_001), 3, False, [3, 1_000_001]),
        ]:
            path = self.new_path()
            self.dim0.begin(path, compressed=compressed, chunk_rows=chunk_rows)
            values = self.write_at_random(shape, "uint8", False, 1)
            self.assertEqual(self.chunk_shape(path), chunks)
            self.assert_stored(path, values)

    def test_chunk_shapes(self):
        for shape, chunk_rows, chunks in [
            ((0, 10**9), 0, [1, 1_048_219]),
            ((10**7, 0), 0, [1 << 20, 1]),
            ((10**6, 402, 0), 1000, [1000, 402, 1]),
            ((10**6, 402, 0), 10**4, [10**4, 402, 1]),
            ((5, 0), 10**15, [5, 1]),
        ]:
            path = self.new_path()
            self.dim0.save(path, np.zeros(shape, "float32"), chunk_rows=chunk_rows)
            self.assertEqual(self.chunk_shape(path), chunks)
        self.dim0.begin("tall.zarr", chunk_rows=2**31)
        self.assert_refused(["limit is 1073741824"], self.dim0.ask, "add", "", "uint8", 0, 2**32)

    def test_rows_in_order_across_several_grains(self):
        values = np.resize(self.random((1009,), "uint8"), (700, 20_000))
        self.dim0.begin("a.zarr", chunk_rows=3)
        self.dim0.add(values, in_order=True)
        for first, end in [(0, 250), (250, 260), (260, 690), (690, 700)]:
            self.dim0.put(first, values[first:end])
        self.dim0.ask("commit")
        self.assert_stored("a.zarr", values)

    def test_groups_and_attributes(self):
        arrays = {key: self.random((5, 2), "float32") for key in ("a/b/c", "a/é d", "c", "0")}
        attributes = {"step": "12", "é": 'say "🙂"'}
        for version in (2, 3):
            for keys in (list(arrays), [""], []):
                path = self.new_path()
                self.dim0.begin(path, version, chunk_rows=2)
                for key, value in attributes.items():
                    self.dim0.ask("set", key, value)
                for key in keys:
                    self.dim0.add(arrays[key or "c"], key)
                for rows in (slice(0, 3), slice(3, 5)):
                    for member, key in enumerate(keys):
                        self.dim0.put(rows.start, arrays[key or "c"][rows], member)
                self.dim0.ask("commit")
                self.assertEqual(self.dim0.open(path), (f"zarr{version}", sorted(keys)))
                self.assertEqual(self.dim0.attributes(), attributes)
                for key in keys:
                    self.assert_stored(path, arrays[key or "c"], key)
                if version in VERSIONS:
                    self.assertEqual(dict(open_with_zarr(path).attrs), attributes)

    def test_keys_that_zarr_cannot_have(self):
        values = np.zeros(0, "int8")
        self.dim0.begin("a.zarr")
        self.dim0.add(values, "a/b")
        for key in ["/x", "x/", "x//y", "..", "x/../y", "zarr.json", "x/.zarray", "__x", "x\\y"]:
            self.assert_refused([key, "no key for Zarr"], self.dim0.add, values, key)
        for key in ["x" * 256, "x/" * 32 + "x", "/".join(["x" * 200] * 6)]:
            self.assert_refused(["no key for Zarr"], self.dim0.add, values, key)
        for key in ["a", "a/b/c"]:
            self.assert_refused(["both an array and a group"], self.dim0.add, values, key)
        self.dim0.add(values, "y/" * 31 + "y")
        self.dim0.ask("commit")
        self.assertEqual(self.dim0.open("a.zarr")[1], ["a/b", "y/" * 31 + "y"])


class ThroughDevices(StoreTest):
    def test_any_split_under_a_memory_limit(self):
        for devices in range(1, 5):
            self.dim0.ask("runtime", ",".join("0" * devices), 1 << 18)
            for _ in range(4):
                shape = self.pick([(self.between(1, 9), 3), (self.between(900, 1500), 25, 8)])
                values, source = self.random(shape, self.pick(TYPES)), self.new_path()
                target = self.pick([source, self.new_path()])
                chunk_rows = [self.pick([0, 50, 333]) for _ in range(2)]
                version, flags = self.pick([2, 3]), [self.pick([False, True]) for _ in range(3)]
                with self.subTest(devices=devices, shape=shape, rows=chunk_rows, flags=flags):
                    compressed, stream, create = flags
                    self.dim0.save(source, values, chunk_rows=chunk_rows[0])
                    self.dim0.open(source)
                    options = (version, compressed, chunk_rows[1], False)
                    self.dim0.ask("convert", target, *options, stream, create)
                    self.assert_stored(target, values)

    def test_failed_work_leaves_the_old_store(self):
        self.dim0.ask("runtime", "0,0", 1 << 18)
        self.dim0.save("old.zarr", np.arange(5))
        self.dim0.save("bad.zarr", self.random((1000, 100), "float64"), chunk_rows=100)
        (self.folder / "bad.zarr/c/8/0").write_bytes(b"junk")
        before = snapshot(self.folder)
        self.dim0.open("bad.zarr")
        for create in (False, True):
            words = ("convert", "old.zarr", 3, True, 10, False, True, create)
            self.assert_refused(["bad.zarr", "chunk c/8/0"], self.dim0.ask, *words)
            self.assertEqual(snapshot(self.folder), before)

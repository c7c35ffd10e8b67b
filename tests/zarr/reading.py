"""What zarr-python writes, dim0 reads as zarr-python does."""

import json

import numpy as np
from metadata import LITTLE, named, sharding
from support import (
    LIBRARY,
    TYPES,
    VERSIONS,
    StoreTest,
    create_v2,
    needs_zarr,
    needs_zarr3,
    numcodecs,
    zarr,
)

BLOSC = [("lz4", 1), ("zstd", 2), ("blosclz", 0), ("zlib", 1), ("lz4hc", 2)]


@needs_zarr
class Reading(StoreTest):
    def create(self, path, version, **options):
        if version == 2:
            return create_v2(path, **options)
        return zarr.create_array(str(path), **options)

    def test_default_codecs_and_chunks(self):
        values = self.rng.integers(0, 1000, (300, 70, 33)).astype("float64")
        path = self.new_path()
        zarr.save_array(str(path), values)
        self.assertEqual(self.dim0.open(path), (f"zarr{LIBRARY}", [""]))
        self.assert_same(self.dim0.read(), values)
        self.assertIn("zstd" if LIBRARY >= 3 else "blosc", self.dim0.fields("describe", "")[2])

    def test_every_type_as_a_scalar_an_empty_array_and_a_matrix(self):
        for version in VERSIONS:
            for dtype in [*TYPES, "float16"]:
                for shape in [(), self.pick([(0,), (0, 3), (3, 0)]), (3, 5)]:
                    with self.subTest(version=version, dtype=dtype, shape=shape):
                        path, values = self.new_path(), self.random(shape, dtype)
                        array = self.create(path, version, shape=shape, dtype=dtype)
                        if values.size:
                            array[...] = values
                        self.assert_same(self.dim0.load(path), values)
                        self.assertEqual(self.dim0.fields("describe", "")[1], dtype)

    def test_fill_values(self):
        floats = [np.nan, np.inf, -np.inf, 0.1, -3, 6e-8, 65519.0]
        cases = [(dtype, fill) for dtype in ("float16", "float32", "float64") for fill in floats]
        cases += [("uint64", 2**64 - 1), ("uint64", 2**63 + 1), ("int64", -(2**63))]
        cases += [("int64", 2**63 - 1), ("int8", -128), ("bool", True), ("float64", 1e300)]
        for version in VERSIONS:
            for dtype, fill in cases:
                with self.subTest(version=version, dtype=dtype, fill=fill):
                    path = self.new_path()
                    self.create(path, version, shape=(3,), dtype=dtype, fill_value=fill)
                    self.assert_same(self.dim0.load(path), np.full(3, fill, dtype))

    def test_groups_and_attributes(self):
        attributes = {"text": 'a "NaN" é', "list": [0.1, {"a": None}], "sum": 0.1 + 0.2}
        python_only = {"nan": float("nan"), "low": float("-inf"), "huge": 10**30}
        for version in VERSIONS:
            path = self.new_path()
            options = {"zarr_format": version} if LIBRARY >= 3 else {}
            root = zarr.open_group(str(path), mode="w", **options)
            root.attrs.update({**attributes, **python_only})
            root.create_group("a").create_group("empty")
            arrays = {key: self.random((3, 2), "int16") for key in ("a/b", "a/é =", "z")}
            for key, values in arrays.items():
                array = self.create(path / key, version, shape=(3, 2), dtype="int16")
                array[...] = values
                array.attrs["nested"] = [float("nan")]
            self.create(path / "c", version, shape=(2,), dtype="complex64")
            (path / "notes").mkdir()
            (path / "a/loop").symlink_to("..")

            self.assertEqual(self.dim0.open(path), (f"zarr{version}", sorted([*arrays, "c"])))
            found = self.dim0.attributes()
            self.assertEqual(found.pop("text"), attributes["text"])
            self.assertEqual(found.pop("list"), '[0.1, {"a": null}]')
            others = {"sum": attributes["sum"], **python_only}
            self.assertEqual(found, {key: json.dumps(value) for key, value in others.items()})
            self.assert_refused(["complex"], self.dim0.read, "c")
            for key, values in arrays.items():
                self.assert_same(self.dim0.read(key), values)
            self.assert_same(self.dim0.load(f"{path}/a/b/"), arrays["a/b"])

    # ---- Random layouts ----

    def random_shape(self):
        rank = self.between(1, 4)
        longest = [60, 20, 7, 4][rank - 1]
        shape = [self.between(1, longest) for _ in range(rank)]
        shape[0] += self.between(0, 12)
        chunks = [self.pick([n, self.between(n // 4 + 1, n + 2), n // 2 + 1]) for n in shape]
        return tuple(shape), chunks

    def check_layout(self, path, array):
        """Writes a box of the array, leaves the rest to the fill value, and reads in pieces."""
        rows = array.shape[0]
        box = tuple(slice(self.pick([0, 0, n // 2]), n) for n in array.shape)
        expected = np.full(array.shape, array.fill_value, array.dtype)
        expected[box] = self.random(expected[box].shape, array.dtype)
        array[box] = expected[box]
        self.assert_same(self.dim0.load(path), expected)

        devices, step = self.between(1, 4), self.between(1, max(1, rows // 4))
        ends = [rows * (device + 1) // devices for device in range(devices)]
        pieces = [
            (first - start, first, min(step, end - first))
            for start, end in zip([0, *ends], ends)
            for first in range(start, end, step)
        ]
        for _ in range(5):
            first = self.between(0, rows - 1)
            pieces.append((rows, first, self.between(1, rows - first)))
        self.dim0.open(path)
        for _, first, count in sorted(pieces, key=lambda piece: piece[0]):
            self.assert_same(self.dim0.read("", first, count), expected[first : first + count])

    def test_random_layouts_of_version_2(self):
        compressors = [None, None, numcodecs.Zstd(), numcodecs.GZip(), numcodecs.Zlib()]
        compressors += [numcodecs.Blosc(cname, shuffle=shuffle) for cname, shuffle in BLOSC]
        for _ in range(40):
            shape, chunks = self.random_shape()
            options = {
                "shape": shape,
                "chunks": tuple(chunks),
                "dtype": np.dtype(self.pick([*TYPES, "float16"])).newbyteorder(self.pick("<>")),
                "order": self.pick("CF"),
                "compressor": self.pick(compressors),
                "dimension_separator": self.pick("./"),
                "fill_value": self.between(0, 1),
            }
            with self.subTest(**options):
                path = self.new_path()
                self.check_layout(path, create_v2(path, **options))

    def random_codecs(self, extents, shard_levels):
        codecs, untransposed = [], extents
        for _ in range(self.pick([0, 0, 1, 2])):
            order = self.rng.permutation(len(extents)).tolist()
            codecs.append(named("transpose", order=order))
            extents = [extents[axis] for axis in order]
        values = named("bytes", endian=self.pick(["little", "big"]))
        if shard_levels:
            # zarr-python wants them to divide the shard both before and after it is transposed.
            common = np.gcd(extents, untransposed).tolist()
            inner = [n // self.pick([d for d in (1, 1, 2, 3) if n % d == 0]) for n in common]
            values = sharding(
                inner,
                self.random_codecs(inner, shard_levels - 1),
                self.pick([[LITTLE, named("crc32c")], [named("bytes", endian="big")]]),
                index_location=self.pick(["start", "end"]),
            )
        cname = self.pick(BLOSC)[0]
        byte_codecs = [
            named("zstd", level=1, checksum=self.pick([False, True])),
            named("gzip", level=1),
            named("numcodecs.zlib", level=1),
            named("blosc", cname=cname, clevel=3, shuffle="shuffle", typesize=4, blocksize=0),
            named("crc32c"),
        ]
        count = self.pick([0, 0, 0, 1] if shard_levels else [0, 1, 1, 2, 3])
        return [*codecs, values, *(self.pick(byte_codecs) for _ in range(count))]

    @needs_zarr3
    def test_random_layouts_of_version_3(self):
        for _ in range(50):
            shape, chunks = self.random_shape()
            shard_levels = self.pick([0, 1, 1, 2])
            if shard_levels:
                chunks = [n + n % 2 for n in chunks]
            options = {
                "shape": shape,
                "chunk_shape": tuple(chunks),
                "dtype": self.pick([*TYPES, "float16"]),
                "codecs": self.random_codecs(chunks, shard_levels),
                "chunk_key_encoding": (self.pick(["default", "v2"]), self.pick("./")),
                "fill_value": self.between(0, 1),
            }
            with self.subTest(**options):
                path = self.new_path()
                self.check_layout(path, zarr.create(store=str(path), zarr_format=3, **options))

    @needs_zarr3
    def test_default_shards(self):
        path = self.new_path()
        array = zarr.create_array(
            str(path), shape=(50, 9), dtype="int32", chunks=(4, 2), shards=(12, 6), fill_value=-7
        )
        self.check_layout(path, array)
        layout = self.dim0.fields("describe", "")[2]
        self.assertEqual(layout, "chunks of 4x2, zstd; in shards of 12x6")

    def test_advancing_readers_decode_each_chunk_about_once(self):
        values = self.random((192, 64), "uint8")
        path = self.new_path()
        create_v2(path, shape=values.shape, chunks=(16, 32), dtype="uint8")[...] = values
        self.dim0.open(path)
        self.dim0.read(rows=0)
        self.dim0.ask("files")
        for step in range(48):
            for first in range(step, 192, 48):
                self.assert_same(self.dim0.read("", first, 1), values[first : first + 1])
        # Each of the four may read ahead to the end. Without a cache it would be 384 files.
        self.assertLessEqual(int(self.dim0.ask("files")), 24 + 18 + 12 + 6)

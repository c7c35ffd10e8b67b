"""Stores that zarr-python does not write: rare spellings, damage, and what dim0 refuses."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import zlib

import numpy as np
from metadata import LITTLE, named, sharding, v2_metadata, v3_metadata, write_files
from seeds import write_seeds
from support import BUILD, StoreTest, needs_zarr, numcodecs

FOUR = np.arange(1, 5, dtype="<i4")
EMPTY = 2**64 - 1


def index(*words):
    return struct.pack(f"<{len(words)}Q", *words)


class Spellings(StoreTest):
    def test_fill_values(self):
        for dtype, fill, bits in [
            ("float32", "0x7fc00123", 0x7FC00123),
            ("float32", "0x80000000", 0x80000000),
            ("float32", -0.0, 0x80000000),
            ("float32", float("nan"), 0x7FC00000),
            ("float32", float("-inf"), 0xFF800000),
            ("float32", 1e39, 0x7F800000),
            ("float32", 1e-45, 1),
            ("float32", 2**70, 0x62800000),
            ("float16", "0xc000", 0xC0000000),
            ("float16", 2049, 0x45000000),
            ("float16", 2051, 0x45004000),
            ("bfloat16", 3.14, 0x40490000),
            ("bfloat16", "0x4049", 0x40490000),
            ("bfloat16", "NaN", 0x7FC00000),
            ("uint32", 7.0, 7),
            ("int32", None, 0),
        ]:
            with self.subTest(dtype=dtype, fill=fill):
                path = self.handmade(v3_metadata(data_type=dtype, fill_value=fill))
                self.assertEqual(self.dim0.load(path).view("uint32").tolist(), [bits] * 4)

    def test_bfloat16(self):
        values = np.array([1, -2.5, np.inf, 2.0**-130], "<f4")
        halves = values.view("<u2")[1::2]
        big = v3_metadata(data_type="bfloat16", codecs=[named("bytes", endian="big")])
        for metadata, chunks in [
            (big, {"c/0": halves.byteswap().tobytes()}),
            (v2_metadata(dtype="bfloat16"), {"0": halves.tobytes()}),
        ]:
            self.assert_same(self.dim0.load(self.handmade(metadata, chunks)), values)

    def test_bare_names_and_fields_that_may_be_ignored(self):
        metadata = v3_metadata(
            data_type="bool", codecs=["bytes"], chunk_key_encoding="v2", fill_value=False
        )
        metadata["extra"] = {"must_understand": False}
        optional = {"name": "novel", "must_understand": False}
        metadata["codecs"] = [optional, "bytes", optional]
        metadata["storage_transformers"] = [optional]
        path = self.handmade(metadata, {"0": bytes([0, 1, 2, 255])})
        self.assert_same(self.dim0.load(path), [False, True, True, True])

    def test_nested_keys_that_the_metadata_does_not_mention(self):
        metadata = v2_metadata(shape=[2, 2], chunks=[1, 2])
        path = self.handmade(metadata, {"0/0": FOUR[:2].tobytes(), "1/0": FOUR[2:].tobytes()})
        self.assert_same(self.dim0.load(path), FOUR.reshape(2, 2))

    def test_a_root_without_metadata_must_be_named_as_a_store(self):
        for root in ("a.zarr", "folder"):
            write_files(self.folder / root, {"x/zarr.json": v3_metadata(), "x/c/0": FOUR.tobytes()})
        self.assert_same(self.dim0.load("a.zarr", "x"), FOUR)
        self.assert_refused(["not a Zarr store"], self.dim0.open, "folder")
        (self.folder / "a.zarr/x/zarr.json").unlink()
        self.assert_refused(["not a Zarr store"], self.dim0.open, "a.zarr")

    def test_gzip_of_several_members(self):
        data = gzip.compress(FOUR[:1].tobytes()) + gzip.compress(FOUR[1:].tobytes())
        path = self.handmade(v2_metadata(compressor={"id": "gzip"}), {"0": data})
        self.assert_same(self.dim0.load(path), FOUR)

    def test_crc32c_of_its_check_string(self):
        metadata = v3_metadata([9], shape=[9], data_type="uint8", codecs=["bytes", "crc32c"])
        path = self.handmade(metadata, {"c/0": b"123456789" + struct.pack("<I", 0xE3069283)})
        self.assertEqual(self.dim0.load(path).tobytes(), b"123456789")

    def test_shard_with_gaps_and_in_any_order(self):
        shard = b"gap" + FOUR[2:].tobytes() + b"gap" + FOUR[:2].tobytes()
        metadata = v3_metadata([6], shape=[6], codecs=[sharding([2])], fill_value=9)
        path = self.handmade(metadata, {"c/0": shard + index(14, 8, EMPTY, EMPTY, 3, 8)})
        self.assert_same(self.dim0.load(path), np.int32([1, 2, 9, 9, 3, 4]))

    def test_rows_far_into_a_huge_array(self):
        metadata = v3_metadata([4], shape=[2**58], fill_value=5)
        self.dim0.open(self.handmade(metadata, {f"c/{2**56 - 1}": FOUR.tobytes()}))
        self.assert_same(self.dim0.read("", 2**58 - 5, 5), np.int32([5, *FOUR]))


class Refusals(StoreTest):
    def refuse(self, cause, metadata, chunks=None):
        with self.subTest(cause=cause, metadata=metadata):
            path = self.handmade(metadata, chunks)
            self.assert_refused(["D0_ERR_FORMAT", str(path), cause], self.dim0.load, path)

    def test_types_and_codecs_by_name(self):
        for dtype, cause in [("<c8", "complex"), ("|O", "object"), ("<U3", "<U3")]:
            self.refuse(cause, v2_metadata(dtype=dtype))
        self.refuse("datetime64", v2_metadata(dtype="<M8[s]"))
        self.refuse("structured", v2_metadata(dtype=[["a", "<i4"]]))
        for name in ["complex64", "string", "r16", "float8_e4m3"]:
            self.refuse(f"'{name}'", v3_metadata(data_type=name))
        self.refuse("'numpy.datetime64'", v3_metadata(data_type=named("numpy.datetime64")))
        for name in ["bz2", "lz4", "lzma", "zfpy"]:
            self.refuse(f"'{name}'", v2_metadata(compressor={"id": name}))
        self.refuse("'delta'", v2_metadata(filters=[{"id": "delta"}]))
        self.refuse("'numcodecs.bz2'", v3_metadata(codecs=[LITTLE, "numcodecs.bz2"]))
        self.refuse("'numcodecs.pcodec'", v3_metadata(codecs=["numcodecs.pcodec"]))
        self.refuse("'bitround'", v3_metadata(codecs=[sharding([2], ["bitround", LITTLE])]))
        self.refuse("'gzip'", v3_metadata(codecs=[sharding([2], index_codecs=[LITTLE, "gzip"])]))
        self.refuse("at the start", v2_metadata(compressor={"id": "crc32c", "location": "start"}))
        self.refuse("'rectilinear'", v3_metadata(chunk_grid=named("rectilinear")))
        self.refuse("'hashed'", v3_metadata(chunk_key_encoding="hashed"))
        self.refuse("'manifest'", v3_metadata(storage_transformers=[named("manifest")]))
        self.refuse("'novel'", v3_metadata(novel={}))
        optional = {"name": "novel", "must_understand": False}
        self.refuse("'manifest'", v3_metadata(storage_transformers=[optional, "manifest"]))

    def test_malformed_metadata(self):
        for field in ["zarr_format", "shape", "chunks", "order", "compressor"]:
            self.refuse(field, {k: v for k, v in v2_metadata().items() if k != field})
        for field in v3_metadata().keys() - {"fill_value"}:
            self.refuse(field, {k: v for k, v in v3_metadata().items() if k != field})
        for cause, changes in [
            ("shape", {"shape": [-1]}),
            ("shape", {"shape": [2**64]}),
            ("extent of 0", {"chunks": [0]}),
            ("2 dimensions", {"chunks": [2, 2]}),
            ("dimension_separator", {"dimension_separator": "../"}),
            ("filters", {"filters": "zlib"}),
            ("dtype", {"dtype": 4}),
        ]:
            self.refuse(cause, v2_metadata(**changes))
        for cause, codecs in [
            ("codecs", []),
            ("endian", ["bytes"]),
            ("out of order", ["zstd", LITTLE]),
            ("out of order", [LITTLE, LITTLE]),
            ("out of order", [LITTLE, named("transpose", order=[0])]),
            ("order", [named("transpose", order=[1]), LITTLE]),
            ("do not divide", [sharding([3])]),
            ("codecs", [sharding([2], codecs=[])]),
            ("index_codecs", [sharding([2], index_codecs=[])]),
            ("index_location", [sharding([2], index_location="middle")]),
        ]:
            self.refuse(cause, v3_metadata(codecs=codecs))
        twice = [named("transpose", order=[1, 1]), LITTLE]
        self.refuse("order", v3_metadata([2, 2], shape=[2, 2], codecs=twice))

    def test_fill_values_that_the_type_lacks(self):
        for dtype, fills in {
            "uint8": [256, -1, 0.5, "NaN", [0]],
            "int8": [128, -129],
            "int64": [2**63, -(2**63) - 1],
            "uint64": [2**64, -1, 1e19],
            "bool": [2],
            "float32": ["nan", "0x7fc0", "0x7fc0000g", True],
        }.items():
            for fill in fills:
                self.refuse(f"a value of {dtype}", v3_metadata(data_type=dtype, fill_value=fill))

    def test_limits(self):
        self.refuse("overflows", v2_metadata(shape=[2**40, 2**40], chunks=[1, 1]))
        self.refuse("overflows", v2_metadata(shape=[1, 1], chunks=[2**40, 2**40]))
        self.refuse("8 dimensions", v2_metadata(shape=[1] * 9, chunks=[1] * 9))
        self.refuse("limit is 1073741824", v2_metadata(chunks=[2**28 + 1]))
        self.refuse("limit is 1073741824", v3_metadata([2**29], codecs=[sharding([2**20]), "zstd"]))
        self.refuse("index takes", v3_metadata([2**23], codecs=[sharding([1])]))
        self.refuse("limit of 4", v3_metadata(codecs=[LITTLE, *["zstd"] * 5]))
        codec = LITTLE
        for _ in range(4):
            codec = sharding([4], [codec])
        self.refuse("limit of 3", v3_metadata(codecs=[codec]))
        self.refuse("limit of 32", v3_metadata(attributes=json.loads("[" * 40 + "]" * 40)))

        path = self.handmade(v3_metadata())
        os.truncate(path / "zarr.json", 1 << 32)
        self.assert_refused(["zarr.json", "limit is 16777216"], self.dim0.open, path)
        path = self.new_path()
        write_files(path, {"a/" * depth + ".zgroup": {"zarr_format": 2} for depth in range(40)})
        self.assert_refused(["groups nest", "limit of 32"], self.dim0.open, path)

    def test_no_locale_changes_a_number(self):
        """Pashto's decimal point is not even one byte."""
        command = ["localedef", "-i", "ps_AF", "-f", "UTF-8", self.folder / "pashto"]
        if not shutil.which("localedef") or subprocess.run(command).returncode:
            self.skipTest("localedef cannot make a locale")
        dim0 = self.start(LC_ALL="pashto", LOCPATH=str(self.folder))
        metadata = v3_metadata(data_type="float64", fill_value=0.5, attributes={"r": [0.25]})
        self.assert_same(dim0.load(self.handmade(metadata)), np.full(4, 0.5))
        self.assertEqual(dim0.attributes(), {"r": "[0.25]"})
        dim0.save("a.zarr", np.ones(3))
        self.assert_stored("a.zarr", np.ones(3))

    def test_any_python_string_may_be_an_attribute(self):
        attributes = {"nul": "K\0\0", "halves": "\udce9\ud83d", "kept": "\\u0000\U0001f600"}
        path = self.handmade(v3_metadata(attributes=attributes), {"c/0": FOUR.tobytes()})
        self.assert_same(self.dim0.load(path), FOUR)
        expected = {**attributes, "nul": "K\ufffd\ufffd", "halves": "\ufffd\ufffd"}
        self.assertEqual(self.dim0.attributes(), expected)

    def test_what_is_no_store(self):
        self.assert_refused(["not a Zarr store"], self.dim0.open, self.folder)
        path = self.new_path()
        for text in [b"", b'{"zarr_format": 3', b"[]", b'{"a": "\\', b'{"a": NaNa}', b"\0"]:
            write_files(path, {"zarr.json": text})
            self.assert_refused(["zarr.json", "JSON"], self.dim0.open, path)

    def test_damaged_metadata_spares_the_rest_of_a_group(self):
        path = self.handmade(
            {"zarr_format": 3, "node_type": "group"},
            {"bad/zarr.json": b"{", "good/zarr.json": v3_metadata(), "good/c/0": FOUR.tobytes()},
        )
        self.assert_same(self.dim0.load(path, "good"), FOUR)
        self.assert_refused(["bad/zarr.json", "JSON"], self.dim0.read, "bad")

    def refuse_chunks_of(self, name, encode):
        metadata = v2_metadata(compressor={"id": name} if name else None)
        good = bytes(encode(FOUR.tobytes()))
        self.assert_same(self.dim0.load(self.handmade(metadata, {"0": good})), FOUR)
        wrong = [good[:length] for length in range(len(good))] + [good + b"junk", bytes(1 << 16)]
        for data in wrong + [bytes(encode(bytes(size))) for size in (12, 17, 1 << 16)]:
            self.refuse("chunk 0: damaged", metadata, {"0": data})

    def test_chunks_of_the_wrong_length(self):
        for name, encode in [(None, bytes), ("zlib", zlib.compress), ("gzip", gzip.compress)]:
            self.refuse_chunks_of(name, encode)

    @needs_zarr
    def test_zstd_and_blosc_chunks_of_the_wrong_length(self):
        self.refuse_chunks_of("zstd", numcodecs.Zstd().encode)
        self.refuse_chunks_of("blosc", numcodecs.Blosc().encode)

    def test_damaged_shards(self):
        metadata = v3_metadata(codecs=[sharding([4])])
        for entry in [(1, 16), (0, 17), (EMPTY, 16), (8, EMPTY), (2**63, 2**63)]:
            self.refuse("points outside", metadata, {"c/0": FOUR.tobytes() + index(*entry)})
        self.refuse("not 16", metadata, {"c/0": FOUR.tobytes() + index(0, 12)})
        self.refuse("shorter than its index", metadata, {"c/0": bytes(15)})
        first = v3_metadata(codecs=[sharding([4], index_location="start")])
        self.refuse("points outside", first, {"c/0": index(0, 16) + FOUR.tobytes()})
        checked = v3_metadata(codecs=[sharding([4], index_codecs=[LITTLE, "crc32c"])])
        self.refuse("crc32c", checked, {"c/0": FOUR.tobytes() + index(0, 16) + bytes(4)})
        self.refuse("crc32c", v3_metadata(codecs=[LITTLE, "crc32c"]), {"c/0": b"abc"})

    def test_damage_fails_only_the_rows_that_meet_it(self):
        metadata = v2_metadata(shape=[12], compressor={"id": "zlib"})
        good = zlib.compress(FOUR.tobytes())
        self.dim0.open(self.handmade(metadata, {"0": good, "1": good, "2": b"junk"}))
        for row in range(8):
            self.assertEqual(self.dim0.read("", row, 1), FOUR[row % 4])
        self.assert_refused(["chunk 2"], self.dim0.read, "", 8, 1)


class NotFillValues(StoreTest):
    def test_chunks_that_are_there_but_cannot_be_read(self):
        for cause, key, make in [
            ("not a regular file", "c/0", os.mkdir),
            ("not a regular file", "c/0", os.mkfifo),
            ("leads nowhere", "c/0", lambda path: os.symlink("absent", path)),
            ("leads nowhere", "c", lambda path: os.symlink("absent", path)),
            ("cannot open", "c/0", lambda path: os.symlink("0", path)),
            ("cannot open", "c", lambda path: path.write_bytes(b"")),
        ]:
            with self.subTest(cause=cause, key=key):
                path = self.handmade(v3_metadata())
                (path / key).parent.mkdir(exist_ok=True)
                make(path / key)
                self.assert_refused(["chunk c/0", cause], self.dim0.load, path)

    def open_store(self, describe=True):
        """Its second chunk was never written."""
        path = self.handmade(v3_metadata(shape=[8], fill_value=9), {"c/0": FOUR.tobytes()})
        self.dim0.open(path)
        if describe:
            self.dim0.read(rows=0)
        return path

    def test_a_store_that_is_renamed_away_keeps_working(self):
        path = self.open_store()
        path.rename(self.folder / "away")
        write_files(path, {"zarr.json": v3_metadata(shape=[8]), "c/1": FOUR.tobytes()})
        self.assert_same(self.dim0.read(), np.int32([*FOUR, 9, 9, 9, 9]))

    def test_a_store_that_is_deleted_or_replaced_fails(self):
        def rewrite(path):
            (path / "zarr.json").unlink()
            write_files(path, {"zarr.json": v3_metadata(data_type="float32"), "c/0": bytes(16)})

        for change in [
            shutil.rmtree,
            lambda path: shutil.rmtree(path / "c"),
            lambda path: (path / "c/0").unlink(),
            lambda path: self.dim0.save(path, FOUR),
            rewrite,
        ]:
            change(self.open_store())
            self.assert_refused(["D0_ERR_IO", "replaced or deleted"], self.dim0.read, "", 0, 4)
        shutil.rmtree(self.open_store(describe=False))
        self.assert_refused(["D0_ERR_IO", "replaced or deleted"], self.dim0.read)


class FuzzTargets(StoreTest):
    def test_they_pass_their_seeds(self):
        write_seeds(self.folder)
        for target in ("metadata", "chunk"):
            command = [BUILD / f"tests/zarr/fuzz_{target}", self.folder / target]
            done = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)

"""Bad input gets an error that names the file and the cause."""

import bz2
import gzip
import lzma
import pickle
import struct
import subprocess
import warnings
import zipfile

import numpy as np
from fixtures import (
    archive,
    cifar,
    idx,
    npy,
    npy_with_header,
    npz,
    random_array,
    safetensors_with_header,
    seeds,
    tensor,
)
from io_support import BUILD, HANG_SECONDS, IoTest, main


def claiming(shape, data=b""):
    return npy_with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}\n", data)


def flipped(content, offset):
    changed = bytearray(content)
    changed[offset] ^= 1
    return bytes(changed)


def with_directory_field(content, offset, code, value):
    """Changes a field in the first entry of a ZIP archive's directory."""
    changed = bytearray(content)
    struct.pack_into(code, changed, content.rindex(b"PK\1\2") + offset, value)
    return bytes(changed)


class Refusals(IoTest):
    def assert_refused(self, file, cause):
        failures = [item for item in (file, *file.members.values()) if item.status]
        self.assertTrue(failures, "it was accepted")
        self.assertEqual(failures[0].status, "D0_ERR_FORMAT")
        self.assertTrue(failures[0].message.startswith(file.path), failures[0].message)
        self.assertRegex(failures[0].message, cause)

    def refuse(self, cases, how="whole", **options):
        """Each case is a file's bytes and a pattern for the message."""
        files = self.read(how, *self.store(*(content for content, _ in cases)), **options)
        for i, (content, cause) in enumerate(cases):
            with self.subTest(cause, how=how, start=content[:80]):
                self.assert_refused(files[i], cause)
        return files

    def test_other_formats(self):
        self.refuse(
            [
                (b"", "empty"),
                (pickle.dumps(np.ones(3)), "pickle.*numpy.save"),
                (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch.*safetensors"),
                (archive([("model/data.pkl", b"."), ("model/data/0", b"")]), "PyTorch"),
                (archive([("a/zarr.json", b"{}")]), "Zarr.*unzip"),
                (archive([("a.csv", b"1")]), "without .npy"),
                *((pickle.dumps(x, old), "pickle") for x in (np.ones(3), {}, []) for old in (0, 1)),
                (b"1,2\n3,4\n", "CSV.*loadtxt"),
                *(("\ufeff1,2\n".encode(f"utf-16-{end}"), "CSV") for end in ("le", "be")),
                ("\N{BYTE ORDER MARK}größe;x\r\n1,5;2\r\n".encode(), "CSV"),
                (b"\t" + b"1\t" * 1536, "CSV"),  # as long as a CIFAR-10 record of class 9
                (b'{"zarr_format": 3}', "JSON.*directory"),
                (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
                (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5.*h5py"),
                (b"MATLAB 5.0 MAT-file", "MATLAB"),
                (b"PAR1\x15\x04", "Parquet"),
                (gzip.compress(npy(np.ones(3))), "gzip.*decompress"),
                (bz2.compress(b"1"), "bzip2"),
                (lzma.compress(b"1"), "xz"),
                (b"\x28\xb5\x2f\xfd\0", "zstd"),
                (bytes(3073 * 2), "unknown format"),
                (b"\x93NUMPY\4\0" + bytes(100), "version 4.0"),
            ]
        )

    def test_other_types(self):
        types = [("c16", "complex"), ("O", "pickle"), ("U3", "string"), ("S3", "string")]
        types += [("M8[s]", "datetime64"), ("m8[s]", "timedelta64"), ([("x", "f4")], "structured")]
        self.refuse([(npy(np.zeros(2, dtype)), cause) for dtype, cause in types])

    def test_one_bad_member_leaves_the_others_readable(self):
        good = np.arange(2, dtype="u1")
        header = {"good": tensor("U8", [2], 0, 2), "bad": tensor("F8_E4M3", [2], 2, 4)}
        deep = {"good": tensor("U8", [2], 0, 2), "bad": tensor("U8", [1] * 9, 2, 3)}
        cases = [
            (npz(good=good, bad=np.zeros(2, "c8")), 'member "bad".*complex'),
            (safetensors_with_header(header, b"\0\1\2\3"), 'member "bad".*F8_E4M3'),
            (safetensors_with_header(deep, b"\0\1\2"), 'member "bad".*8 dimensions'),
        ]
        for file in self.refuse(cases):
            self.assert_same(file.members["good"].values, good)

    def test_every_truncation(self):
        whole = seeds()
        batch = whole.pop("batch.bin")
        cases = [(batch[:-1], "truncated"), (batch + b"\0", "truncated")]
        for name, content in whole.items():
            # Too short a start is of no format.
            first = 1 if name.endswith(".npy") else 9
            step = 7 if len(content) > 300 else 1
            cases += [(content[:end], "truncated") for end in range(first, len(content), step)]
        self.refuse(cases)

    def test_lying_npy_headers(self):
        self.refuse(
            [
                (claiming((10**15,), bytes(8)), "promises 8000000000000000 bytes"),
                (claiming((2,), bytes(24)), "more follow"),
                (claiming((2**32, 2**32)), "overflows"),
                (claiming((0, 2**62, 4)), "overflows"),
                (claiming((2**64,)), "overflows"),
                (claiming((-1,)), "negative"),
                (claiming((1,) * 9, bytes(8)), "more than 8 dimensions"),
                (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "claims 4294967295 bytes"),
            ]
        )

    def test_damaged_npy_headers(self):
        self.refuse(
            [
                (claiming("(2 3)"), "tuple"),
                (claiming("(2.5,)"), "tuple"),
                (claiming("[2]"), "tuple"),
                (claiming("(), 'shape': ()"), "'shape' is unknown or repeated"),
                (claiming("()} {"), "follows the dictionary"),
                (npy_with_header(""), "not a dictionary"),
                (npy_with_header("{'descr': '<f8"), "'descr'"),
                (npy_with_header("{'descr': '<f8'"), "closing brace"),
                (npy_with_header("{'fortran_order': 1}"), "neither True nor False"),
                (npy_with_header("{'descr': '<f8', 'shape': ()}"), "'fortran_order' is missing"),
            ]
        )

    def test_damaged_archives(self):
        content = npy(np.arange(100))
        stored = archive([("a.npy", content)])
        deflated = archive([("a.npy", content)], zipfile.ZIP_DEFLATED)
        flags, method, crc, packed_size, size = 8, 10, 16, 20, 24
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            twice = archive([("a.npy", content)] * 2)
        too_long = with_directory_field(stored, packed_size, "<I", 10**6)
        self.refuse(
            [
                (twice, 'duplicate name "a"'),
                (archive([("a.npy", content)], zipfile.ZIP_BZIP2), "bzip2.*savez"),
                (archive([("a.npy", b"1,2")]), "does not start as a .npy"),
                (archive([("a.npy", b"")]), "empty"),
                (archive([("a.npy", content[:-1])]), "truncated"),
                (archive([("a.npy", content + b"x")]), "more follow"),
                (with_directory_field(stored, flags, "<H", 1), "encrypted"),
                (with_directory_field(stored, method, "<H", 77), "unknown method"),
                (with_directory_field(stored, size, "<I", 5), "claims 5 bytes"),
                (with_directory_field(too_long, size, "<I", 10**6), "past the archive's end"),
                (with_directory_field(deflated, crc, "<I", 5), "CRC"),
                (with_directory_field(deflated, size, "<I", 2**31), "can inflate to"),
                (with_directory_field(deflated, size, "<I", 500), "more than the 500"),
                (with_directory_field(deflated, size, "<I", 2000), "inflates to only 928"),
                (with_directory_field(deflated, packed_size, "<I", 50), "truncated"),
                (deflated[:35] + b"\xff" + deflated[36:], "damaged compressed data"),
            ]
        )

    def test_a_changed_value_fails_the_checksum_however_it_is_read(self):
        array = random_array(
            self.rng, "u1", (1500, 600)
        )  # it does not deflate, so any bit may flip
        contents = [
            npz(a=array),
            npz(a=np.asfortranarray(array)),
            npz(np.savez_compressed, a=array),
        ]
        cases = [(flipped(content, 500001), "CRC") for content in contents]
        cases.append((flipped(gzip.compress(idx(array)), 500001), "incorrect data check"))
        for how in "whole", "windows=1", "windows=200", "backwards=200", "load", "stream":
            self.refuse(cases, how, devices=3)

    def test_damaged_safetensors(self):
        def holding(data=bytes(8), **tensors):
            return safetensors_with_header(tensors, data)

        word = tensor("F32", [1], 0, 4)
        self.refuse(
            [
                (struct.pack("<Q", 2**40) + b"{}", "claims 1099511627776 bytes; the limit"),
                (struct.pack("<Q", 5000) + b"{}", "truncated"),
                (safetensors_with_header(b'{"a": ' + b"[" * 5000), "nests deeper"),
                (safetensors_with_header(b'{"a": {}, "a": {}}'), "duplicate"),
                (safetensors_with_header(b'{"\xff": {}}'), "damaged JSON"),
                (safetensors_with_header(b"{} x"), "damaged JSON"),
                (holding(a=7), "dtype"),
                (holding(a={"dtype": "F32", "shape": [2]}), "data_offsets"),
                (holding(a={"dtype": "F32", "data_offsets": [0, 8]}), "shape"),
                (holding(a=tensor("F32", [2], 8, 0)), "data_offsets"),
                (holding(a=tensor("F32", [2], -8, 0)), "data_offsets"),
                (holding(a=tensor("F32", [2.0], 0, 8)), "no integer"),
                (holding(a=tensor("F32", [-2], 0, 8)), "negative"),
                (holding(a=tensor("F32", [2**40, 2**40], 0, 8)), "overflows"),
                (holding(a=tensor("F32", [3], 0, 8)), "need 12 bytes"),
                (holding(a=tensor("F32", [10**12], 0, 4 * 10**12)), "truncated"),
                (holding(a=word), "more follow"),
                (holding(a=word, b=tensor("F32", [2], 0, 8)), '"b" overlaps'),
                (holding(a=tensor("F32", [1], 4, 8)), "gap"),
                (holding(b"", __metadata__={"step": 1}), '"step" is not a string'),
                (holding(b"", __metadata__=[]), "not an object"),
            ]
        )

    def test_damaged_idx_and_cifar(self):
        digits = idx(np.zeros((3, 4), "u1"))
        huge = struct.pack(">HBBII", 0, 8, 2, 10**6, 10**6)
        labels = np.ones(40)
        labels[30] = 10
        self.refuse(
            [
                (digits + b"x", "more follow"),
                (huge, "promises 1000000000000 bytes"),
                (gzip.compress(huge), "can inflate to"),
                (gzip.compress(digits + b"x"), "more than the 24"),
                (gzip.compress(digits[:-1]), "inflates to only 23"),
                (b"\0\0\x08\x03" + b"\xff" * 12, "overflows"),
                (idx(np.zeros((1,) * 9, "u1")), "more than 8 dimensions"),
                (cifar(np.zeros((40, 3072)), labels), "record 30 has the label 10"),
            ]
        )

    def test_pipes_are_refused_as_files_are(self):
        for content, cause in [
            (b"", "empty"),
            (claiming((10**15,), bytes(8)), "truncated"),
            (claiming((2,), bytes(10**6)), "more follow"),
            (npz(a=np.ones(3))[:-30], "truncated"),
        ]:
            self.assert_refused(self.read("whole", "/dev/stdin", input=content)[0], cause)

    def test_an_endless_input_is_not_read_to_its_end(self):
        self.assert_refused(self.read("whole", "/dev/zero")[0], "unknown format")

    def test_no_file(self):
        (file,) = self.read("whole", "gone.npy")
        self.assertEqual(file.status, "D0_ERR_IO")
        self.assertRegex(file.message, "^gone.npy: .*No such file")

    def test_the_fuzz_target_takes_its_seeds_and_their_mutations(self):
        contents = list(seeds().values())
        for content in seeds().values():
            contents += [flipped(content, at) for at in self.rng.integers(0, len(content), 100)]
        self.store(*contents)
        replay = [BUILD / "tests/io/fuzz_file", self.folder]
        done = subprocess.run(replay, capture_output=True, text=True, timeout=HANG_SECONDS)
        self.assertEqual(done.stdout, f"replayed {len(contents)} inputs\n", done.stderr[-2000:])


if __name__ == "__main__":
    main()

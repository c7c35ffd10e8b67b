"""Reading, writing and printing arrays, against NumPy."""

import gzip
import io
import pickle
import struct
import subprocess
from decimal import Decimal

import numpy as np
from support import DIM0, NPY_ECHO, ProgramTest, main, npy_bytes

TYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
SHAPES = [(), (1,), (7,), (0,), (0, 3), (3, 0), (1, 5), (70, 37), (3, 1, 4, 2, 5), (2,) * 8]


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def claiming(shape, data=b""):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}\n", data)


class RoundTrip(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0,0"}

    def random(self, code, shape):
        if code == "b1":
            return np.asarray(self.rng.random(shape) < 0.5)
        size = np.dtype(code).itemsize * int(np.prod(shape))
        return np.frombuffer(self.rng.bytes(size), code, int(np.prod(shape))).reshape(shape)

    def check(self, cases):
        """Each case is a file's bytes and the array that they hold."""
        words = []
        for i, (content, _) in enumerate(cases):
            (self.folder / f"in{i}").write_bytes(content)
            words += [f"in{i}", f"out{i}"]
        self.succeed(NPY_ECHO, *words)
        for i, (content, expected) in enumerate(cases):
            with self.subTest(content[:100]):
                self.assert_same(self.load(f"out{i}"), expected)

    def test_every_type_shape_and_layout(self):
        cases = []
        for code in TYPES:
            for shape in SHAPES:
                array = self.random(code, shape)
                swapped = array.byteswap().view(array.dtype.newbyteorder())
                for stored in array, swapped:
                    cases += [(npy_bytes(stored.copy(order)), array) for order in "CF"]
        self.check(cases)

    def test_versions(self):
        array = self.random("f4", (5, 3))
        self.check([(npy_bytes(array, (major, 0)), array) for major in (1, 2, 3)])

    def test_headers_of_other_writers(self):
        data = np.arange(6, dtype="<i4").tobytes()
        files = [
            with_header(text, data)
            for text in [
                "{'shape':(2,3),'fortran_order':True,'descr':'<i4'}",
                '{ "descr" : "<i4" , "fortran_order" : False , "shape" : ( 6 , ) , }  \n',
                "{'descr': '<i4', 'fortran_order': False, 'shape': (3L, 2L), }\n",
                "{'descr': 'i4', 'fortran_order': False, 'shape': (1,6,)}" + " " * 9000,
            ]
        ]
        self.check([(content, np.load(io.BytesIO(content))) for content in files])

    def test_many_windows_through_pipes(self):
        array = self.rng.random((3001, 500))
        for stored in array, np.asfortranarray(array.astype(">f8")):
            process = self.start(NPY_ECHO, "/dev/stdin", "/dev/stdout", stdin=subprocess.PIPE)
            out, _ = self.finish(process, feed=npy_bytes(stored))
            self.assertTrue(out == npy_bytes(array))


class Printing(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0"}

    def printed(self, *arrays):
        words = []
        for i, array in enumerate(arrays):
            self.save(**{f"a{i}": array})
            words += [f"a{i}.npy", "-"]
        return self.succeed(NPY_ECHO, *words)

    def test_layout(self):
        self.assertEqual(
            self.printed(7, [True, False], np.zeros((0, 3)), np.arange(12).reshape(2, 2, 3)),
            "7\n1\n0\n0 1 2\n3 4 5\n\n6 7 8\n9 10 11\n",
        )

    def test_integer_limits(self):
        limits = [np.array([np.iinfo(code).min, np.iinfo(code).max], code) for code in TYPES[1:-2]]
        expected = [str(value) for pair in limits for value in pair]
        self.assertEqual(self.printed(*limits).split(), expected)

    def test_notation(self):
        expected = "0 -0 nan inf -inf 12 0.1 -2.5 1200 0.0001 1e-05 1e+16 1.5e+300 5e-324"
        texts = expected.split()
        self.assertEqual(self.printed([float(text) for text in texts]).split(), texts)

    def test_floats_have_the_shortest_digits(self):
        for code, exponents in ("f8", range(-1074, 1024)), ("f4", range(-149, 128)):
            values = np.concatenate(
                [
                    np.frombuffer(self.rng.bytes(16000), code),
                    np.array([2.0**exponent for exponent in exponents], code),
                    self.rng.random(500).round(3).astype(code),
                    [np.finfo(code).max],
                ]
            )
            values = values[np.isfinite(values)]
            texts = self.printed(values).split()
            self.assert_same(np.array([float(text) for text in texts], code), values)
            self.assertEqual(len(texts), len(values))
            for i, value in enumerate(values):
                self.assertEqual(Decimal(texts[i]), Decimal(np.format_float_scientific(value)))


class Refusals(ProgramTest):
    def check(self, content, cause):
        """A file and a pipe take different paths through the reader."""
        (self.folder / "bad file").write_bytes(content)
        self.refuse(DIM0, "reduce", "sum", "a", "a=bad file", naming=["bad file: ", cause])
        process = self.start(DIM0, "reduce", "sum", "a", "a=/dev/stdin", stdin=subprocess.PIPE)
        self.assertIn(cause, self.finish(process, status=1, feed=content)[1])

    def check_each(self, cases):
        for content, cause in cases:
            with self.subTest(cause, start=content[:80]):
                self.check(content, cause)

    def test_other_formats(self):
        archive = io.BytesIO()
        np.savez(archive, a=np.ones(3))
        self.check_each(
            [
                (b"", "empty"),
                (archive.getvalue(), ".npz"),
                (pickle.dumps(np.ones(3)), "pickle"),
                (b"1,2\n3,4\n", "CSV"),
                (gzip.compress(npy_bytes(np.ones(3))), "gzip"),
                (bytes(100), "unknown format"),
                (b"\x93NUMPY\4\0" + bytes(100), "version 4.0"),
            ]
        )

    def test_other_types(self):
        self.check_each(
            (npy_bytes(np.zeros(2, dtype)), cause)
            for dtype, cause in [
                ("c16", "complex"),
                ("f2", "float16"),
                ("O", "pickle"),
                ("U3", "string"),
                ("M8[s]", "datetime64"),
                ([("x", "f4")], "structured"),
            ]
        )

    def test_truncation(self):
        whole = npy_bytes(np.ones(4))
        self.check_each((whole[:length], "truncated") for length in (3, 8, 9, 10, 60, 128, 159))

    def test_lying_headers(self):
        self.check_each(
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

    def test_damaged_headers(self):
        self.check_each(
            [
                (claiming("(2 3)"), "tuple"),
                (claiming("(2.5,)"), "tuple"),
                (claiming("[2]"), "tuple"),
                (claiming("(), 'shape': ()"), "'shape' is unknown or repeated"),
                (claiming("()} {"), "follows the dictionary"),
                (with_header(""), "not a dictionary"),
                (with_header("{'descr': '<f8"), "'descr'"),
                (with_header("{'descr': '<f8'"), "closing brace"),
                (with_header("{'fortran_order': 1}"), "neither True nor False"),
                (with_header("{'descr': '<f8', 'shape': ()}"), "'fortran_order' is missing"),
            ]
        )

    def test_no_file(self):
        self.refuse(DIM0, "reduce", "sum", "a", "a=gone.npy", naming=["gone.npy", "No such file"])
        self.refuse(DIM0, "reduce", "sum", "a", "a=.", naming=["directory"])


if __name__ == "__main__":
    main()

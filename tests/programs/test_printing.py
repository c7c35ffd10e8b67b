"""Results as text, against NumPy."""

import os
import shutil
import subprocess
import sys
from decimal import Decimal

import numpy as np
from support import ANNEAL, BUILD, DIM0, ProgramTest, main

PRINT_FILES = BUILD / "tests/programs/print_files"
INTEGER_TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


class Printing(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0"}

    def printed(self, *arrays):
        words = []
        for i, array in enumerate(arrays):
            self.save(**{f"a{i}": array})
            words += [f"a{i}.npy"]
        return self.succeed(PRINT_FILES, *words)

    def test_layout(self):
        self.assertEqual(
            self.printed(7, [True, False], np.zeros((0, 3)), np.arange(12).reshape(2, 2, 3)),
            "7\n1\n0\n0 1 2\n3 4 5\n\n6 7 8\n9 10 11\n",
        )

    def test_integer_limits(self):
        limits = [
            np.array([np.iinfo(code).min, np.iinfo(code).max], code) for code in INTEGER_TYPES
        ]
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


class LongResults(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0,0"}

    def test_wait_on_disk_and_come_in_order(self):
        a = self.rng.integers(-(2**31), 2**31, (1_100_000, 1), dtype=np.int32)
        words = [DIM0, "reduce", "sum", "a", *self.save(a=a), "--axis", "rows"]
        text = self.succeed(*words, env={"TMPDIR": str(self.folder)})
        self.assert_same(np.array(text.split(), np.int64), a.sum(1, np.int64))
        self.assertEqual(os.listdir(self.folder), ["a.npy"])
        self.save(a=np.zeros((3_000_000, 1), np.int32))
        self.refuse(*words, env={"TMPDIR": "gone"}, naming=["gone", "printing"])


class DecimalComma(ProgramTest):
    def has_comma(self):
        code = "import locale as l; l.setlocale(l.LC_ALL, ''); print(l.str(0.5))"
        env = {**os.environ, **self.environment}
        answer = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True)
        return answer.stdout == b"0,5\n"

    def setUp(self):
        super().setUp()
        self.environment = {"LC_ALL": "de_DE.UTF-8"}
        if not self.has_comma() and shutil.which("localedef"):
            subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", self.folder / "comma"])
            self.environment = {"LC_ALL": "comma", "LOCPATH": str(self.folder)}
        if not self.has_comma():
            self.skipTest("no locale has a decimal comma, and localedef cannot make one")

    def test_changes_no_number(self):
        words = [DIM0, "reduce", "sum", "a * t + 0.125", *self.save(a=[1000.0, 3.0])]
        env = {"DIM0_DEVICES": "0=0.5,0=1.5"}
        self.assertEqual(self.succeed(*words, "t=1.5", env=env), "1504.75\n")
        self.refuse(*words, "t=1,5", naming=["1,5", "No such file"])
        self.assertIn('"weight": 1.5,', self.succeed(DIM0, "devices", "--json", env=env))
        self.assertIn("weight 1.5,", self.succeed(DIM0, "devices", env=env))
        self.save(a=[[1.0, 1.0]], b=[[1000.25, 0.5]])
        energy = self.succeed(ANNEAL, "a.npy", "b.npy", "--iterations=0")
        self.assertEqual(energy, "energy: 1000.75\n")


if __name__ == "__main__":
    main()

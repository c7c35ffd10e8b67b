"""`dim0 map` and `dim0 reduce` against NumPy. Cases share kernels, which are slow to compile."""

import math

import numpy as np
from support import DIM0, ProgramTest, main


class Reduce(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0"}

    def test_the_misfit_has_the_same_bits_on_any_devices(self):
        a, b = self.rng.random((2, 37, 11, 100))
        words = [DIM0, "reduce", "sum", "fabs(a-b)", *self.save(a=a, b=b)]
        lines = {self.succeed(*words, env={"DIM0_DEVICES": d}) for d in ("0", "0=1,0=5,0=2")}
        self.assertEqual(len(lines), 1)
        line = lines.pop()
        self.assertEqual(line, repr(float(line)) + "\n")
        self.assertAlmostEqual(float(line) / math.fsum(abs(a - b).flat), 1, delta=1e-14)

        self.assertEqual(self.succeed(*words, "-o", "sum.npy"), "")
        self.assert_same(self.load("sum.npy"), float(line))

    def test_each_operation(self):
        a = self.rng.permutation([1.0] * 6 + [-3, 0.5, 2, 7, 0.25, -1]).reshape(4, 3)
        for op in "sum", "prod", "min", "max", "mean", "argmin", "argmax":
            with self.subTest(op):
                line = self.succeed(DIM0, "reduce", op, "a", *self.save(a=a))
                self.assertEqual(float(line), getattr(np, op)(a))

    def test_nothing_and_nan(self):
        empty = self.save(a=np.zeros((0, 3)))
        self.assertEqual(self.succeed(DIM0, "reduce", "sum", "a", *empty), "0\n")
        self.refuse(DIM0, "reduce", "max", "a", *empty, naming=["max"])
        with_nan = self.save(a=[[1, 2], [np.nan, np.inf]])
        self.assertEqual(self.succeed(DIM0, "reduce", "max", "a", *with_nan), "nan\n")

    def test_axes(self):
        a = self.rng.integers(2**30, 2**31, (5, 2, 3), dtype=np.int32)
        words = [DIM0, "reduce", "sum", "a", *self.save(a=a)]
        columns = self.succeed(*words, "--axis", "0").splitlines()
        self.assert_same(np.loadtxt(columns, np.int64), a.sum(0, np.int64))
        self.succeed(*words, "--axis=rows", "-o", "rows.npy")
        self.assert_same(self.load("rows.npy"), a.sum((1, 2), np.int64))


class Map(ProgramTest):
    environment = {"DIM0_DEVICES": "0,0"}

    def mapped(self, expression, *words, **arrays):
        self.succeed(DIM0, "map", expression, *words, *self.save(**arrays), "-o", "out.npy")
        return self.load("out.npy")

    def test_arrays_broadcast_as_in_numpy(self):
        """With equal extents, only the values show an axis that is matched wrongly."""
        shapes = {"a": (4, 4, 4), "w": (4,), "m": (4, 4), "row": (1, 4, 4), "c": (4, 1, 1), "s": ()}
        arrays = {name: self.rng.random(shape) for name, shape in shapes.items()}
        expression = "-a * w + m * row - c * s"
        self.assert_same(self.mapped(expression, **arrays), eval(expression, {}, arrays))

    def test_overrides(self):
        a = self.rng.random((4, 4), np.float32)
        lengths = np.array([1, 2, 3, 4], np.uint8)
        result = self.mapped(
            "d0_index(1) < n ? a * t : 0", "--split", "n", "t=0.1f", "--shared=a", a=a, n=lengths
        )
        self.assert_same(result, np.tril(a * np.float32(0.1)))

    def test_a_lone_name_keeps_its_type_and_the_rest_follows_c(self):
        h = np.array([[100, -128, 7]], np.int8)
        self.assert_same(self.mapped("h", h=h), h)
        self.assert_same(self.mapped("-h", h=h), -h.astype(np.int32))

    def test_numbers_are_typed_as_the_kernel_compiler_types_them(self):
        literals = """3 -3 +3 2147483647 2147483648 -2147483648 0x7fffffff 0xFFFFFFFF 0x100000000
            0x8000000000000000 0x1f 017 3u -1u 4294967296u 3L 3ul 18446744073709551615u
            0.1 -1e3 .5 5. 0x1p-3 0.1f 1e-3F"""
        pairs = [(text, text) for text in literals.split()] + [
            ("2f", "2.0f"),
            ("-inf", "-(double)INFINITY"),
            ("-9223372036854775808", "LONG_MIN"),
            ("18446744073709551615", "ULONG_MAX"),
        ]
        traits = ["{0}", "sizeof({0})", "(0 * ({0} > 0 ? {0} : 0) - 1) / 2"]
        expression = ""
        for i, (_, in_c) in enumerate(pairs):
            same = [f"({trait.format(f'x{i}')}) == ({trait.format(in_c)})" for trait in traits]
            expression += f"i == {i} ? {' && '.join(same)} :\n"
        scalars = [f"x{i}={text}" for i, (text, _) in enumerate(pairs)]
        agree = self.mapped(expression + "0", *scalars, i=np.arange(len(pairs)))
        self.assertEqual([pair for i, pair in enumerate(pairs) if not agree[i]], [])

    def test_refusals_name_the_cause(self):
        words = self.save(a=np.ones((7, 3)), b=np.ones((5, 3)), w=np.ones(4))
        for expression, bindings, causes in [
            ("a + b", words[:2], ["7", "5", "rows"]),
            ("a * w", words[::2], ["3", "4", "broadcast"]),
            ("a", [words[0], "float=2"], ["float", "reserved"]),
            ("a\n+ c", words[:1], ["'c'", "kernel:2"]),
        ]:
            with self.subTest(expression):
                self.refuse(DIM0, "map", expression, *bindings, "-o", "out.npy", naming=causes)
        self.assertFalse((self.folder / "out.npy").exists())


if __name__ == "__main__":
    main()

"""dim0 reduce and dim0 map with --mpi, against one process and NumPy."""

import re

import numpy as np
from ranks import WORLDS, RankTest, ranks_main
from support import DIM0, LAYER, peak_device_bytes

STATS = {"DIM0_STATS": "1"}


class Results(RankTest):
    def setUp(self):
        super().setUp()
        self.a, self.b = self.rng.normal(size=(2, 37, 9001)).astype(np.float32)
        self.words = ["a * b", *self.save(a=self.a, b=self.b)]

    def test_reductions_have_a_single_processs_bits(self):
        for axis, numpy_axis in ("all", None), ("0", 0), ("rows", 1):
            words = [DIM0, "reduce", "sum", *self.words, "--axis", axis]
            expected = self.succeed(*words)
            exact = np.sum(self.a.astype(float) * self.b, numpy_axis)
            np.testing.assert_allclose(np.array(expected.split(), float), exact, atol=1e-3)
            for ranks in WORLDS if axis == "all" else WORLDS[2:]:
                with self.subTest(axis=axis, ranks=ranks):
                    out, err = self.on_ranks(ranks, *words, "--mpi", env=STATS)
                    self.assertEqual(out, expected)
                    speakers = sorted(map(int, re.findall(r"dim0: rank (\d)", err)))
                    self.assertEqual(speakers, list(range(len(ranks))) if ranks[1:] else [])

    def test_the_ranks_write_one_output(self):
        self.on_ranks(WORLDS[2], DIM0, "map", *self.words, "--mpi", "-o", "a.npy")
        self.assert_same(self.load("a.npy"), self.a * self.b)
        words = [DIM0, "map", *self.words, "--mpi", "--chunk-rows=5", "-o", "c.zarr"]
        self.on_ranks(WORLDS[1], *words)
        self.succeed(DIM0, "map", "c", "c=c.zarr", "-o", "c.npy")
        self.assert_same(self.load("c.npy"), self.a * self.b * self.b)
        self.assertEqual(len(list(self.folder.iterdir())), 4)
        zarr = self.module("zarr")
        if not zarr.__version__.startswith("2"):
            self.assert_same(zarr.open(self.folder / "c.zarr")[:], self.a * self.b * self.b)

    def test_a_rank_holds_only_its_share(self):
        simulated = {"OPENCL_LAYERS": LAYER, "STRICT_GPU_REPORT": 1, "STRICT_GPU_CHECK_AT_EXIT": 1}
        words = [DIM0, "reduce", "sum", *self.words, "--axis=0"]
        out, err = self.on_ranks([simulated] * 3, *words, "--mpi")
        self.assertEqual(out, self.succeed(*words))
        peaks = peak_device_bytes(err)
        self.assertEqual(len(peaks), 3)
        self.assertLess(max(peaks), self.a.nbytes + self.b.nbytes)

    def test_each_rank_has_a_trace_of_its_own(self):
        words = [DIM0, "reduce", "sum", *self.words, "--mpi"]
        self.on_ranks(WORLDS[1], *words, env={"DIM0_TRACE": "trace.json"})
        for name in "trace.json", "trace.json.1":
            self.assertIn('"ranks"', (self.folder / name).read_text())


class Failures(RankTest):
    WORDS = [DIM0, "reduce", "sum", "a", "a=a.npy", "--mpi"]

    def setUp(self):
        super().setUp()
        self.save(a=np.ones((6, 1 << 17)))
        (self.folder / "elsewhere").mkdir()

    def test_a_missing_file(self):
        ranks = ["0", "0", {"cwd": "elsewhere"}]
        self.fail_on_all(ranks, *self.WORDS, naming=["on rank 2: a.npy", "No such file"])

    def test_different_shapes(self):
        np.save(self.folder / "elsewhere/a.npy", np.ones((7, 1 << 17)))
        naming = ["(7, 131072) on rank 1", "(6, 131072) on rank 0"]
        self.fail_on_all(["0", {"cwd": "elsewhere"}], *self.WORDS, naming=naming)

    def test_no_memory(self):
        ranks = ["0", {"DIM0_MEMORY_LIMIT": "512K"}]
        self.fail_on_all(ranks, *self.WORDS, naming=["on rank 1: ", "memory limit"])

    def test_a_compile_error(self):
        flags = {"POCL_EXTRA_BUILD_FLAGS": "-Dnonsense=2", "DIM0_CACHE_DIR": "cache"}
        words = [DIM0, "map", "a * nonsense", "a=a.npy", "--mpi", "-o", "b.npy"]
        self.fail_on_all([flags, "0"], *words, naming=["on rank 1: ", "nonsense"])
        self.assertEqual(
            {path.name for path in self.folder.iterdir()}, {"a.npy", "elsewhere", "cache"}
        )

    def test_no_device(self):
        self.fail_on_all(["0", "99", "0"], *self.WORDS, naming=["on rank 1: ", "no device 99"])


if __name__ == "__main__":
    ranks_main()

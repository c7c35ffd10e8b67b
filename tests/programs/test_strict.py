"""The programs on two simulated GPUs. A leak or a misuse of OpenCL changes the exit status."""

import json

from support import ANNEAL, DIM0, LAYER, ProgramTest, main, peak_device_bytes, skip_all

LIMIT = 88_000
WITHOUT_LAYER = {"OPENCL_LAYERS": "", "POCL_DEVICES": "pthread"}


class SimulatedGpus(ProgramTest):
    environment = {
        "OPENCL_LAYERS": str(LAYER),
        "POCL_DEVICES": "pthread pthread",
        "STRICT_GPU_MEMORY": "64M",
        "STRICT_GPU_MAX_BUFFER": "256K",
        "STRICT_GPU_CHECK_AT_EXIT": "1",
    }

    def setUp(self):
        super().setUp()
        self.a, self.b = self.rng.random((2, 101, 11, 100))
        self.files = self.save(a=self.a, b=self.b)
        self.misfit = [DIM0, "reduce", "sum", "fabs(a-b)", *self.files]
        self.product = [DIM0, "map", "a * b", *self.files, "-o", "a.npy"]

    def test_both_are_listed_and_selected(self):
        listing = json.loads(self.succeed(DIM0, "devices", "--json"))
        self.assertIsNone(listing["fallback"])
        self.assertEqual([each["kernel_shape"] for each in listing["selected"]], ["gpu", "gpu"])
        for device in listing["devices"]:
            self.assertIn("Simulated GPU", device["name"])
            expected = {
                "kind": "gpu",
                "selected": True,
                "memory": 64 << 20,
                "max_buffer": 256 << 10,
                "local_memory": 48 << 10,
                "max_work_group": 256,
                "float64": True,
                "shares_host_memory": False,
                "duplicate_of": None,
            }
            self.assertEqual({key: device[key] for key in expected}, expected)

    def test_reduce_gives_the_cpus_bits(self):
        line = self.succeed(*self.misfit)
        self.assertAlmostEqual(float(line) / abs(self.a - self.b).sum(), 1, delta=1e-14)
        self.assertEqual(line, self.succeed(*self.misfit, env=WITHOUT_LAYER))

    def test_map(self):
        self.succeed(*self.product)
        self.assert_same(self.load("a.npy"), self.a * self.b)

    def test_anneal_gives_the_cpus_bits(self):
        words = [ANNEAL, "a.npy", "b.npy", "--iterations", "30"]
        self.assertEqual(self.succeed(*words), self.succeed(*words, env=WITHOUT_LAYER))

    def test_float64_goes_to_the_cpu_with_a_warning_or_is_refused(self):
        env = {"STRICT_GPU_NO_FP64": "0", "STRICT_GPU_CPU": "1"}
        out, err = self.finish(self.start(*self.misfit, env=env))
        self.assertEqual(out.decode(), self.succeed(*self.misfit))
        self.assertRegex(err, "dim0: warning: .*float64")
        self.refuse(*self.misfit, env={"STRICT_GPU_NO_FP64": "all"}, naming=["float64"])

    def test_a_failed_device_keeps_the_old_output(self):
        env = {"STRICT_GPU_FAIL_COMMAND": "2", "STRICT_GPU_FAIL_DEVICE": "1"}
        self.refuse(*self.product, env=env, naming=["CL_OUT_OF_RESOURCES"])
        self.assert_same(self.load("a.npy"), self.a)

    def test_a_failed_device_ends_the_annealer(self):
        env = {"STRICT_GPU_FAIL_COMMAND": "100", "STRICT_GPU_FAIL_DEVICE": "1"}
        self.refuse(ANNEAL, "a.npy", "b.npy", env=env, naming=["CL_OUT_OF_RESOURCES"])

    def limited(self, *words):
        """Runs with a tenth of the memory that the files would take, and returns stdout."""
        env = {"DIM0_MEMORY_LIMIT": str(LIMIT), "STRICT_GPU_REPORT": "1"}
        out, err = self.finish(self.start(*words, env=env))
        peaks = peak_device_bytes(err)
        self.assertEqual([0 < peak <= LIMIT for peak in peaks], [True, True], peaks)
        return out.decode()

    def test_a_memory_limit_is_kept_and_changes_no_bit(self):
        for words in self.misfit, [ANNEAL, "a.npy", "b.npy", "--iterations", "5"]:
            with self.subTest(words[0].name):
                self.assertEqual(self.limited(*words), self.succeed(*words))
        self.limited(*self.product)
        self.assert_same(self.load("a.npy"), self.a * self.b)

    def test_chunks_need_not_fit_the_limit_or_the_split(self):
        self.limited(DIM0, "map", "a * b", *self.files, "-o", "c.zarr", "--chunk-rows=17")
        self.limited(DIM0, "map", "a * b", "a=c.zarr", "b=b.npy", "-o", "c.npy")
        self.assert_same(self.load("c.npy"), self.a * self.b * self.b)

    def test_a_row_beyond_the_limit_is_refused(self):
        env = {"DIM0_MEMORY_LIMIT": "8K"}
        self.refuse(*self.product, env=env, naming=["one row", "8192"])
        self.assert_same(self.load("a.npy"), self.a)


if __name__ == "__main__":
    if not LAYER.exists():
        skip_all("the strict GPU layer was not built")
    main()

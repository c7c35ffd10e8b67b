"""The programs on two simulated GPUs. A leak or a misuse of OpenCL changes the exit status."""

import itertools
import json
import re
import shutil
import subprocess

from annealing import AnnealTest
from support import ANNEAL, DIM0, LAYER, main, npy_bytes, peak_device_bytes, skip_all

LIMIT = 88_000
WITHOUT_LAYER = {"OPENCL_LAYERS": "", "POCL_DEVICES": "pthread"}


def failing(device, nth):
    return {"STRICT_GPU_FAIL_DEVICE": str(device), "STRICT_GPU_FAIL_COMMAND": str(nth)}


class SimulatedGpus(AnnealTest):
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

    def test_a_device_that_cannot_start_is_skipped(self):
        env = {"STRICT_GPU_FAIL_FUNCTION": "clCreateContext", "STRICT_GPU_FAIL_DEVICE": "0"}
        out, err = self.finish(self.start(*self.misfit, env=env))
        self.assertEqual(out.decode(), self.succeed(*self.misfit))
        self.assertRegex(err, "warning: device 0 .* cannot start.*CL_OUT_OF_RESOURCES")
        self.refuse(*self.misfit, env={**env, "DIM0_DEVICES": "0"}, naming=["clCreateContext"])

    def each_loss(self, *words, victim, stride=1, feed=None):
        """Fails every `stride`th command of a device in turn. Yields stdout and stderr."""
        for nth in itertools.count(1, stride):
            env = {**failing(victim, nth), "STRICT_GPU_REPORT": "1"}
            process = self.start(*words, env=env, stdin=subprocess.PIPE)
            out, err = self.finish(process, feed=feed)
            if "faults=1" not in err:
                self.assertGreater(nth, 2)
                return
            self.assertRegex(err, f"warning: device {victim} .* is lost.*CL_OUT_OF_RESOURCES")
            self.assertIn("on the remaining devices", err)
            yield out, err

    def small_files(self):
        self.a, self.b = self.a[:40], self.b[:40]
        self.save(a=self.a, b=self.b)
        self.succeed(*self.misfit)  # so that no fault falls on the probe for the type

    def test_reduce_repeats_on_the_survivor(self):
        self.small_files()
        line = self.succeed(*self.misfit).encode()
        piped = [word.replace("a.npy", "/dev/stdin") for word in map(str, self.misfit)]
        for out, _ in self.each_loss(*piped, victim=0, feed=npy_bytes(self.a)):
            self.assertEqual(out, line)

    def test_printed_rows_come_once(self):
        self.small_files()
        words = [*self.misfit, "--axis", "rows"]
        lines = self.succeed(*words).encode()
        for out, _ in self.each_loss(*words, victim=1):
            self.assertEqual(out, lines)

    def test_map_repeats_on_the_survivor(self):
        self.small_files()
        self.succeed(*self.product)
        self.save(a=self.a)
        for _ in self.each_loss(*self.product, victim=1, stride=2):
            self.assert_same(self.load("a.npy"), self.a * self.b)
            self.assertEqual({path.name for path in self.folder.iterdir()}, {"a.npy", "b.npy"})
            self.save(a=self.a)

    def test_rows_that_are_written_twice_leave_checksums_and_chunks_right(self):
        product = self.product[:-1]
        self.succeed(*product, "c.npy")
        env = {**failing(1, 20), "DIM0_MEMORY_LIMIT": "1M"}
        for output in ["c.npz"], ["c.zarr", "--chunk-rows=17"]:
            self.assertIn("starting again", self.finish(self.start(*product, *output, env=env))[1])
        self.assert_same(self.load("c.npz")["arr_0"], self.a * self.b)
        self.succeed(DIM0, "map", "a * b", "a=c.zarr", "b=b.npy", "-o", "c.npy")
        self.assert_same(self.load("c.npy"), self.a * self.b * self.b)

    def test_losing_the_only_device_keeps_the_old_output(self):
        env = {**failing(1, 2), "DIM0_DEVICES": "1"}
        self.refuse(*self.product, env=env, naming=["CL_OUT_OF_RESOURCES"])
        self.assert_same(self.load("a.npy"), self.a)

    def test_the_annealer_goes_on_with_the_survivor(self):
        self.small_files()
        words = [ANNEAL, "a.npy", "b.npy", "--iterations", "10", "-o", "w.npy", "--checkpoint"]
        line, w = self.succeed(*words, "calm").encode(), self.load("w.npy")
        steps = set()
        for victim, stride in (0, 19), (1, 17):
            for out, err in self.each_loss(*words, "shaken", victim=victim, stride=stride):
                self.assertEqual(out, line)
                self.assert_same(self.load("w.npy"), w)
                self.assert_same_checkpoint("shaken", "calm")
                steps.update(re.findall(r"going on from step (\d+)", err))
        self.assertGreater(len(steps), 2)

    def test_the_annealer_plants_its_data_again(self):
        words = [ANNEAL, "--shape", "40,11,100", "--iterations", "10"]
        out, err = self.finish(self.start(*words, env=failing(1, 25)))
        self.assertIn("going on from step", err)
        self.assertEqual(out.decode(), self.succeed(*words))

    def test_the_annealer_resumes_after_losing_its_only_device(self):
        self.small_files()
        words = [ANNEAL, "a.npy", "b.npy", "--checkpoint", "state", "--resume", "--iterations"]
        line = self.succeed(*words, "10")
        (self.folder / "state").unlink()
        self.succeed(*words, "4")
        shutil.copy(self.folder / "state", self.folder / "before")
        for nth in range(20, 70, 12):
            env = {**failing(0, nth), "DIM0_DEVICES": "0"}
            self.refuse(*words, "10", env=env, naming=["is lost", "CL_OUT_OF_RESOURCES"])
            self.assert_same_checkpoint("state", "before")
        self.assertEqual(self.succeed(*words, "10", env={"DIM0_DEVICES": "1"}), line)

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

"""The annealer."""

import os
import re
import shutil
import signal
import time

import numpy as np
from annealing import AnnealTest, read_checkpoint
from support import ANNEAL, SOURCE, main, safetensors_bytes


class Anneal(AnnealTest):
    def test_recovers_the_planted_w(self):
        energy, err = self.anneal("--shape", "20,3,8", "--iterations", "2000")
        self.assertLess(float(re.search(r"largest error in w: (\S+)", err)[1]), 1e-9)
        self.assertLess(energy, 20 * 3 * 8 * 1e-9)
        self.assertEqual(len(re.findall(r"^step \d+ of 2000: energy", err, re.MULTILINE)), 10)
        self.assertNotIn("\r", err)

    def test_the_seed_decides_the_energy_and_the_devices_do_not(self):
        words = ["--shape", "23,5,7", "--iterations", "200", "--seed"]
        energy, _ = self.anneal(*words, "5")
        self.assertNotEqual(self.anneal(*words, "6")[0], energy)
        for devices, count in ("0,0", 2), ("0=1,0=4,0=2", 3):
            again, err = self.anneal(*words, "5", env={"DIM0_DEVICES": devices})
            self.assertEqual(again, energy)
            self.assertEqual(len(re.findall(r"^[1-9]\d* rows on", err, re.MULTILINE)), count)

    def test_the_kernel_shape_does_not_change_the_energy(self):
        words = ["--shape", "23,5,7", "--iterations", "200"]
        cpu, gpu = (self.anneal(*words, env={"DIM0_KERNEL_SHAPE": s})[0] for s in ("cpu", "gpu"))
        self.assertEqual(cpu, gpu)

    def test_fits_files_of_any_scale(self):
        a = self.rng.normal(size=(11, 3, 5))
        a[..., 4] = 0
        b = a * [-3000, 0.5, 1e-3, 40, 0] + self.rng.normal(size=a.shape) * 1e-3
        self.save(a=a, b=b)
        self.assertAlmostEqual(self.anneal("a.npy", "b.npy", "--iterations=0")[0], abs(b).sum())

        energy, _ = self.anneal("a.npy", "b.npy", "--iterations", "2000", "-o", "w.npy")
        w = self.load("w.npy")
        self.assertAlmostEqual(energy / abs(a * w - b).sum(), 1, delta=1e-12)
        self.assertEqual(w[4], 0)
        # A column's energy is piecewise linear, so it is least where one of its terms is zero.
        corners = (b[..., :4] / a[..., :4]).reshape(-1, 4)
        at_corners = [abs(a[..., :4] * corner - b[..., :4]).sum((0, 1)) for corner in corners]
        least = np.min(at_corners, axis=0).sum() + abs(b[..., 4]).sum()
        self.assertAlmostEqual(energy / least, 1, delta=1e-7)

    def test_neither_the_format_nor_a_memory_limit_changes_the_energy(self):
        a, b = self.rng.random((2, 150, 10, 20))
        self.save(a=a, b=b)
        np.savez_compressed(self.folder / "in:put.npz", **{"x:a": a, "other": b})
        (self.folder / "b").write_bytes(safetensors_bytes({"b": ("F64", b.shape, b.tobytes())}))
        energy, _ = self.anneal("a.npy", "b.npy", "--iterations=30", "-o", "w.npy")
        for env in {}, {"DIM0_MEMORY_LIMIT": "128K"}:
            words = ["in:put.npz:x:a", "b", "--iterations=30", "-o", "w.npz:w"]
            self.assertEqual(self.anneal(*words, env=env)[0], energy)
            self.assert_same(self.load("w.npz")["w"], self.load("w.npy"))
        self.refuse(ANNEAL, "in:put.npz", "b", naming=["x:a", "other"])

    def test_planted_data_may_exceed_the_memory_limit(self):
        words = ["--shape", "150,10,20", "--iterations=30"]
        limited, _ = self.anneal(*words, env={"DIM0_MEMORY_LIMIT": "128K"})
        self.assertEqual(limited, self.anneal(*words)[0])

    def test_a_closed_stderr_does_not_spoil_the_output(self):
        words = ["--shape", "4,3,2", "--iterations", "20", "-o"]
        self.anneal(*words, "open.npy")
        self.anneal(*words, "closed.npy", preexec_fn=lambda: os.close(2))
        self.assert_same(self.load("closed.npy"), self.load("open.npy"))

    def test_bad_data(self):
        good = np.ones((4, 3, 2))
        for a, b, cause in [
            (good, np.ones((4, 3, 1)), "2 and 1 on axis 2"),
            (good, np.ones((4, 6)), "ranks are 3 and 2"),
            (1.0, 1.0, "last axis"),
            (good * np.nan, good, "NaN"),
            (good, good.astype(complex), "b.npy"),
        ]:
            with self.subTest(cause):
                self.save(a=a, b=b)
                self.refuse(ANNEAL, "a.npy", "b.npy", naming=[cause])
        self.refuse(ANNEAL, "--shape", "4294967296,4294967296,100", naming=["overflow"])
        self.refuse(ANNEAL, "-o", "gone/w.npy", naming=["gone/w.npy"])


class Checkpoints(AnnealTest):
    DATA = ("a.npy", "b.npy")
    SAVING = (*DATA, "--checkpoint", "state")
    RESUMING = (*SAVING, "--resume")

    def setUp(self):
        """Noisy data that no version of NumPy changes, since the kept checkpoint is for it."""
        super().setUp()
        ramp = np.arange(23 * 5 * 7).reshape(23, 5, 7)
        self.a = (ramp * 37 % 101 + 1) / 64
        self.b = self.a * (np.arange(7) - 2.5) + (ramp * 53 % 89 - 44) / 512
        self.save(a=self.a, b=self.b)
        self.state = self.folder / "state"

    def assert_resumes(self, steps, **options):
        """The checkpoint goes on to the bits of an unbroken run."""
        done = self.steps_saved("state")
        total = f"--iterations={done + steps}"
        energy, err = self.anneal(*self.RESUMING, total, **options)
        self.assertIn(f"resuming from state at step {done}\n", err)
        self.assertEqual(energy, self.anneal(*self.DATA, "--checkpoint", "whole", total)[0])
        self.assert_same_checkpoint("state", "whole")

    def assert_refused(self, *words, naming):
        before = self.state.read_bytes()
        self.refuse(ANNEAL, *words, naming=["state", naming])
        self.assertEqual(self.state.read_bytes(), before)

    def test_the_file_holds_the_state(self):
        energy, _ = self.anneal(*self.SAVING, "--iterations=77", "--seed=9", "-o", "w.npy")
        metadata, arrays = read_checkpoint(self.state)
        self.assertEqual(float(metadata.pop("start_energy")), abs(self.b).sum())
        self.assertEqual(metadata, {"anneal_checkpoint": "1", "steps": "77", "seed": "9"})
        self.assertEqual(
            {name: values.shape for name, values in arrays.items()},
            {"w": (7,), "trial": (7,), "reach": (7,), "energy": (), "temperature": ()},
        )
        self.assert_same(arrays["w"], self.load("w.npy"))
        self.assertEqual(arrays["energy"], energy)
        self.assertAlmostEqual(energy / abs(self.a * arrays["w"] - self.b).sum(), 1, delta=1e-12)

    def test_resuming_on_any_devices_gives_the_bits_of_an_unbroken_run(self):
        _, err = self.anneal(*self.RESUMING, "--iterations=0")
        self.assertIn("no checkpoint state, so it starts afresh", err)
        for steps, devices in (53, "0,0"), (0, "0"), (120, "0=1,0=4,0=2"), (31, "0"):
            self.assert_resumes(steps, env={"DIM0_DEVICES": devices})

    def test_the_first_format_resumes_for_ever(self):
        shutil.copyfile(SOURCE / "tests/fixtures/0.1/anneal.safetensors", self.state)
        self.assertEqual(self.steps_saved("state"), 100)
        self.assert_resumes(150)
        self.assertAlmostEqual(read_checkpoint(self.state)[1]["energy"], 35.9847145039, delta=1e-9)

    def test_a_kill_loses_no_more_than_the_steps_since_the_last_save(self):
        process = self.start_saving(*self.SAVING, f"--iterations={10**15}", path="state")
        time.sleep(self.rng.random() / 4)
        process.kill()
        self.finish(process, status=-signal.SIGKILL)
        self.assert_resumes(40, env={"DIM0_DEVICES": "0,0"})

    def test_ctrl_c_saves_and_leaves(self):
        process = self.start_saving(*self.SAVING, f"--iterations={10**15}", path="state")
        before = self.steps_saved("state")
        process.send_signal(signal.SIGINT)
        out, err = self.finish(process, status=-signal.SIGINT)
        self.assertEqual(out, b"")
        self.assertIn(f"saved step {self.steps_saved('state')} in state", err)
        self.assertGreater(self.steps_saved("state"), before)
        self.assertEqual(sorted(os.listdir(self.folder)), [*self.DATA, "state"])
        self.assert_resumes(40)

    def test_a_save_that_fails_after_a_warning_is_a_failure(self):
        (self.folder / "here").mkdir()
        words = ["--shape=4,3,2", "--checkpoint=here/state", f"--iterations={10**15}"]
        process = self.start_saving(*words, path="here/state")
        (self.folder / "here").rename(self.folder / "gone")
        process.send_signal(signal.SIGUSR1)
        _, err = self.finish(process, status=1)
        self.assertEqual(err.count("here/state"), 1, err)
        self.assertNotIn("saved step", err)

    def test_without_resume_it_starts_afresh(self):
        self.anneal(*self.SAVING, "--iterations=30")
        self.assertIn("replaces state", self.anneal(*self.SAVING, "--iterations=10")[1])
        self.assertEqual(self.steps_saved("state"), 10)

    def test_another_problems_is_refused(self):
        self.anneal(*self.SAVING, "--iterations=60")
        self.assert_refused(*self.RESUMING, "--seed=1", naming="--seed 0, not 1")
        self.refuse(ANNEAL, *self.RESUMING, "--iterations=59", naming=["step 60"])
        for a, b in (self.a, self.b + 1), (self.a + 1, self.b):
            self.save(a=a, b=b)
            self.assert_refused(*self.RESUMING, naming="other data")
        self.save(a=self.a.reshape(23, 7, 5), b=self.b.reshape(23, 7, 5))
        self.assert_refused(*self.RESUMING, naming="shape")

    def test_a_foreign_file_is_never_replaced(self):
        for content in (self.folder / "a.npy").read_bytes(), b"notes\n":
            self.state.write_bytes(content)
            for words in self.SAVING, self.RESUMING:
                self.assert_refused(*words, naming="checkpoint")
        self.refuse(ANNEAL, *self.DATA, "--checkpoint", ".", naming=["no checkpoint"])
        self.refuse(ANNEAL, *self.DATA, "--checkpoint", "gone/state", naming=["gone/state"])

    def test_a_damaged_one_is_refused(self):
        self.anneal(*self.SAVING, "--iterations=60")
        good = self.state.read_bytes()
        metadata, arrays = read_checkpoint(self.state)

        def changed(metadata=metadata, **changes):
            members = {
                name: ("F64", values.shape, values.tobytes())
                for name, values in {**arrays, **changes}.items()
                if values is not None
            }
            return safetensors_bytes(members, metadata)

        for content, cause in [
            (good[:-8], "cannot use the checkpoint"),
            (changed({**metadata, "anneal_checkpoint": "2"}), "version 2"),
            (changed({**metadata, "steps": "-1"}), "damaged"),
            (changed(reach=None), "'reach'"),
            (changed(w=arrays["w"] + 1), "damaged"),
        ]:
            with self.subTest(cause):
                self.state.write_bytes(content)
                self.assert_refused(*self.RESUMING, naming=cause)

    def test_wrong_usage(self):
        self.refuse(ANNEAL, "--resume", status=2, naming=["--checkpoint"])
        self.refuse(ANNEAL, "--checkpoint=x", "-o", "x", status=2, naming=["different files"])


if __name__ == "__main__":
    main()

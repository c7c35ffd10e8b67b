"""The annealer."""

import os
import re

import numpy as np
from support import ANNEAL, ProgramTest, main, safetensors_bytes


class Anneal(ProgramTest):
    def anneal(self, *words, **options):
        """Returns the energy and the text of stderr."""
        out, err = self.finish(self.start(ANNEAL, *words, **options))
        return float(re.fullmatch(r"energy: (\S+)\n", out.decode())[1]), err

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


if __name__ == "__main__":
    main()

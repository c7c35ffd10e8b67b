"""A million annealing steps: the same bits on any devices and after a kill, in flat memory.

ANNEAL_STEPS gives another count.
"""

import os
import signal
import sys
import time

import numpy as np
from annealing import AnnealTest
from support import ANNEAL, main

SHAPE = (64, 10, 100)
STEPS = int(os.environ.get("ANNEAL_STEPS", "1000000"))
FEW_STEPS = 10_000
MOST_GROWTH_BYTES = 5e6


class MillionSteps(AnnealTest):
    def words(self, checkpoint, steps):
        return ["a.npy", "b.npy", f"--iterations={steps}", "--checkpoint", checkpoint]

    def peak_bytes(self, checkpoint, steps, devices):
        words = self.words(checkpoint, steps)
        return self.measure(ANNEAL, *words, env={"DIM0_DEVICES": devices})[2]

    def kill_part_way(self, checkpoint, devices):
        """The run has no end, so that the kill cannot come too late."""
        words = self.words(checkpoint, 10**15)
        process = self.start_saving(*words, path=checkpoint, env={"DIM0_DEVICES": devices})
        time.sleep(self.rng.random())
        process.kill()
        self.finish(process, status=-signal.SIGKILL)
        return self.steps_saved(checkpoint)

    def test_million_steps(self):
        # Without noise the energy would reach 0, and nothing could differ after that.
        a = self.rng.random(SHAPE)
        b = a * self.rng.random(SHAPE[-1]) + self.rng.normal(size=SHAPE) / 100
        self.save(a=a, b=b)

        # The compiler's memory would hide any growth. An endless run compiles the fused program.
        self.kill_part_way("warm", "0")
        for devices in "0", "0,0", "0,0,0":
            for _ in range(2):
                self.peak_bytes("warm", FEW_STEPS, devices)
            few = self.peak_bytes("few", FEW_STEPS, devices)
            many = self.peak_bytes(devices, STEPS, devices)
            print(
                f"\n{devices}: peak memory {few / 1e6:.1f} MB for {FEW_STEPS} steps, "
                f"{many / 1e6:.1f} MB for {STEPS}",
                file=sys.stderr,
            )
            self.assertLessEqual(many, few + MOST_GROWTH_BYTES)
            self.assert_same_checkpoint(devices, "0")

        self.assertLess(self.kill_part_way("broken", "0,0"), STEPS, "too few steps to break")
        energy, _ = self.anneal(*self.words("broken", STEPS), "--resume", "-o", "w.npy")
        self.assert_same_checkpoint("broken", "0")
        self.assertAlmostEqual(energy / np.abs(a * self.load("w.npy") - b).sum(), 1, delta=1e-12)


if __name__ == "__main__":
    main()

"""examples/anneal with --mpi."""

import re
import signal
import time

from ranks import WORLDS, RankTest, ranks_main

# isort: split
from annealing import AnnealTest
from support import ANNEAL, HANG_SECONDS, LAYER

WORDS = [ANNEAL, "--shape=5,4,6", "--seed=3"]


class Annealing(RankTest, AnnealTest):
    def test_any_ranks_give_a_single_processs_bits(self):
        expected = self.succeed(*WORDS, "--iterations=300", "-o", "alone.npy")
        for ranks in WORLDS:
            with self.subTest(ranks=ranks):
                out, err = self.on_ranks(ranks, *WORDS, "--iterations=300", "--mpi", "-o", "w.npy")
                self.assertEqual(out, expected)
                self.assert_same(self.load("w.npy"), self.load("alone.npy"))
                self.assert_world(ranks, err)
                self.assertEqual(err.count("largest error"), 1)
        self.assertIn("rank 2: 0 rows", err)

    def test_a_warning_saves_and_other_ranks_resume(self):
        words = [*WORDS, "--mpi", "--checkpoint=state", "--resume"]
        process = self.start(*self.launcher(WORLDS[1], [*words, f"--iterations={10**15}"]))
        self.addCleanup(process.kill)
        give_up = time.monotonic() + HANG_SECONDS
        while not (self.folder / "state").exists():
            self.assertIsNone(process.poll())
            self.assertLess(time.monotonic(), give_up)
            time.sleep(0.01)
        process.send_signal(signal.SIGUSR1)
        _, err = self.finish(process, 128 + signal.SIGUSR1)
        [saved] = map(int, re.findall(r"saved step (\d+)", err))
        self.assertEqual(self.steps_saved("state"), saved)

        total = f"--iterations={saved + 100}"
        out, err = self.on_ranks(WORLDS[2], *words, total)
        self.assertIn(f"at step {saved}", err)
        self.assertEqual(out, self.succeed(*WORDS, total, "--checkpoint=unbroken"))
        self.assert_same_checkpoint("state", "unbroken")

    def test_a_checkpoint_that_one_rank_lacks_is_refused(self):
        self.succeed(*WORDS, "--iterations=1", "--checkpoint=state")
        (self.folder / "elsewhere").mkdir()
        words = [*WORDS, "--mpi", "--checkpoint=state", "--resume"]
        naming = ["checkpoints found", "0 on rank 1"]
        self.fail_on_all(["0", {"cwd": "elsewhere"}], *words, naming=naming)
        self.assertEqual(self.steps_saved("state"), 1)

    def test_all_ranks_go_on_when_one_loses_a_device(self):
        failing = {
            "OPENCL_LAYERS": LAYER,
            "POCL_DEVICES": "pthread pthread",
            "STRICT_GPU_FAIL_DEVICE": 1,
            "STRICT_GPU_FAIL_COMMAND": 100,
        }
        out, err = self.on_ranks(["0", failing], *WORDS, "--iterations=300", "--mpi")
        self.assertEqual(err.count("going on from step"), 1, err)
        self.assertEqual(out, self.succeed(*WORDS, "--iterations=300"))


if __name__ == "__main__":
    ranks_main(ANNEAL)

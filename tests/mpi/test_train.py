"""examples/train, sample_grads and overhead across ranks."""

import re
import signal
from xml.etree import ElementTree

import numpy as np
from ranks import WORLDS, RankTest, ranks_main

# isort: split
from support import BUILD
from training import TRAIN, TrainTest


class Training(RankTest, TrainTest):
    def test_reproducible_gives_a_single_processs_bytes(self):
        self.write_idx(training=66, validation=1)
        words = [*self.WORDS, "--reproducible", "--batch=65", "--epochs=1"]
        expected = self.succeed(*words, "--checkpoint=alone")
        for ranks in WORLDS:
            with self.subTest(ranks=ranks):
                out, err = self.on_ranks(ranks, *words, "--mpi", f"--checkpoint={len(ranks)}")
                self.assertEqual(out, expected)
                self.assert_same_file(str(len(ranks)), "alone")
                self.assert_world(ranks, err)

    def test_a_warning_saves_and_other_ranks_resume(self):
        self.write_idx(training=66, validation=1)
        words = [*self.WORDS, "--reproducible", "--batch=65", "--resume"]
        endless = [*words, "--mpi", "--checkpoint=state", f"--epochs={10**15}"]
        process = self.start(*self.launcher(WORLDS[2], endless))
        self.addCleanup(process.kill)
        self.assertIn(b"epoch: 0", process.stdout.readline())
        process.send_signal(signal.SIGUSR1)
        _, err = self.finish(process, 128 + signal.SIGUSR1)
        [saved] = map(int, re.findall(r"saved step (\d+)", err))

        total = f"--steps={saved + 1}"
        self.on_ranks(WORLDS[1], *words, "--mpi", "--checkpoint=state", total)
        self.succeed(*words, "--checkpoint=unbroken", total)
        self.assert_same_file("state", "unbroken")

    def test_missing_images_are_named_with_their_rank(self):
        self.write_idx()
        (self.folder / "elsewhere").mkdir()
        ranks = ["0", {"cwd": "elsewhere"}]
        self.fail_on_all(ranks, *self.WORDS, "--mpi", naming=["on rank 1: data"])


class Examples(RankTest):
    def test_each_rank_writes_its_samples_gradients(self):
        words = [BUILD / "examples/sample_grads", "--rows=1001"]
        self.succeed(*words, "-o", "alone.npy")
        _, err = self.on_ranks(WORLDS[2], *words, "--mpi", "-o", "ranks.npy")
        self.assertEqual(err.count("wrote 1001 rows"), 1)
        np.testing.assert_allclose(self.load("ranks.npy"), self.load("alone.npy"), atol=1e-5)

    def test_overhead_draws_what_it_prints(self):
        words = [BUILD / "examples/overhead", "--model=convnet", "--images=2", "-o", "chart.svg"]
        out, err = self.on_ranks(["0", "0"], *words)
        self.assert_world(["0", "0"], err)
        header, *rows = (line.rsplit(maxsplit=5) for line in out.splitlines())
        self.assertEqual(header, ["epochs", "1", "2", "3", "5", "10"])
        seconds = np.array([row[1:] for row in rows], float)
        self.assertEqual(seconds.shape, (3, 5))

        chart = ElementTree.parse(self.folder / "chart.svg")
        texts = [text.text for text in chart.findall(".//{*}text")]
        self.assertLessEqual({row[0] for row in rows}, set(texts))
        boxes = [float(box.get("height")) for box in chart.findall(".//{*}rect")]
        heights = np.reshape(boxes, (3, 6))[:, 1:]  # after each series' key
        np.testing.assert_allclose(
            heights * seconds.max() / heights.max(), seconds, atol=0.002 * (1 + seconds.max())
        )

    def test_overhead_refuses_a_chart_that_it_cannot_write(self):
        words = [BUILD / "examples/overhead", "--model=convnet", "-o", "missing/chart.svg"]
        self.fail_on_all(["0", "0"], *words, naming=["missing/chart.svg"])


if __name__ == "__main__":
    ranks_main(TRAIN)

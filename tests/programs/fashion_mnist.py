"""convnet learns Fashion-MNIST. PyTorch gave 0.766 to 0.785 over three seeds."""

import sys
from pathlib import Path

from support import OPTIMISED, skip_all
from training import TrainTest, figures, train_main

DATA = Path("/usr/share/datasets/fashion-mnist")


class FashionMnist(TrainTest):
    environment = OPTIMISED

    def test_five_epochs(self):
        process = self.start(*self.WORDS, "--data", DATA, "--epochs=5", stderr=None)
        self.addCleanup(process.kill)
        lines = process.communicate()[0].decode().splitlines()
        print(*lines, sep="\n", file=sys.stderr)
        self.assertEqual(process.returncode, 0)
        self.assertEqual([figures(line)[0] for line in lines], [0, 1, 2, 3, 4])
        self.assertGreaterEqual(figures(lines[-1])[3], 0.75)


if __name__ == "__main__":
    if not DATA.is_dir():
        skip_all(f"there is no {DATA}; Debian has it as dataset-fashion-mnist")
    train_main()

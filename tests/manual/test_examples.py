"""The manual's commands that run an example, on little data. Their kernels are slow to compile."""

import re

import numpy as np
from commands import Typist, is_example, write_weights
from reader import main

SMALLER = {
    "/usr/share/datasets/fashion-mnist": ".",
    "--rows 1000001": "--rows 101",
    "examples/ragged ": "examples/ragged --items 8 --longest 3 ",
}
NUMBER = r"\d+\.\d+"


class Examples(Typist):
    chooses = staticmethod(is_example)

    def adapt(self, line):
        for large, small in SMALLER.items():
            line = line.replace(large, small)
        return super().adapt(line)

    def prepare(self, block):
        super().prepare(block)
        np.save(self.folder / "X.npy", np.ones((4, 3), "<f4"))
        np.save(self.folder / "Y.npy", np.ones((4, 2), "<f4"))
        layer = {"weight": np.ones((2, 3), "<f4"), "bias": np.ones(2, "<f4")}
        write_weights(self.folder / "weights.safetensors", layer)

    def compare(self, printed, stated):
        """Training's last digits depend on the device."""
        self.assertEqual(re.split(NUMBER, printed), re.split(NUMBER, stated))
        figures = [np.array(re.findall(NUMBER, text), float) for text in (printed, stated)]
        np.testing.assert_allclose(*figures, rtol=0.02)

    def test_they_run(self):
        self.type_blocks()


if __name__ == "__main__":
    main()

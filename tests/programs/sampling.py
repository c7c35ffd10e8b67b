"""What the tests of examples/sample_grads share."""

import numpy as np
from support import BUILD, ProgramTest, safetensors_bytes

SAMPLE_GRADS = BUILD / "examples/sample_grads"


class SamplingTest(ProgramTest):
    def make_problem(self, rows, inputs, outputs):
        """Writes x.npy, y.npy and init.safetensors."""
        self.x = self.rng.random((rows, inputs), np.float32)
        self.y = self.rng.random((rows, outputs), np.float32)
        self.weight = self.rng.uniform(-0.1, 0.1, (outputs, inputs)).astype("<f4")
        self.bias = self.rng.uniform(-0.1, 0.1, outputs).astype("<f4")
        self.save(x=self.x, y=self.y)
        tensors = {"weight": self.weight, "bias": self.bias}
        members = {key: ("F32", values.shape, values.tobytes()) for key, values in tensors.items()}
        (self.folder / "init.safetensors").write_bytes(safetensors_bytes(members))

    def assert_right(self, gradients, rows=slice(None)):
        x, y = self.x[rows].astype(float), self.y[rows]
        d_output = 2 * (x @ self.weight.T + self.bias - y) / len(self.bias)
        d_weight = d_output[:, :, None] * x[:, None, :]
        expected = np.hstack([d_weight.reshape(len(x), -1), d_output])
        self.assertEqual((gradients.dtype, gradients.shape), (np.float32, expected.shape))
        self.assertLess(abs(gradients - expected).max(), 1e-5 * abs(expected).max())

"""The two networks of the benchmarks, from the same weights and batches as PyTorch."""

import clblast
import library as d0
import torch
from comparing import (
    KERNEL_SHAPES,
    Comparison,
    convnet,
    distance,
    in_float64,
    resnet18,
    sample_gradients,
)
from safetensors.torch import load_file, save_file
from torch import nn, optim
from translate import translate


def batches(*sizes):
    return [(torch.randn(rows, 3, 32, 32), torch.randint(10, (rows,))) for rows in sizes]


def train(module, steps, learning_rate):
    """The losses and the final tensors."""
    sgd = optim.SGD(module.parameters(), learning_rate, momentum=0.9)
    losses = []
    for x, labels in steps:
        sgd.zero_grad()
        loss = nn.functional.cross_entropy(module(x.to(next(module.parameters()).dtype)), labels)
        loss.backward()
        sgd.step()
        losses.append(loss.item())
    return torch.tensor(losses, dtype=torch.float64), module.state_dict()


class Networks(Comparison):
    def check_steps(self, runtime, module, steps, learning_rate, losses, tensors):
        with translate(runtime, module, *steps[0]) as model:
            model.optimize(d0.SGD, learning_rate=learning_rate, momentum=0.9)
            found = [model.train_step(x=x, target=labels) for x, labels in steps]
            ours = {name: model.read(name) for name in tensors}
        self.report(torch.tensor(found, dtype=torch.float64), ours, losses, tensors, module)

    def report(self, found, ours, losses, tensors, module):
        start = module.state_dict()
        print("loss", distance(found, losses), "weights", max(distance(ours[n], tensors[n]) for n in tensors),
              "updates", max(distance(ours[n].double()-start[n], tensors[n]-start[n]) for n in tensors), flush=True)

    def follow(self, module, steps, learning_rate):
        expected = train(in_float64(module), steps, learning_rate)
        import copy
        self.report(*train(copy.deepcopy(module), steps, learning_rate), *expected, module)
        self.on_each_runtime(self.check_steps, module, steps, learning_rate, *expected)

    def test_convnet(self):
        self.follow(convnet(), batches(16, 16, 16, 16, 2), 0.1)

    def test_resnet18(self):
        self.follow(resnet18(), batches(12, 12, 12), 0.001)

    def test_the_gpu_shape_takes_both_of_clblasts_paths(self):
        if "gpu" not in KERNEL_SHAPES:
            self.skipTest("KERNEL_SHAPES leaves it out")
        runtime = self.runtime(1, "gpu")
        self.assertTrue(clblast.is_large(runtime, 5 * 16 * 16, 16, 9 * 16))  # a third of conv2
        self.assertFalse(clblast.is_large(runtime, 16, 10, 64))  # fc3

    def check_samples(self, runtime, module, x, labels, expected):
        with translate(runtime, module, x, labels) as model:
            gradients, norms = model.sample_gradients(d0.EVALUATION, x=x, target=labels)
        self.assert_near(gradients, expected, 5e-6, "the gradients")
        self.assert_near(norms, expected.norm(dim=1), 5e-6, "the norms")

    def test_sample_gradients(self):
        module, (batch,) = convnet(), batches(4)
        self.on_each_runtime(self.check_samples, module, *batch, sample_gradients(module, *batch))

    def test_checkpoints_pass_both_ways(self):
        module, steps, path = resnet18(), batches(4, 4), self.folder / "weights.safetensors"
        x, labels = steps[0]
        with translate(self.runtime(3), module, x, labels) as model:
            train(module, steps, 0.01)
            save_file(module.state_dict(), path)
            d0.call("d0_checkpoint_load", path, model.handle, None, None)
            self.assert_near(model.forward(d0.EVALUATION, x=x), module.eval()(x), 1e-5, "loaded")

            model.optimize(d0.ADAM)
            model.train_step(x=x, target=labels)
            d0.call("d0_checkpoint_save", path, model.handle, model.optimizer, None)
            saved = load_file(path).items()
            module.load_state_dict({k: v for k, v in saved if not k.startswith("optimizer.")})
            self.assert_near(model.forward(d0.EVALUATION, x=x), module(x), 1e-5, "saved")
            self.assertEqual(module.bn1.num_batches_tracked, 3)

"""The two networks of the benchmarks, from the same weights and batches as PyTorch."""

import functools

import clblast
import library as d0
import torch
from comparing import (
    KERNEL_SHAPES,
    Comparison,
    convnet,
    in_float64,
    resnet18,
    sample_gradients,
)
from safetensors.torch import load_file, save_file
from torch import nn, optim
from translate import translate

MOMENTUM = 0.9


def batches(*sizes):
    return [(torch.randn(rows, 3, 32, 32), torch.randint(10, (rows,))) for rows in sizes]


def train(module, steps, learning_rate):
    sgd = optim.SGD(module.parameters(), learning_rate, momentum=MOMENTUM)
    losses = []
    for x, labels in steps:
        sgd.zero_grad()
        loss = nn.functional.cross_entropy(module(x), labels)
        loss.backward()
        sgd.step()
        losses.append(loss.item())
    return losses


@functools.cache
def run_of_pytorch(network, sizes, learning_rate, seed):
    torch.manual_seed(seed)
    module, steps = network(), batches(*sizes)
    exact = in_float64(module)
    losses = train(exact, [(x.double(), labels) for x, labels in steps], learning_rate)
    return module, steps, losses, exact.state_dict()


def departures(runtime, network, sizes, learning_rate, seed):
    """What differs by more than the rounding of a tensor, and of the sums in its gradients."""
    module, steps, losses, tensors = run_of_pytorch(network, sizes, learning_rate, seed)
    with translate(runtime, module, *steps[0]) as model:
        model.optimize(d0.SGD, learning_rate=learning_rate, momentum=MOMENTUM)
        for step, (x, labels) in enumerate(steps):
            loss = model.train_step(x=x, target=labels)
            if not abs(loss / losses[step] - 1) < 5e-6:
                yield f"loss {step} is {loss}, not {losses[step]}"
        for name, start in module.state_dict().items():
            final = tensors[name].double()
            allowed = 2e-7 * final.norm() + 1e-4 * (final - start).norm()
            excess = (model.read(name) - final).norm() / allowed
            if not excess <= 1:
                yield f"{name} is off by {excess:.3g} times what is allowed"


class Networks(Comparison):
    def check_steps(self, runtime, *run):
        """About one value in a million is within rounding of a ReLU's kink, and its gradient may
        then be either. So a run that departs is tried again on other data; a fault spoils all."""
        for seed in range(1, 9):
            found = list(departures(runtime, *run, seed))
            if not found:
                return
            print(f"seed {seed}: {found[0]}, and {len(found) - 1} more", flush=True)
        self.fail("\n".join(found))

    def test_convnet(self):
        self.on_each_runtime(self.check_steps, convnet, (16, 16, 16, 16, 2), 0.1)

    def test_resnet18(self):
        self.on_each_runtime(self.check_steps, resnet18, (12, 12, 12), 0.001)

    def test_the_gpu_shape_takes_both_of_clblasts_paths(self):
        if "gpu" not in KERNEL_SHAPES:
            self.skipTest("KERNEL_SHAPES leaves it out")
        runtime = self.runtime(1, "gpu")
        self.assertTrue(clblast.is_large(runtime, 5, 256, 1024))  # a third of fc1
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

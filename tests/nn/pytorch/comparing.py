"""What the comparisons share. PyTorch in float64 is the reference."""

import atexit
import copy
import os
import tempfile
import unittest
from collections import OrderedDict
from pathlib import Path

import clblast
import library as d0
import torch
import torchvision
from torch import func, nn
from translate import loss_for

KERNEL_SHAPES = os.environ.get("KERNEL_SHAPES", "cpu gpu").split()


def convnet():
    layers, channels = OrderedDict(), 3
    for number, (out, stride) in enumerate([(16, 2), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1)]):
        layers[f"conv{number + 1}"] = nn.Conv2d(channels, out, 3, stride, 1)
        layers[f"relu{number + 1}"] = nn.ReLU()
        channels = out
    layers.update(flat=nn.Flatten(), fc1=nn.Linear(1024, 256), relu7=nn.ReLU())
    layers.update(fc2=nn.Linear(256, 64), relu8=nn.ReLU(), fc3=nn.Linear(64, 10))
    return nn.Sequential(layers)


def resnet18():
    return torchvision.models.resnet18(num_classes=10)


def in_float64(thing):
    if isinstance(thing, nn.Module):
        return copy.deepcopy(thing).double()
    return thing.double() if thing.is_floating_point() else thing


def sample_gradients(module, x, target):
    exact = in_float64(module).eval()

    def row_loss(parameters, row, wanted):
        output = func.functional_call(exact, parameters, (row[None],))
        return loss_for(target)(output, wanted[None])

    parameters = {name: value.detach() for name, value in exact.named_parameters()}
    each = func.vmap(func.grad(row_loss), (None, 0, 0))
    gradients = each(parameters, in_float64(x), in_float64(target))
    return torch.cat([gradient.flatten(1) for gradient in gradients.values()], 1)


def distance(found, expected):
    """Relative to the expected tensor's length."""
    return float((found.double() - expected).norm() / expected.double().norm().clamp(min=1e-30))


class Comparison(unittest.TestCase):
    runtimes = {}

    def setUp(self):
        torch.manual_seed(1)
        torch.set_num_threads(1)
        folder = tempfile.TemporaryDirectory(dir=d0.BUILD / "tests/scratch")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    @classmethod
    def runtime(cls, devices=1, kernel_shape="cpu"):
        """They stay open, and so keep their programs."""
        if (devices, kernel_shape) not in cls.runtimes:
            runtime = cls.runtimes[devices, kernel_shape] = d0.Runtime(devices, kernel_shape)
            atexit.register(runtime.close)
            clblast.lower_threshold(runtime)
        return cls.runtimes[devices, kernel_shape]

    def on_each_runtime(self, check, *arguments):
        for kernel_shape in KERNEL_SHAPES:
            for devices in 1, 3:
                with self.subTest(devices=devices, kernel_shape=kernel_shape):
                    check(self.runtime(devices, kernel_shape), *arguments)

    def assert_near(self, found, expected, tolerance, what):
        self.assertEqual(found.shape, expected.shape, what)
        self.assertLessEqual(distance(found, expected.detach()), tolerance, what)

"""Each layer's output and gradients, for the batch and row by row."""

import library as d0
import torch
from comparing import Comparison, in_float64, sample_gradients
from torch import nn
from translate import loss_for, translate

ROWS = 5
ROUNDING = 2e-6


class Residual(nn.Module):
    """Uses one convolution twice."""

    def __init__(self):
        super().__init__()
        self.conv, self.tanh = nn.Conv2d(3, 3, 3, padding=1), nn.Tanh()

    def forward(self, x):
        return self.conv(self.tanh(self.conv(x)) + x) + x


def trained_norm(kind, channels, **settings):
    layer = kind(channels, **settings)
    for tensor in layer.weight, layer.bias, layer.running_mean, layer.running_var:
        nn.init.uniform_(tensor, 0.5, 2)
    return layer


def cases():
    """The shape of a row, and the layers. Those without parameters come after one with."""
    image = (3, 7, 6)
    yield (9,), [nn.Linear(9, 4)]
    yield (2, 3, 9), [nn.Linear(9, 4, bias=False)]
    yield image, [nn.Conv2d(3, 5, 3)]
    yield image, [nn.Conv2d(3, 18, (3, 2), (2, 1), (1, 2), bias=False)]
    yield image, [nn.Conv2d(3, 4, 1, 2), nn.Conv2d(4, 2, 1)]
    yield (8, 2, 1), [nn.Conv2d(8, 8, 3, 2, 1)]
    for activation in nn.ReLU, nn.Tanh, nn.Sigmoid, nn.GELU:
        yield (9,), [nn.Linear(9, 40), activation()]
    for pooling in nn.MaxPool2d, nn.AvgPool2d:
        yield image, [nn.Conv2d(3, 4, 1), pooling(2), nn.Flatten()]
        yield image, [nn.Conv2d(3, 4, 1), nn.ReLU(), pooling((3, 2), (2, 1), 1)]
    yield image, [nn.Conv2d(3, 4, 1), nn.AdaptiveAvgPool2d(1)]
    yield (6,), [trained_norm(nn.BatchNorm1d, 6)]
    yield (6, 4), [trained_norm(nn.BatchNorm1d, 6, eps=0.01, momentum=0.3)]
    yield image, [trained_norm(nn.BatchNorm2d, 3)]
    yield (9,), [nn.Linear(9, 4), nn.Dropout(0.0)]
    yield image, [Residual()]


def problems():
    for shape, layers in cases():
        module = nn.Sequential(*layers).eval()
        x = 2 * torch.randn(ROWS, *shape) + 1
        yield module, x, torch.randn_like(module(x))
    yield nn.Sequential(nn.Linear(9, 4)), torch.randn(ROWS, 9), torch.randint(4, (ROWS,))


class Layers(Comparison):
    def check_passes(self, runtime, module, x, target, mode):
        exact = in_float64(module).train(mode == d0.TRAINING)
        exact_x = in_float64(x).requires_grad_()
        output = exact(exact_x)
        loss = loss_for(target)(output, in_float64(target))
        loss.backward()
        with translate(runtime, module, x, target) as model:
            found = model.forward(mode, x=x, target=target)
            self.assert_near(found, output, ROUNDING, "the output")
            self.assertAlmostEqual(model.loss() / loss.item(), 1, delta=ROUNDING)
            self.assert_near(model.backward("x"), exact_x.grad, ROUNDING, "the input's gradient")
            for name, parameter in exact.named_parameters():
                self.assert_near(model.read(name, "_gradient"), parameter.grad, ROUNDING, name)
            for name, statistic in exact.named_buffers():
                self.assert_near(model.read(name), statistic, ROUNDING, name)
            self.assertEqual(list(model.tensors), list(exact.state_dict()))

    def test_passes(self):
        for module, x, target in problems():
            for mode in d0.TRAINING, d0.EVALUATION:
                with self.subTest(module=module, mode=mode):
                    self.on_each_runtime(self.check_passes, module, x, target, mode)

    def check_samples(self, runtime, module, x, target):
        expected = sample_gradients(module, x, target)
        with translate(runtime, module, x, target) as model:
            gradients, norms = model.sample_gradients(d0.EVALUATION, x=x, target=target)
        self.assert_near(gradients, expected, ROUNDING, "the gradients")
        self.assert_near(norms, expected.norm(dim=1), ROUNDING, "the norms")

    def test_sample_gradients(self):
        for module, x, target in problems():
            with self.subTest(module=module):
                self.on_each_runtime(self.check_samples, module, x, target)

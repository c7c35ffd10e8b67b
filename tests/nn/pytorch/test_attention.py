"""Attention, layer norm, softmax and binary cross-entropy: outputs and all gradients."""

import ctypes as C
import math

import library as d0
import numpy as np
import torch
from comparing import Comparison, in_float64
from torch import nn
from torch.nn import functional

RAGGED = -(2**31)
ROUNDING = 2e-6
FEATURES, HEADS = 64, 4


def shape_of(value):
    """A list of tensors is a ragged batch."""
    if isinstance(value, list):
        return (len(value), RAGGED, *value[0].shape[1:])
    return value.shape


def packed(value):
    return torch.cat(value) if isinstance(value, list) else value


def array_of(runtime, value):
    if not isinstance(value, list):
        return runtime.array(value)
    lengths, values = np.array([len(item) for item in value]), packed(value).numpy()
    shape = d0.shape_of(shape_of(value))
    arguments = runtime.handle, d0.F32, shape, lengths, values, values.nbytes
    return d0.make("d0_ragged_from_lengths", *arguments)


def take(array, like):
    values = np.empty(like.shape, np.float32)
    d0.call("d0_array_read", array, values, values.nbytes)
    d0.free("array", array)
    return torch.from_numpy(values)


def stirred(module):
    for tensor in module.parameters():
        if tensor.dim() == 1:
            nn.init.uniform_(tensor, -1, 1)
    return module


def options_for(bias=True, **settings):
    return C.byref(d0.sized(d0.LayerOptions, flags=0 if bias else d0.NO_BIAS, **settings))


def attention(bias=True):
    """The module, and how to add its like to a graph."""

    def add(x, mask=None):
        return d0.make("d0_nn_attention", x, mask, "", HEADS, options_for(bias))

    return stirred(nn.MultiheadAttention(FEATURES, HEADS, bias=bias, batch_first=True)), add


class Attention(Comparison):
    def compare(self, module, add, exact_pass, tolerance=ROUNDING, **inputs):
        """`exact_pass` takes the module and the inputs, packed, in float64."""
        exact = in_float64(module)
        leaves = {name: packed(value).double().requires_grad_() for name, value in inputs.items()}
        output = exact_pass(exact, **leaves)
        above = torch.randn(output.shape)
        output.backward(above.double())
        if isinstance(inputs["x"], list):
            above = list(above.split([len(item) for item in inputs["x"]]))

        def check(runtime):
            graph = d0.make("d0_graph_create")
            nodes = [
                d0.make("d0_nn_input", graph, name, d0.F32, d0.shape_of(shape_of(value)[1:]))
                for name, value in inputs.items()
            ]
            feeds = [d0.Feed(name.encode(), array_of(runtime, inputs[name])) for name in inputs]
            with d0.Model(runtime, add(*nodes), None) as model:
                self.assertEqual(list(model.tensors), list(module.state_dict()))
                for name, tensor in module.named_parameters():
                    model.write(name, tensor)
                batch = d0.Batch((d0.Feed * len(feeds))(*feeds), len(feeds))
                d0.call("d0_model_forward", model.handle, batch, d0.TRAINING)
                found = take(d0.make("d0_model_output", model.handle), output)
                self.assert_near(found, output, tolerance, "the output")
                options = d0.sized(d0.BackwardOptions, input_gradients=True)
                options.output_gradient = array_of(runtime, above)
                d0.call("d0_model_backward", model.handle, C.byref(options))
                for name, leaf in leaves.items():
                    found = take(d0.make("d0_model_input_gradient", model.handle, name), leaf)
                    expected = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
                    self.assert_near(found, expected, tolerance, name)
                for name, tensor in exact.named_parameters():
                    self.assert_near(model.read(name, "_gradient"), tensor.grad, tolerance, name)
            d0.free("graph", graph)

        self.on_each_runtime(check)

    def test_padded_attention(self):
        def exact_pass(exact, x, mask):
            return exact(x, x, x, key_padding_mask=mask == 0)[0]

        mask = (torch.rand(5, 19) < torch.tensor([0, 0.2, 0.5, 0.8, 1])[:, None]).float()
        mask[:, 11] = 1  # without any key, PyTorch gives NaN
        for bias in True, False:
            self.compare(*attention(bias), exact_pass, x=2 * torch.randn(5, 19, 64), mask=mask)

    def test_ragged_attention(self):
        """The rounding of a sum over keys grows with the root of their number."""
        for lengths, tolerance in ([49, 0, 1, 8, 17], ROUNDING), ([2000, 3], 6 * ROUNDING):

            def exact_pass(exact, x, lengths=lengths):
                items = [item[None] for item in x.split(lengths) if len(item)]
                return torch.cat([exact(one, one, one, need_weights=False)[0][0] for one in items])

            with self.subTest(lengths=lengths):
                x = [torch.randn(length, FEATURES) for length in lengths]
                self.compare(*attention(), exact_pass, tolerance, x=x)

    def test_layer_norm(self):
        for x, bias in [
            (torch.randn(5, 2, 3, 7) + 1000, True),
            (torch.randn(2, 3, 300), False),
            ([torch.randn(length, 64) for length in (4, 0, 9)], True),
        ]:
            module = stirred(nn.LayerNorm(shape_of(x)[-1], 0.01, bias=bias))
            options = options_for(bias, epsilon=0.01)

            def add(x, options=options):
                return d0.make("d0_nn_layer_norm", x, "", options)

            with self.subTest(shape=shape_of(x)):
                self.compare(module, add, lambda exact, x: exact(x), x=x)

    def test_softmax(self):
        for shape in (5, 2, 3, 7), (2, 3, 300):
            x = 3 * torch.randn(shape) + 1000
            x[..., ::3] = -math.inf
            self.compare(
                nn.Softmax(-1), lambda x: d0.make("d0_nn_softmax", x), lambda f, x: f(x), x=x
            )

    def test_binary_cross_entropy(self):
        def add(x, target):
            return d0.make("d0_nn_bce_with_logits", x, target)

        def exact_pass(_, x, target):
            return functional.binary_cross_entropy_with_logits(x, target, reduction="none").mean(1)

        x = 3 * torch.randn(5, 9)
        x[0, :2] = torch.tensor([100, -100])
        self.compare(nn.Identity(), add, exact_pass, x=x, target=torch.rand(5, 9))

"""Embeddings, concatenation and the layers on whole items. A list of tensors is a ragged input."""

import ctypes as C

import library as d0
import numpy as np
import torch
from comparing import Comparison, in_float64, sample_gradients
from torch import nn
from torch.nn import functional

RAGGED = -(2**31)
POOLINGS = {"sum": 1, "mean": 5, "amax": 4}
LENGTHS = [3, 0, 1, 6, 2]
ROUNDING = 2e-6


def dims_of(value):
    if isinstance(value, list):
        return (len(value), RAGGED, *value[0].shape[1:])
    return tuple(value.shape)


def packed(value):
    return torch.cat(value) if isinstance(value, list) else value


def array_of(runtime, value):
    if not isinstance(value, list):
        return runtime.array(value)
    values, lengths = packed(value), np.array([len(item) for item in value], np.int64)
    kind, shape, data = d0.type_of(values), d0.shape_of(dims_of(value)), values.numpy()
    return d0.make(
        "d0_ragged_from_lengths", runtime.handle, kind, shape, lengths, data, data.nbytes
    )


def node(kind, *arguments):
    return d0.make(f"d0_nn_{kind}", *arguments)


def joined(parts, axis):
    return node("concatenate", (C.c_void_p * len(parts))(*parts), len(parts), axis)


def convolved(x, name, channels):
    return node("conv2d", x, name, channels, d0.Window((2, 2)), None)


def pooled(items, op):
    return torch.stack([getattr(item, op)(0) if len(item) else item.sum(0) for item in items])


class Items(Comparison):
    def model_of(self, runtime, module, build, inputs):
        """`build` gives the output. The loss is its distance from the input "target"."""
        graph = d0.make("d0_graph_create")
        nodes = {
            name: node("input", graph, name, d0.type_of(packed(x)), d0.shape_of(dims_of(x)[1:]))
            for name, x in inputs.items()
        }
        target = nodes.pop("target")
        output = build(**nodes)
        model = d0.Model(runtime, output, node("mse", output, target))
        d0.free("graph", graph)
        for name, value in module.named_parameters():
            model.write(name, value)
        return model

    def compare(self, module, define, build, **inputs):
        exact = in_float64(module)
        expected = define(exact, **inputs)
        inputs["target"] = torch.randn(expected.shape)
        functional.mse_loss(expected, inputs["target"].double()).backward()

        def check(runtime):
            feeds = [d0.Feed(name.encode(), array_of(runtime, x)) for name, x in inputs.items()]
            batch = d0.Batch((d0.Feed * len(feeds))(*feeds), len(feeds))
            with self.model_of(runtime, module, build, inputs) as model:
                d0.call("d0_model_forward", model.handle, batch, d0.TRAINING)
                output = d0.take(d0.make("d0_model_output", model.handle))
                self.assert_near(output, expected, ROUNDING, "output")
                d0.call("d0_model_backward", model.handle, None)
                for name, value in exact.named_parameters():
                    self.assert_near(model.read(name, "_gradient"), value.grad, ROUNDING, name)

        self.on_each_runtime(check)

    def test_images_are_pooled_ragged_and_padded(self):
        module = nn.ModuleDict({"conv": nn.Conv2d(2, 3, 2)})
        images = [torch.randn(length, 2, 3, 4) for length in LENGTHS]

        def define(exact, x, **_):
            items = [exact.conv(item.double()) for item in x]
            return torch.cat([pooled(items, op) for op in POOLINGS] * 3, 1)

        def build(x, lengths):
            x, mask = convolved(x, "conv", 3), C.c_void_p()
            padded = node("pad", C.byref(mask), x, 7)
            ways = (x, None), (padded, mask), (padded, node("mask", lengths, 7))
            return joined([node("pool", *way, op) for way in ways for op in POOLINGS.values()], 0)

        self.compare(module, define, build, x=images, lengths=torch.tensor(LENGTHS))

    def test_images_are_joined_along_each_axis(self):
        module = nn.ModuleDict({"conv": nn.Conv2d(2, 3, 2)})
        for axis in range(3):
            extents = [3, 3, 4]
            extents[axis] = 1 + axis

            def define(exact, x, other, axis=axis):
                x = exact.conv(x.double())
                return torch.cat([x, other.double(), x], 1 + axis)

            def build(x, other, axis=axis):
                x = convolved(x, "conv", 3)
                return joined([x, other, x], axis)

            x, other = torch.randn(2, 2, 4, 5), torch.randn(2, *extents)
            self.compare(module, define, build, x=x, other=other)

    def test_words_in_a_context_are_tagged_by_a_tied_table(self):
        module = nn.ModuleDict({"table": nn.Embedding(9, 5), "mix": nn.Linear(10, 5)})
        words = [torch.randint(9, (length,)) for length in LENGTHS]
        tags = [torch.randint(9, (length,)) for length in LENGTHS]

        def define(exact, words, tags, topic):
            losses = []
            for item, wanted, row in zip(words, tags, exact.table(topic), strict=True):
                mixed = exact.mix(torch.cat([exact.table(item), row.expand(len(item), 5)], 1))
                logits = mixed @ exact.table.weight.T
                losses.append(functional.cross_entropy(logits, wanted, reduction="none"))
            return pooled(losses, "mean")

        def build(words, tags, topic):
            reuse = d0.sized(d0.LayerOptions, flags=d0.REUSE)
            tied = d0.sized(d0.LayerOptions, flags=d0.NO_BIAS, weight=b"table.weight")
            x = node("embedding", words, "table", 9, 5, None)
            row = node("embedding", topic, "table", 9, 5, C.byref(reuse))
            x = node("linear", joined([x, node("repeat", row, x)], -1), "mix", 5, None)
            x = node("cross_entropy", node("linear", x, "out", 9, C.byref(tied)), tags)
            return node("pool", x, None, POOLINGS["mean"])

        self.compare(module, define, build, words=words, tags=tags, topic=torch.randint(9, (5,)))

    def test_an_embedding_has_per_sample_gradients(self):
        module = nn.Embedding(6, 4)
        inputs = {"x": torch.randint(6, (5, 2, 3)), "target": torch.randn(5, 2, 3, 4)}
        expected = sample_gradients(module, *inputs.values())

        def check(runtime):
            def build(x):
                return node("embedding", x, "", 6, 4, None)

            with self.model_of(runtime, module, build, inputs) as model:
                gradients, norms = model.sample_gradients(d0.EVALUATION, **inputs)
                self.assert_near(gradients, expected, ROUNDING, "gradients")
                self.assert_near(norms, expected.norm(dim=1), ROUNDING, "norms")

        self.on_each_runtime(check)

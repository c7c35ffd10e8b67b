"""The dim0 ensemble of some PyTorch modules, with their tensors."""

import ctypes as C
from typing import NamedTuple

import library as d0
import numpy as np
import torch
from torch import nn
from translate import add_module

ALL_SUBMODELS = -1

Submodel = d0.struct(
    size=C.c_size_t, name=C.c_char_p, output=C.c_void_p, loss=C.c_void_p, data=d0.Batch
)
Options = d0.struct(
    size=C.c_size_t, seed=C.c_uint64, shared=C.POINTER(C.c_char_p), shared_count=C.c_size_t
)
Info = d0.struct(
    size=C.c_size_t, name=C.c_char_p, rows=C.c_int64, stack=C.c_int64, device=C.c_int64
)


class Member(NamedTuple):
    module: nn.Module
    x: torch.Tensor
    target: torch.Tensor


def describe(runtime, graph, name, member):
    x, target = (
        d0.make("d0_nn_input", graph, key, d0.type_of(rows), d0.shape_of(rows.shape[1:]))
        for key, rows in (("x", member.x), ("target", member.target))
    )
    output = add_module(x, member.module)
    loss = "d0_nn_mse" if member.target.is_floating_point() else "d0_nn_cross_entropy"
    data = runtime.batch(x=member.x, target=member.target)
    loss = d0.make(loss, output, target)
    return d0.sized(Submodel, name=name.encode(), output=output, loss=loss, data=data)


class Ensemble:
    def __init__(self, runtime, members, shared=(), **adam):
        """`members` are by name."""
        graphs = [d0.make("d0_graph_create") for _ in members]
        each = [describe(runtime, graph, *named) for graph, named in zip(graphs, members.items())]
        names = (C.c_char_p * len(shared))(*(name.encode() for name in shared))
        options = d0.sized(Options, shared=names, shared_count=len(shared))
        optimizer = d0.sized(d0.OptimizerOptions)
        d0.call("d0_optimizer_defaults", C.byref(optimizer), d0.ADAM)
        optimizer.learning_rate, optimizer.epsilon = adam["lr"], adam["eps"]
        listed = (Submodel * len(each))(*each), len(each)
        self.handle = d0.make(
            "d0_ensemble_create", runtime.handle, *listed, C.byref(optimizer), C.byref(options)
        )
        for graph in graphs:
            d0.free("graph", graph)
        for number, member in enumerate(members.values()):
            for name, tensor in member.module.state_dict().items():
                values = np.ascontiguousarray(tensor.numpy())
                d0.call("d0_ensemble_write", self.handle, number, name, values, values.nbytes)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        d0.free("ensemble", self.handle)

    def is_stacked(self, number):
        info = d0.sized(Info)
        d0.call("d0_ensemble_describe", C.byref(info), self.handle, number)
        return info.stack >= 0

    def loss(self, number):
        loss = C.c_double()
        d0.call("d0_ensemble_loss", C.byref(loss), self.handle, number)
        return loss.value

    def read(self, what, like, number, *name):
        values = np.empty(like.shape, np.float32 if like.is_floating_point() else np.int64)
        d0.call(f"d0_ensemble_read{what}", self.handle, number, *name, values, values.nbytes)
        return torch.from_numpy(values)

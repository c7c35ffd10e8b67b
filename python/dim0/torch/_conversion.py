"""Modules as models, and weights either way."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from .._convert import Host
from .._errors import ArgumentError, ShapeError
from ..nn import Model
from ..nn._feeds import row_shape, sort_out
from ..nn._model import Origin
from ._program import TARGET
from ._tracing import trace

_KNOW_THE_MODE = (torch.nn.BatchNorm1d, torch.nn.BatchNorm2d, torch.nn.Dropout)


def to_host(tensor: torch.Tensor) -> Host:
    """A copy, in float32 unless it has integers."""
    dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
    values: Host = tensor.detach().to("cpu", dtype, copy=True).numpy()
    return values


def _defaults(module: torch.nn.Module, example: Any, has_loss: bool) -> dict[str, Any]:
    """The arguments of `forward` that are no inputs: flags, and optional ones that it lacks."""
    arguments = inspect.signature(module.forward).parameters
    optional = {
        name: one.default
        for name, one in arguments.items()
        if one.default is not one.empty and name != next(iter(arguments))
    }
    names = [name for name in arguments if optional.get(name) is None]
    if example is not None:
        given = sort_out(example, [*names, TARGET])
        if has_loss and TARGET not in given and isinstance(example, (list, tuple)):
            # With more parts than `forward` needs, the last is the target.
            given.pop(list(given)[-1], None)
        names = list(given)
    return {name: default for name, default in optional.items() if name not in names}


def from_module(
    module: torch.nn.Module, example: Any = None, *, loss: Any = None, seed: int = 0, grain: int = 0
) -> Model:
    """A model of the module's layers, with a copy of its weights. Anything else is refused by name.

    The inputs are named as the arguments of `forward`, and have the shapes of `example`, which is a
    batch, or else of the first batch. `loss` is "cross_entropy", "mse", "bce_with_logits" or
    PyTorch's for one of those, and adds the input "target".

    An argument with a default keeps it, unless that is None and `example` is missing or has it.
    """
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not {type(module).__name__}")
    program = trace(module, loss, _defaults(module, example, loss is not None))
    state = {name: to_host(tensor) for name, tensor in module.state_dict().items()}
    frozen = tuple(name for name, one in module.named_parameters() if not one.requires_grad)
    evaluating = tuple(
        f"{type(part).__name__} '{name}'"
        for name, part in module.named_modules()
        if module.training and not part.training and isinstance(part, _KNOW_THE_MODE)
    )
    model = Model._planned(program, seed, grain, state, Origin(tuple(state), frozen, evaluating))
    if example is not None:
        values = sort_out(example, program.names)
        model._meet({name: row_shape(value) for name, value in values.items()})
    return model


def matched(state: Mapping[str, Host], tensors: Mapping[str, torch.Tensor]) -> None:
    for name, values in state.items():
        if name not in tensors:
            raise ArgumentError(f"the module has no tensor '{name}'")
        if tuple(tensors[name].shape) != values.shape:
            raise ShapeError(
                f"'{name}' has the shape {values.shape}, "
                f"but in the module {tuple(tensors[name].shape)}"
            )


def to_module(model: Model, module: torch.nn.Module) -> None:
    """Copies the model's weights and statistics into the module: all, or none."""
    state, tensors = model.state_dict(), module.state_dict()
    matched(state, tensors)
    with torch.no_grad():
        for name, values in state.items():
            tensors[name].copy_(torch.from_numpy(values))

"""Optimisers either way, and training on PyTorch's data sets."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from .._errors import ArgumentError, UnsupportedError
from ..nn import SGD, Adam, AdamW, Metrics, Model, Optimizer
from ..nn._methods import Method
from ._conversion import matched, to_host
from ._program import refused

_MOMENTS = ("exp_avg", "exp_avg_sq", "momentum_buffer")


def _method_of(optimizer: torch.optim.Optimizer, group: dict[str, Any]) -> Method:
    kind = type(optimizer)
    if kind not in (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW):
        raise UnsupportedError(f"dim0 has SGD, Adam and AdamW, but not {kind.__name__}")
    for option in ("amsgrad", "maximize", "dampening"):
        if group.get(option):
            raise refused(kind.__name__, option)
    rate, decay = float(group["lr"]), group["weight_decay"]
    if kind is torch.optim.SGD:
        return SGD(rate, group["momentum"], decay, group["nesterov"])
    is_decoupled = kind is torch.optim.AdamW or group.get("decoupled_weight_decay")
    beta1, beta2 = (float(beta) for beta in group["betas"])
    return (AdamW if is_decoupled else Adam)(rate, beta1, beta2, group["eps"], decay)


def _parameters(
    optimizer: torch.optim.Optimizer, module: torch.nn.Module
) -> dict[str, torch.Tensor]:
    """By all their names."""
    named = dict(module.named_parameters(remove_duplicate=False))
    trained = {id(one) for group in optimizer.param_groups for one in group["params"]}
    for name, parameter in named.items():
        if id(parameter) not in trained:
            raise UnsupportedError(f"dim0 trains all parameters, but the optimiser lacks '{name}'")
        if not parameter.requires_grad:
            raise UnsupportedError(f"dim0 trains all parameters, but {name} is frozen")
    return dict(named)


def from_optimizer(
    optimizer: torch.optim.Optimizer, module: torch.nn.Module, model: Model
) -> Optimizer:
    """An optimiser of `model` with the settings and the state of that of `module`."""
    methods = {_method_of(optimizer, group) for group in optimizer.param_groups}
    if len(methods) > 1:
        raise refused(type(optimizer).__name__, "groups of different settings")
    states = {
        name: optimizer.state.get(one, {}) for name, one in _parameters(optimizer, module).items()
    }
    steps = {int(state["step"]) for state in states.values() if "step" in state}
    if len(steps) > 1:
        raise refused(
            type(optimizer).__name__, "parameters that have had different numbers of steps"
        )
    moments: dict[str, dict[str, Any]] = {}
    for name, state in states.items():
        for moment in (one for one in _MOMENTS if state.get(one) is not None):
            moments.setdefault(moment, {})[name] = to_host(state[moment])
    made = Optimizer(model, methods.pop())
    made._first_state = {
        "steps": max(steps, default=0),
        "learning_rate": made.method.learning_rate,
        "moments": moments,
    }
    return made


def to_optimizer(
    source: Optimizer, module: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    """Copies the state and the learning rate into the optimiser of `module`, of the same method."""
    for group in optimizer.param_groups:
        if type(_method_of(optimizer, group)) is not type(source.method):
            names = type(source.method).__name__, type(optimizer).__name__
            raise ArgumentError("the state of {} does not serve {}".format(*names))
    state, parameters = source.state_dict(), _parameters(optimizer, module)
    for tensors in state["moments"].values():
        matched(tensors, parameters)
    for moment, tensors in state["moments"].items():
        for name, values in tensors.items():
            own = optimizer.state[parameters[name]]
            own[moment] = torch.from_numpy(values).to(parameters[name])
            if not isinstance(source.method, SGD):
                own["step"] = torch.tensor(float(state["steps"]))
    for group in optimizer.param_groups:
        group["lr"] = state["learning_rate"]


def fit(
    optimizer: Optimizer, data: Dataset[Any] | DataLoader[Any], epochs: int = 1, **loading: Any
) -> list[Metrics]:
    """Trains on a DataLoader, or on a Dataset with a DataLoader's options, such as `batch_size`.

    An item is a tuple of the inputs and the target, or a dict of them by name.
    """
    if isinstance(data, DataLoader):
        if loading:
            raise TypeError(f"a DataLoader has its own {', '.join(loading)}")
        return optimizer.fit(data, epochs)
    return optimizer.fit(DataLoader(data, **loading), epochs)

"""Tracing a module with torch.fx into a program."""

from __future__ import annotations

import contextlib
import functools
import operator
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import torch.fx

from .._errors import UnsupportedError
from . import _modules, _operations
from ._operations import Refusal, require
from ._program import TARGET, Program, Step, Value, refused

_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_TENSOR_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")
_tracing_lock = threading.Lock()


class _Proxy(torch.fx.Proxy):
    """torch.fx would take `a += b` for `a = a + b`, which other names for `a` do not see."""

    def __iadd__(self, other: Any) -> Any:
        return self.tracer.create_proxy("call_function", operator.iadd, (self, other), {})


class _Tracer(torch.fx.Tracer):
    def __init__(self, defaults: Mapping[str, Any]) -> None:
        super().__init__()
        self.defaults = defaults

    def proxy(self, node: torch.fx.Node) -> _Proxy:
        return _Proxy(node, self)

    def create_proxy(self, kind: str, target: Any, *arguments: Any, **named: Any) -> Any:
        if kind == "placeholder" and target in self.defaults:
            return self.defaults[target]
        require(torch.is_grad_enabled(), "no_grad")
        return super().create_proxy(kind, target, *arguments, **named)


@contextlib.contextmanager
def _without_own_gradients() -> Iterator[None]:
    """torch.fx would trace through an autograd.Function, and so lose its backward pass."""
    base = torch.autograd.Function.__base__

    def apply(kind: type, *arguments: Any, **named: Any) -> Any:
        is_traced = any(isinstance(one, torch.fx.Proxy) for one in (*arguments, *named.values()))
        require(not is_traced, f"the autograd.Function {kind.__name__}")
        return super(base, kind).apply(*arguments, **named)

    with _tracing_lock:
        base.apply = classmethod(apply)
        try:
            yield
        finally:
            del base.apply


def _trace(
    module: torch.nn.Module, is_training: bool, defaults: Mapping[str, Any]
) -> list[torch.fx.Node]:
    modes = {part: part.training for part in module.modules()}
    try:
        for part in modes:
            part.training = is_training
        # Tracing keeps tensors that it meets as attributes of the root, so that is a copy.
        root = object.__new__(type(module))
        root.__dict__.update(module.__dict__)
        with _without_own_gradients(), torch.enable_grad():
            return list(_Tracer(defaults).trace(root).nodes)
    except Refusal as reason:
        raise refused("the module", reason) from None
    except Exception as error:
        raise UnsupportedError(f"torch.fx cannot trace {type(module).__name__}: {error}") from error
    finally:
        for part, mode in modes.items():
            part.training = mode


def _plain(argument: Any) -> Any:
    if isinstance(argument, torch.fx.Node):
        return Value(argument.target if argument.op == "placeholder" else f"%{argument.name}")
    return (
        tuple(_plain(one) for one in argument) if isinstance(argument, (list, tuple)) else argument
    )


def _check_modes(training: list[torch.fx.Node], evaluation: list[torch.fx.Node]) -> None:
    """dim0 has one graph for both, in which dropout alone, and batch norm, know the mode."""

    def summary(node: torch.fx.Node) -> object:
        named = {key: _plain(one) for key, one in node.kwargs.items() if key != "training"}
        return node.op, node.target, _plain(node.args), named

    if [summary(node) for node in training] != [summary(node) for node in evaluation]:
        raise refused("the module", "a forward that depends on self.training")
    for node in evaluation:
        if node.target is torch.nn.functional.dropout and node.kwargs.get("training", True):
            raise refused("dropout", "training=True in evaluation; pass training=self.training")


class _Layers:
    """Converts modules, and finds which of them share tensors."""

    def __init__(self) -> None:
        self.called: set[str] = set()
        self.first_names: dict[int, str] = {}

    def _naming(self, module: torch.nn.Module, name: str) -> dict[str, Any]:
        tie, is_reused = None, name in self.called
        self.called.add(name)
        for own, tensor in module.named_parameters(prefix=name):
            first = self.first_names.setdefault(id(tensor), own)
            if first != own and not is_reused:
                require(tensor is getattr(module, "weight", None), f"{own} tied to {first}")
                tie = first
        return {"name": name, "reuse": is_reused, "tie": tie}

    def convert(self, module: torch.nn.Module, name: str) -> _modules.Layer:
        if type(module) in _modules.PLAIN:
            function, attributes = _modules.PLAIN[type(module)]
            return functools.partial(function, **{key: getattr(module, key) for key in attributes})
        return _modules.WEIGHTED[type(module)](module, **self._naming(module, name))


def _is_known(module: torch.nn.Module) -> bool:
    return type(module) in _modules.PLAIN or type(module) in _modules.WEIGHTED


def _module_step(layers: _Layers, module: torch.nn.Module, name: str) -> tuple[str, _modules.Layer]:
    title = type(module).__name__ + (f" '{name}'" if name else "")
    if not _is_known(module):
        raise UnsupportedError(f"dim0 has no layer for {title}")
    try:
        return title, layers.convert(module, name)
    except Refusal as reason:
        raise refused(title, reason) from None


def _step(node: torch.fx.Node, root: torch.nn.Module, layers: _Layers) -> Step:
    function: Any
    if node.op == "call_module":
        title, function = _module_step(
            layers, root.get_submodule(str(node.target)), str(node.target)
        )
    elif node.op == "get_attr":
        users = ", ".join(getattr(one.target, "__name__", str(one.target)) for one in node.users)
        raise UnsupportedError(f"dim0 has no layer for {users} on the tensor '{node.target}'")
    else:
        is_method = node.op == "call_method"
        title = f"Tensor.{node.target}" if is_method else getattr(node.target, "__name__", "?")
        function = (_operations.METHODS if is_method else _operations.FUNCTIONS).get(node.target)
        if function is None:
            raise UnsupportedError(f"dim0 has no layer for {title}")
    named = {key: _plain(one) for key, one in node.kwargs.items()}
    return Step(f"%{node.name}", title, function, _plain(node.args), named)


def _loss_name(loss: Any) -> str | None:
    if loss is None or isinstance(loss, str) and loss in _modules.LOSSES.values():
        return loss
    name = _modules.LOSSES.get(type(loss)) or _modules.LOSSES.get(loss)
    title = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    if name is None:
        raise UnsupportedError(
            f"dim0 has no loss {title}, only {', '.join(sorted(set(_modules.LOSSES.values())))}"
        )
    defaults = {"reduction": "mean", "label_smoothing": 0, "ignore_index": -100}
    for option, default in defaults.items():
        if getattr(loss, option, default) != default:
            raise refused(title, f"{option}={getattr(loss, option)!r}")
    for option in ("weight", "pos_weight"):
        if getattr(loss, option, None) is not None:
            raise refused(title, option)
    return name


def _refuse_the_unseen(module: torch.nn.Module) -> None:
    """All that PyTorch would run, and a trace would not show."""
    for name, part in module.named_modules():
        title = f"{type(part).__name__} '{name}'"
        if any(getattr(part, hooks) for hooks in _MODULE_HOOKS):
            raise refused(title, "a hook")
        if "forward" in vars(part) and (part is module or _is_known(part)):
            raise refused(title, "a forward that was replaced")
    if type(module).__call__ is not torch.nn.Module.__call__ and not isinstance(
        module, torch.fx.GraphModule
    ):
        raise refused(type(module).__name__, "a __call__ of its own")
    for name, parameter in module.named_parameters():
        if any(getattr(parameter, hooks, None) for hooks in _TENSOR_HOOKS):
            raise refused(f"the parameter '{name}'", "a hook")


def trace(module: torch.nn.Module, loss: Any, defaults: Mapping[str, Any]) -> Program:
    _refuse_the_unseen(module)
    layers = _Layers()
    if (
        _is_known(module)
        or type(module).__module__.startswith("torch.nn.")
        and not isinstance(module, torch.nn.Sequential)
    ):
        title, layer = _module_step(layers, module, "")
        step = Step("%output", title, layer, (Value("input"),), {})
        inputs = {"input": isinstance(module, torch.nn.Embedding)}
        return Program(inputs, [step], Value(step.name), _loss_name(loss))

    nodes = _trace(module, True, defaults)
    _check_modes(nodes, _trace(module, False, defaults))
    inputs = {}
    for node in (one for one in nodes if one.op == "placeholder" and one.users):
        users = (
            module.get_submodule(str(one.target)) for one in node.users if one.op == "call_module"
        )
        inputs[str(node.target)] = any(isinstance(one, torch.nn.Embedding) for one in users)
    if loss is not None and TARGET in inputs:
        raise refused("the module", f"an input named '{TARGET}', which is the loss's")
    steps = [
        _step(node, module, layers) for node in nodes if node.op not in ("placeholder", "output")
    ]
    output = _plain(nodes[-1].args[0])
    if not isinstance(output, Value):
        raise refused("the module", "an output that is not one tensor")
    return Program(inputs, steps, output, _loss_name(loss))

"""A traced module, as steps that build a graph once the shapes of its inputs are known."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import nn
from .._convert import Shape
from .._errors import ShapeError, UnsupportedError
from ..nn import Node
from . import _operations as operations
from ._modules import Unavailable
from ._operations import Refusal, require

TARGET = "target"
_MAY_BE_VIEWS = (operations.flatten, operations.reshape, operations.dropout)


@dataclasses.dataclass(frozen=True)
class Value:
    """An input, or the result of an earlier step."""

    name: str


@dataclasses.dataclass(frozen=True)
class Step:
    name: str
    title: str  # for messages
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    named: dict[str, Any]


def refused(title: str, reason: object) -> UnsupportedError:
    return UnsupportedError(f"dim0 cannot convert {title} with {reason}")


def _looked_up(argument: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(argument, Value):
        value = values[argument.name]
        if isinstance(value, Unavailable):
            raise Refusal(value.what)
        return value
    if isinstance(argument, (list, tuple)):
        return tuple(_looked_up(one, values) for one in argument)
    return argument


@dataclasses.dataclass
class Program:
    inputs: dict[str, bool]  # whether each has integers
    steps: list[Step]
    output: Value
    loss: str | None

    @property
    def names(self) -> list[str]:
        return [*self.inputs, *([TARGET] if self.loss else [])]

    @staticmethod
    def _take(step: Step, values: dict[str, Any], owners: dict[Node, Node]) -> None:
        """`owners` has, for each view, the node whose memory PyTorch would give it."""
        arguments = _looked_up(step.arguments, values)
        named = {key: _looked_up(one, values) for key, one in step.named.items()}
        try:
            call = inspect.signature(step.function).bind(*arguments, **named)
        except TypeError as error:
            raise Refusal(f"these arguments: {error}") from None
        result = values[step.name] = step.function(*arguments, **named)
        call.apply_defaults()
        source = next(iter(call.arguments.values()))
        if not isinstance(source, Node):
            return
        memory = owners.get(source, source)
        if call.arguments.get("inplace"):
            for key, one in values.items():
                if one is source:
                    values[key] = result
                elif one is not result and isinstance(one, Node) and owners.get(one, one) is memory:
                    values[key] = Unavailable("a view of a tensor that was then changed in place")
        elif getattr(step.function, "func", step.function) in _MAY_BE_VIEWS:
            owners[result] = memory

    def build(self, shapes: Mapping[str, Shape]) -> tuple[Node, Node | None]:
        graph = nn.Graph()
        values: dict[str, Any] = {}
        owners: dict[Node, Node] = {}
        for name, has_integers in self.inputs.items():
            if name not in shapes:
                raise ShapeError(f"the module's input '{name}' is not among {list(shapes)}")
            values[name] = graph.input(name, shapes[name], np.int64 if has_integers else np.float32)
        title = "the output"
        try:
            for step in self.steps:
                title = step.title
                self._take(step, values, owners)
            title = "the module"
            output = _looked_up(self.output, values)
            require(isinstance(output, Node), "an output that is not one tensor")
        except Refusal as reason:
            raise refused(title, reason) from None
        if self.loss is None:
            return output, None
        has_labels = self.loss == "cross_entropy"
        target = graph.input(TARGET, *(((), np.int64) if has_labels else (output.shape,)))
        return output, getattr(nn, self.loss)(output, target)

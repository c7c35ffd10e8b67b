"""Graphs and their nodes. A graph pickles as the calls that made it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from .._convert import Shape, ShapeLike, c_shape, c_string, python_shape
from .._errors import check
from .._native import CData, core, ffi, nn

F = TypeVar("F", bound=Callable[..., Any])


class Input(NamedTuple):
    is_integer: bool
    is_ragged: bool


class Node:
    """An input, or a layer's output. Its shape is a row's, and if ragged starts with None."""

    def __init__(self, graph: Graph, pointer: CData, items_of: str | None) -> None:
        self.graph = graph
        self.shape: Shape = python_shape(nn.d0_node_shape(pointer))
        self._pointer = pointer
        self._items_of = items_of if None in self.shape else None  # the input that has its lengths
        self._number = len(graph._nodes)
        graph._nodes.append((pointer, self._items_of))

    def __add__(self, other: Node) -> Node:
        from ._layers import add

        return add(self, other) if isinstance(other, Node) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph._node, (self.graph, self._number)

    def __repr__(self) -> str:
        return f"<dim0.nn.Node {self.shape}>"


class _Reference(NamedTuple):
    number: int | None  # None for the graph itself


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, (Node, Graph, _Reference)):
        return convert(value)
    if isinstance(value, Mapping):
        return {key: _converted(one, convert) for key, one in value.items()}
    if isinstance(value, (list, tuple)):
        return tuple(_converted(one, convert) for one in value)
    return value


def recorded(function: F) -> F:
    """For each function that adds to a graph."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        made = function(*arguments, **named)
        graph = (made[0] if isinstance(made, tuple) else made).graph
        call = _converted((arguments, named), lambda one: _Reference(getattr(one, "_number", None)))
        graph._calls.append((wrapper, *call))
        return made

    return cast(F, wrapper)


def _replayed(calls: list[tuple[Any, ...]]) -> Graph:
    graph = Graph()
    for function, *call in calls:
        arguments, named = _converted(
            call, lambda one: graph if one.number is None else graph._node(one.number)
        )
        function(*arguments, **named)
    return graph


class Graph:
    """What a network computes, apart from any runtime. The functions of dim0.nn add its layers."""

    def __init__(self) -> None:
        self._box = ffi.new("d0_graph **")
        self._nodes: list[tuple[CData, str | None]] = []
        self._calls: list[tuple[Any, ...]] = []
        self._inputs: dict[str, Input] = {}
        check(nn.d0_graph_create(self._box))
        self._free = nn.d0_graph_free

    def _node(self, number: int) -> Node:
        node = Node.__new__(Node)
        node.graph, node._number = self, number
        node._pointer, node._items_of = self._nodes[number]
        node.shape = python_shape(nn.d0_node_shape(node._pointer))
        return node

    def _add(self, function: CData, *arguments: CData, items_of: str | None = None) -> Node:
        box = ffi.new("d0_node **")
        check(function(box, *arguments))
        return Node(self, box[0], items_of)

    @recorded
    def input(self, name: str, shape: ShapeLike = (), dtype: DTypeLike = np.float32) -> Node:
        """`shape` is that of a row, and starts with None for ragged rows. Labels have `int`."""
        kind = np.dtype(dtype).kind
        if kind not in "fiu":
            raise TypeError(f"an input has floats or integers, not {np.dtype(dtype)}")
        own = core.D0_F32 if kind == "f" else core.D0_I64
        node = self._add(
            nn.d0_nn_input, self._box[0], c_string(name), own, c_shape(shape), items_of=name
        )
        self._inputs[name] = Input(kind != "f", None in node.shape)
        return node

    @recorded
    def parameter(self, name: str, shape: ShapeLike, low: float = 0, high: float = 0) -> Node:
        """One outside any layer, uniform between the bounds at first."""
        return self._add(
            nn.d0_nn_parameter, self._box[0], c_string(name), c_shape(shape), low, high
        )

    def __del__(self) -> None:
        if self._box[0]:
            self._free(self._box)

    def __reduce__(self) -> tuple[Any, ...]:
        return _replayed, (self._calls,)


def node_pointer(node: object) -> CData:
    if not isinstance(node, Node):
        raise TypeError(f"expected a node of a graph, not {type(node).__name__}")
    return node._pointer

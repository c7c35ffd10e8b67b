"""PyTorch's functions and methods on a graph's nodes, with PyTorch's arguments.

Each raises Refusal for a use that dim0's layers cannot express.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from .. import nn
from ..nn import Node

# The extent of dimension 0, where a traced program asks for it.
ROWS = "the number of rows"


class Refusal(Exception):
    pass


def require(condition: object, what: str) -> None:
    if not condition:
        raise Refusal(what)


def _axis(x: Node, dim: Any) -> int:
    """As PyTorch counts, from 0."""
    rank = len(x.shape) + 1
    require(isinstance(dim, int) and -rank <= dim < rank, f"dim={dim} on {rank} dimensions")
    return int(dim % rank)


def _pair(value: Any) -> tuple[int, int]:
    return (value[0], value[-1]) if isinstance(value, Sequence) else (value, value)


def same(input: Node) -> Node:
    return input


def relu(input: Node, inplace: bool = False) -> Node:
    return nn.relu(input)


def tanh(input: Node) -> Node:
    return nn.tanh(input)


def sigmoid(input: Node) -> Node:
    return nn.sigmoid(input)


def gelu(input: Node, approximate: str = "none") -> Node:
    require(approximate == "none", f"approximate={approximate!r}")
    return nn.gelu(input)


def softmax(input: Node, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None) -> Node:
    require(_axis(input, dim) == len(input.shape) and dtype is None, "any but the last dimension")
    return nn.softmax(input)


def dropout(input: Node, p: float = 0.5, training: bool = True, inplace: bool = False) -> Node:
    return nn.dropout(input, p) if training else input


def add(input: Any, other: Any, alpha: float = 1) -> Any:
    if isinstance(input, (int, tuple)) and isinstance(other, type(input)):
        return operator.add(input, other)
    require(isinstance(input, Node) and isinstance(other, Node), "a number")
    require(input.shape == other.shape and alpha == 1, "broadcasting or alpha")
    return nn.add(input, other)


def add_in_place(input: Any, other: Any, inplace: bool = True) -> Any:
    return add(input, other)


def multiply(a: Any, b: Any) -> int:
    require(isinstance(a, int) and isinstance(b, int), "anything but extents")
    return int(a * b)


def concatenate(tensors: Sequence[Node], dim: int = 0) -> Node:
    require(_axis(tensors[0], dim) > 0, "dimension 0")
    return nn.concatenate(tensors, _axis(tensors[0], dim) - len(tensors[0].shape) - 1)


def flatten(input: Node, start_dim: int = 0, end_dim: int = -1) -> Node:
    axes = _axis(input, start_dim), _axis(input, end_dim)
    require(
        axes == (1, len(input.shape)) and None not in input.shape,
        "any but the dimensions from 1 on",
    )
    return nn.flatten(input)


def reshape(input: Node, *shape: Any) -> Node:
    extents = tuple(shape[0]) if isinstance(shape[0], (list, tuple)) else shape
    require(None not in input.shape, "a ragged input")
    count = math.prod(input.shape)
    require(extents in ((ROWS, -1), (ROWS, count), (-1, count)), "any shape but flat rows")
    return nn.flatten(input)


def size(input: Node, dim: int | None = None) -> Any:
    extents = (ROWS, *input.shape)
    return extents if dim is None else extents[dim]


def attribute(input: Node, name: str) -> Any:
    require(name == "shape", f"the attribute {name}")
    return size(input)


def item(container: Any, index: Any) -> Any:
    require(isinstance(container, tuple), "a tensor")
    return container[index]


def max_pool2d(
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Node:
    require(_pair(dilation) == (1, 1), "dilation")
    require(not ceil_mode and not return_indices, "ceil_mode or return_indices")
    return nn.max_pool2d(input, kernel_size, stride or None, padding)


def avg_pool2d(
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Node:
    require(not ceil_mode and divisor_override is None, "ceil_mode or divisor_override")
    require(count_include_pad or _pair(padding) == (0, 0), "count_include_pad=False")
    return nn.avg_pool2d(input, kernel_size, stride or None, padding)


def _even_window(image: Node, output_size: Any) -> list[int]:
    pairs = [(whole, part or whole) for whole, part in zip(image.shape[-2:], _pair(output_size))]
    require(
        all(whole % part == 0 for whole, part in pairs), "a size that does not divide the image's"
    )
    return [whole // part for whole, part in pairs]


def adaptive_avg_pool2d(input: Node, output_size: Any) -> Node:
    return nn.avg_pool2d(input, _even_window(input, output_size))


def adaptive_max_pool2d(input: Node, output_size: Any, return_indices: bool = False) -> Node:
    require(not return_indices, "return_indices")
    return nn.max_pool2d(input, _even_window(input, output_size))


def _axes(x: Node, dim: Any) -> list[int]:
    return sorted(_axis(x, one) for one in (dim if isinstance(dim, Sequence) else [dim]))


def mean(input: Node, dim: Any = None, keepdim: bool = False) -> Node:
    if len(input.shape) == 3 and _axes(input, dim) == [2, 3] and None not in input.shape:
        pooled = nn.avg_pool2d(input)
        return pooled if keepdim else nn.flatten(pooled)
    require(_axes(input, dim) == [1] and not keepdim, "any but dimension 1, or an image's two")
    return nn.pool(input, "mean")


def total(input: Node, dim: Any = None, keepdim: bool = False) -> Node:
    require(_axes(input, dim) == [1] and not keepdim, "any but dimension 1")
    return nn.pool(input, "sum")


METHODS: dict[str, Callable[..., Any]] = {
    "add": add,
    "contiguous": same,
    "flatten": flatten,
    "mean": mean,
    "relu": relu,
    "reshape": reshape,
    "sigmoid": sigmoid,
    "size": size,
    "softmax": softmax,
    "sum": total,
    "tanh": tanh,
    "view": reshape,
}
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(torch, name): one for name, one in METHODS.items() if hasattr(torch, name)},
    getattr: attribute,
    operator.add: add,
    operator.iadd: add_in_place,
    operator.getitem: item,
    operator.mul: multiply,
    torch.cat: concatenate,
    torch.concat: concatenate,
    functional.adaptive_avg_pool2d: adaptive_avg_pool2d,
    functional.adaptive_max_pool2d: adaptive_max_pool2d,
    functional.avg_pool2d: avg_pool2d,
    functional.dropout: dropout,
    functional.gelu: gelu,
    functional.max_pool2d: max_pool2d,
    functional.relu: relu,
    functional.softmax: softmax,
}

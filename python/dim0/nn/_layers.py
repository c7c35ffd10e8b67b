"""Layers and losses: include/dim0/nn/graph.h and items.h have each one's contract.

A layer called NAME has the tensors NAME.weight and NAME.bias. With `reuse` it shares those of an
earlier layer of that name, and with `tie` it has the earlier weight of that name.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Union

from .._convert import ShapeLike, c_shape, c_string, choose, sized
from .._errors import check
from .._kernel import FORMS
from .._native import NULL, CData, core, ffi, nn
from .._operation import OPS
from ._graph import Node, node_pointer, recorded

Pair = Union[int, Sequence[int]]
OwnForm = Literal["element", "serial_row", "team_row"]


def _layer(function: CData, x: Node, *arguments: Any) -> Node:
    first = node_pointer(x)
    nodes = [x, *(one for one in arguments if isinstance(one, Node))]
    rest = (one._pointer if isinstance(one, Node) else one for one in arguments)
    return x.graph._add(function, first, *rest, items_of=_items_of(nodes))


def _items_of(nodes: Sequence[Node]) -> str | None:
    return next((node._items_of for node in nodes if node._items_of is not None), None)


def _node(node: Node) -> Node:
    node_pointer(node)
    return node


def _weighted(
    function: CData,
    x: Node,
    *arguments: Any,
    bias: bool = True,
    reuse: bool = False,
    tie: str | None = None,
    **numbers: float | None,
) -> Node:
    for name, number in numbers.items():
        if number == 0:
            raise ValueError(f"a layer's {name} must be above 0")
    weight = c_string(tie)
    flags = (0 if bias else core.D0_NO_BIAS) | (core.D0_REUSE if reuse else 0)
    given = {name: number for name, number in numbers.items() if number is not None}
    return _layer(
        function, x, *arguments, sized("d0_layer_options", flags=flags, weight=weight, **given)
    )


def _window(*pairs: Pair | None) -> CData:
    listed = [list(pair) if isinstance(pair, Sequence) else [pair or 0] for pair in pairs]
    if any(len(pair) not in (1, 2) for pair in listed):
        raise ValueError("a size, stride or padding is one number, or two for height and width")
    return [[pair[0], pair[-1]] for pair in listed]


@recorded
def linear(
    x: Node,
    name: str,
    features: int,
    *,
    bias: bool = True,
    reuse: bool = False,
    tie: str | None = None,
) -> Node:
    return _weighted(nn.d0_nn_linear, x, c_string(name), features, bias=bias, reuse=reuse, tie=tie)


@recorded
def conv2d(
    x: Node,
    name: str,
    channels: int,
    size: Pair,
    stride: Pair = 1,
    padding: Pair = 0,
    *,
    bias: bool = True,
    reuse: bool = False,
    tie: str | None = None,
) -> Node:
    described = c_string(name), channels, _window(size, stride, padding)
    return _weighted(nn.d0_nn_conv2d, x, *described, bias=bias, reuse=reuse, tie=tie)


@recorded
def batch_norm(
    x: Node,
    name: str,
    *,
    epsilon: float | None = None,
    momentum: float | None = None,
    reuse: bool = False,
) -> Node:
    return _weighted(
        nn.d0_nn_batch_norm, x, c_string(name), epsilon=epsilon, momentum=momentum, reuse=reuse
    )


@recorded
def layer_norm(
    x: Node, name: str, *, epsilon: float | None = None, bias: bool = True, reuse: bool = False
) -> Node:
    return _weighted(
        nn.d0_nn_layer_norm, x, c_string(name), epsilon=epsilon, bias=bias, reuse=reuse
    )


@recorded
def embedding(
    indices: Node,
    name: str,
    count: int,
    features: int,
    *,
    reuse: bool = False,
    tie: str | None = None,
) -> Node:
    return _weighted(
        nn.d0_nn_embedding, indices, c_string(name), count, features, reuse=reuse, tie=tie
    )


@recorded
def relu(x: Node) -> Node:
    return _layer(nn.d0_nn_relu, x)


@recorded
def tanh(x: Node) -> Node:
    return _layer(nn.d0_nn_tanh, x)


@recorded
def sigmoid(x: Node) -> Node:
    return _layer(nn.d0_nn_sigmoid, x)


@recorded
def gelu(x: Node) -> Node:
    return _layer(nn.d0_nn_gelu, x)


@recorded
def softmax(x: Node) -> Node:
    return _layer(nn.d0_nn_softmax, x)


@recorded
def flatten(x: Node) -> Node:
    return _layer(nn.d0_nn_flatten, x)


@recorded
def dropout(x: Node, probability: float = 0.5) -> Node:
    return _layer(nn.d0_nn_dropout, x, probability)


@recorded
def max_pool2d(
    x: Node, size: Pair | None = None, stride: Pair | None = None, padding: Pair = 0
) -> Node:
    """Without a size, over the whole image."""
    return _layer(nn.d0_nn_max_pool2d, x, _window(size, stride, padding))


@recorded
def avg_pool2d(
    x: Node, size: Pair | None = None, stride: Pair | None = None, padding: Pair = 0
) -> Node:
    """Without a size, over the whole image."""
    return _layer(nn.d0_nn_avg_pool2d, x, _window(size, stride, padding))


@recorded
def add(a: Node, b: Node) -> Node:
    return _layer(nn.d0_nn_add, a, _node(b))


@recorded
def concatenate(parts: Sequence[Node], axis: int = -1) -> Node:
    """`axis` counts within a row or an entry."""
    pointers = [node_pointer(part) for part in parts]
    if not pointers:
        raise ValueError("there is nothing to concatenate")
    return parts[0].graph._add(
        nn.d0_nn_concatenate, pointers, len(parts), axis, items_of=_items_of(parts)
    )


@recorded
def cross_entropy(logits: Node, labels: Node) -> Node:
    return _layer(nn.d0_nn_cross_entropy, logits, _node(labels))


@recorded
def mse(x: Node, target: Node) -> Node:
    return _layer(nn.d0_nn_mse, x, _node(target))


@recorded
def bce_with_logits(logits: Node, target: Node) -> Node:
    return _layer(nn.d0_nn_bce_with_logits, logits, _node(target))


@recorded
def pad(x: Node, width: int) -> tuple[Node, Node]:
    """Each item's entries and then zeros, and their mask."""
    padded, own_mask = ffi.new("d0_node **"), ffi.new("d0_node **")
    check(nn.d0_nn_pad(padded, own_mask, node_pointer(x), width))
    return Node(x.graph, padded[0], None), Node(x.graph, own_mask[0], None)


@recorded
def mask(lengths: Node, width: int) -> Node:
    return _layer(nn.d0_nn_mask, lengths, width)


@recorded
def repeat(x: Node, like: Node) -> Node:
    """A dense row, once for each entry of that item of `like`."""
    return _layer(nn.d0_nn_repeat, x, _node(like))


@recorded
def pool(x: Node, op: Literal["sum", "mean", "max"] = "mean", *, mask: Node | None = None) -> Node:
    """One entry for each item, of those whose mask is not 0."""
    return _layer(nn.d0_nn_pool, x, NULL if mask is None else _node(mask), choose("op", op, OPS))


@recorded
def attention(
    x: Node,
    name: str,
    heads: int,
    *,
    mask: Node | None = None,
    bias: bool = True,
    reuse: bool = False,
) -> Node:
    """Self-attention among those of an item's entries whose mask is not 0."""
    described = NULL if mask is None else _node(mask), c_string(name), heads
    return _weighted(nn.d0_nn_attention, x, *described, bias=bias, reuse=reuse)


def _own(
    function: CData,
    name: str,
    inputs: Mapping[str, Node],
    parameters: Mapping[str, tuple[ShapeLike, float, float]] | None,
    code: Mapping[str, str | None],
    form: OwnForm,
    shape: ShapeLike | None,
    reuse: bool,
) -> Node:
    nodes = [_node(node) for node in inputs.values()]
    if not nodes:
        raise ValueError(f"layer '{name}' has no input")
    listed = [(c_string(key), node._pointer) for key, node in inputs.items()]
    own = [(c_string(key), c_shape(one[0]), *one[1:]) for key, one in (parameters or {}).items()]
    pointers = {
        "inputs": ffi.new("d0_named_node[]", listed),
        "parameters": ffi.new("d0_own_parameter[]", own),
        **{key: c_string(text) for key, text in code.items()},
    }
    layer = sized(
        "d0_own_layer",
        form=choose("form", form, FORMS),
        flags=core.D0_REUSE if reuse else 0,
        shape=c_shape(nodes[0].shape if shape is None else shape),
        input_count=len(listed),
        parameter_count=len(own),
        **pointers,
    )
    return nodes[0].graph._add(function, c_string(name), layer, items_of=_items_of(nodes))


@recorded
def own_layer(
    name: str,
    inputs: Mapping[str, Node],
    *,
    forward: str,
    backward: str,
    form: OwnForm = "element",
    helpers: str | None = None,
    shape: ShapeLike | None = None,
    parameters: Mapping[str, tuple[ShapeLike, float, float]] | None = None,
    reuse: bool = False,
) -> Node:
    """A pair of kernels, as docs/networks.md describes. By default `y` has the first input's shape.

    Each parameter is its shape, and the bounds of its first values.
    """
    code = {"forward": forward, "backward": backward, "helpers": helpers}
    return _own(nn.d0_nn_own_layer, name, inputs, parameters, code, form, shape, reuse)


@recorded
def own_loss(
    name: str,
    inputs: Mapping[str, Node],
    *,
    forward: str,
    backward: str,
    form: OwnForm = "element",
    helpers: str | None = None,
    parameters: Mapping[str, tuple[ShapeLike, float, float]] | None = None,
    reuse: bool = False,
) -> Node:
    """Likewise, where `y` is a row's loss, or in the element form an element's."""
    code = {"forward": forward, "backward": backward, "helpers": helpers}
    return _own(nn.d0_nn_own_loss, name, inputs, parameters, code, form, (), reuse)

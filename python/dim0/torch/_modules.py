"""PyTorch's modules as layers: each becomes a function of its inputs that holds plain data only."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .. import nn
from ..nn import Node
from . import _operations as operations
from ._operations import require

Layer = Callable[..., Any]


def _linear(module: torch.nn.Linear, **naming: Any) -> Layer:
    return partial(nn.linear, features=module.out_features, bias=module.bias is not None, **naming)


def _conv2d(module: torch.nn.Conv2d, **naming: Any) -> Layer:
    require(module.groups == 1, f"groups={module.groups}")
    require(tuple(module.dilation) == (1, 1), f"dilation={module.dilation}")
    require(module.padding_mode == "zeros", f"padding_mode={module.padding_mode!r}")
    padding: Any = 0 if module.padding == "valid" else module.padding
    if padding == "same":
        require(all(size % 2 for size in module.kernel_size), "padding='same' and an even size")
        padding = [size // 2 for size in module.kernel_size]
    window = {"size": module.kernel_size, "stride": module.stride, "padding": padding}
    bias = module.bias is not None
    return partial(nn.conv2d, channels=module.out_channels, bias=bias, **window, **naming)


def _batch_norm(module: torch.nn.BatchNorm2d, tie: str | None, **naming: Any) -> Layer:
    require(module.affine and module.track_running_stats, "affine or track_running_stats off")
    require(module.momentum, f"momentum={module.momentum}")
    require(tie is None, "a tied weight")
    return partial(nn.batch_norm, epsilon=module.eps, momentum=module.momentum, **naming)


def _layer_norm(module: torch.nn.LayerNorm, tie: str | None, **naming: Any) -> Layer:
    require(len(module.normalized_shape) == 1, "more than the last dimension")
    require(module.elementwise_affine, "elementwise_affine=False")
    require(tie is None, "a tied weight")
    return partial(nn.layer_norm, epsilon=module.eps, bias=module.bias is not None, **naming)


def _embedding(module: torch.nn.Embedding, **naming: Any) -> Layer:
    for option in ("padding_idx", "max_norm"):
        require(getattr(module, option) is None, option)
    require(not module.scale_grad_by_freq, "scale_grad_by_freq")
    return partial(
        nn.embedding, count=module.num_embeddings, features=module.embedding_dim, **naming
    )


@dataclasses.dataclass(frozen=True)
class Unavailable:
    """A value that PyTorch alone has, which does no harm as long as it goes unused."""

    what: str


def _attend(
    query: Node,
    key: Node,
    value: Node,
    key_padding_mask: Node | None = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    **layer: Any,
) -> tuple[Node, Unavailable]:
    require(query is key is value, "a key or value that is not the query")
    require(attn_mask is None and not is_causal, "attn_mask or is_causal")
    mask = key_padding_mask
    if mask is not None:
        name = f"{layer['name']}.mask{len(mask.graph._calls)}"
        mask = nn.own_layer(name, {"x": mask}, forward="y = x == 0;", backward="d_x = 0;")
    return nn.attention(query, mask=mask, **layer), Unavailable("the weights of attention")


def _attention(module: torch.nn.MultiheadAttention, tie: str | None, **naming: Any) -> Layer:
    require(module.batch_first, "batch_first=False")
    require(module.dropout == 0, "dropout")
    require(module.in_proj_weight is not None, "kdim or vdim")
    require(module.bias_k is None and not module.add_zero_attn, "add_bias_kv or add_zero_attn")
    return partial(_attend, heads=module.num_heads, bias=module.in_proj_bias is not None, **naming)


WEIGHTED: dict[type, Callable[..., Layer]] = {
    torch.nn.Linear: _linear,
    torch.nn.Conv2d: _conv2d,
    torch.nn.BatchNorm1d: _batch_norm,
    torch.nn.BatchNorm2d: _batch_norm,
    torch.nn.LayerNorm: _layer_norm,
    torch.nn.Embedding: _embedding,
    torch.nn.MultiheadAttention: _attention,
}

_WINDOW = ("kernel_size", "stride", "padding", "ceil_mode")

# Each is a function, with the module's attributes of these names as its arguments.
PLAIN: dict[type, tuple[Layer, tuple[str, ...]]] = {
    torch.nn.Identity: (operations.same, ()),
    torch.nn.ReLU: (operations.relu, ("inplace",)),
    torch.nn.Tanh: (operations.tanh, ()),
    torch.nn.Sigmoid: (operations.sigmoid, ()),
    torch.nn.GELU: (operations.gelu, ("approximate",)),
    torch.nn.Softmax: (operations.softmax, ("dim",)),
    torch.nn.Dropout: (operations.dropout, ("p", "inplace")),
    torch.nn.Flatten: (operations.flatten, ("start_dim", "end_dim")),
    torch.nn.MaxPool2d: (operations.max_pool2d, (*_WINDOW, "dilation", "return_indices")),
    torch.nn.AvgPool2d: (
        operations.avg_pool2d,
        (*_WINDOW, "count_include_pad", "divisor_override"),
    ),
    torch.nn.AdaptiveAvgPool2d: (operations.adaptive_avg_pool2d, ("output_size",)),
    torch.nn.AdaptiveMaxPool2d: (operations.adaptive_max_pool2d, ("output_size", "return_indices")),
}

LOSSES: dict[Any, str] = {
    torch.nn.CrossEntropyLoss: "cross_entropy",
    torch.nn.MSELoss: "mse",
    torch.nn.BCEWithLogitsLoss: "bce_with_logits",
    torch.nn.functional.cross_entropy: "cross_entropy",
    torch.nn.functional.mse_loss: "mse",
    torch.nn.functional.binary_cross_entropy_with_logits: "bce_with_logits",
}

"""float32 networks, trained on all devices. Names, shapes and defaults are PyTorch's."""

from ._dataset import Dataset
from ._ensemble import Ensemble, Member, Submodel
from ._graph import Graph, Node
from ._layers import (
    add,
    attention,
    avg_pool2d,
    batch_norm,
    bce_with_logits,
    concatenate,
    conv2d,
    cross_entropy,
    dropout,
    embedding,
    flatten,
    gelu,
    layer_norm,
    linear,
    mask,
    max_pool2d,
    mse,
    own_layer,
    own_loss,
    pad,
    pool,
    relu,
    repeat,
    sigmoid,
    softmax,
    tanh,
)
from ._methods import SGD, Adam, AdamW
from ._model import Metrics, Model
from ._optimizer import Optimizer
from ._tensors import TensorInfo

__all__ = [
    "Graph", "Node", "Model", "Metrics", "TensorInfo", "Dataset",
    "Optimizer", "SGD", "Adam", "AdamW", "Ensemble", "Member", "Submodel",
    "linear", "conv2d", "batch_norm", "layer_norm", "embedding", "own_layer",
    "relu", "tanh", "sigmoid", "gelu", "softmax", "dropout",
    "max_pool2d", "avg_pool2d", "flatten", "concatenate", "add",
    "attention", "mask", "pad", "pool", "repeat",
    "cross_entropy", "mse", "bce_with_logits", "own_loss",
]  # fmt: skip

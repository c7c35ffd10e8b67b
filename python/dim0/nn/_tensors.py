"""A model's tensors as NumPy arrays, by PyTorch's names and in its layouts."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._convert import DTYPES, Host, Shape, c_data, c_string, python_shape, sized, string
from .._errors import ArgumentError, ShapeError
from .._host import host_array
from .._native import CData

# Takes a tensor's name, and host memory with its size.
Transfer = Callable[[CData, CData, int], None]


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """`column` is a parameter's first among the per-sample gradients; None for a statistic."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    column: int | None


def list_tensors(count: int, describe: Callable[[CData, int], None]) -> list[TensorInfo]:
    tensors, info = [], sized("d0_tensor_info")
    for number in range(count):
        describe(info, number)
        column = info.column if info.column >= 0 else None
        tensors.append(
            TensorInfo(string(info.name), DTYPES[info.type], python_shape(info.shape), column)
        )
    return tensors


def parameters(tensors: Iterable[TensorInfo]) -> list[TensorInfo]:
    return [tensor for tensor in tensors if tensor.column is not None]


def read_all(tensors: Iterable[TensorInfo], read: Transfer) -> dict[str, Host]:
    state = {tensor.name: np.empty(tensor.shape, tensor.dtype) for tensor in tensors}
    for name, values in state.items():
        read(c_string(name), c_data(values), values.nbytes)
    return state


def checked(
    state: Mapping[str, Any],
    tensors: list[TensorInfo],
    is_strict: bool,
    find: Callable[[str], TensorInfo | None] | None = None,
) -> dict[str, Host]:
    """The values to write, by each tensor's first name. `find` knows their other names."""
    by_name = {tensor.name: tensor for tensor in tensors}
    ready: dict[str, Host] = {}
    for name, given in state.items():
        tensor = by_name.get(name) or (find(name) if find else None)
        if tensor is None:
            if is_strict:
                raise ArgumentError(f"the model has no tensor '{name}'")
            continue
        values, _ = host_array(given, tensor.dtype)
        if values.shape != tensor.shape:
            raise ShapeError(f"'{name}' has the shape {tensor.shape}, not {values.shape}")
        if tensor.name in ready and ready[tensor.name].tobytes() != values.tobytes():
            raise ArgumentError(f"'{name}' is tied to '{tensor.name}', but has other values")
        ready[tensor.name] = values
    missing = [name for name in by_name if name not in ready]
    if missing and is_strict:
        raise ArgumentError(f"there are no values for {', '.join(missing)}")
    return ready


def write_all(ready: Mapping[str, Host], write: Transfer) -> None:
    for name, values in ready.items():
        write(c_string(name), c_data(values), values.nbytes)

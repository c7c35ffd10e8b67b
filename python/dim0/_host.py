"""Host memory: taking it from any kind of array, and allocating it for devices to share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._convert import Host, Shape, own_dtype

_ALIGNMENT = 128


def _view(source: Any) -> Host:
    if isinstance(source, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask: pass its filled() values")
    if isinstance(source, (bytes, bytearray)):
        return np.frombuffer(source, np.uint8)
    if hasattr(source, "is_floating_point") and hasattr(source, "detach"):
        # NumPy takes no tensor of PyTorch's that has a gradient, is on a GPU or is bfloat16.
        is_narrow = source.is_floating_point() and source.element_size() < 4
        source = (source.detach().float() if is_narrow else source.detach()).cpu()
    if hasattr(source, "__dlpack__") and not hasattr(source, "__array__"):
        return np.from_dlpack(source)
    try:
        return np.asarray(source)
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError("the rows differ in length: use dim0.ragged for those") from error


def host_array(source: Any, dtype: DTypeLike | None = None) -> tuple[Host, bool]:
    """The values, row-major and in one of dim0's types; and whether that took a copy."""
    is_listed = isinstance(source, (list, tuple, range, int, float, np.generic))
    # NumPy checks that listed numbers fit the type only if it is told the type.
    given = _view(source) if dtype is None or not is_listed else np.asarray(source, dtype)
    if dtype is None:
        dtype = np.float32 if given.dtype.newbyteorder("=") == np.float16 else given.dtype
    elif given.dtype.kind not in "biuf":
        own_dtype(given.dtype)
    values = np.require(given, own_dtype(dtype), ["C_CONTIGUOUS", "ALIGNED"])
    return values, is_listed or values is not given and not np.may_share_memory(values, given)


def aligned_zeros(shape: Shape, dtype: np.dtype[Any]) -> Host:
    size = math.prod(shape) * dtype.itemsize
    block = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return block[start : start + size].view(dtype).reshape(shape)


def integers(source: Any, what: str) -> Host:
    """A vector of int64."""
    values = _view(source)
    if values.ndim != 1 or values.size and values.dtype.kind not in "iu":
        raise TypeError(f"{what} are a vector of integers, not {values.dtype} {values.shape}")
    if values.size and int(values.max()) >= 2**63:
        raise OverflowError(f"{what} hold {values.max()}, which is beyond int64")
    return np.ascontiguousarray(values, np.int64)

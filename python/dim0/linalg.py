"""Linear algebra on float32 and float64, over all devices: docs/blas.md.

With `grain` above 0, a product's bits do not depend on the number of like devices.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._array import Array, new_box, pointer_of
from ._convert import sized
from ._creation import on_runtime, runtime_of, zeros_on
from ._errors import ShapeError
from ._native import CData, blas
from ._waiting import interruptible

__all__ = ["axpy", "dot", "matmul", "norm"]


def _operands(*given: Any) -> list[Array]:
    runtime = runtime_of(given)
    arrays = [on_runtime(runtime, one) for one in given]
    for array in arrays:
        pointer_of(array, runtime, "an operand")
    return arrays


def _promoted(arrays: list[Array]) -> list[Array]:
    """In NumPy's type for all. The library refuses it unless it is a float."""
    common = np.result_type(*(array.dtype for array in arrays))
    return [array if array.dtype == common else array.astype(common) for array in arrays]


@interruptible
def matmul(
    a: Any,
    b: Any,
    *,
    out: Array | None = None,
    alpha: float = 1,
    beta: float = 0,
    transpose_a: bool = False,
    transpose_b: bool = False,
    grain: int = 0,
) -> Array:
    """alpha * a @ b + beta * out, for matrices, stacks of them, or a matrix and a vector."""
    if out is not None:
        pointer_of(out, runtime_of((a, b, out)), "'out'")
    elif beta:
        raise ValueError("beta scales 'out', which is not given")
    a, b = _promoted(_operands(a, b, *(() if out is None else (out,)))[:2])
    if a.ndim == 1 and b.ndim == 2:
        a, b, transpose_a, transpose_b = b, a, not transpose_b, False
    if a.ndim == b.ndim == 1 and out is None and alpha == 1:
        return dot(a, b)
    if (a.ndim, b.ndim) not in ((2, 1), (2, 2), (2, 3), (3, 2), (3, 3)):
        raise ShapeError(f"dim0 has no product of {a.shape} and {b.shape}")
    rows = a.shape[-1 if transpose_a else -2]
    columns = () if b.ndim == 1 else (b.shape[-2 if transpose_b else -1],)
    shape = (*(a.shape[:-2] or b.shape[:-2]), rows, *columns)
    if out is None:
        out = zeros_on(a.runtime, shape, a.dtype, a.is_shared and b.is_shared)
    product = (blas.d0_gemv, blas.d0_gemm, blas.d0_gemm_batched)[len(shape) - 1]
    options = sized(
        "d0_blas_options", grain=grain, transpose_a=transpose_a, transpose_b=transpose_b
    )
    a._context.call(product, out._pointer, alpha, a._pointer, b._pointer, beta, options)
    return out


def _scalar(function: CData, *given: Any) -> Array:
    arrays, box = _promoted(_operands(*given)), new_box()
    arrays[0]._context.call(function, box, *(array._pointer for array in arrays))
    return Array._adopt(arrays[0].runtime, box)


@interruptible
def dot(x: Any, y: Any) -> Array:
    """The sum of the products of all elements."""
    return _scalar(blas.d0_dot, x, y)


@interruptible
def norm(x: Any) -> Array:
    """The Euclidean norm of all elements."""
    return _scalar(blas.d0_norm, x)


@interruptible
def axpy(y: Array, alpha: float, x: Any) -> None:
    """y += alpha * x."""
    target = pointer_of(y, runtime_of((y,)), "'y'")
    source = _operands(y, x)[1]
    y._context.call(blas.d0_axpy, target, alpha, source._pointer)

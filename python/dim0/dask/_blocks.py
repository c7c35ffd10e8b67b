"""Work on a Dask array's blocks of rows, each on the device of the worker that has it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from .. import _launch
from .._arguments import BROADCASTING, Role, Special, shared, split
from .._array import Array
from .._convert import Host, Shape, ShapeLike, as_shape
from .._creation import array, lent_to
from .._errors import ShapeError
from .._host import host_array
from .._kernel import Kernel
from .._runtime import current_runtime
from ..nn import Model
from ..nn._feeds import batch_of, sort_out
from ..nn._model import Mode, c_mode
from ._parcel import Parcel


def _has_blocks(value: object) -> bool:
    return isinstance(value, da.Array) and value.ndim > 0


def _by_rows(arrays: Mapping[str, Any]) -> list[da.Array]:
    """Each in blocks of whole rows, cut where the first Dask array is."""
    lead = next((one for one in arrays.values() if isinstance(one, da.Array)), None)
    if lead is None:
        raise TypeError("there is no Dask array among the arguments")
    aligned = []
    for name, given in arrays.items():
        one = da.asarray(given)
        if one.ndim == 0 or any(math.isnan(extent) for extent in one.shape):
            raise ShapeError(f"'{name}' needs rows of a known number: see compute_chunk_sizes")
        if len(one) != len(lead):
            raise ShapeError(f"'{name}' has {len(one)} rows, but another array has {len(lead)}")
        aligned.append(one.rechunk((lead.chunks[0], *one.shape[1:])))
    return aligned


def _block(
    parcel: Parcel, names: list[str], shape: Shape, dtype: np.dtype[Any], *blocks: Host
) -> Host:
    expected = (len(blocks[0]), *shape)
    if not expected[0]:
        return np.empty(expected, dtype)
    runtime = current_runtime()
    arrays = {name: lent_to(runtime, host_array(one)[0]) for name, one in zip(names, blocks)}
    result = parcel.open()(arrays)
    values: Host = result.numpy() if isinstance(result, Array) else np.array(result)
    if (values.shape, values.dtype) != (expected, dtype):
        raise ShapeError(
            f"a block's result is {values.dtype} {values.shape}, not {dtype} {expected}: "
            "tell map_blocks its dtype and shape"
        )
    return values


def _blockwise(
    label: str,
    work: Callable[[dict[str, Array]], Any],
    arrays: Mapping[str, Any],
    shape: Shape,
    dtype: DTypeLike,
) -> da.Array:
    aligned, parcel, own = _by_rows(arrays), Parcel(work), np.dtype(dtype)
    indexed: list[Any] = []
    for number, one in enumerate(aligned):
        indexed += [one, ("row", *(f"in{number}.{axis}" for axis in range(1, one.ndim)))]
    new_axes = {f"out{axis}": extent for axis, extent in enumerate(shape)}
    constants = [list(arrays), None, shape, None, own, None]
    return da.blockwise(
        _block,
        ("row", *new_axes),
        parcel.as_dependency(),
        None,
        *constants,
        *indexed,
        token=f"dim0-{label}",
        new_axes=new_axes,
        concatenate=True,
        align_arrays=False,
        meta=np.empty((0,) * (1 + len(shape)), own),
    )


class _Mapping:
    """A map whose shared arguments go to the device at its first block."""

    def __init__(
        self, source: str | Kernel, dtype: DTypeLike | None, others: dict[str, Any]
    ) -> None:
        self.source, self.dtype, self.others = source, dtype, others

    def __call__(self, arrays: dict[str, Array]) -> Array:
        self.others = {
            name: Role(one.kind, array(one.array, shared=True))
            if isinstance(one, Role) and not isinstance(one.array, Array)
            else one
            for name, one in self.others.items()
        }
        cut = {name: split(one) for name, one in arrays.items()}
        return _launch.map(self.source, cut, self.others, dtype=self.dtype)


def _describe(parcel: Parcel, empties: dict[str, Host]) -> tuple[Shape, np.dtype[Any]]:
    result = parcel.open()({name: array(one) for name, one in empties.items()})
    return result.shape[1:], result.dtype


def _sorted(arguments: dict[str, Any], broadcasts: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that are cut into blocks, and those that every block has."""
    arrays: dict[str, Any] = {}
    others: dict[str, Any] = {}
    rank = max((one.ndim for one in arguments.values() if isinstance(one, da.Array)), default=0)
    for name, one in arguments.items():
        if isinstance(one, Role) and one.kind == "in":
            arrays[name] = one.array
        elif isinstance(one, Role) and one.kind in ("shared", "table"):
            others[name] = Role(one.kind, np.asarray(one.array))
        elif isinstance(one, Role) or isinstance(one, Special) and one.array is not None:
            raise TypeError(f"argument '{name}' would be written on a worker, and lost there")
        elif isinstance(one, Special) or type(one) in (int, float):
            others[name] = one
        elif _has_blocks(one):
            if broadcasts and one.ndim < rank:
                raise TypeError(
                    f"argument '{name}' has a lower rank than another: mark it by dim0.split if it "
                    "goes with the rows, or by dim0.shared if NumPy's broadcasting is meant"
                )
            arrays[name] = one
        else:
            values = np.asarray(one)
            if broadcasts and values.ndim == rank > 0 and len(values) != 1:
                arrays[name] = values
            else:
                others[name] = shared(values) if values.ndim else values[()]
    return arrays, others


def _map_kernel(
    source: str | Kernel, arguments: dict[str, Any], dtype: DTypeLike | None, shape: Shape | None
) -> da.Array:
    if dtype is None:
        _launch.require_own_type(source)
    arrays, others = _sorted(arguments, isinstance(source, str) or source.form in BROADCASTING)
    aligned = _by_rows(arrays)
    work = _Mapping(source, dtype, others)
    if dtype is None or shape is None:
        # Only the library knows what C makes of an expression, and it needs a device for that.
        empties = {
            name: np.empty((0, *one.shape[1:]), one.dtype) for name, one in zip(arrays, aligned)
        }
        row, dtype = dask.delayed(_describe)(Parcel(work), empties).compute()
        shape = row if shape is None else shape
    return _blockwise("map", work, arrays, shape, dtype)


def _model_inputs(model: Model, batch: Any) -> dict[str, Any]:
    arrays = sort_out(batch, model.input_names)
    with model._lock:
        model._meet({name: tuple(np.shape(one))[1:] for name, one in arrays.items()})
    return arrays


def map_blocks(
    work: str | Kernel | Model | Callable[..., Any],
    /,
    *arrays: Any,
    dtype: DTypeLike | None = None,
    shape: ShapeLike | None = None,
    **arguments: Any,
) -> da.Array:
    """A Dask array with a row for each row of the given ones, and in their chunks.

    An expression or kernel is mapped, with roles as docs/dask.md has them; its d0_row counts
    within a block. A model gives its output. A function gets dim0 arrays for Dask's.

    `dtype` and `shape`, which is that of a row, describe the result. By default a function's is
    like the first array, and a kernel's is as dim0.map gives it, which a worker is asked for.
    """
    row = None if shape is None else as_shape(shape)
    if isinstance(work, (str, Kernel)):
        if arrays:
            raise TypeError("a kernel's arguments go by name, as in x=...")
        return _map_kernel(work, arguments, dtype, row)
    if isinstance(work, Model):
        inputs = _model_inputs(work, batch_of(arrays, arguments, work.input_names))
        return _blockwise("model", work, inputs, work._nodes[0].shape, np.float32)
    given = {**{str(number): one for number, one in enumerate(arrays)}, **arguments}
    cut = {name: one for name, one in given.items() if _has_blocks(one)}
    others = {
        name: one.compute() if isinstance(one, da.Array) else one
        for name, one in given.items()
        if name not in cut
    }
    count = len(arrays)

    def call(blocks: dict[str, Array]) -> Any:
        named = {**others, **blocks}
        listed = [named.pop(str(number)) for number in range(count)]
        return work(*listed, **named)

    first = _by_rows(cut)[0]
    if dtype is None:
        dtype = host_array(np.empty(0, first.dtype))[0].dtype
    return _blockwise(
        "function",
        call,
        cut,
        first.shape[1:] if row is None else row,
        dtype,
    )


def _parameter_count(model: Model) -> int:
    """A model that has no devices yet gets none here, where there may be none."""
    if model._made:
        return model.parameter_count
    return int(dask.delayed(lambda: model.parameter_count)().compute())


def sample_gradients(model: Model, batch: Any, mode: Mode = "evaluation") -> da.Array:
    """As Model.sample_gradients, for a batch of Dask arrays, and in their chunks."""
    c_mode(mode)
    inputs = _model_inputs(model, batch)
    shape = (_parameter_count(model),)
    return _blockwise(
        "gradients", lambda blocks: model.sample_gradients(blocks, mode), inputs, shape, np.float32
    )

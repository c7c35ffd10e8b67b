"""Making arrays, on the current runtime."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _callbacks
from ._array import Array, new_box, pointer_of
from ._convert import Host, Shape, ShapeLike, as_shape, c_data, c_shape, c_type, choose, own_dtype
from ._errors import Error
from ._host import aligned_zeros, host_array, integers
from ._native import CData, core
from ._runtime import Runtime, current_runtime
from ._waiting import interruptible, interruptibly, this_thread

# From this size on, an array for devices that share host memory lies in memory that NumPy can see.
SMALLEST_BORROW = 64 << 10

_DISTRIBUTIONS = {"uniform": core.D0_UNIFORM, "normal": core.D0_NORMAL}


def placement(shared: bool) -> int:
    return int(core.D0_SHARED if shared else core.D0_SPLIT)


def _make(runtime: Runtime, size: int, function: CData, *arguments: CData) -> Array:
    """The arguments must keep their own memory alive."""
    context = runtime._context

    def make() -> Array:
        box = new_box()
        context.call(function, box, context.pointer, *arguments)
        return Array._adopt(runtime, box)

    return make() if context.is_quick(size) else interruptibly(make)


def _borrow(runtime: Runtime, memory: Host, shared: bool) -> Array:
    access = core.D0_READ_WRITE if memory.flags.writeable else core.D0_READ
    described = (c_type(memory.dtype), c_shape(memory.shape), placement(shared))
    data = c_data(memory)
    loan = (_callbacks.release, _callbacks.hold(data))
    try:
        made = _make(runtime, memory.nbytes, core.d0_array_borrow, *described, data, access, *loan)
    except Error:
        _callbacks.drop(loan[1])
        raise
    # A view, since the owner may give its own array another shape.
    made._memory = memory.view()
    return made


def lies_on_host(runtime: Runtime, size: int, shared: bool) -> bool:
    return size >= SMALLEST_BORROW and runtime._shares_host_memory and not shared


def copy_to(runtime: Runtime, values: Host, shared: bool = False) -> Array:
    if lies_on_host(runtime, values.nbytes, shared):
        memory = aligned_zeros(values.shape, values.dtype)
        memory[...] = values
        return _borrow(runtime, memory, shared)
    described = (c_type(values.dtype), c_shape(values.shape), placement(shared))
    return _make(runtime, values.nbytes, core.d0_array_from_host, *described, c_data(values))


def zeros_on(runtime: Runtime, shape: Shape, dtype: np.dtype[Any], shared: bool = False) -> Array:
    is_plain = all(extent is not None and extent >= 0 for extent in shape)
    if is_plain and lies_on_host(runtime, math.prod(shape) * dtype.itemsize, shared):
        return _borrow(runtime, aligned_zeros(shape, dtype), shared)
    return _make(runtime, 0, core.d0_array_create, c_type(dtype), c_shape(shape), placement(shared))


def on_runtime(runtime: Runtime, source: Any, dtype: DTypeLike | None = None) -> Array:
    """An array of dim0's as it is, and a copy of anything else: for work that outlasts its call."""
    return source if isinstance(source, Array) else copy_to(runtime, host_array(source, dtype)[0])


def lent_to(runtime: Runtime, values: Host) -> Array:
    """Without a copy, for work that only reads it and is waited for."""
    view = values.view()
    view.flags.writeable = False
    return _borrow(runtime, view, False)


def runtime_of(sources: Iterable[object]) -> Runtime:
    """That of the first array of dim0's, or else the current one."""
    return (
        next((one.runtime for one in sources if isinstance(one, Array)), None) or current_runtime()
    )


def _converted(source: Array, dtype: DTypeLike | None, shared: bool | None, copy: bool) -> Array:
    made = source if dtype is None or own_dtype(dtype) == source.dtype else source.astype(dtype)
    must_move = shared is not None and made.ndim > 0 and shared != made.is_shared
    return made.copy(shared=shared) if must_move or copy and made is source else made


def asarray(source: Any, dtype: DTypeLike | None = None, *, shared: bool | None = None) -> Array:
    """An array of anything that has the buffer protocol, DLPack or `__array__`, or of lists.

    It borrows the source's memory if that is row-major and of the type. Change that memory only
    within the array's `host()` block, or once the array and its work have gone.
    """
    if isinstance(source, Array):
        return _converted(source, dtype, shared, copy=False)
    runtime = current_runtime()
    values, is_private = host_array(source, dtype)
    if is_private and not lies_on_host(runtime, values.nbytes, bool(shared)):
        return copy_to(runtime, values, bool(shared))
    return _borrow(runtime, values, bool(shared))


def array(source: Any, dtype: DTypeLike | None = None, *, shared: bool | None = None) -> Array:
    """As `asarray`, but always a copy, and so also for an array of another runtime."""
    runtime = current_runtime()
    if isinstance(source, Array):
        if source.runtime is runtime:
            return _converted(source, dtype, shared, copy=True)
        if source.is_ragged:
            return ragged(source.values.numpy(), dtype, lengths=source.lengths)
        shared = source.is_shared if shared is None else shared
    return copy_to(runtime, host_array(source, dtype)[0], bool(shared))


def _new(shape: ShapeLike, dtype: DTypeLike, shared: bool) -> Array:
    return zeros_on(current_runtime(), as_shape(shape), own_dtype(dtype), shared)


def _zero_at_each_step(made: Array) -> Array:
    """A loop repeats launches alone, and the making of an array is none."""
    if this_thread.recordings:
        made[...] = 0
    return made


def zeros(shape: ShapeLike, dtype: DTypeLike = np.float64, *, shared: bool = False) -> Array:
    return _zero_at_each_step(_new(shape, dtype, shared))


def zeros_like(like: Array, dtype: DTypeLike | None = None, *, shape: Shape | None = None) -> Array:
    """On the runtime of `like`, and placed as it is. A ragged one gives its lengths."""
    pointer = pointer_of(like, getattr(like, "runtime", None), "'like'")  # type: ignore[arg-type]
    wanted = own_dtype(like.dtype if dtype is None else dtype)
    extents = as_shape(like.shape if shape is None else shape)
    if None not in extents:
        return _zero_at_each_step(zeros_on(like.runtime, extents, wanted, like.is_shared))
    box = new_box()
    like._context.call(core.d0_ragged_create_like, box, pointer, c_type(wanted), c_shape(extents))
    return _zero_at_each_step(Array._adopt(like.runtime, box))


def full(
    shape: ShapeLike, value: float, dtype: DTypeLike | None = None, *, shared: bool = False
) -> Array:
    one, _ = host_array(value, dtype)
    made = _new(shape, one.dtype, shared)
    made[...] = one
    return made


def ones(shape: ShapeLike, dtype: DTypeLike = np.float64, *, shared: bool = False) -> Array:
    return full(shape, 1, dtype, shared=shared)


@interruptible
def random(
    shape: ShapeLike,
    dtype: DTypeLike = np.float64,
    *,
    seed: int,
    stream: int = 0,
    distribution: Literal["uniform", "normal"] = "uniform",
    shared: bool = False,
) -> Array:
    """Values that depend on the seed, the stream and their place alone: see d0_array_random."""
    kind = choose("distribution", distribution, _DISTRIBUTIONS)
    made = _new(shape, dtype, shared)
    made._context.call(core.d0_array_random, made._pointer, kind, seed, stream)
    return made


def pack(rows: Iterable[Any], dtype: DTypeLike | None = None) -> tuple[Host, Host]:
    """The entries of all rows, one after the other, and the rows' offsets."""
    given = list(rows)
    parts = [host_array(row, dtype)[0] for row in given]
    # An empty list says nothing of the type, or of an entry's shape.
    telling = [
        (number, part)
        for number, part in enumerate(parts)
        if not isinstance(given[number], (list, tuple)) or part.shape != (0,)
    ]
    for number, part in telling:
        if part.ndim == 0:
            raise ValueError(f"row {number} is one value, not a list of entries")
        if part.shape[1:] != telling[0][1].shape[1:]:
            raise ValueError(
                f"the entries of row {number} have the shape {part.shape[1:]}, "
                f"but those of row {telling[0][0]} have {telling[0][1].shape[1:]}"
            )
    values = np.concatenate([part for _, part in telling]) if telling else np.zeros(0, dtype)
    return values, np.cumsum([0, *(len(part) for part in parts)], dtype=np.int64)


def ragged(
    source: Any, dtype: DTypeLike | None = None, *, lengths: Any = None, offsets: Any = None
) -> Array:
    """Rows of unequal length: of a list of arrays, or of all entries with `lengths` or `offsets`.

    Entries that are an array of dim0's are not copied.
    """
    if lengths is not None:
        if offsets is not None:
            raise TypeError("give lengths or offsets, not both")
        counts = integers(lengths, "lengths")
        if (counts < 0).any():
            raise ValueError(f"row {counts.argmin()} has the length {counts.min()}")
        offsets = np.concatenate([[0], np.cumsum(counts)])
        if offsets[-1] != len(source):
            raise ValueError(
                f"the lengths add up to {offsets[-1]}, but there are {len(source)} entries"
            )
    elif offsets is None:
        source, offsets = pack(source, dtype)
    bounds = integers(offsets, "offsets")
    if len(bounds) == 0:
        raise ValueError("there is one more offset than rows, so at least one")
    rows, starts = len(bounds) - 1, c_data(bounds, "int64_t[]")
    if isinstance(source, Array):
        return asarray(source, dtype)._derive(core.d0_ragged_view, rows, starts)
    values, _ = host_array(source, dtype)
    if values.ndim == 0:
        raise ValueError("the entries are one value, not a list")
    described = (c_type(values.dtype), c_shape((rows, None, *values.shape[1:])))
    size, make = values.nbytes, core.d0_ragged_from_offsets
    return _make(current_runtime(), size, make, *described, starts, c_data(values), size)


@interruptible
def unpad(padded: Any, mask: Any) -> Array:
    """A ragged array of the entries whose mask is set."""
    runtime = runtime_of((padded, mask))
    chosen = on_runtime(runtime, mask)
    pointer = pointer_of(chosen, runtime, "the mask")
    return on_runtime(runtime, padded)._derive(core.d0_ragged_from_padded, pointer)


def unpickle(values: Host, shared: bool, lengths: Host | None) -> Array:
    return array(values, shared=shared) if lengths is None else ragged(values, lengths=lengths)

"""The array: its handle, and its values as the host sees them."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from . import _callbacks
from ._convert import (
    DTYPES,
    Host,
    Shape,
    ShapeLike,
    as_shape,
    c_data,
    c_name,
    c_shape,
    c_type,
    python_shape,
)
from ._errors import Error
from ._host import host_array, integers
from ._lifetime import HEAVY_BYTES, Context, aside
from ._native import CData, core, ffi
from ._operators import Operators
from ._runtime import Runtime
from ._waiting import helper, interruptible, interruptibly, this_thread

if TYPE_CHECKING:
    from types import EllipsisType

_MOST_VALUES_SHOWN = 1000
_DLPACK_CPU = (1, 0)


new_box: Callable[[], CData] = functools.partial(ffi.new, ffi.typeof("d0_array **"))
_new_event = functools.partial(ffi.new, ffi.typeof("d0_event **"))
_free, _start_read = core.d0_array_free, core.d0_array_start_read
_CELLS = {
    dtype: ffi.typeof(
        {"bool": "bool", "float32": "float", "float64": "double"}.get(dtype.name, f"{dtype.name}_t")
        + " *"
    )
    for dtype in DTYPES.values()
}


class _Kind:
    """All that decides an array's role in a launch. Arrays that are alike have the same one."""

    def __init__(self, dtype: np.dtype[Any], shape: Shape, is_shared: bool, nbytes: int):
        self.dtype, self.shape, self.is_shared, self.nbytes = dtype, shape, is_shared, nbytes
        self.cell = _CELLS[dtype]


_kinds: weakref.WeakValueDictionary[tuple[Any, ...], _Kind] = weakref.WeakValueDictionary()


def _kind_of(context: Context, pointer: CData) -> _Kind:
    dtype = DTYPES[core.d0_array_type(pointer)]
    shape = python_shape(core.d0_array_shape(pointer))
    is_shared = core.d0_array_placement(pointer) == core.D0_SHARED
    facts = context, dtype, shape, is_shared, core.d0_array_bytes(pointer)
    return _kinds.get(facts) or _kinds.setdefault(facts, _Kind(*facts[1:]))


def _is_index(rows: object) -> bool:
    is_whole = hasattr(rows, "__index__") and not isinstance(rows, (bool, np.bool_))
    return is_whole and not getattr(rows, "ndim", 0)


class Array(Operators):
    """Values on a runtime's devices: split along dimension 0, or shared. Work on it is queued.

    `asarray`, `zeros`, `load` and their kin make one. A ragged array has None for axis 1.
    """

    __slots__ = (
        "_runtime",
        "_context",
        "_box",
        "_pointer",
        "_memory",
        "_kind",
        "_bound",
        "__weakref__",
    )
    _runtime: Runtime
    _context: Context
    _box: CData
    _pointer: CData
    _memory: Host | None  # what it borrows
    _kind: _Kind
    _bound: dict[Any, Any]  # its forms as an argument

    def __init__(self) -> None:
        raise TypeError("use dim0.asarray, dim0.zeros or their kin to make an array")

    @staticmethod
    def _adopt(
        runtime: Runtime, box: CData, memory: Host | None = None, kind: _Kind | None = None
    ) -> Array:
        self = Array.__new__(Array)
        self._runtime, self._box, self._memory, self._bound = runtime, box, memory, {}
        self._context = context = runtime._context
        self._pointer = box[0]
        self._kind = kind or context.ask(_kind_of, context, box[0])
        return self

    def _bind(self, name: str, role: str) -> tuple[CData, int, CData]:
        """Its d0_arg, a hash of what a program is compiled for, and the name that it points to."""
        text = c_name(name)
        kind = hash((name, role, self.dtype, *(extent == 1 for extent in self.shape)))
        bound = self._bound[name, role] = (
            getattr(core, f"d0_{role}")(text, self._pointer),
            kind,
            text,
        )
        return bound

    def _derive(self, function: CData, *arguments: CData, memory: Host | None = None) -> Array:
        """For a function that makes an array of this one."""
        box = new_box()
        self._context.call(function, box, self._pointer, *arguments)
        return Array._adopt(self.runtime, box, memory)

    def __del__(self) -> None:
        try:
            context = self._context
        except AttributeError:
            return
        # The end of a borrow queues work.
        if this_thread.is_working:
            aside(context.free, _free, self._box)
        else:
            context.free(_free, self._box)

    # ---- What it is ----

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._kind.dtype

    @property
    def shape(self) -> Shape:
        return self._kind.shape

    @property
    def is_shared(self) -> bool:
        return self._kind.is_shared

    @property
    def nbytes(self) -> int:
        return self._kind.nbytes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.nbytes // self.dtype.itemsize

    @property
    def is_ragged(self) -> bool:
        return None in self.shape

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no rows")
        return int(self.shape[0])

    @property
    def rows_held(self) -> list[int]:
        """By each device of its runtime."""
        rows = ffi.new("int64_t[]", len(self.runtime.devices))
        for device in range(len(rows)):
            self._context.call(core.d0_array_rows_held, rows + device, self._pointer, device)
        return list(rows)

    def __repr__(self) -> str:
        head = f"dim0.Array({self.dtype} {self.shape}, {'shared' if self.is_shared else 'split'}"
        if self.size > _MOST_VALUES_SHOWN or self.shape and len(self) > _MOST_VALUES_SHOWN:
            return f"{head})"
        try:
            self.wait(timeout=1)
            return f"{head}: {self.tolist() if self.is_ragged else self.numpy()})"
        except Error as error:
            return f"{head}: {error})"

    # ---- Reading ----

    def wait(self, timeout: float | None = None) -> None:
        """For the work that writes it, and raises that work's failure."""
        self._context.wait(core.d0_array_wait, self._pointer, timeout)

    def _read(self, data: CData) -> None:
        context, size, event = self._context, self._kind.nbytes, _new_event()
        try:
            if size < HEAVY_BYTES and context.call_if_quick(
                _start_read, (event, self._pointer, data, size)
            ):
                context.finish_event(event)
                return
        except BaseException:
            if event[0]:
                keep = _callbacks.hold(lambda *outcome: data)
                context.ask(core.d0_event_on_done, event[0], _callbacks.on_done, keep)
                context.free(core.d0_event_free, event)
            raise
        interruptibly(lambda: context.call(core.d0_array_read, self._pointer, data, size))

    def _refuse_if_ragged(self) -> None:
        if self.is_ragged:
            raise ValueError("a ragged array is no NumPy array: use tolist(), values or padded()")

    def numpy(self) -> Host:
        """A copy of its values."""
        self._refuse_if_ragged()
        values = np.empty(self.shape, self.dtype)
        self._read(c_data(values))
        return values

    def item(self) -> Any:
        """Its one value, as a Python number."""
        kind = self._kind
        if kind.nbytes != kind.dtype.itemsize:
            raise ValueError(f"the array has {self.size} values, not one")
        cell = ffi.new(kind.cell)
        self._read(cell)
        return cell[0]

    def tolist(self) -> Any:
        """Nested lists; of a ragged array, a list of NumPy arrays."""
        if not self.is_ragged:
            return self.numpy().tolist()
        return np.split(self.values.numpy(), self.offsets[1:-1]) if len(self) else []

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError(f"an index is one integer, not {self.dtype} {self.shape}")
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    @interruptible
    def _on_host(self, copy: bool | None) -> Host:
        self._refuse_if_ragged()
        if copy or self._memory is None:
            if copy is False:
                raise ValueError("this array's values lie in dim0's memory, so they need a copy")
            return self.numpy()
        self._context.call(core.d0_array_flush, self._pointer)
        return self._memory.view()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        """Where it lies in host memory, a read-only view, which later work on it changes."""
        values = self._on_host(copy)
        if self._memory is not None and not copy:
            values.flags.writeable = False
        if dtype is None or dtype == values.dtype:
            return values
        if copy is False:
            raise ValueError(f"{self.dtype} cannot become {dtype} without a copy")
        return values.astype(dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        try:
            values = self._on_host(copy)
        except ValueError as error:
            raise error if isinstance(error, Error) else BufferError(str(error)) from None
        # Before version 1, DLPack could not say that memory is read-only.
        if not values.flags.writeable and not options.get("max_version") and copy is not False:
            values = values.copy()
        return values.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __reduce__(self) -> tuple[Any, ...]:
        from ._creation import unpickle

        if self.is_ragged:
            return unpickle, (self.values.numpy(), False, self.lengths)
        return unpickle, (self.numpy(), self.is_shared, None)

    # ---- Writing ----

    @contextlib.contextmanager
    def host(self) -> Iterator[Host]:
        """Its values as a NumPy array to read and change, for a block that does no work on it."""
        if self._memory is None or not self._memory.flags.writeable:
            values = self.numpy()
            yield values
            self[...] = values
            return
        acquired: list[None] = []

        def acquire() -> None:
            self._context.call(core.d0_array_acquire, self._pointer, core.D0_READ_WRITE)
            acquired.append(None)

        def release() -> None:
            if acquired:
                acquired.pop()
                self._context.call(core.d0_array_release, self._pointer)

        # After Ctrl-C it is acquired all the same, so the release must queue up behind that.
        interruptibly(acquire, lambda: helper.leave(release))
        try:
            yield self._memory.view()
        finally:
            release()

    @interruptible
    def _assign(self, source: Any) -> None:
        call = self._context.call
        if isinstance(source, Array):
            if source.shape != self.shape:
                self._update("", source)
                return
            same = source if source.dtype == self.dtype else source.astype(self.dtype)
            # A job's arrays and its parent's may be copied between, so both must stay open.
            same._context.ask(call, core.d0_array_copy, self._pointer, same._pointer)
            return
        values, _ = host_array(source, self.dtype)
        if values.ndim == 0:
            call(core.d0_array_fill, self._pointer, c_data(values))
            return
        self._refuse_if_ragged()
        values = np.ascontiguousarray(np.broadcast_to(values, self.shape))
        call(core.d0_array_write, self._pointer, c_data(values), values.nbytes)

    def __setitem__(self, rows: SupportsIndex | slice | EllipsisType, source: Any) -> None:
        """Sets all values, or some consecutive rows, in their turn among the work."""
        if isinstance(rows, slice) and rows.step in (None, 1) or rows is ...:
            self[rows]._assign(source)
        elif _is_index(rows):
            row = self._row(rows)
            (row.values if self.is_ragged else row)._assign(source)
        else:
            raise IndexError("assign to a[...], a[i] or a[i:j]; a kernel can write anything else")

    # ---- Views and new arrays ----

    def _row_number(self, index: Any) -> int:
        row = operator.index(index)
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no row {row} among {len(self)}")
        return row % len(self)

    def _row(self, index: Any) -> Array:
        return self._rows(self._row_number(index), 1)

    def _rows(self, first: int, count: int) -> Array:
        memory = None if self._memory is None else self._memory[first : first + count]
        return self._derive(core.d0_array_view_rows, first, count, memory=memory)

    @interruptible
    def _take(self, indices: Any) -> Array:
        chosen = np.asarray(indices)
        if chosen.dtype == bool:
            if chosen.shape != (len(self),):
                raise IndexError(f"a mask of {len(self)} rows cannot have the shape {chosen.shape}")
            chosen = np.flatnonzero(chosen)
        rows = integers(chosen, "indices")
        for row in (rows.min(), rows.max()) if len(rows) else ():
            self._row_number(row)
        return self._derive(core.d0_array_take, c_data(rows, "int64_t[]"), len(rows))

    def __getitem__(self, rows: Any) -> Any:
        """a[i:j] is a view, a[indices] and a[mask] are new arrays, and a[i] is a row's copy."""
        if rows is ...:
            return self
        if isinstance(rows, slice):
            chosen = range(len(self))[rows]
            if chosen.step == 1:
                return self._rows(chosen.start, len(chosen))
            return self._take(np.arange(chosen.start, chosen.stop, chosen.step))
        if _is_index(rows):
            row = self._row(rows)
            return row.values.numpy() if self.is_ragged else row.numpy()[0]
        if isinstance(rows, (list, range)) or getattr(rows, "ndim", 0) > 0:
            return self._take(rows)
        raise IndexError("an array is indexed by rows alone; use a kernel, or its numpy()")

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def reshape(self, shape: ShapeLike, *more: int | None) -> Array:
        """A view with the same rows. One extent may be -1."""
        extents = list(as_shape(shape) + more)
        if extents.count(-1) == 1 and self.shape:
            known = math.prod(one for one in extents[1:] if one not in (None, -1))
            in_row = math.prod(one for one in self.shape[1:] if one is not None)
            at = extents.index(-1)
            extents[at] = in_row // max(known, 1) if at else len(self)
        view = self._derive(core.d0_array_reshape, c_shape(extents))
        view._memory = None if self._memory is None else self._memory.reshape(extents)
        return view

    @interruptible
    def astype(self, dtype: DTypeLike) -> Array:
        """A new array. Floats saturate to integers, with NaN as 0."""
        return self._derive(core.d0_array_cast, c_type(dtype))

    @interruptible
    def copy(self, *, shared: bool | None = None) -> Array:
        """A new array, which is placed as this one unless `shared` says otherwise."""
        is_shared = self.is_shared if shared is None else shared
        return self._derive(core.d0_array_place, core.D0_SHARED if is_shared else core.D0_SPLIT)

    # ---- Ragged arrays ----

    def _read_layout(self, function: CData, count: int) -> Host:
        numbers = np.empty(count, np.int64)
        self._context.call(function, self._pointer, c_data(numbers, "int64_t[]"), numbers.nbytes)
        return numbers

    @property
    def lengths(self) -> Host:
        """The entries in each row of a ragged array."""
        return self._read_layout(core.d0_ragged_read_lengths, len(self))

    @property
    def offsets(self) -> Host:
        return self._read_layout(core.d0_ragged_read_offsets, len(self) + 1)

    @property
    def values(self) -> Array:
        """A dense view of a ragged array, with a row for each entry."""
        return self._derive(core.d0_ragged_values)

    def with_values(self, values: Array) -> Array:
        """A ragged view of `values`, with this array's lengths."""
        pointer_of(values, self.runtime, "'values'")
        return values._derive(core.d0_ragged_view_like, self._pointer)

    @interruptible
    def padded(self, width: int | None = None, fill: float = 0) -> tuple[Array, Array]:
        """A ragged array as a dense one, and a mask that is set where there is an entry."""
        if width is None:
            width = self._context.ask(core.d0_ragged_longest, self._pointer)
        dense, mask, value = new_box(), new_box(), c_data(np.asarray(fill, self.dtype))
        self._context.call(core.d0_ragged_to_padded, dense, mask, self._pointer, width, value)
        return Array._adopt(self.runtime, dense), Array._adopt(self.runtime, mask)


def pointer_of(array: object, runtime: Runtime, what: str) -> CData:
    """For a call on `runtime`, during which no other runtime is sure to stay open."""
    if not isinstance(array, Array):
        raise TypeError(f"{what} must be a dim0.Array, not {type(array).__name__}")
    if array.runtime is not runtime:
        raise ValueError(f"{what} belongs to another runtime")
    return array._pointer

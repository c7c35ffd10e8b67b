"""Arrays from and to files: docs/files.md."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from types import TracebackType
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from . import _callbacks
from ._array import Array, new_box, pointer_of
from ._convert import (
    DTYPES,
    Host,
    PathLike,
    Shape,
    ShapeLike,
    c_data,
    c_path,
    c_shape,
    c_string,
    c_type,
    choose,
    python_shape,
    sized,
    string,
)
from ._creation import on_runtime, placement, runtime_of
from ._errors import Error, StateError
from ._lifetime import aside, process
from ._native import CData, core, ffi, io
from ._runtime import Runtime, current_runtime, from_struct
from ._waiting import interruptible, interruptibly, this_thread

Format = Literal["npy", "npz", "zarr2", "zarr3", "safetensors"]
Compression = Literal["none", "zstd"]

_FORMATS = {
    None: 0,
    **{name: getattr(core, f"D0_FORMAT_{name.upper()}") for name in Format.__args__},  # type: ignore[attr-defined]
}
_COMPRESSIONS = {None: 0, "none": core.D0_COMPRESSION_NONE, "zstd": core.D0_COMPRESSION_ZSTD}


@dataclasses.dataclass(frozen=True)
class MemberInfo:
    """As d0_member_info."""

    dtype: np.dtype[Any]
    shape: Shape
    stored_type: str
    layout: str


class _OpenFile:
    """Each call holds it, so that a close by another thread takes effect after the call."""

    def __init__(self, path: PathLike) -> None:
        self.box = ffi.new("d0_file **")
        process.start()
        process.call(io.d0_file_open, self.box, c_path(path))

    def __del__(self) -> None:
        if self.box[0]:
            process.free(io.d0_file_close, self.box)


class File:
    """A file of any format that dim0 reads. Iterating gives the keys of its members.

    Where a method takes a key, None stands for the only member.
    """

    def __init__(self, path: PathLike) -> None:
        self._opened: _OpenFile | None = interruptibly(lambda: _OpenFile(path))

    def _hold(self) -> _OpenFile:
        opened = self._opened
        if opened is None:
            raise StateError("the file is closed")
        return opened

    def _keys(self, count: CData, key: CData) -> list[str]:
        opened = self._hold()
        pointer = opened.box[0]
        return [string(key(pointer, index)) for index in range(process.ask(count, pointer))]

    def keys(self) -> list[str]:
        return self._keys(io.d0_file_member_count, io.d0_file_member_key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __getitem__(self, key: str) -> Array:
        if key not in self.keys():
            raise KeyError(key)
        return self.load(key)

    @property
    def format(self) -> str:
        opened = self._hold()
        return string(io.d0_format_name(process.ask(io.d0_file_format, opened.box[0])))

    @property
    def metadata(self) -> dict[str, str]:
        """Of safetensors, or a Zarr store's attributes, where any but a string is JSON."""
        opened, keys = self._hold(), self._keys(io.d0_file_metadata_count, io.d0_file_metadata_key)
        return {key: string(io.d0_file_metadata(opened.box[0], c_string(key))) for key in keys}

    def describe(self, key: str | None = None) -> MemberInfo:
        opened, info = self._hold(), sized("d0_member_info")
        process.call(io.d0_file_describe, info, opened.box[0], c_string(key))
        return from_struct(
            MemberInfo, info, dtype=DTYPES[info.type], shape=python_shape(info.shape)
        )

    @interruptible
    def read(self, key: str | None = None, rows: slice = slice(None)) -> Host:
        """Consecutive rows, straight into a NumPy array. It needs no device."""
        opened, member = self._hold(), self.describe(key)
        chosen = range(member.shape[0] if member.shape else 1)[rows]
        if chosen.step != 1:
            raise ValueError("a file is read by consecutive rows")
        shape = (len(chosen), *member.shape[1:]) if member.shape else ()
        values = np.empty(shape, member.dtype)
        where = (opened.box[0], c_string(key), chosen.start, len(chosen))
        process.call(io.d0_file_read_rows, *where, c_data(values), values.nbytes)
        return values

    @interruptible
    def load(self, key: str | None = None, *, shared: bool = False, stream: bool = False) -> Array:
        """An array whose rows are read when they are needed. With `stream`, none are kept."""
        opened, runtime, box = self._hold(), current_runtime(), new_box()
        context, options = runtime._context, sized("d0_load_options", stream=stream)
        member = (opened.box[0], c_string(key), placement(shared))
        context.call(io.d0_file_load, box, context.pointer, *member, options)
        return Array._adopt(runtime, box)

    def close(self) -> None:
        """Arrays that were loaded from it stay valid."""
        self._opened = None

    def __enter__(self) -> File:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an open file belongs to its process; pickle its path")


def load(
    path: PathLike, key: str | None = None, *, shared: bool = False, stream: bool = False
) -> Array:
    """An array of any size, from .npy, .npz, Zarr, safetensors, IDX or CIFAR-10."""
    return File(path).load(key, shared=shared, stream=stream)


class _Progress:
    def __init__(self, callback: Callable[[int], object] | None) -> None:
        self.callback = callback
        self.raised: list[BaseException] = []


@_callbacks.callback("d0_progress_fn")
def _report(context: CData, rows: int) -> int:
    was_working, this_thread.is_working = this_thread.is_working, True
    try:
        return _tell_progress(context, rows)
    finally:
        this_thread.is_working = was_working


def _tell_progress(context: CData, rows: int) -> int:
    progress = _callbacks.find(context)
    try:
        if progress and progress.callback:
            progress.callback(rows)
    except BaseException as error:
        progress.raised.append(error)
        return _callbacks.failure(error)
    if _callbacks.find(context) is None:
        return int(core.d0_error_set(core.D0_ERR_CANCELLED, b"the output was given up"))
    return 0


class Writer:
    """An output that replaces `path` when its `with` block ends well, and else leaves it alone.

    The format follows from the path, unless it is given. `progress` is told of the rows that are
    written, on a library thread. With `sync`, the end waits until all is on disk.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        format: Format | None = None,
        compression: Compression | None = None,
        chunk_rows: int = 0,
        sync: bool = False,
        metadata: Mapping[str, str] | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self._box = ffi.new("d0_writer **")
        self._runtime: Runtime | None = None
        self._is_finished = False
        self._progress = _Progress(progress)
        self._key = _callbacks.hold(self._progress)
        options = sized(
            "d0_save_options",
            format=choose("format", format, _FORMATS),
            compression=choose("compression", compression, _COMPRESSIONS),
            chunk_rows=chunk_rows,
            sync=sync,
            progress=_report,
            progress_context=self._key,
        )
        process.start()
        process.call(io.d0_writer_open, self._box, c_path(path), options)
        for key, value in (metadata or {}).items():
            process.call(io.d0_writer_set_metadata, self._box[0], c_string(key), c_string(value))

    def _join(self, runtime: Runtime) -> Runtime:
        """The writer must go before the runtime of its members does."""
        if self._is_finished:
            raise StateError("the writer is finished")
        if self._runtime is None:
            self._runtime = runtime
            runtime._context.adopt(io.d0_writer_discard, self._box)
        return self._runtime

    @interruptible
    def add(self, array: Any, key: str | None = None) -> None:
        """A member with the values that `array` has at the end."""
        runtime = self._join(self._runtime or runtime_of((array,)))
        member = on_runtime(runtime, array)
        pointer = pointer_of(member, runtime, "the array")
        runtime._context.call(io.d0_writer_add, self._box[0], c_string(key), pointer)

    @interruptible
    def create(self, shape: ShapeLike, dtype: DTypeLike, key: str | None = None) -> Array:
        """An array that stands for a member: what is written to it passes on to the file."""
        runtime, box = self._join(self._runtime or current_runtime()), new_box()
        context, described = runtime._context, (c_type(dtype), c_shape(shape))
        context.call(
            io.d0_writer_create, box, self._box[0], c_string(key), context.pointer, *described
        )
        return Array._adopt(runtime, box)

    def commit(self) -> None:
        """Waits for the members' work, and puts the output in place. Ctrl-C gives it up."""

        def finish() -> None:
            if self._is_finished:
                raise StateError("the writer is finished")
            try:
                (self._runtime._context if self._runtime else process).call(
                    io.d0_writer_commit, self._box
                )
            except Error:
                if not self._progress.raised:
                    raise
            finally:
                self._free()
            if self._progress.raised:
                raise self._progress.raised[0]

        interruptibly(finish, lambda: _callbacks.drop(self._key))

    def _free(self) -> None:
        self._is_finished = True
        _callbacks.drop(self._key)
        if self._runtime:
            self._runtime._context.discard(self._box)
        elif self._box[0]:
            process.free(io.d0_writer_discard, self._box)

    def discard(self) -> None:
        """Work that still needs a created member fails."""
        _callbacks.drop(self._key)
        interruptibly(self._free)

    def __enter__(self) -> Writer:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        if kind is not None:
            self.discard()
        elif not self._is_finished:
            self.commit()

    def __del__(self) -> None:
        aside(self._free)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a writer belongs to its process")


def save(path: PathLike, arrays: Any, **options: Any) -> None:
    """An array, or a mapping of them by key. The options are a Writer's."""
    with Writer(path, **options) as writer:
        for key, array in arrays.items() if isinstance(arrays, Mapping) else [(None, arrays)]:
            writer.add(array, key)

"""Types, shapes, strings and option structs, between Python and C."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, Optional, TypeVar, Union

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import ShapeError
from ._native import NULL, CData, core, ffi

T = TypeVar("T")
Host = NDArray[Any]
PathLike = Union[str, "os.PathLike[str]"]

# None stands for the ragged axis.
ShapeLike = Union[int, Sequence[Optional[int]]]
Shape = tuple[Any, ...]


def string(text: CData) -> str:
    return str(ffi.string(text).decode(errors="replace"))


DTYPES: dict[int, np.dtype[Any]] = {
    number: np.dtype(string(core.d0_type_name(number)))
    for number in range(core.D0_BOOL, core.D0_F64 + 1)
}
_TYPES = {dtype: number for number, dtype in DTYPES.items()}


def c_type(dtype: DTypeLike) -> int:
    wanted = np.dtype(dtype)
    number = _TYPES.get(wanted) or _TYPES.get(wanted.newbyteorder("="))
    if not number:
        raise TypeError(f"dim0 has bool, integers, float32 and float64, but not {wanted}")
    return number


def own_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """In this machine's byte order. One that dim0 lacks is refused."""
    return DTYPES[c_type(dtype)]


def as_shape(shape: ShapeLike) -> Shape:
    extents = shape if isinstance(shape, Sequence) or np.ndim(shape) else (shape,)
    return tuple(None if one is None else operator.index(one) for one in extents)  # type: ignore[union-attr]


def c_shape(shape: ShapeLike) -> CData:
    extents = [core.D0_RAGGED if one is None else one for one in as_shape(shape)]
    if len(extents) > core.D0_MAX_RANK:
        raise ShapeError(f"an array has up to {core.D0_MAX_RANK} dimensions, not {len(extents)}")
    return core.d0_shape_of(len(extents), extents)


def python_shape(shape: CData) -> Shape:
    return tuple(None if one == core.D0_RAGGED else one for one in shape.dims[0 : shape.rank])


def c_string(text: str | None) -> CData:
    """Memory that lasts as long as the result."""
    if text is None:
        return NULL
    if not isinstance(text, str):
        raise TypeError(f"expected a string, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{text!r} has a null character")
    return ffi.new("char[]", text.encode())


c_name = functools.lru_cache(maxsize=1024)(c_string)


def c_path(path: PathLike | None) -> CData:
    if path is None:
        return NULL
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError(f"{path!r} has a null character")
    return ffi.new("char[]", name)


def c_data(values: Host, ctype: str = "char[]") -> CData:
    """The memory of a contiguous array, which the result keeps alive."""
    return ffi.from_buffer(ctype, values)


def sized(struct: str, **fields: object) -> CData:
    """As D0_INIT. What its pointers point to is the caller's to keep alive."""
    return ffi.new(f"{struct} *", {"size": ffi.sizeof(struct), **fields})


def choose(what: str, name: object, choices: Mapping[Any, T]) -> T:
    if name not in choices:
        known = ", ".join(repr(choice) for choice in choices)
        raise ValueError(f"{what} is one of {known}, not {name!r}")
    return choices[name]

"""Existing OpenCL C: an unchanged __kernel, launched on each piece of the rows.

docs/existing-code.md has the rules.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arguments import Binding, Option, option
from ._convert import ShapeLike, c_shape, c_string, c_type
from ._event import Event
from ._kernel import Compiled, Launchable
from ._lifetime import Context
from ._native import core, ffi

__all__ = [
    "Kernel",
    "grain",
    "local",
    "piece_first_row",
    "piece_rows",
    "step_number",
    "struct",
    "work_group",
    "work_items",
]


@dataclasses.dataclass(frozen=True)
class Kernel(Launchable):
    """The kernel `name` of `source`. Its arguments go by position, with roles as for dim0.Kernel.

    Give numbers the parameter's type, as in `numpy.int32(3)`.
    """

    source: str
    name: str
    options: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "_key", ("raw", self.source, self.name, self.options))

    def _compile(self, context: Context) -> Compiled:
        texts = (c_string(text) for text in (self.source, self.name, self.options))
        return Compiled(context, core.d0_kernel_raw, *texts)

    @staticmethod
    def _bind(arguments: tuple[Any, ...]) -> Binding:
        names = ("" if isinstance(one, Option) else f"arg{i}" for i, one in enumerate(arguments))
        return Binding(list(zip(names, arguments)), "raw", None)

    def __call__(self, *arguments: Any) -> None:
        self._launch(self._bind(arguments))

    def submit(self, *arguments: Any) -> Event:
        """The same, and gives the launch's event."""
        return self._submit(self._bind(arguments))


def piece_rows(dtype: DTypeLike = np.int32, factor: int = 1) -> Option:
    """The piece's number of rows, times `factor`."""
    return option(core.d0_piece_rows, c_type(dtype), factor)


def piece_first_row(dtype: DTypeLike = np.int32, factor: int = 1) -> Option:
    """The global index of the piece's first row, times `factor`."""
    return option(core.d0_piece_first_row, c_type(dtype), factor)


def step_number(dtype: DTypeLike = np.int64) -> Option:
    """The step of dim0.seed, and of a loop."""
    return option(core.d0_step_number, c_type(dtype))


def struct(value: Any) -> Option:
    """A vector or a struct, from the bytes of anything with the buffer protocol."""
    content = memoryview(value).tobytes()
    data = ffi.from_buffer(content)
    return Option(lambda *_: core.d0_bytes(data, len(content)), "struct")


def local(size: int) -> Option:
    """So many bytes, for a __local parameter."""
    return option(core.d0_local, size)


def grain(rows: int) -> Option:
    """Pieces start at multiples of `rows`, and `work_items` counts for so many."""
    return option(core.d0_grain, rows)


def work_items(shape: ShapeLike, row_axis: int = 0) -> Option:
    """The global size, which on `row_axis` counts for each row."""
    return option(core.d0_work_items, c_shape(shape), row_axis)


def work_group(shape: ShapeLike) -> Option:
    """The local size."""
    return option(core.d0_work_group, c_shape(shape))

"""dim0: every OpenCL device in a machine, working as one. docs/python.md is the manual.

>>> energy = dim0.sum("fabs(a * w - b)", a=a, b=b, w=w).item()  # doctest: +SKIP

`dim0.torch` and `dim0.dask` need those packages, and are imported on their first use.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from . import linalg, nn, raw
from ._arguments import (
    domain,
    inout,
    only_row,
    out,
    reduced,
    scratch,
    seed,
    shared,
    split,
    table,
    when,
)
from ._array import Array
from ._batches import Items, batch, batches
from ._convert import string as _string
from ._creation import array, asarray, full, ones, ragged, random, unpad, zeros, zeros_like
from ._errors import (
    ArgumentError,
    CallbackError,
    CancelledError,
    CompileError,
    DeviceLostError,
    DriverError,
    Error,
    FaultError,
    FileError,
    FormatError,
    NoDeviceError,
    OutOfMemoryError,
    ShapeError,
    StateError,
    TimedOutError,
    UnsupportedError,
)
from ._event import Event
from ._files import File, MemberInfo, Writer, load, save
from ._kernel import Kernel
from ._launch import argmax, argmin, map, max, mean, min, prod, reduce, sum
from ._loop import Loop
from ._native import core as _core
from ._operation import Op
from ._runtime import (
    Device,
    DeviceStats,
    Runtime,
    Stats,
    current_runtime,
    devices,
    set_default_runtime,
)
from ._tasks import Tasks

__version__: str = _string(_core.d0_version())
__all__ = [
    "Device", "DeviceStats", "Runtime", "Stats",
    "current_runtime", "devices", "set_default_runtime",
    "Array", "array", "asarray", "full", "ones", "ragged", "random", "unpad", "zeros", "zeros_like",
    "Items", "batch", "batches", "File", "MemberInfo", "Writer", "load", "save",
    "Event", "Kernel", "Loop", "Op", "Tasks", "linalg", "nn", "raw",
    "map", "reduce", "argmax", "argmin", "max", "mean", "min", "prod", "sum",
    "split", "shared", "table", "out", "inout", "reduced", "scratch",
    "domain", "only_row", "seed", "when",
    "Error", "ArgumentError", "CallbackError", "CancelledError", "CompileError",
    "DeviceLostError", "DriverError", "FaultError", "FileError", "FormatError",
    "NoDeviceError", "OutOfMemoryError", "ShapeError", "StateError",
    "TimedOutError", "UnsupportedError",
]  # fmt: skip

if TYPE_CHECKING:
    from . import dask as dask
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        if name in ("dask", "torch"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module 'dim0' has no attribute {name!r}")

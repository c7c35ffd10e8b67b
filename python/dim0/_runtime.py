"""Devices, and runtimes: sets of them that work as one."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import TracebackType
from typing import Any, Literal, NoReturn, TypeVar

from . import _callbacks
from ._convert import PathLike, c_path, c_string, choose, sized, string
from ._errors import StateError, check
from ._lifetime import Context, aside, process
from ._native import NULL, CData, core, ffi
from ._waiting import interruptible, interruptibly, this_thread

T = TypeVar("T")

_KINDS = {core.D0_DEVICE_CPU: "cpu", core.D0_DEVICE_GPU: "gpu"}
_SHAPES = {None: 0, "cpu": core.D0_KERNEL_SHAPE_CPU, "gpu": core.D0_KERNEL_SHAPE_GPU}
_BALANCES = {
    None: 0,
    "auto": core.D0_BALANCE_AUTO,
    "always": core.D0_BALANCE_ALWAYS,
    "never": core.D0_BALANCE_NEVER,
}


@dataclasses.dataclass(frozen=True)
class Device:
    """As d0_device_info. Sizes are in bytes."""

    index: int
    name: str
    vendor: str
    platform: str
    driver: str
    kind: str  # "cpu", "gpu" or "accelerator"
    duplicate_of: int | None
    compute_units: int
    memory: int
    memory_used: int
    max_buffer: int
    float64: bool
    float64_only: bool
    shares_host_memory: bool
    lost: bool


@dataclasses.dataclass(frozen=True)
class DeviceStats:
    """As d0_device_stats."""

    rows: int
    kernels: int
    kernel_seconds: float
    transfer_seconds: float
    compile_seconds: float
    busy_share: float
    bytes_to_device: int
    bytes_from_device: int


@dataclasses.dataclass(frozen=True)
class Stats:
    """As d0_stats. `sentence` says what held the devices back."""

    seconds: float
    working_seconds: float
    overlap: float
    hidden_transfers: float
    sentence: str
    devices: list[DeviceStats]


def from_struct(kind: type[T], struct: CData, /, **given: object) -> T:
    """A dataclass of the struct's fields of the same names."""
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in given:
            value = getattr(struct, field.name)
            given[field.name] = string(value) if isinstance(value, ffi.CData) else value
    return kind(**given)


def _device(info: CData) -> Device:
    original = info.duplicate_of if info.duplicate_of >= 0 else None
    return from_struct(
        Device, info, kind=_KINDS.get(info.kind, "accelerator"), duplicate_of=original
    )


@interruptible
def devices() -> list[Device]:
    """All of the machine's, as `dim0 devices` lists them."""
    process.start()
    count = ffi.new("int *")
    check(core.d0_device_count(count))
    infos = [sized("d0_device_info") for _ in range(count[0])]
    for index, info in enumerate(infos):
        check(core.d0_device_describe(info, index))
    return [_device(info) for info in infos]


class Runtime:
    """A set of devices. An option that is left out takes its DIM0_* variable, as in C.

    In a `with` block it is the current runtime, and at the block's end it is closed.
    """

    _context: Context

    def __init__(
        self,
        devices: str | int | Sequence[int] | None = None,
        *,
        memory_limit: int = 0,
        kernel_shape: Literal["cpu", "gpu"] | None = None,
        balance: Literal["auto", "always", "never"] | None = None,
        queue_depth: int = 0,
        cache_directory: PathLike | None = None,
        trace: PathLike | None = None,
        stats: bool = False,
        disk_cache: bool = True,
        pinned_memory: bool = True,
        environment: bool = True,
    ) -> None:
        if devices is not None and not isinstance(devices, str):
            listed = devices if isinstance(devices, Iterable) else [devices]
            devices = ",".join(str(index) for index in listed)
        texts = {
            "devices": c_string(devices),
            "cache_directory": c_path(cache_directory),
            "trace": c_path(trace),
        }
        options = sized(
            "d0_options",
            memory_limit=memory_limit,
            kernel_shape=choose("kernel_shape", kernel_shape, _SHAPES),
            balance=choose("balance", balance, _BALANCES),
            queue_depth=queue_depth,
            flags=(core.D0_KEEP_STATS if stats else 0)
            | (0 if disk_cache else core.D0_NO_DISK_CACHE)
            | (0 if pinned_memory else core.D0_NO_PINNED_MEMORY)
            | (0 if environment else core.D0_IGNORE_ENVIRONMENT),
            log=_callbacks.log,
            **texts,
        )
        self._open(options, texts)

    @interruptible
    def _open(self, options: CData, texts: object) -> None:
        process.start()
        box = ffi.new("d0_runtime **")
        check(core.d0_runtime_open(box, options))
        self._start(Context(box[0], box), owner=None)

    def _start(self, context: Context, owner: object) -> None:
        self._context = context
        self._owner = owner
        self._kernels: dict[Any, Any] = {}
        self._ops: dict[Any, int] = {}
        self._parcels: dict[str, Any] = {}  # of dim0.dask
        self._entries: list[contextvars.Token[Runtime | None]] = []
        self._shares_host_memory = all(device.shares_host_memory for device in self.devices)

    @classmethod
    def _child(cls, context: Context, owner: object) -> Runtime:
        child = cls.__new__(cls)
        child._start(context, owner)
        return child

    def _describe(self, function: CData, struct: str) -> list[CData]:
        context = self._context
        infos = [
            sized(struct) for _ in range(context.ask(core.d0_runtime_device_count, context.pointer))
        ]
        for index, info in enumerate(infos):
            context.call(function, info, context.pointer, index)
        return infos

    @property
    def devices(self) -> list[Device]:
        return [
            _device(info) for info in self._describe(core.d0_runtime_describe, "d0_device_info")
        ]

    @property
    def fallback(self) -> str | None:
        """Why the default choice leaves work to the CPU, or to only some GPUs."""
        reason = self._context.ask(core.d0_runtime_fallback, self._context.pointer)
        return None if reason == NULL else string(reason)

    @property
    def weights(self) -> list[float]:
        """Each device's share of the rows. Setting them holds for arrays made from then on."""
        shares = ffi.new("double[]", len(self.devices))
        self._context.call(core.d0_runtime_split, shares, self._context.pointer, len(shares))
        return list(shares)

    @weights.setter
    def weights(self, weights: Sequence[float]) -> None:
        context = self._context
        context.call(core.d0_runtime_set_weights, context.pointer, list(weights), len(weights))

    def stats(self) -> Stats:
        """Of the work that has ended. It needs `stats=True`."""
        whole = sized("d0_stats")
        self._context.call(core.d0_runtime_stats, whole, self._context.pointer)
        each = self._describe(core.d0_runtime_device_stats, "d0_device_stats")
        return from_struct(Stats, whole, devices=[from_struct(DeviceStats, one) for one in each])

    def reset_stats(self) -> None:
        self._context.call(core.d0_runtime_reset_stats, self._context.pointer)

    def wait(self, timeout: float | None = None) -> None:
        """Until no work is under way. Raises the first failure since the previous such wait."""
        self._context.wait(core.d0_runtime_wait, self._context.pointer, timeout)

    def cancel(self) -> None:
        """Fails all work that has yet to reach a driver."""
        self._context.call(core.d0_runtime_cancel, self._context.pointer)

    def close(self) -> None:
        """Waits, frees all that was made on it, and raises a failure that has not been seen.

        Ctrl-C cancels the work.
        """
        if self._owner is not None:
            raise StateError("a job's runtime is closed with its tasks")
        if this_thread.is_in_callback:
            raise StateError("a callback cannot close a runtime")
        interruptibly(self._context.close, self._context.abandon)

    @property
    def closed(self) -> bool:
        return self._context.end is not None

    @contextlib.contextmanager
    def use(self) -> Iterator[Runtime]:
        """Makes it this thread's current runtime for a block, and leaves it open."""
        token = chosen.set(self)
        try:
            yield self
        finally:
            chosen.reset(token)

    def __enter__(self) -> Runtime:
        self._entries.append(chosen.set(self))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        chosen.reset(self._entries.pop())
        if kind is None:
            self.close()
        elif self._owner is None:
            self._context.abandon()
            aside(interruptibly, self._context.close_unasked)

    def __del__(self) -> None:
        context = getattr(self, "_context", None)
        if context and not context.end and self._owner is None:
            aside(interruptibly, context.close_unasked, context.abandon)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a runtime belongs to its process; arrays, kernels and models pickle")

    def __repr__(self) -> str:
        names = "closed" if self.closed else ", ".join(device.name for device in self.devices)
        return f"<dim0.Runtime: {names}>"


chosen: contextvars.ContextVar[Runtime | None] = contextvars.ContextVar("runtime", default=None)


class _Default:
    def __init__(self) -> None:
        self.runtime: Runtime | None = None
        # Where a thread works for something that has a runtime of its own, such as a Dask worker.
        self.of_thread: Callable[[], Runtime | None] = lambda: None
        self.renew_lock()

    def renew_lock(self) -> None:
        self.lock = threading.Lock()

    def open(self) -> Runtime:
        with self.lock:
            if self.runtime is None or self.runtime.closed:
                self.runtime = Runtime()
            return self.runtime


_default = _Default()
os.register_at_fork(after_in_child=_default.renew_lock)


def current_runtime() -> Runtime:
    """Where new arrays and models go: that of the innermost `with`, or else the default one."""
    runtime = chosen.get() or _default.of_thread()
    if runtime is not None:
        return runtime
    runtime = _default.runtime
    return interruptibly(_default.open) if runtime is None or runtime.closed else runtime


def find_thread_runtimes(finder: Callable[[], Runtime | None]) -> None:
    _default.of_thread = finder


def set_default_runtime(runtime: Runtime | None) -> None:
    """For all threads. With None, the next use opens one by the DIM0_* variables."""
    if runtime is not None and not isinstance(runtime, Runtime):
        raise TypeError(f"expected a Runtime or None, not {type(runtime).__name__}")
    _default.runtime = runtime

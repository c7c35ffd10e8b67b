"""When C objects may be used and freed: in any order, from any thread, and never after a fork."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import ctypes
import os
import time
from typing import Any

from . import _callbacks
from ._errors import Error, StateError, check, error_of
from ._native import CData, core
from ._waiting import SLICE_SECONDS, helper, in_slices, interruptibly, this_thread

# A call on this many bytes may wait for memory or for a copy, and a hand-over costs it nothing.
HEAVY_BYTES = 8 << 20

_FORKED = (
    "dim0 was in use when this process was forked, and OpenCL does not survive that: "
    "start processes with the 'spawn' or 'forkserver' method, or fork before the first use"
)
_TIMEOUT: int = core.D0_ERR_TIMEOUT
_wait_for_room = core.d0_runtime_wait_for_room
_wait_for_event, _free_event = core.d0_event_wait, core.d0_event_free


class Scope:
    """The lifetime that some C objects share. It does not end while a thread is using one."""

    def __init__(self) -> None:
        self.end: str | None = None
        self._users: list[None] = []

    def ask(self, function: CData, *arguments: CData) -> Any:
        try:
            self._users.append(None)
            if self.end:
                raise StateError(self.end)
            return function(*arguments)
        finally:
            self._users.pop()

    def call(self, function: CData, *arguments: CData) -> None:
        """The same, for a function that returns a status."""
        try:
            self._users.append(None)
            if self.end:
                raise StateError(self.end)
            status = function(*arguments)
        finally:
            self._users.pop()
        if status:
            raise error_of(status)

    def wait(self, function: CData, pointer: CData, timeout: float | None = None) -> None:
        """For a function that takes a timeout."""

        def attempt(seconds: float) -> bool:
            status = self.ask(function, pointer, seconds)
            if status and status != _TIMEOUT:
                raise error_of(status)
            return not status

        in_slices(attempt, timeout)

    def free(self, function: CData, box: CData) -> None:
        try:
            self._users.append(None)
            if not self.end:
                function(box)
        finally:
            self._users.pop()

    def finish(self, reason: str) -> None:
        self.end = reason
        while self._users:
            time.sleep(0.001)


class _Process(Scope):
    """For what belongs to no runtime."""

    has_started = False

    def start(self) -> None:
        """Before anything that starts a driver or a thread."""
        if self.end:
            raise StateError(self.end)
        self.has_started = True


process = _Process()


def aside(function: Any, *arguments: object) -> None:
    """For finalisers that wait, since a collection may run them on a thread that they wait for."""
    if not this_thread.is_in_callback:
        function(*arguments)
        return
    # At exit no thread starts, and all that is left is closed anyway.
    with contextlib.suppress(RuntimeError):
        _thread.start_new_thread(function, arguments)


class Context(Scope):
    """A C runtime, or a child of one, with what must be freed before it."""

    def __init__(self, pointer: CData, box: CData = None) -> None:
        super().__init__()
        self.pointer = pointer
        self._box = box
        self._dependants: dict[int, tuple[CData, CData, list[Context]]] = {}
        self._closing = _thread.allocate_lock()
        self._is_abandoned = False
        self.callbacks_to_come: list[None] = []
        _open_contexts.add(self)

    def is_quick(self, size: int = 0) -> bool:
        """Whether a call on `size` bytes returns at once, and overtakes none that was given up."""
        return (
            size < HEAVY_BYTES
            and not helper.unfinished
            and not self.ask(_wait_for_room, self.pointer, 0.0)
        )

    def call_if_quick(self, function: CData, arguments: tuple[CData, ...]) -> bool:
        """`is_quick` and `call` in one, for calls whose every microsecond shows."""
        try:
            self._users.append(None)
            if self.end or helper.unfinished or _wait_for_room(self.pointer, 0.0):
                return False
            status = function(*arguments)
        finally:
            self._users.pop()
        if status:
            raise error_of(status)
        return True

    def finish_event(self, event: CData) -> None:
        """Waits for it, and frees it unless that raises. It keeps the runtime from closing."""
        try:
            self._users.append(None)
            if self.end:
                raise StateError(self.end)
            while (status := _wait_for_event(event[0], SLICE_SECONDS)) == _TIMEOUT:
                pass
            if status:
                raise error_of(status)
            _free_event(event)
        finally:
            self._users.pop()

    def adopt(self, free: CData, box: CData, children: list[Context] | None = None) -> None:
        """For an object that closing the C runtime would not free, or that has child runtimes."""
        self._dependants[id(box)] = (free, box, children or [])

    def discard(self, box: CData) -> None:
        """Frees such an object now."""
        self.free(self._free_dependant, id(box))

    def _free_dependant(self, key: int, reason: str = "the tasks are closed") -> None:
        dependant = self._dependants.pop(key, None)
        if dependant:
            free, box, children = dependant
            for child in children:
                child._end(reason)
            free(box)

    def _end(self, reason: str) -> None:
        # Callbacks may use the runtime until their work has ended.
        while not self.ask(_wait_for_room, self.pointer, -1.0):
            if not self.callbacks_to_come:
                break
            time.sleep(0.001)
        self.finish(reason)
        for key in reversed(list(self._dependants)):
            self._free_dependant(key, reason)
        _open_contexts.discard(self)

    def close(self) -> None:
        """Waits for all work, and raises a failure that nobody has been told of."""
        if self._box is None or self.end == _FORKED:
            return
        with self._closing:
            if self.end:
                return
            self._end("the runtime is closed")
            check(core.d0_runtime_close(self._box))

    def close_unasked(self) -> None:
        try:
            self.close()
        except Error as error:
            if not self._is_abandoned:
                _callbacks.logger.warning("work failed, and nothing waited for it: %s", error)

    def abandon(self) -> None:
        """Cancels all work, since nobody is left to see it."""
        self._is_abandoned = True
        self.free(core.d0_runtime_cancel, self.pointer)
        for _, _, children in list(self._dependants.values()):
            for child in children:
                child.abandon()


_open_contexts: set[Context] = set()


def _after_fork() -> None:
    if process.has_started:
        for scope in (process, *_open_contexts):
            scope.end = _FORKED
        _open_contexts.clear()


def _close_all() -> None:
    for context in list(_open_contexts):
        context.close_unasked()


def _at_exit() -> None:
    # Should Ctrl-C cut this short, kernels must not lose their memory under them.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_callbacks.held))
    if not _open_contexts:
        return
    for context in list(_open_contexts):
        context.abandon()
    if helper.jobs:
        interruptibly(_close_all)
    else:
        _close_all()


os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)

"""Loops: launches that are recorded once, and replayed without Python."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import TracebackType
from typing import NoReturn

from . import _callbacks
from ._array import Array, pointer_of
from ._convert import choose, sized
from ._errors import Error, StateError
from ._event import Event
from ._native import CData, core, ffi
from ._runtime import current_runtime
from ._waiting import helper, interruptible, interruptibly, this_thread

_SECONDS_TO_STOP = 1
_FUSIONS = {None: core.D0_FUSE_WHEN_FASTER, False: core.D0_FUSE_NEVER, True: core.D0_FUSE_ALWAYS}


@_callbacks.callback("d0_loop_fn")
def _between_steps(context: CData, next_step: int, stop: CData) -> int:
    callback, raised, runtime = _callbacks.find(context)
    try:
        with runtime.use():
            stop[0] = bool(callback(next_step))
    except BaseException as error:
        raised.append(error)
        return _callbacks.failure(error)
    return 0


class Loop:
    """In its `with` block, this thread's launches on the current runtime become the loop's step.

    They run only when the loop does: docs/loops.md.
    """

    def __init__(self) -> None:
        self._box = ffi.new("d0_loop **")
        self.runtime = current_runtime()
        self._context = self.runtime._context

    def __enter__(self) -> Loop:
        if self._box[0]:
            raise StateError("a loop is recorded once")
        self._context.call(core.d0_loop_begin, self._box, self._context.pointer)
        this_thread.recordings += 1
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        this_thread.recordings -= 1
        is_whole = False
        try:
            if kind is None:
                self._context.call(core.d0_loop_end, self._box[0])
                is_whole = True
        finally:
            if not is_whole:
                self._context.free(core.d0_loop_free, self._box)

    @property
    def _pointer(self) -> CData:
        if not self._box[0]:
            raise StateError("the loop has no step: record one in its `with` block")
        return self._box[0]

    def _options(self, until: Array | None, fuse: bool | None) -> CData:
        options = sized("d0_loop_options", fusion=choose("fuse", fuse, _FUSIONS))
        if until is not None:
            options.until = pointer_of(until, self.runtime, "'until'")
        return options

    def submit(
        self,
        steps: int,
        *,
        until: Array | None = None,
        callback: Callable[[int], object] | None = None,
        every: int = 0,
        every_seconds: float = 0,
        fuse: bool | None = None,
    ) -> Event:
        """Queues up to `steps` more steps. One that leaves `until` set is the last.

        `callback` gets the next step's number when that is a multiple of `every`, and about
        `every_seconds`. It runs on the loop's thread, and ends the run by returning True.
        """
        if helper.unfinished:
            interruptibly(lambda: None)  # calls that Ctrl-C left behind come first
        event = Event(self.runtime, ffi.new("d0_event **"))
        options = self._options(until, fuse)
        options.every, options.every_seconds = every, every_seconds
        if callback is not None:
            options.callback = _between_steps
            options.context = _callbacks.hold((callback, event._raised, self.runtime))
        context = options.context
        try:
            self._context.call(core.d0_loop_run, self._pointer, steps, options, event._box)
        except Error:
            _callbacks.drop(context)
            raise
        if callback is not None:
            # The event lasts until then too, so that it can report an exception that nobody saw.
            event.on_done(lambda _: (_callbacks.drop(context), event))
        return event

    def run(
        self,
        steps: int,
        *,
        until: Array | None = None,
        callback: Callable[[int], object] | None = None,
        every: int = 0,
        every_seconds: float = 0,
        fuse: bool | None = None,
    ) -> None:
        """As `submit`, and waits. Ctrl-C ends the run, and leaves the values of a whole step."""
        event = self.submit(
            steps,
            until=until,
            callback=callback,
            every=every,
            every_seconds=every_seconds,
            fuse=fuse,
        )
        try:
            event.wait()
        except BaseException:
            self._context.free(core.d0_event_cancel, event._box[0])
            # Seen here, the cancellation is no failure for the runtime's close to raise.
            with contextlib.suppress(Exception):
                event.wait(timeout=_SECONDS_TO_STOP)
            raise

    @property
    @interruptible
    def step(self) -> int:
        """The number of the next step, once earlier runs have ended. Kernels see it as d0_step."""
        number = ffi.new("int64_t *")
        self._context.call(core.d0_loop_tell, number, self._pointer)
        return int(number[0])

    @step.setter
    @interruptible
    def step(self, number: int) -> None:
        self._context.call(core.d0_loop_seek, self._pointer, number)

    def __del__(self) -> None:
        if self._box[0]:
            self._context.free(core.d0_loop_free, self._box)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a loop belongs to its runtime; pickle its kernels and arrays")

"""Events: work under way."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from . import _callbacks
from ._errors import Error, error_of
from ._native import CData, core, ffi
from ._runtime import Runtime


class Event:
    """Comes from the `submit` of a kernel or a loop. The work goes on if it is dropped."""

    def __init__(self, runtime: Runtime, box: CData) -> None:
        self._runtime, self._context, self._box = runtime, runtime._context, box
        # What a Python callback of the work raised, which says more than the status does.
        self._raised: list[BaseException] = []
        self._is_told = False

    def wait(self, timeout: float | None = None) -> None:
        """Raises the work's failure, or TimedOutError."""
        try:
            self._context.wait(core.d0_event_wait, self._box[0], timeout)
        except Error:
            if not (self._raised and self.done):
                raise
        if self._raised:
            self._is_told = True
            raise self._raised[0]

    @property
    def done(self) -> bool:
        """Whether the work has ended, well or not."""
        is_done = ffi.new("bool *")
        self._context.ask(core.d0_event_poll, is_done, self._box[0])
        return bool(is_done[0])

    def cancel(self) -> None:
        """Fails what has yet to reach a driver. A loop ends after a whole step."""
        self._context.call(core.d0_event_cancel, self._box[0])

    def device_seconds(self, device: int | None = None) -> float:
        """Waits, and gives the kernels' time on a device of the runtime, or on the busiest."""
        self.wait()
        seconds = ffi.new("double *")
        which = core.D0_BUSIEST_DEVICE if device is None else device
        self._context.call(core.d0_event_device_seconds, seconds, self._box[0], which)
        return float(seconds[0])

    def on_done(self, callback: Callable[[Error | None], object]) -> None:
        """Calls it once, on the runtime's callback thread, with the work's failure or None."""
        to_come = self._context.callbacks_to_come

        def deliver(status: int, message: str) -> None:
            try:
                callback(error_of(status, message) if status else None)
            finally:
                to_come.pop()

        to_come.append(None)
        context = _callbacks.hold(deliver)
        try:
            self._context.call(core.d0_event_on_done, self._box[0], _callbacks.on_done, context)
        except Error:
            _callbacks.drop(context)
            to_come.pop()
            raise

    def __del__(self) -> None:
        self._context.free(core.d0_event_free, self._box)
        if self._raised and not self._is_told:
            message = "a loop's callback failed, and nothing waited for the run"
            _callbacks.logger.error(message, exc_info=self._raised[0])

    def __reduce__(self) -> NoReturn:
        raise TypeError("an event belongs to its process")

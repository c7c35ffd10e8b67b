"""Python objects that the library's threads hold, and call."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable
from typing import Any

from ._convert import string
from ._native import CData, core, ffi
from ._waiting import this_thread

logger = logging.getLogger("dim0")

# C holds a number, not an address, so a call that comes late finds nothing rather than rubbish.
held: dict[int, Any] = {}
_numbers = itertools.count(1)


def hold(item: object) -> CData:
    """A context for C, which keeps `item` alive until it is dropped."""
    number = next(_numbers)
    held[number] = item
    return ffi.cast("void *", number)


def find(context: CData) -> Any:
    return held.get(int(ffi.cast("uintptr_t", context)))


def drop(context: CData) -> Any:
    return held.pop(int(ffi.cast("uintptr_t", context)), None)


def callback(ctype: str) -> Callable[[Callable[..., Any]], CData]:
    """Makes a function one for C to call. It must raise nothing."""

    def convert(function: Callable[..., Any]) -> CData:
        def marked(*arguments: CData) -> Any:
            was_in_callback, this_thread.is_in_callback = this_thread.is_in_callback, True
            try:
                return function(*arguments)
            finally:
                this_thread.is_in_callback = was_in_callback

        return ffi.callback(ctype, marked)

    return convert


def failure(error: BaseException) -> int:
    """The status with which a callback fails its work."""
    text = f"{type(error).__name__}: {error}".encode(errors="replace")
    return int(core.d0_error_set(core.D0_ERR_CALLBACK, b"%s", ffi.new("char[]", text)))


@callback("d0_release_fn")
def release(context: CData) -> None:
    drop(context)


@callback("d0_event_fn")
def on_done(context: CData, status: int, message: CData) -> None:
    try:
        drop(context)(status, string(message))
    except BaseException:
        logger.exception("an event's callback failed")


@callback("d0_log_fn")
def log(context: CData, message: CData) -> None:
    logger.warning("%s", string(message))

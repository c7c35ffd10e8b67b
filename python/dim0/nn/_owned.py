"""The C objects of networks: each is for one thread at a time, and goes before its runtime."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .._lifetime import aside
from .._native import CData, ffi
from .._runtime import Runtime
from .._waiting import interruptibly

F = TypeVar("F", bound=Callable[..., Any])


class Owned:
    def __init__(
        self, runtime: Runtime, ctype: str, create: CData, free: CData, *arguments: CData
    ) -> None:
        self.runtime = runtime
        self.call, self.ask = runtime._context.call, runtime._context.ask
        self.kept: list[object] = []  # memory that the object reads
        self._box = ffi.new(f"{ctype} **")
        self.ask(self._create, create, free, arguments)

    def _create(self, create: CData, free: CData, arguments: tuple[CData, ...]) -> None:
        self.call(create, self._box, *arguments)
        self.pointer = self._box[0]
        self.runtime._context.adopt(free, self._box)

    def _free(self) -> None:
        self.runtime._context.discard(self._box)

    def __del__(self) -> None:
        aside(self._free)


def in_turn(method: F) -> F:
    """For a method of an object with a `_lock`. Ctrl-C ends the wait for it, but not the method."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *arguments: Any, **named: Any) -> Any:
        def locked() -> Any:
            with self._lock:
                return method(self, *arguments, **named)

        return interruptibly(locked)

    return cast(F, wrapper)

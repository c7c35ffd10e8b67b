"""Waits that answer Ctrl-C.

Python handles a signal only when its main thread is outside C. So that thread waits in short slices
where the library has timeouts, and hands every other call that may take long to a helper.
"""

from __future__ import annotations

import _thread
import contextvars
import functools
import os
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from ._errors import TimedOutError

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

SLICE_SECONDS = 0.05


class _ThreadState(threading.local):
    # A loop records the launches of one thread, so those cannot be handed over.
    recordings = 0
    is_in_callback = False
    # It is one of those that do the work, and so may queue none.
    is_working = False


this_thread = _ThreadState()


class _Job:
    def __init__(self, function: Callable[[], Any]) -> None:
        self.function: Callable[[], Any] | None = function
        self.context = contextvars.copy_context()
        self.results: list[Any] = []
        self.errors: list[BaseException] = []
        self.running = threading.Lock()
        self.running.acquire()

    def run(self) -> None:
        assert self.function
        try:
            self.results.append(self.context.run(self.function))
        except BaseException as error:
            self.errors.append(error)
        del self.context
        self.function = None
        self.running.release()

    def wait(self) -> None:
        while self.function:
            self.running.acquire(timeout=SLICE_SECONDS)


class _Helper:
    """Runs the main thread's calls in their order, those that it has given up on too."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.master = threading.main_thread().ident
        self.jobs: SimpleQueue[_Job] | None = None
        self.unfinished: list[None] = []

    def _serve(self, jobs: SimpleQueue[_Job]) -> None:
        while True:
            jobs.get().run()

    def _counted(self, function: Callable[[], T]) -> T:
        self.unfinished.append(None)
        try:
            return function()
        finally:
            self.unfinished.pop()

    def leave(self, function: Callable[[], object]) -> None:
        """Queues it behind a call that was given up, and waits for neither."""
        assert self.jobs
        self.unfinished.append(None)
        self.jobs.put(_Job(function))
        self.jobs.put(_Job(self.unfinished.pop))

    def perform(self, function: Callable[[], T], on_interrupt: Callable[[], object] | None) -> T:
        if self.jobs is None:
            jobs: SimpleQueue[_Job] = SimpleQueue()
            _thread.start_new_thread(self._serve, (jobs,))
            self.jobs = jobs
        job = _Job(functools.partial(self._counted, function))
        try:
            self.jobs.put(job)
            job.wait()
        except BaseException:
            if on_interrupt:
                on_interrupt()
            raise
        if job.errors:
            raise job.errors.pop()
        return cast(T, job.results.pop())


helper = _Helper()
os.register_at_fork(after_in_child=helper.reset)


def interruptibly(function: Callable[[], T], on_interrupt: Callable[[], object] | None = None) -> T:
    """Calls `function`, which must hold all that it uses: after Ctrl-C it goes on to its end."""
    if _thread.get_ident() != helper.master or this_thread.recordings:
        return function()
    return helper.perform(function, on_interrupt)


def interruptible(function: F) -> F:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        return interruptibly(functools.partial(function, *arguments, **named))

    return cast(F, wrapper)


def in_slices(attempt: Callable[[float], bool], timeout: float | None) -> None:
    """Calls `attempt` with a number of seconds, until it succeeds within those."""
    if timeout is None:
        while not attempt(SLICE_SECONDS):
            pass
        return
    if not timeout >= 0:
        raise ValueError(f"a timeout is None or at least 0, not {timeout}")
    end = time.monotonic() + timeout
    while not attempt(min(SLICE_SECONDS, max(end - time.monotonic(), 0))):
        if time.monotonic() >= end:
            raise TimedOutError(f"the work has not ended after {timeout:g} s")

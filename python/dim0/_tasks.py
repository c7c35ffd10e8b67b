"""Tasks: independent jobs, each too small to be worth splitting, side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import TracebackType
from typing import NoReturn

from . import _callbacks
from ._array import Array, new_box, pointer_of
from ._convert import sized
from ._creation import zeros
from ._errors import CallbackError, StateError
from ._lifetime import Context, aside
from ._loop import Loop
from ._native import NULL, CData, core, ffi
from ._runtime import Runtime, current_runtime
from ._waiting import interruptibly, this_thread


class _Family:
    """The C object, which lasts as long as the tasks or any array of a child's."""

    def __init__(self, parent: Runtime) -> None:
        self.parent, self.box = parent, ffi.new("d0_tasks **")

    def close(self) -> None:
        self.parent._context.discard(self.box)

    def __del__(self) -> None:
        aside(self.parent._context.discard, self.box)


class _Round:
    def __init__(self, function: Callable[[int], Array | None], runtimes: list[Runtime]) -> None:
        self.function, self.runtimes = function, runtimes
        self.results: dict[int, Array | None] = {}
        self.raised: dict[int, BaseException] = {}
        self.stand_ins: list[Array] = []

    def result_of(self, job: int) -> CData:
        with self.runtimes[job].use():
            result = self.results[job] = self.function(job)
            if result is not None:
                return pointer_of(result, self.runtimes[job], "a job's result")
            # The library refuses a sum of nothing, and must be asked for the sum beforehand.
            is_last = len(self.results) == len(self.runtimes)
            if not is_last or any(one is not None for one in self.results.values()):
                return NULL
            self.stand_ins.append(zeros((), "int64"))
            return self.stand_ins[-1]._pointer


@_callbacks.callback("d0_job_fn")
def _do_job(context: CData, job: int, child: CData, result: CData) -> int:
    present = _callbacks.find(context)
    try:
        result[0] = present.result_of(job)
    except BaseException as error:
        present.raised[job] = error
        return _callbacks.failure(error)
    return 0


class Tasks:
    """Shares out `count` jobs over the current runtime's devices and cores: docs/tasks.md.

    `tasks[job]` is the runtime on which that job's arrays and loops stay.
    """

    def __init__(
        self,
        count: int,
        *,
        costs: Sequence[float] | None = None,
        jobs_at_once: int = 0,
        float64: bool = False,
    ) -> None:
        if costs is not None and len(costs) != count:
            raise ValueError(f"there are {count} jobs, but {len(costs)} costs")
        self.runtime = current_runtime()
        self._family = _Family(self.runtime)
        interruptibly(lambda: self._create(count, costs, jobs_at_once, float64))

    def _create(
        self, count: int, costs: Sequence[float] | None, jobs_at_once: int, float64: bool
    ) -> None:
        context, box = self.runtime._context, self._family.box
        listed = NULL if costs is None else ffi.new("double[]", [float(cost) for cost in costs])
        options = sized(
            "d0_tasks_options", costs=listed, jobs_at_once=jobs_at_once, float64=float64
        )
        context.call(core.d0_tasks_create, box, context.pointer, count, options)
        pointers = [context.ask(core.d0_tasks_child, box[0], job) for job in range(count)]
        children = {pointer: Context(pointer) for pointer in set(pointers)}
        context.adopt(core.d0_tasks_free, box, list(children.values()))
        runtimes = {key: Runtime._child(child, self._family) for key, child in children.items()}
        self._runtimes = [runtimes[pointer] for pointer in pointers]
        # A round uses every child, so it counts as a user of one, which closing waits for.
        self._scope = next(iter(children.values()), context)

    def __len__(self) -> int:
        return len(self._runtimes)

    def __getitem__(self, job: int) -> Runtime:
        return self._runtimes[job]

    def __iter__(self) -> Iterator[Runtime]:
        return iter(self._runtimes)

    def _round(self, has_sum: bool, function: CData, *arguments: CData) -> Array | None:
        total, context = new_box() if has_sum else NULL, self.runtime._context
        self._scope.ask(context.call, function, total, self._family.box[0], *arguments)
        return Array._adopt(self.runtime, total) if has_sum else None

    def run(self, function: Callable[[int], Array | None]) -> Array | None:
        """Calls `function` for each job, with the job's runtime current, and waits for the work.

        Gives the sum of the arrays that it returns, in job order. Ctrl-C cancels the round.
        """

        def one_round() -> Array | None:
            present = _Round(function, self._runtimes)
            context = _callbacks.hold(present)
            try:
                total = self._round(len(self) > 0, core.d0_tasks_run, _do_job, context)
                return None if present.stand_ins else total
            except CallbackError:
                if not present.raised:
                    raise
            finally:
                _callbacks.drop(context)
            raise present.raised[min(present.raised)]

        return interruptibly(one_round, self.cancel)

    def replay(
        self,
        loops: Sequence[Loop],
        steps: int,
        *,
        results: Sequence[Array] | None = None,
        until: Sequence[Array] | None = None,
    ) -> Array | None:
        """A round in which each job runs its loop, without Python. Gives the sum of `results`."""
        for name, given in (("loops", loops), ("results", results), ("until", until)):
            if given is not None and len(given) != len(self):
                raise ValueError(f"there are {len(self)} jobs, but '{name}' has {len(given)}")

        def one_round() -> Array | None:
            jobs, kept = ffi.new("d0_job_loop[]", len(self)), []
            for job, (loop, runtime) in enumerate(zip(loops, self._runtimes)):
                if loop.runtime is not runtime:
                    raise ValueError(f"loop {job} was not recorded on its job's runtime")
                jobs[job].loop, jobs[job].steps = loop._pointer, steps
                if until is not None:
                    kept.append(loop._options(until[job], None))
                    jobs[job].options = kept[-1]
                if results is not None:
                    jobs[job].result = pointer_of(results[job], runtime, f"result {job}")
            return self._round(bool(results), core.d0_tasks_replay, jobs)

        return interruptibly(one_round, self.cancel)

    def cancel(self) -> None:
        """The children's work fails, and a round that is under way starts no more jobs."""
        self._scope.free(core.d0_tasks_cancel, self._family.box[0])

    def close(self) -> None:
        """Frees the jobs' runtimes, with all that is on them."""
        if this_thread.is_in_callback:
            raise StateError("a job or a callback cannot close tasks")
        interruptibly(self._family.close)

    def __enter__(self) -> Tasks:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("tasks belong to their runtime")

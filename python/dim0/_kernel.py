"""Kernels: code that is compiled for each runtime on its first use there."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from ._arguments import Binding, Positional, named
from ._convert import c_string, choose
from ._event import Event
from ._lifetime import Context
from ._native import CData, core, ffi
from ._runtime import Runtime
from ._waiting import interruptibly

T = TypeVar("T")
Form = Literal["expression", "element", "serial_row", "team_row", "single"]

FORMS: dict[str, int] = {
    name: getattr(core, f"D0_{name.upper()}")
    for name in ("expression", "element", "serial_row", "team_row", "single")
}
_MOST_KEPT = 512


class Compiled:
    """A kernel on one runtime, and the kinds of launch for which it has been compiled there."""

    def __init__(self, context: Context, create: CData, *arguments: CData) -> None:
        self._context, self._box = context, ffi.new("d0_kernel **")
        context.call(create, self._box, context.pointer, *arguments)
        self.pointer = self._box[0]
        self.kinds: set[object] = set()

    def __del__(self) -> None:
        self._context.free(core.d0_kernel_free, self._box)


class Launchable:
    """What generated and raw kernels have in common."""

    _key: object

    def _compile(self, context: Context) -> Compiled:
        raise NotImplementedError

    def _on(self, runtime: Runtime) -> Compiled:
        kept = runtime._kernels
        compiled: Compiled | None = kept.get(self._key)
        if compiled is None:
            if len(kept) >= _MOST_KEPT:
                for oldest in list(kept)[: _MOST_KEPT // 2]:
                    kept.pop(oldest, None)
            compiled = kept[self._key] = self._compile(runtime._context)
        return compiled

    def _run(self, binding: Binding, kind: object, call: Callable[[CData], T]) -> T:
        """Calls `call` with the kernel; on this thread, unless that may compile or wait."""
        compiled, context = self._on(binding.runtime), binding.runtime._context
        kind = (kind, *binding.kind)
        if kind in compiled.kinds and context.is_quick(binding.size):
            return call(compiled.pointer)
        result = interruptibly(lambda: call(compiled.pointer))
        compiled.kinds.add(kind)
        return result

    def _launch(self, binding: Binding) -> None:
        context = binding.runtime._context
        self._run(binding, 0, lambda kernel: context.call(core.d0_launch, kernel, c_args(binding)))

    def _submit(self, binding: Binding) -> Event:
        event = Event(binding.runtime, ffi.new("d0_event **"))
        binding.add(core.d0_signal(event._box), event)
        self._launch(binding)
        return event


def c_args(binding: Binding) -> CData:
    return binding.keep(ffi.new("d0_arg[]", binding.items)), len(binding.items)


@dataclasses.dataclass(frozen=True)
class Kernel(Launchable):
    """OpenCL C for one element or one row: docs/kernels.md. It belongs to no runtime, and pickles.

    Calling it queues a launch. Arguments go by name: arrays, which `split`, `shared`, `table`,
    `out` and `inout` give another role than NumPy's rule would; numbers; `reduced` and `scratch`.
    `seed`, `when`, `only_row` and `domain` go before those, without a name.
    """

    code: str
    form: Form = "element"
    helpers: str | None = None

    def __post_init__(self) -> None:
        choose("a kernel's form", self.form, FORMS)
        if not isinstance(self.code, str):
            raise TypeError(f"a kernel's code is a string, not {type(self.code).__name__}")
        object.__setattr__(self, "_key", (self.code, self.form, self.helpers))

    def _compile(self, context: Context) -> Compiled:
        texts = c_string(self.code), c_string(self.helpers)
        return Compiled(context, core.d0_kernel_create, FORMS[self.form], *texts)

    def __call__(self, /, *options: Positional, **arguments: Any) -> None:
        self._launch(Binding(named(options, arguments), self.form, None))

    def submit(self, /, *options: Positional, **arguments: Any) -> Event:
        """The same, and gives the launch's event."""
        return self._submit(Binding(named(options, arguments), self.form, None))

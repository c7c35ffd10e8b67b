"""Reductions that are made again with arguments of the same kinds skip the binding.

A small one is usually read at once, so all that Python does around it adds to the wait.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arguments import Binding
from ._array import Array, new_box
from ._convert import c_name
from ._kernel import Compiled
from ._lifetime import HEAVY_BYTES
from ._native import CData, core, ffi

_MOST_KEPT = 1024
_NUMBER_MAKERS = {np.float32: core.d0_f32, np.float64: core.d0_f64, np.int64: core.d0_i64}
_reduce = core.d0_reduce


class _Repeat:
    """It holds no array, so that it keeps none alive."""

    __slots__ = ("compiled", "op", "axis", "steps", "rest", "lead", "result")

    def __init__(self, compiled: Compiled, how: tuple[int, int], binding: Binding, result: Array):
        self.compiled, (self.op, self.axis), self.result = compiled, how, result._kind
        # For an array, the key of its bound form; for a number, its maker and its name in C.
        self.steps: list[tuple[Any, CData]] = [
            ((name, role), None) if isinstance(role, str) else (_NUMBER_MAKERS[role], c_name(name))
            for name, role in binding.roles.items()
        ]
        self.rest = binding.items[len(self.steps) :]
        self.lead = next(name for name, role in binding.roles.items() if isinstance(role, str))

    def run(self, arguments: Mapping[str, Any]) -> Array | None:
        """None if it might have to wait."""
        items = self.rest.copy()
        for (step, text), value in zip(self.steps, arguments.values()):
            items.append(
                step(text, value) if text else (value._bound.get(step) or value._bind(*step))[0]
            )
        runtime, box, listed = arguments[self.lead]._runtime, new_box(), _new_args(items)
        call = (box, self.compiled.pointer, self.op, self.axis, (listed, len(items)))
        if not runtime._context.call_if_quick(_reduce, call):
            return None
        return Array._adopt(runtime, box, None, self.result)


_new_args = functools.partial(ffi.new, ffi.typeof("d0_arg[]"))
known: dict[tuple[Any, ...] | None, _Repeat] = {}


def key_of(call: tuple[Any, ...], arguments: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """None unless the arguments are arrays of dim0's, and plain numbers."""
    for name, value in arguments.items():
        kind = type(value)
        if kind is Array:
            call += (name, value._kind)
        elif kind is float or kind is int and -(2**63) <= value < 2**63:
            call += (name, kind)
        else:
            return None
    return call


def note(
    key: tuple[Any, ...], compiled: Compiled, how: tuple[int, int], binding: Binding, result: Array
) -> None:
    if len(known) >= _MOST_KEPT:
        known.clear()
    has_array = any(isinstance(role, str) for role in binding.roles.values())
    if has_array and binding.size < HEAVY_BYTES:
        known[key] = _Repeat(compiled, how, binding, result)

"""Maps and reductions: launches that give a new array."""

from __future__ import annotations

import functools
from typing import Any, Protocol

from numpy.typing import DTypeLike

from . import _repeats
from ._arguments import Binding, Positional, named
from ._array import Array, new_box, pointer_of
from ._convert import DTYPES, c_type, python_shape
from ._creation import lies_on_host, zeros_on
from ._errors import ArgumentError
from ._kernel import Kernel, c_args
from ._native import CData, core, ffi
from ._operation import ALL_AXES, Axis, Op, c_axis, c_op


@functools.lru_cache(maxsize=1024)
def _expression(code: str) -> Kernel:
    return Kernel(code, "expression")


def require_own_type(source: str | Kernel) -> None:
    if isinstance(source, Kernel) and source.form != "expression":
        raise ArgumentError("only an expression has a type of its own: give d0_result's as dtype=")


def _bind(
    source: Any,
    options: tuple[Positional, ...],
    arguments: dict[str, Any],
    dtype: DTypeLike | None,
    out: Array | None,
) -> tuple[Kernel, Binding]:
    if isinstance(source, str):
        source = _expression(source)
    elif not isinstance(source, Kernel):
        if arguments:
            raise TypeError(f"an array takes no arguments, but got {', '.join(arguments)}")
        source, arguments = _expression("x"), {"x": source}
    if out is not None:
        pointer_of(out, getattr(out, "runtime", None), "'out'")  # type: ignore[arg-type]
    elif dtype is None:
        require_own_type(source)
    binding = Binding(named(options, arguments), source.form, out)
    if dtype is not None:
        binding.kind.append(c_type(dtype))
        binding.add(core.d0_result_type(c_type(dtype)))
    return source, binding


def _host_result(binding: Binding, kernel: CData) -> Array:
    """An array for a map's result which, unless it is small, NumPy can see."""
    dtype, shape = ffi.new("d0_type *"), ffi.new("d0_shape *")
    binding.runtime._context.call(
        core.d0_describe_result, dtype, shape, kernel, 0, ALL_AXES, c_args(binding)
    )
    return zeros_on(binding.runtime, python_shape(shape), DTYPES[dtype[0]])


def map(
    source: str | Kernel,
    /,
    *options: Positional,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    **arguments: Any,
) -> Array:
    """A new array of an expression's values, or of what a kernel assigns to d0_result.

    Arguments are as for a Kernel. Without `dtype`, the type is `out`'s, or an expression's in C.
    """
    if dtype is None and isinstance(out, Array):
        dtype = out.dtype
    kernel, binding = _bind(source, options, arguments, dtype, out)
    runtime = binding.runtime

    def call(pointer: CData) -> Array:
        target, box = out, new_box()
        if target is None and lies_on_host(runtime, binding.size, not binding.is_split):
            target = _host_result(binding, pointer)
        if target is not None:
            binding.add(core.d0_into(target._pointer))
        runtime._context.call(core.d0_map, box, pointer, c_args(binding))
        made = Array._adopt(runtime, box)
        return made if target is None else target

    return kernel._run(binding, "map", call)


def _reduce(
    op: str | Op,
    source: Any,
    options: tuple[Positional, ...],
    axis: Axis,
    dtype: DTypeLike | None,
    out: Array | None,
    arguments: dict[str, Any],
) -> Array:
    key = None
    if type(source) is Array and not arguments:
        source, arguments = "x", {"x": source}
    if not options and out is None and isinstance(source, (str, Kernel)):
        key = _repeats.key_of((op, source, axis, dtype), arguments)
        repeat = _repeats.known.get(key)
        again = repeat.run(arguments) if repeat else None
        if again is not None:
            return again
    kernel, binding = _bind(source, options, arguments, dtype, out)
    runtime = binding.runtime
    how = c_op(op, runtime), c_axis(axis, binding.rank)
    if out is not None:
        binding.add(core.d0_into(out._pointer), out)

    def call(pointer: CData) -> Array:
        box = new_box()
        runtime._context.call(core.d0_reduce, box, pointer, *how, c_args(binding))
        made = Array._adopt(runtime, box)
        return made if out is None else out

    result = kernel._run(binding, how, call)
    if key:
        _repeats.note(key, kernel._on(runtime), how, binding, result)
    return result


def reduce(
    op: str | Op,
    source: Any,
    /,
    *options: Positional,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    **arguments: Any,
) -> Array:
    """Reduces an array or, without storing them, the values that `map` would give.

    `axis` is None for all, 0, or "rows" for one value a row. `dtype` is that of the values.
    """
    return _reduce(op, source, options, axis, dtype, out, arguments)


class Reduction(Protocol):
    def __call__(
        self,
        source: Any,
        /,
        *options: Positional,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        **arguments: Any,
    ) -> Array: ...


def _reduction(op: str) -> Reduction:
    def reduction(
        source: Any,
        /,
        *options: Positional,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        **arguments: Any,
    ) -> Array:
        return _reduce(op, source, options, axis, dtype, out, arguments)

    reduction.__name__ = reduction.__qualname__ = op
    reduction.__doc__ = f"Short for dim0.reduce({op!r}, ...)."
    return reduction


sum, prod, mean = _reduction("sum"), _reduction("prod"), _reduction("mean")
min, max = _reduction("min"), _reduction("max")
argmin, argmax = _reduction("argmin"), _reduction("argmax")

"""A launch's arguments: their roles, and their forms in C."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import DTypeLike

from ._array import Array, pointer_of
from ._convert import Shape, ShapeLike, as_shape, c_data, c_name, c_shape, c_type
from ._creation import copy_to
from ._host import host_array
from ._native import CData, core
from ._operation import Axis, Op, c_axis, c_op
from ._runtime import Runtime, current_runtime

_CUT = ("in", "out", "inout")
BROADCASTING = ("expression", "element")


class Role(NamedTuple):
    """An array, and how a kernel sees it."""

    kind: str
    array: Any


def split(array: Any) -> Role:
    """An input that is cut with the rows, whatever its rank: such as a vector of lengths."""
    return Role("in", array)


def shared(array: Any) -> Role:
    """An input that every row sees whole."""
    return Role("shared", array)


def table(array: Any) -> Role:
    """The same, but a pointer in every form: for look-ups."""
    return Role("table", array)


def _written(array: object) -> Array:
    if not isinstance(array, Array):
        raise TypeError(f"a kernel writes to a dim0.Array, not to {type(array).__name__}")
    return array


def out(array: Array) -> Role:
    """An array of which the kernel writes all."""
    return Role("out", _written(array))


def inout(array: Array) -> Role:
    return Role("inout", _written(array))


class Special:
    """Any other argument. `make` gives its form in C, from the binding and its name."""

    def __init__(
        self, make: Any, kind: object, array: Array | None = None, shape: Shape | None = None
    ) -> None:
        self.make, self.kind, self.array, self.shape = make, kind, array, shape


class Option(Special):
    """One that has no name."""


def reduced(
    result: Array, op: str | Op = "sum", *, axis: Axis = None, dtype: DTypeLike | None = None
) -> Special:
    """A variable that the kernel sets, and whose values are reduced into `result`.

    `dtype` is the variable's, if that is not the result's.
    """
    own = c_type(_written(result).dtype if dtype is None else dtype)

    def make(binding: Binding, name: CData) -> CData:
        how = c_op(op, binding.runtime), c_axis(axis, binding.rank)
        return core.d0_reduced(name, own, *how, result._pointer)

    return Special(make, (op, axis, own), result)


def _make_scratch(own: int, length: int, _: Binding, name: CData) -> CData:
    return core.d0_scratch(name, own, length)


def scratch(length: int, dtype: DTypeLike) -> Special:
    """Memory of each row's own."""
    own = c_type(dtype)
    return Special(functools.partial(_make_scratch, own, length), ("scratch", own))


def option(make: CData, *values: object, array: Array | None = None) -> Option:
    made = make(*values)
    return Option(lambda *_: made, make, array)


def seed(seed: int, stream: int = 0, step: int = 0) -> Option:
    """Keys the kernel's random numbers, and sets d0_step. A loop adds its own step."""
    return option(core.d0_seed, seed, stream, step)


def _on_device(make: CData, array: Array, what: str) -> Option:
    return option(make, pointer_of(array, getattr(array, "runtime", None), what), array=array)  # type: ignore[arg-type]


def when(flag: Array) -> Option:
    """The launch takes effect only if the flag is set when its turn comes."""
    return _on_device(core.d0_when, flag, "the flag")


def only_row(index: Array) -> Option:
    """The kernel runs for the row alone whose number `index` holds when its turn comes."""
    return _on_device(core.d0_only_row, index, "the index")


def domain(shape: ShapeLike) -> Option:
    """Runs the kernel over `shape`, as if a split array of it were among the inputs."""
    made = option(core.d0_domain, c_shape(shape))
    made.shape = as_shape(shape)
    return made


Positional = Union[Option, Mapping[str, Any]]


def named(options: Iterable[Positional], values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """All arguments in one list. A mapping among the options binds names that keywords cannot."""
    listed = list(values.items())
    for one in options:
        if isinstance(one, Option):
            listed.append(("", one))
        elif isinstance(one, Mapping):
            listed.extend(one.items())
        else:
            raise TypeError(
                f"a kernel's arguments go by name, as in x=..., but a {type(one).__name__} has none"
            )
    return listed


def _plain(name: str, value: Any) -> Any:
    """Leaves roles, arrays of dim0's or NumPy's, special arguments and numbers."""
    try:
        if isinstance(value, Role):
            return (
                value
                if isinstance(value.array, Array)
                else Role(value.kind, host_array(value.array)[0])
            )
        if isinstance(value, Special) or type(value) in (float, int):
            return value
        values, _ = host_array(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"argument '{name}': {error}") from None
    return values if values.ndim else values[()]


class Binding:
    """Arguments in C, with all that they point to.

    An array without a role is shared if it is placed so, has a lower rank than another, or has one
    row where another has more: NumPy's rule. Any other is split. Where a kernel sees whole rows,
    a shared array's rank does not count, since nothing is broadcast against it.
    """

    __slots__ = ("runtime", "rank", "size", "is_split", "items", "kind", "roles", "_kept")

    def __init__(self, arguments: list[tuple[str, Any]], form: str, result: Array | None):
        given = [
            (name, value if type(value) is Array else _plain(name, value))
            for name, value in arguments
        ]
        runtime = result.runtime if result is not None else None
        split_rank, shared_rank, size, has_rows = 0, 0, 0, False
        for _, value in given:
            is_cut = True
            if type(value) is not Array:
                if isinstance(value, Role):
                    is_cut, value = value.kind in _CUT, value.array
                elif isinstance(value, Special):
                    if value.shape:
                        split_rank = max(split_rank, len(value.shape))
                        has_rows |= value.shape[0] != 1
                    is_cut, value = False, value.array
                if not isinstance(value, (Array, np.ndarray)):
                    continue
            shape, is_shared = value.shape, False
            size += value.nbytes
            if type(value) is Array:
                runtime, is_shared = runtime or value.runtime, value.is_shared
            if is_cut and shape:
                has_rows |= shape[0] != 1
                if is_shared:
                    shared_rank = max(shared_rank, len(shape))
                elif len(shape) > split_rank:
                    split_rank = len(shape)
        self.runtime: Runtime = runtime or current_runtime()
        if shared_rank > split_rank and form in BROADCASTING:
            self.rank = shared_rank
        else:
            self.rank = split_rank or shared_rank
        self.size, self.is_split, is_single = size, False, form == "single"
        self.items: list[CData] = []
        self.kind: list[object] = []  # what the compiled program depends on, roughly
        self.roles: dict[str, Any] = {}  # each array's, and each number's type
        self._kept: list[object] = [given]
        for name, value in given:
            if type(value) is not Array:
                if isinstance(value, Role):
                    self._add_array(name, value.kind, value.array, is_single)
                    continue
                if not isinstance(value, np.ndarray):
                    self._add_other(name, value, given)
                    continue
            shape = value.shape
            is_whole = not is_single and (
                len(shape) < self.rank
                or (has_rows and shape[:1] == (1,))
                or (split_rank and type(value) is Array and value.is_shared)
            )
            self._add_array(name, "shared" if is_whole else "in", value, is_single)

    def keep(self, item: CData) -> CData:
        self._kept.append(item)
        return item

    def add(self, item: CData, owner: object = None) -> None:
        self.items.append(item)
        self._kept.append(owner)

    def _add_array(self, name: str, role: str, array: Any, is_single: bool) -> None:
        if type(array) is not Array:
            array = copy_to(self.runtime, array, shared=is_single or role not in _CUT)
            self._kept.append(array)
        elif array.runtime is not self.runtime:
            pointer_of(array, self.runtime, f"argument '{name}'")
        bound = array._bound.get((name, role)) or array._bind(name, role)
        self.is_split |= role in _CUT and not array.is_shared
        self.roles[name] = role
        self.items.append(bound[0])
        self.kind.append(bound[1])

    def _add_other(self, name: str, value: Any, given: list[tuple[str, Any]]) -> None:
        text = c_name(name)
        self._kept.append(text)
        if isinstance(value, Special):
            if name and isinstance(value, Option):
                raise TypeError(f"argument '{name}' is an option, which goes without a name")
            if value.array is not None:
                pointer_of(value.array, self.runtime, f"argument '{name}'" if name else "an option")
            self.is_split |= bool(value.shape)
            self.items.append(value.make(self, text))
            self.kind.append((name, value.kind))
            return
        if type(value) is float:
            value = np.float32(value) if _is_float32(given) else np.float64(value)
        elif type(value) is int:
            if not -(2**63) <= value < 2**64:
                raise OverflowError(f"argument '{name}' is {value}, which is beyond 64 bits")
            value = np.int64(value) if value < 2**63 else np.uint64(value)
        self.items.append(core.d0_scalar(text, c_type(value.dtype), c_data(np.asarray(value))))
        self.kind.append((name, value.dtype))
        self.roles[name] = type(value)


def _is_float32(given: list[tuple[str, Any]]) -> bool:
    """Whether a Python float is: as in NumPy, it takes the arrays' type."""
    arrays = (getattr(value, "array", value) for _, value in given)
    widths = {
        one.dtype.itemsize for one in arrays if hasattr(one, "dtype") and one.dtype.kind == "f"
    }
    return widths == {4}

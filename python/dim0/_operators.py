"""NumPy's arithmetic and reductions as methods. Each is one launch; an expression fuses many."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from ._array import Array
    from ._operation import Axis

_C_NAMES = {
    **{"b1": "bool", "f4": "float", "f8": "double"},
    **{"i1": "char", "i2": "short", "i4": "int", "i8": "long"},
    **{"u1": "uchar", "u2": "ushort", "u4": "uint", "u8": "ulong"},
}
_FUNCTIONS: dict[str, Any] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.true_divide},
    **{"&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor},
}


def _c_name(dtype: np.dtype[Any]) -> str:
    return _C_NAMES[dtype.str[1:]]


def _operands(*given: Any) -> list[Any]:
    """Arrays of dim0's or NumPy's, and Python numbers, which take the other side's type."""
    from ._host import host_array

    return [
        one if isinstance(one, Operators) or type(one) in (int, float) else host_array(one)[0]
        for one in given
    ]


def _types(symbol: str, operands: list[Any]) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """That in which NumPy computes, and that of its result."""
    samples = [np.ones(1, one.dtype) if hasattr(one, "dtype") else one for one in operands]
    if symbol not in _FUNCTIONS:
        common = np.result_type(*samples)
        for number in (one for one in samples if type(one) is int and common.kind in "iu"):
            if not np.iinfo(common).min <= number <= np.iinfo(common).max:
                common = np.promote_types(common, np.min_scalar_type(number))
        return common, np.dtype(bool)
    with np.errstate(all="ignore"):
        result = _FUNCTIONS[symbol](*samples).dtype
    return result, result


def _bound(operand: Any, dtype: np.dtype[Any]) -> Any:
    return operand if hasattr(operand, "dtype") else dtype.type(operand)


def _expression(symbol: str, dtype: np.dtype[Any]) -> str:
    # Signed integers must wrap as NumPy's do, which C promises only of unsigned ones.
    name = "ulong" if dtype.kind in "iu" and symbol in _FUNCTIONS else _c_name(dtype)
    return f"({name})a {symbol} ({name})b"


def _binary(symbol: str, is_reflected: bool = False) -> Callable[[Any, Any], Array]:
    def apply(self: Any, other: Any) -> Array:
        from . import _launch

        try:
            operands = _operands(other, self) if is_reflected else _operands(self, other)
        except TypeError:
            return cast("Array", NotImplemented)
        common, result = _types(symbol, operands)
        a, b = (_bound(one, common) for one in operands)
        return _launch.map(_expression(symbol, common), dtype=result, a=a, b=b)

    return apply


def _in_place(symbol: str) -> Callable[[Any, Any], Array]:
    return lambda self, other: cast("Array", self._update(symbol, other))


def _reduction(name: str) -> Callable[..., Array]:
    def reduce(
        self: Any, axis: Axis = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        from . import _launch

        return _launch.reduce(name, self, axis=axis, dtype=dtype, out=out)

    reduce.__doc__ = f"As dim0.{name}."
    return reduce


class Operators:
    __slots__ = ()
    __array_priority__ = 100  # so that NumPy leaves `values + array` to dim0
    __hash__ = None  # type: ignore[assignment]

    def _update(self: Any, symbol: str, other: Any) -> Any:
        """self `symbol`= other."""
        from ._arguments import inout
        from ._kernel import Kernel

        operands = _operands(self, other)
        common = _types(symbol, operands)[1] if symbol else self.dtype
        if not np.can_cast(common, self.dtype, "same_kind"):
            raise TypeError(f"the result of {symbol} is {common}, which {self.dtype} cannot hold")
        code = f"a = {_expression(symbol, common) if symbol else 'b'};"
        Kernel(code)(a=inout(self), b=_bound(operands[1], common))
        return self

    def _unary(self: Any, expression: str) -> Array:
        from . import _launch

        return _launch.map(expression, dtype=self.dtype, a=self)

    def __neg__(self: Any) -> Array:
        kind = np.negative(np.ones(1, self.dtype)).dtype.kind
        return cast("Array", self._unary("-a" if kind == "f" else "-(ulong)a"))

    def __abs__(self: Any) -> Array:
        expression = {"f": "fabs(a)", "i": "a < 0 ? -(ulong)a : a"}.get(self.dtype.kind, "a")
        return cast("Array", self._unary(expression))

    def __invert__(self: Any) -> Array:
        kind = np.invert(np.ones(1, self.dtype)).dtype.kind
        return cast("Array", self._unary("!a" if kind == "b" else "~a"))

    def __matmul__(self: Any, other: Any) -> Array:
        from .linalg import matmul

        return matmul(self, other)

    def __rmatmul__(self: Any, other: Any) -> Array:
        from .linalg import matmul

        return matmul(other, self)

    __add__, __radd__, __iadd__ = _binary("+"), _binary("+", True), _in_place("+")
    __sub__, __rsub__, __isub__ = _binary("-"), _binary("-", True), _in_place("-")
    __mul__, __rmul__, __imul__ = _binary("*"), _binary("*", True), _in_place("*")
    __truediv__, __rtruediv__, __itruediv__ = _binary("/"), _binary("/", True), _in_place("/")
    __and__, __rand__, __iand__ = _binary("&"), _binary("&", True), _in_place("&")
    __or__, __ror__, __ior__ = _binary("|"), _binary("|", True), _in_place("|")
    __xor__, __rxor__, __ixor__ = _binary("^"), _binary("^", True), _in_place("^")
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __eq__, __ne__ = _binary("=="), _binary("!=")  # type: ignore[assignment]

    sum, prod, mean = _reduction("sum"), _reduction("prod"), _reduction("mean")
    min, max = _reduction("min"), _reduction("max")
    argmin, argmax = _reduction("argmin"), _reduction("argmax")

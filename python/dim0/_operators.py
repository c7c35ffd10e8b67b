"""NumPy's arithmetic and reductions as methods. Each is one launch; an expression fuses many."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike

from ._convert import own_dtype
from ._errors import ShapeError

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
    **{"//": np.floor_divide, "%": np.remainder, "**": np.power},
}
_UFUNC_METHODS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "matmul": "matmul"},
    **{"divide": "truediv", "true_divide": "truediv", "floor_divide": "floordiv"},
    **{"remainder": "mod", "power": "pow"},
    **{"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"},
}
_MIRRORED_COMPARISONS = {
    **{"less": "gt", "less_equal": "ge", "greater": "lt", "greater_equal": "le"},
    **{"equal": "eq", "not_equal": "ne"},
}

# The operators that C lacks, or rounds towards 0, by the kind of their type T.
_QUOTIENT_OF_FLOATS = """
    if (b == 0) return a / b;
    T rest = fmod(a, b), whole = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) whole -= 1;
    return whole == 0 ? copysign((T)0, a / b) : rint(whole);
"""
_POWER_OF_INTEGERS = """
    ulong power = 1, base = a;
    for (ulong left = b; left; left >>= 1, base *= base)
        if (left & 1) power *= base;
    return power;
"""
_BODIES = {
    ("//", "f"): _QUOTIENT_OF_FLOATS,
    ("//", "u"): "return b ? a / b : 0;",
    ("//", "i"): "if (b == 0 || b == -1) return (ulong)a * b;"
    "return a / b - (a % b != 0 && (a < 0) != (b < 0));",
    ("%", "f"): "T rest = fmod(a, b);"
    "return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;",
    ("%", "u"): "return b ? a % b : 0;",
    ("%", "i"): "T rest = b == 0 || b == -1 ? 0 : a % b;"
    "return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;",
    ("**", "f"): "return b == 2 ? a * a : pow(a, b);",
    ("**", "u"): _POWER_OF_INTEGERS,
    ("**", "i"): "if (b < 0 && a != 1 && a != -1) return 0;" + _POWER_OF_INTEGERS,
}


def _c_name(dtype: np.dtype[Any]) -> str:
    return _C_NAMES[dtype.str[1:]]


def _operands(*given: Any) -> list[Any]:
    """Arrays of dim0's or NumPy's, and Python numbers, which take the other side's type."""
    from ._host import host_array

    operands = [
        one if isinstance(one, Operators) or type(one) in (int, float) else host_array(one)[0]
        for one in given
    ]
    if any(hasattr(one, "dtype") and one.dtype.kind == "f" for one in operands):
        return [float(one) if type(one) is int else one for one in operands]
    return operands


def _type(symbol: str, operands: list[Any]) -> np.dtype[Any]:
    """That in which NumPy computes."""
    samples = [np.ones(1, one.dtype) if hasattr(one, "dtype") else one for one in operands]
    if symbol not in _FUNCTIONS:
        return np.result_type(*samples)
    with np.errstate(all="ignore"):
        return own_dtype(_FUNCTIONS[symbol](*samples).dtype)


def _bound(operand: Any, dtype: np.dtype[Any]) -> Any:
    return operand if hasattr(operand, "dtype") else dtype.type(operand)


def _expression(symbol: str, dtype: np.dtype[Any]) -> tuple[str, str | None]:
    """With its helpers."""
    if (symbol, dtype.kind) in _BODIES:
        body = _BODIES[symbol, dtype.kind]
        return "apply(a, b)", f"typedef {_c_name(dtype)} T;\nT apply(T a, T b) {{ {body} }}"
    # Signed integers must wrap as NumPy's do, which C promises only of unsigned ones.
    name = "ulong" if dtype.kind in "iu" and symbol in _FUNCTIONS else _c_name(dtype)
    return f"({name})a {symbol} ({name})b", None


def _comparison(symbol: str, a: Any, b: Any) -> tuple[str, Any, Any]:
    """The expression, and its arguments."""
    if type(b) is int:
        limits = np.iinfo(np.uint8 if a.dtype == bool else a.dtype)
        if not limits.min <= b <= limits.max:
            return f"(float)a {symbol} b", a, np.float32(np.inf if b > 0 else -np.inf)
    common = _type(symbol, [a, b])
    b = _bound(b, common)
    # Their common type is a float, in which large integers would lose their last digits.
    if (a.dtype.kind, b.dtype.kind) == ("i", "u"):
        return f"a < 0 ? 0 {symbol} 1 : (ulong)a {symbol} b", a, b
    if (a.dtype.kind, b.dtype.kind) == ("u", "i"):
        return f"b < 0 ? 1 {symbol} 0 : a {symbol} (ulong)b", a, b
    return _expression(symbol, common)[0], a, b


def _binary(symbol: str, is_reflected: bool = False) -> Callable[[Any, Any], Array]:
    def apply(self: Any, other: Any) -> Array:
        from . import _launch
        from ._kernel import Kernel

        try:
            operands = _operands(other, self) if is_reflected else _operands(self, other)
        except TypeError:
            return cast("Array", NotImplemented)
        if symbol not in _FUNCTIONS:
            code, a, b = _comparison(symbol, *operands)
            return _launch.map(code, dtype=bool, a=a, b=b)
        common = _type(symbol, operands)
        a, b = (_bound(one, common) for one in operands)
        code, helpers = _expression(symbol, common)
        return _launch.map(Kernel(code, "expression", helpers), dtype=common, a=a, b=b)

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
    __hash__ = None  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """`values + array` is dim0's work. `values += array`, and any other ufunc, is NumPy's."""
        name = ufunc.__name__
        if method == "__call__" and not options and not isinstance(inputs[0], Operators):
            if name in _UFUNC_METHODS:
                return getattr(self, f"__r{_UFUNC_METHODS[name]}__")(inputs[0])
            if name in _MIRRORED_COMPARISONS:
                return getattr(self, f"__{_MIRRORED_COMPARISONS[name]}__")(inputs[0])
        written = (*options.get("out", ()), *(inputs[:1] if method == "at" else ()))
        if any(isinstance(one, Operators) for one in written):
            return NotImplemented

        def on_host(value: Any) -> Any:
            return np.asarray(value) if isinstance(value, Operators) else value

        named = {key: on_host(value) for key, value in options.items()}
        return getattr(ufunc, method)(*map(on_host, inputs), **named)

    def _update(self: Any, symbol: str, other: Any) -> Any:
        """self `symbol`= other."""
        from ._arguments import inout, shared
        from ._kernel import Kernel

        operands = _operands(self, other)
        common = _type(symbol, operands) if symbol else self.dtype
        if not np.can_cast(common, self.dtype, "same_kind"):
            raise TypeError(f"the result of {symbol} is {common}, which {self.dtype} cannot hold")
        code, helpers = _expression(symbol, common) if symbol else ("b", None)
        operand = _bound(operands[1], common)
        if self.is_shared and getattr(operand, "ndim", 0):
            operand = shared(operand)
        Kernel(f"a = {code};", helpers=helpers)(a=inout(self), b=operand)
        return self

    def _unary(self: Any, expression: str) -> Array:
        from . import _launch

        return _launch.map(expression, dtype=self.dtype, a=self)

    def __neg__(self: Any) -> Array:
        kind = np.negative(np.ones(1, self.dtype)).dtype.kind
        return cast("Array", self._unary("-a" if kind == "f" else "-(ulong)a"))

    def __pos__(self: Any) -> Array:
        return cast("Array", self._unary("a"))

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

    def __imatmul__(self: Any, other: Any) -> Array:
        product = self @ other
        if product.shape != self.shape:
            raise ShapeError(f"the product has the shape {product.shape}, not {self.shape}")
        self[...] = product
        return cast("Array", self)

    __add__, __radd__, __iadd__ = _binary("+"), _binary("+", True), _in_place("+")
    __sub__, __rsub__, __isub__ = _binary("-"), _binary("-", True), _in_place("-")
    __mul__, __rmul__, __imul__ = _binary("*"), _binary("*", True), _in_place("*")
    __truediv__, __rtruediv__, __itruediv__ = _binary("/"), _binary("/", True), _in_place("/")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("//"), _binary("//", True), _in_place("//")
    __mod__, __rmod__, __imod__ = _binary("%"), _binary("%", True), _in_place("%")
    __pow__, __rpow__, __ipow__ = _binary("**"), _binary("**", True), _in_place("**")
    __and__, __rand__, __iand__ = _binary("&"), _binary("&", True), _in_place("&")
    __or__, __ror__, __ior__ = _binary("|"), _binary("|", True), _in_place("|")
    __xor__, __rxor__, __ixor__ = _binary("^"), _binary("^", True), _in_place("^")
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __eq__, __ne__ = _binary("=="), _binary("!=")  # type: ignore[assignment]

    sum, prod, mean = _reduction("sum"), _reduction("prod"), _reduction("mean")
    min, max = _reduction("min"), _reduction("max")
    argmin, argmax = _reduction("argmin"), _reduction("argmax")

"""What a reduction does, and over which axes."""

from __future__ import annotations

import dataclasses
import operator
from typing import Literal, Union

from ._convert import c_string, choose
from ._native import core, ffi
from ._runtime import Runtime

Axis = Union[None, int, tuple[int, ...], Literal["rows"]]

OPS: dict[str, int] = {
    name: getattr(core, f"D0_{name.upper()}")
    for name in ("sum", "prod", "min", "max", "mean", "argmin", "argmax")
}
ALL_AXES: int = core.D0_AXIS_ALL


@dataclasses.dataclass(frozen=True)
class Op:
    """An associative, commutative operation of your own, such as Op("a ^ b", "0")."""

    combine: str
    identity: str
    helpers: str | None = None


def c_op(op: str | Op, runtime: Runtime) -> int:
    if not isinstance(op, Op):
        return OPS.get(op) or choose("an operation", op, OPS)
    if op not in runtime._ops:
        number, context = ffi.new("d0_op *"), runtime._context
        texts = [c_string(text) for text in (op.combine, op.identity, op.helpers)]
        context.call(core.d0_op_define, number, context.pointer, *texts)
        runtime._ops[op] = number[0]
    return runtime._ops[op]


def c_axis(axis: Axis, rank: int) -> int:
    if axis is None:
        return ALL_AXES
    if isinstance(axis, str):
        return int(choose("an axis", axis, {"rows": core.D0_AXIS_ROWS}))
    listed = [operator.index(one) for one in (axis if isinstance(axis, tuple) else (axis,))]
    axes = sorted(one + rank if one < 0 else one for one in listed)
    if axes == [0]:
        return int(core.D0_AXIS_0)
    if axes and axes == list(range(1, rank)):
        return int(core.D0_AXIS_ROWS)
    if axes == list(range(rank)):
        return ALL_AXES
    raise ValueError(
        f"a reduction goes over all axes, over axis 0, or over all the others (axis='rows'); "
        f"not over {axis} of {rank}"
    )

"""Optimisers' settings. One that is left out has PyTorch's default."""

from __future__ import annotations

import dataclasses
from typing import ClassVar, Union

from .._convert import sized
from .._errors import check
from .._native import CData, core, nn


@dataclasses.dataclass(frozen=True)
class SGD:
    learning_rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    nesterov: bool = False
    _method: ClassVar[int] = core.D0_SGD


@dataclasses.dataclass(frozen=True)
class Adam:
    learning_rate: float | None = None
    beta1: float | None = None
    beta2: float | None = None
    epsilon: float | None = None
    weight_decay: float | None = None
    _method: ClassVar[int] = core.D0_ADAM


class AdamW(Adam):
    _method = core.D0_ADAMW


Method = Union[SGD, Adam]


def c_method(method: Method) -> CData:
    if not isinstance(method, (SGD, Adam)):
        raise TypeError(f"expected SGD(...), Adam(...) or AdamW(...), not {method!r}")
    options = sized("d0_optimizer_options")
    check(nn.d0_optimizer_defaults(options, method._method))
    for name, value in dataclasses.asdict(method).items():
        if name == "nesterov":
            options.flags = core.D0_NESTEROV if value else 0
        elif value is not None:
            setattr(options, name, value)
    return options


def with_defaults(method: Method) -> Method:
    options = c_method(method)
    names = (field.name for field in dataclasses.fields(method) if field.name != "nesterov")
    return dataclasses.replace(method, **{name: getattr(options, name) for name in names})

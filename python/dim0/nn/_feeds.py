"""From a batch of any structure to the arrays of a model's inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._array import Array, pointer_of
from .._batches import Items, by_field
from .._convert import Shape, c_string
from .._creation import copy_to, lent_to, pack, ragged
from .._host import host_array
from .._native import CData, ffi
from .._runtime import Runtime
from ._graph import Input


def _by_name(found: dict[str, Any], tree: Any, path: str, names: Iterable[str]) -> None:
    if path in names:
        found[path] = tree
        return
    tree = by_field(tree, path) if isinstance(tree, Items) else tree
    if isinstance(tree, Items) or not any(name.startswith(f"{path}.") for name in names):
        return
    if isinstance(tree, (Mapping, list, tuple)):
        for key, one in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            _by_name(found, one, f"{path}.{key}", names)


def sort_out(batch: Any, names: Iterable[str]) -> dict[str, Any]:
    """The batch's value for each input that it has.

    A mapping goes by name, and what is nested in it by names with dots. A tuple or list has the
    remaining inputs in their order. Anything else is the first input.
    """
    batch = by_field(batch, "batch") if isinstance(batch, Items) else batch
    parts = batch if isinstance(batch, (list, tuple)) and not isinstance(batch, Items) else [batch]
    found: dict[str, Any] = {}
    for part in parts:
        for key, one in part.items() if isinstance(part, Mapping) else ():
            _by_name(found, one, str(key), names)
    unnamed = [part for part in parts if not isinstance(part, Mapping)]
    left = [name for name in names if name not in found]
    if len(unnamed) > len(left):
        raise ValueError(
            f"the batch has {len(unnamed)} parts without a name, for the inputs {left}; "
            "mark a list of items as dim0.Items"
        )
    return {**found, **dict(zip(left, unnamed))}


def is_one_batch(data: object) -> bool:
    """Rather than something that gives batches."""
    return isinstance(data, (Mapping, tuple, Items)) or hasattr(data, "shape")


def batch_of(inputs: tuple[Any, ...], named: Mapping[str, Any], names: list[str]) -> Any:
    """Of a call's arguments, which are the inputs, or else one whole batch."""
    for key in named:
        if not any(name == key or name.startswith(f"{key}.") for name in names):
            raise TypeError(f"the model has no input '{key}', only {names}")
    is_whole = len(inputs) == 1 and not named and isinstance(inputs[0], (tuple, Items))
    return inputs[0] if is_whole else (*inputs, named)


def row_shape(value: Any) -> Shape:
    """Items count as ragged, unless they are numbers."""
    if isinstance(value, Items):
        if value and np.ndim(value[0]) == 0:
            return ()
        return (None, *pack(value)[0].shape[1:])
    return tuple(value.shape if hasattr(value, "shape") else host_array(value)[0].shape)[1:]


def _feed(runtime: Runtime, value: Any, spec: Input, may_borrow: bool) -> Array:
    dtype = None if spec.is_integer else np.float32
    if isinstance(value, Array):
        return value if dtype is None or value.dtype == dtype else value.astype(dtype)
    if spec.is_ragged:
        with runtime.use():
            values, offsets = pack(value, dtype)
            return ragged(values if len(values) else values.astype(dtype or int), offsets=offsets)
    values, _ = host_array(value, dtype)
    return lent_to(runtime, values) if may_borrow else copy_to(runtime, values)


class Feeds:
    """A d0_batch, with all that it points to. Host values are copied, or if allowed borrowed."""

    def __init__(
        self,
        runtime: Runtime,
        values: Mapping[str, Any],
        inputs: Mapping[str, Input],
        may_borrow: bool = False,
    ) -> None:
        self.arrays: dict[str, Array] = {}
        for name, value in values.items():
            try:
                self.arrays[name] = _feed(runtime, value, inputs[name], may_borrow)
            except (TypeError, ValueError) as error:
                raise type(error)(f"input '{name}': {error}") from None
        self._listed = [
            (c_string(name), pointer_of(array, runtime, f"input '{name}'"))
            for name, array in self.arrays.items()
        ]
        self._feeds = ffi.new("d0_feed[]", self._listed)

    @property
    def batch(self) -> CData:
        return self._feeds, len(self._listed)

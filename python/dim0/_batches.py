"""Batches that keep their structure: nested lists, tuples and dicts, whose arrays share rows."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ._array import Array
from ._creation import asarray, ragged
from ._errors import ShapeError
from ._host import host_array


class Items(list[Any]):
    """Marks a list as the batch: it is split by item, and never inside one."""

    def __repr__(self) -> str:
        return f"Items({super().__repr__()})"


def is_array(value: object) -> bool:
    """Of rank 1 or more."""
    is_known = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    if not is_known:
        try:
            return not isinstance(value, bytes) and memoryview(value).ndim > 0  # type: ignore[arg-type]
        except TypeError:
            return False
    return len(_shape(value)) > 0


def _shape(value: Any) -> tuple[Any, ...]:
    return tuple(value.shape if hasattr(value, "shape") else host_array(value)[0].shape)


def _rebuilt(like: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(like, Mapping):
        return parts
    if isinstance(like, list):
        return list(parts.values())
    return type(like)(*parts.values()) if hasattr(like, "_fields") else tuple(parts.values())


def _branches(tree: Any) -> Mapping[Any, Any] | None:
    if isinstance(tree, Mapping):
        return tree
    is_branched = isinstance(tree, (list, tuple)) and not isinstance(tree, Items)
    return dict(enumerate(tree)) if is_branched else None


def _mapped(tree: Any, function: Callable[[Any, str], Any], path: str = "batch") -> Any:
    """The same structure, with `function` of each array and each Items."""
    branches = _branches(tree)
    if branches is not None:
        parts = {key: _mapped(one, function, f"{path}[{key!r}]") for key, one in branches.items()}
        return _rebuilt(tree, parts)
    return function(tree, path) if isinstance(tree, Items) or is_array(tree) else tree


def _count_rows(tree: Any) -> int:
    found: list[tuple[int, str]] = []

    def note(leaf: Any, path: str) -> None:
        found.append((len(leaf) if isinstance(leaf, Items) else _shape(leaf)[0], path))
        if found[-1][0] != found[0][0]:
            raise ShapeError(f"{found[0][1]} has {found[0][0]} rows, but {path} has {found[-1][0]}")

    _mapped(tree, note)
    if not found:
        raise ValueError("the batch has no array, and no list that is marked as dim0.Items")
    return found[0][0]


def _is_number(value: object) -> bool:
    return isinstance(value, (numbers.Real, np.bool_)) or getattr(value, "shape", None) == ()


def by_field(items: Items, path: str) -> Any:
    """Items that are dicts or tuples, as one of those with Items for each field."""
    if not items or not isinstance(items[0], (Mapping, tuple)):
        return items
    fields = [_branches(item) for item in items]
    for number, own in enumerate(fields):
        if own is None or fields[0] is None or own.keys() != fields[0].keys():
            raise ValueError(f"{path}: item {number} does not have the fields of item 0")
    columns = {key: Items(own[key] for own in fields if own) for key in fields[0] or ()}
    return _rebuilt(
        items[0], {key: by_field(one, f"{path}[{key!r}]") for key, one in columns.items()}
    )


def _place(leaf: Any, path: str) -> Any:
    if isinstance(leaf, Items):
        fields = by_field(leaf, path)
        if fields is not leaf:
            return _mapped(fields, _place, path)
    try:
        if not isinstance(leaf, Items):
            return asarray(leaf, shared=False)
        if leaf and all(_is_number(item) for item in leaf):
            return asarray([np.asarray(item) for item in leaf])
        return ragged(leaf) if all(is_array(one) or isinstance(one, list) for one in leaf) else leaf
    except (TypeError, ValueError) as error:
        raise type(error)(f"{path}: {error}") from None


def batch(tree: Any) -> Any:
    """The same structure with its arrays on the devices, where a launch cuts all at the same rows.

    Items become a ragged array, or a vector if they are numbers, or a dict or tuple of those if
    they are dicts or tuples. Anything else stays as it is.
    """
    _count_rows(tree)
    return _mapped(tree, _place)


def batches(tree: Any, rows: int) -> Iterator[Any]:
    """The same structure for each `rows` rows, or fewer at the end. Nothing is copied."""
    if rows < 1:
        raise ValueError(f"a batch has at least one row, not {rows}")

    def part(first: int) -> Any:
        def cut(leaf: Any, _: str) -> Any:
            if isinstance(leaf, Items):
                return Items(leaf[first : first + rows])
            can_be_cut = (
                isinstance(leaf, Array) or hasattr(leaf, "shape") and hasattr(leaf, "__getitem__")
            )
            return (leaf if can_be_cut else host_array(leaf)[0])[first : first + rows]

        return _mapped(tree, cut)

    return (part(first) for first in range(0, _count_rows(tree), rows))

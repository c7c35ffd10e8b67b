"""Data sets: rows that go to the devices once, and are taken in batches."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from .._array import Array, new_box
from .._batches import Items
from .._convert import Shape, c_data, c_path, c_shape, c_string, c_type, sized, string
from .._creation import pack
from .._files import File
from .._host import host_array
from .._native import NULL, CData, core, ffi, nn
from .._runtime import current_runtime
from ._owned import Owned, in_turn


class Dataset:
    """A field for each of a model's inputs, all with the same number of rows: docs/datasets.md.

    A field is an array, which must then stay as it is; a path, or a path and a key; or dim0.Items
    for a ragged input. `scaling` has a scale and a shift for some, each a number or one a channel.
    `grain` is the model's. Iterating gives the rest of the epoch, as dicts of arrays.
    """

    def __init__(
        self,
        fields: Mapping[str, Any],
        batch_rows: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        scaling: Mapping[str, tuple[Any, Any]] | None = None,
        grain: int = 0,
        stream: bool = False,
    ) -> None:
        for name in scaling or ():
            if name not in fields:
                raise ValueError(f"there is a scaling for '{name}', but no such field")
        self.runtime = current_runtime()
        self._lock = threading.RLock()
        self._row_shapes: dict[str, Shape] = {}
        options = sized(
            "d0_dataset_options",
            batch_rows=batch_rows,
            grain=grain,
            seed=seed,
            shuffle=shuffle,
            stream=stream,
        )
        self._create(options, fields, scaling or {})

    @in_turn
    def _create(
        self, options: CData, fields: Mapping[str, Any], scaling: Mapping[str, Any]
    ) -> None:
        kind = "d0_dataset", nn.d0_dataset_create, nn.d0_dataset_free
        self._own = Owned(self.runtime, *kind, self.runtime._context.pointer, options)
        for name, field in fields.items():
            function, shape, described = self._describe(field)
            self._row_shapes[name] = shape[1:]
            factors = self._scaling(*scaling[name]) if name in scaling else NULL
            self._own.call(function, self._own.pointer, c_string(name), *described, factors)

    def _scaling(self, scale: Any, shift: Any) -> CData:
        both = np.array(np.broadcast_arrays(np.ravel(scale), np.ravel(shift)), np.float32)
        self._own.kept.append(both)
        scales, shifts = (c_data(row, "float[]") for row in both)
        return sized("d0_scaling", channels=both.shape[1], scale=scales, shift=shifts)

    def _describe(self, field: Any) -> tuple[CData, Shape, tuple[CData, ...]]:
        stored = (field, None) if isinstance(field, (str, os.PathLike)) else field
        if isinstance(stored, tuple) and stored and isinstance(stored[0], (str, os.PathLike)):
            path, key = stored
            return (
                nn.d0_dataset_add_file,
                File(path).describe(key).shape,
                (c_path(path), c_string(key)),
            )
        if isinstance(field, Array):
            field = Items(field.tolist()) if field.is_ragged else field.numpy()
        if not isinstance(field, Items) or field and np.ndim(field[0]) == 0:
            values, _ = host_array(field)
            self._own.kept.append(c_data(values))
            described = c_type(values.dtype), c_shape(values.shape), self._own.kept[-1]
            return nn.d0_dataset_add_host, values.shape, described
        values, offsets = pack(field)
        self._own.kept.append(c_data(values))
        shape = (len(field), None, *values.shape[1:])
        layout = c_type(values.dtype), c_shape(shape), c_data(offsets, "int64_t[]")
        return nn.d0_dataset_add_ragged, shape, (*layout, self._own.kept[-1], values.nbytes)

    @property
    def rows(self) -> int:
        return int(self._own.ask(nn.d0_dataset_rows, self._own.pointer))

    def __len__(self) -> int:
        """The batches in an epoch."""
        return int(self._own.ask(nn.d0_dataset_batches, self._own.pointer))

    @property
    @in_turn
    def position(self) -> tuple[int, int]:
        """The next batch's epoch, and the rows of that epoch before it."""
        both = ffi.new("int64_t[2]")
        self._own.call(nn.d0_dataset_tell, both, both + 1, self._own.pointer)
        return both[0], both[1]

    @position.setter
    @in_turn
    def position(self, position: tuple[int, int]) -> None:
        self._own.call(nn.d0_dataset_seek, self._own.pointer, *position)

    def _next(self) -> CData:
        """Valid while the lock is held, and until the next call."""
        batch = ffi.new("d0_batch *")
        self._own.call(nn.d0_dataset_next, batch, self._own.pointer)
        return batch[0]

    def _copy_next(self) -> dict[str, Array]:
        batch, copies = self._next(), {}
        for feed in batch.feeds[0 : batch.count]:
            box = new_box()
            self._own.call(core.d0_array_place, box, feed.array, core.D0_SPLIT)
            copies[string(feed.name)] = Array._adopt(self.runtime, box)
        return copies

    @in_turn
    def _take(self) -> dict[str, Array]:
        return dict(self._own.ask(self._copy_next))

    def __iter__(self) -> Iterator[dict[str, Array]]:
        epoch = self.position[0]
        while self.rows and self.position[0] == epoch:
            yield self._take()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a data set belongs to its runtime; pickle its fields")

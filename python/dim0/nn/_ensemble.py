"""Ensembles: many separate sub-models in one gradient step."""

from __future__ import annotations

import dataclasses
import functools
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from .._convert import Host, PathLike, c_data, c_path, c_string, sized, string
from .._native import CData, core, ffi, nn
from .._runtime import current_runtime
from . import _tensors
from ._feeds import Feeds, sort_out
from ._graph import Node, node_pointer
from ._methods import Method, c_method
from ._model import Mode, c_mode
from ._owned import Owned, in_turn


@dataclasses.dataclass(frozen=True)
class Submodel:
    """`data` is a batch of all its inputs, which is copied. Many may have the same nodes."""

    output: Node
    loss: Node
    data: Any
    name: str | None = None


class _Rows:
    """What the shape of a sub-model's output follows from, for the next pass and for the latest."""

    def __init__(self, output: Node) -> None:
        self.output = output
        self.coming = self.latest = np.zeros(1, np.int64)

    def note(self, feeds: Feeds) -> None:
        for name, array in feeds.arrays.items():
            if self.output._items_of is None:
                self.coming = np.array([len(array)])
            elif name == self.output._items_of:
                self.coming = array.offsets


class Ensemble:
    """Sub-models whose losses are summed, each on one device: docs/ensembles.md.

    `shared` names layers or parameters that all have in common. `ensemble[i]` is a Member.
    """

    def __init__(
        self,
        submodels: Iterable[Submodel],
        method: Method,
        *,
        seed: int = 0,
        shared: Iterable[str] = (),
    ) -> None:
        self.runtime = current_runtime()
        self._lock = threading.RLock()
        self._create(
            list(submodels), method, seed, [shared] if isinstance(shared, str) else list(shared)
        )

    def _feeds(self, output: Node, batch: Any) -> Feeds:
        inputs = output.graph._inputs
        return Feeds(self.runtime, sort_out(batch, inputs), inputs)

    @in_turn
    def _create(
        self, submodels: list[Submodel], method: Method, seed: int, shared: list[str]
    ) -> None:
        nodes = [(node_pointer(one.output), node_pointer(one.loss)) for one in submodels]
        names = [c_string(one.name) for one in submodels]
        feeds = [self._feeds(one.output, one.data) for one in submodels]
        size = ffi.sizeof("d0_submodel")
        listed = [(size, name, *pair, data.batch) for name, pair, data in zip(names, nodes, feeds)]
        shared_names = [c_string(name) for name in shared]
        shared_list = ffi.new("char *[]", shared_names)
        options = sized(
            "d0_ensemble_options", seed=seed, shared=shared_list, shared_count=len(shared)
        )
        kind = "d0_ensemble", nn.d0_ensemble_create, nn.d0_ensemble_free
        described = ffi.new("d0_submodel[]", listed), len(listed), c_method(method), options
        self._own = Owned(self.runtime, *kind, self.runtime._context.pointer, *described)
        self._rows = [_Rows(one.output) for one in submodels]
        for rows, data in zip(self._rows, feeds):
            rows.note(data)
        self._changed = list(self._rows)

    def _call(self, function: CData, *arguments: CData) -> None:
        self._own.call(function, self._own.pointer, *arguments)

    def _pass(self, function: CData, *arguments: CData) -> None:
        while self._changed:
            rows = self._changed.pop()
            rows.latest = rows.coming
        self._call(function, *arguments)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> Member:
        return Member(self, range(len(self))[number])

    def __iter__(self) -> Iterator[Member]:
        return (self[number] for number in range(len(self)))

    @in_turn
    def forward(self, mode: Mode = "training") -> None:
        """Waits. A fault names its sub-model, and changes none."""
        self._pass(nn.d0_ensemble_forward, c_mode(mode))

    @in_turn
    def backward(self) -> None:
        self._call(nn.d0_ensemble_backward)

    @in_turn
    def update(self) -> None:
        self._call(nn.d0_ensemble_update)

    @in_turn
    def step(self) -> None:
        """All three, in training mode."""
        self._pass(nn.d0_ensemble_step)

    def loss(self) -> float:
        """The sum of the latest forward pass's losses."""
        return Member(self, core.D0_ALL_SUBMODELS).loss()

    @property
    def steps(self) -> int:
        return int(self._own.ask(nn.d0_ensemble_steps, self._own.pointer))

    @property
    def learning_rate(self) -> float:
        return float(self._own.ask(nn.d0_ensemble_learning_rate, self._own.pointer))

    @learning_rate.setter
    @in_turn
    def learning_rate(self, rate: float) -> None:
        self._call(nn.d0_ensemble_set_learning_rate, rate)

    @in_turn
    def save(self, path: PathLike, *, weights_only: bool = False) -> None:
        """With the optimiser, unless `weights_only`, but without the data."""
        function = nn.d0_ensemble_save_weights if weights_only else nn.d0_ensemble_save
        self._own.call(function, c_path(path), self._own.pointer)

    @in_turn
    def load(self, path: PathLike, *, weights_only: bool = False) -> None:
        function = nn.d0_ensemble_load_weights if weights_only else nn.d0_ensemble_load
        self._own.call(function, c_path(path), self._own.pointer)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an ensemble belongs to its runtime; use its save and load")


class Member:
    """One sub-model of an ensemble, between passes. Its tensors include the shared ones."""

    def __init__(self, ensemble: Ensemble, number: int) -> None:
        self._ensemble, self._own, self._lock = ensemble, ensemble._own, ensemble._lock
        self.number = number

    def _call(self, function: CData, *arguments: CData) -> None:
        self._own.call(function, self._own.pointer, self.number, *arguments)

    @in_turn
    def _info(self) -> CData:
        info = sized("d0_submodel_info")
        self._own.call(nn.d0_ensemble_describe, info, self._own.pointer, self.number)
        return info

    @property
    def name(self) -> str:
        return string(self._info().name)

    @property
    def device(self) -> int:
        return int(self._info().device)

    @property
    def stack(self) -> int | None:
        """Those of one number run together. None if it runs as a task, which is slower."""
        number = int(self._info().stack)
        return None if number < 0 else number

    @in_turn
    def loss(self) -> float:
        """That of the latest forward pass."""
        value = ffi.new("double *")
        self._own.call(nn.d0_ensemble_loss, value, self._own.pointer, self.number)
        return float(value[0])

    @in_turn
    def output(self) -> Any:
        """That of the latest forward pass: a NumPy array, or a list of them if it is ragged."""
        rows = self._ensemble._rows[self.number]
        shape = [extent for extent in rows.output.shape if extent is not None]
        values = np.empty((rows.latest[-1], *shape), np.float32)
        self._call(nn.d0_ensemble_read_output, c_data(values), values.nbytes)
        return np.split(values, rows.latest[1:-1]) if None in rows.output.shape else values

    @in_turn
    def set_data(self, batch: Any) -> None:
        """Replaces the inputs that the batch has. With all of them, the rows may change."""
        ensemble = self._ensemble
        rows = ensemble._rows[self.number]
        feeds = ensemble._feeds(rows.output, batch)
        self._call(nn.d0_ensemble_set_data, feeds.batch)
        rows.note(feeds)
        ensemble._changed.append(rows)

    @property
    @in_turn
    def tensors(self) -> list[_tensors.TensorInfo]:
        own, number = self._own, self.number
        return _tensors.list_tensors(
            own.ask(nn.d0_ensemble_tensor_count, own.pointer, number),
            lambda info, at: own.call(
                nn.d0_ensemble_describe_tensor, info, own.pointer, number, at
            ),
        )

    @in_turn
    def state_dict(self) -> dict[str, Host]:
        return _tensors.read_all(self.tensors, functools.partial(self._call, nn.d0_ensemble_read))

    @in_turn
    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        ready = _tensors.checked(state, self.tensors, strict)
        _tensors.write_all(ready, functools.partial(self._call, nn.d0_ensemble_write))

    @in_turn
    def gradients(self) -> dict[str, Host]:
        read = functools.partial(self._call, nn.d0_ensemble_read_gradient)
        return _tensors.read_all(_tensors.parameters(self.tensors), read)

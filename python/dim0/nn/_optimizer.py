"""Optimisers, and training by epochs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._convert import c_string, string
from .._errors import ArgumentError, UnsupportedError
from .._native import CData, ffi, nn
from . import _tensors
from ._dataset import Dataset
from ._feeds import is_one_batch
from ._methods import Method, c_method, with_defaults
from ._model import Metrics, Model
from ._owned import Owned, in_turn


class Optimizer:
    """Updates all of a model's parameters, by SGD(...), Adam(...) or AdamW(...)."""

    def __init__(self, model: Model, method: Method) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"expected a dim0.nn.Model, not {type(model).__name__}")
        frozen = model._origin.frozen
        if frozen:
            raise UnsupportedError(f"dim0 trains all parameters, but {frozen[0]} is frozen")
        model._origin.refuse_mixed_modes()
        self.__setstate__((model, with_defaults(method), None))

    def __setstate__(self, state: tuple[Model, Method, Mapping[str, Any] | None]) -> None:
        self.model, self.method, self._first_state = state
        self._lock = self.model._lock
        self._made: Owned | None = None

    @in_turn
    def __getstate__(self) -> tuple[Any, ...]:
        return self.model, self.method, self.state_dict() if self._made else self._first_state

    @property
    def _own(self) -> Owned:
        """Made at its first use, as its model is."""
        if self._made is None:
            kind = "d0_optimizer", nn.d0_optimizer_create, nn.d0_optimizer_free
            model = self.model._own
            made = Owned(model.runtime, *kind, model.pointer, c_method(self.method))
            if self._first_state is not None:
                self._load(made, self._first_state, strict=False)
            self._made, self._first_state = made, None
        return self._made

    def _call(self, function: CData, *arguments: CData) -> None:
        self._own.call(function, self._own.pointer, *arguments)

    @in_turn
    def step(self) -> None:
        """Queues an update from the model's gradients."""
        self._call(nn.d0_optimizer_step)

    @in_turn
    def train_step(self, batch: Any) -> None:
        """Queues a forward pass, a backward pass and an update. A Dataset gives its next batch."""
        if isinstance(batch, Dataset):
            with self.model._using(batch):
                self._call(nn.d0_optimizer_train_step, batch._next())
        else:
            feeds = self.model._take(batch)
            self._call(nn.d0_optimizer_train_step, feeds.batch)

    def _train_epoch(self, data: Iterable[Any]) -> Metrics:
        is_fresh, batches = True, iter(data)
        if isinstance(data, Dataset):
            epoch, row = data.position
            # A checkpoint from within an epoch has that epoch's metrics so far.
            is_fresh, batches = (
                row == 0,
                iter(lambda: data if data.position[0] == epoch else None, None),
            )
        if is_fresh and self.model._made:
            self.model.reset_metrics()
        count = 0
        for batch in batches:
            self.train_step(batch)
            count += 1
        if count == 0:
            raise ValueError("there is no batch to train on")
        return self.model.metrics()

    def fit(self, data: Iterable[Any], epochs: int = 1) -> list[Metrics]:
        """Trains on a Dataset, or on anything that gives batches. Returns each epoch's metrics."""
        if is_one_batch(data):
            raise TypeError("fit takes a Dataset or batches; for one batch, there is train_step")
        if epochs > 1 and isinstance(data, Iterator):
            raise TypeError("an iterator lasts for one epoch; make it a list")
        return [self._train_epoch(data) for _ in range(epochs)]

    @property
    @in_turn
    def learning_rate(self) -> float:
        if self._made is None:
            return float((self._first_state or vars(self.method))["learning_rate"])
        return float(self._own.ask(nn.d0_optimizer_learning_rate, self._own.pointer))

    @learning_rate.setter
    @in_turn
    def learning_rate(self, rate: float) -> None:
        if self._made is None:
            self._first_state = {
                "steps": 0,
                "moments": {},
                **(self._first_state or {}),
                "learning_rate": rate,
            }
        else:
            self._call(nn.d0_optimizer_set_learning_rate, rate)

    @property
    @in_turn
    def steps(self) -> int:
        """Waits, and counts those that took effect."""
        if self._made is None:
            return int((self._first_state or {}).get("steps", 0))
        count = ffi.new("int64_t *")
        self._own.call(nn.d0_optimizer_steps, count, self._own.pointer)
        return int(count[0])

    @staticmethod
    def _moment_names(own: Owned) -> list[str]:
        names: list[str] = []
        while name := own.ask(nn.d0_optimizer_moment_name, own.pointer, len(names)):
            names.append(string(name))
        return names

    @staticmethod
    def _transfer(
        own: Owned, function: CData, moment: str, tensor: CData, data: CData, size: int
    ) -> None:
        own.call(function, own.pointer, tensor, c_string(moment), data, size)

    @in_turn
    def state_dict(self) -> dict[str, Any]:
        """Its "steps", "learning_rate" and "moments", which has for each a dict by parameter."""
        own, parameters = self._own, _tensors.parameters(self.model.tensors)
        moments = {
            name: _tensors.read_all(
                parameters, functools.partial(self._transfer, own, nn.d0_optimizer_read, name)
            )
            for name in self._moment_names(own)
        }
        return {"steps": self.steps, "learning_rate": self.learning_rate, "moments": moments}

    def _load(self, own: Owned, state: Mapping[str, Any], strict: bool) -> None:
        model, names, given = self.model, self._moment_names(own), state["moments"]
        if strict and set(given) != set(names):
            raise ArgumentError(f"the optimiser keeps {names}, but the state has {list(given)}")
        if state["steps"] < 0:
            raise ArgumentError(f"the state has {state['steps']} steps")
        parameters = _tensors.parameters(model.tensors)
        ready = {
            name: model._checked(model._own, given[name], parameters, strict) for name in given
        }
        own.call(nn.d0_optimizer_set_learning_rate, own.pointer, state["learning_rate"])
        own.call(nn.d0_optimizer_set_steps, own.pointer, state["steps"])
        for name, values in ready.items():
            _tensors.write_all(
                values, functools.partial(self._transfer, own, nn.d0_optimizer_write, name)
            )

    @in_turn
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._load(self._own, state, strict=True)

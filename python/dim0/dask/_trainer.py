"""Training on one worker, which keeps the model, the optimiser and the data between calls."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

import dask
from distributed import Client

from .._convert import PathLike
from ..nn import Dataset, Metrics, Model, Optimizer
from ..nn._methods import Method, c_method


class _Resident:
    """The actor."""

    def __init__(
        self, model: bytes, method: Method, sets: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self._model: Model = pickle.loads(model)
        self._optimizer = Optimizer(self._model, method)
        self._sets = {
            name: Dataset(fields, grain=self._model.grain, **options)
            for name, fields in sets.items()
        }

    def fit(self, epochs: int, learning_rate: float | None) -> list[Metrics]:
        if learning_rate is not None:
            self._optimizer.learning_rate = learning_rate
        return self._optimizer.fit(self._sets["training"], epochs)

    def evaluate(self) -> Metrics:
        return self._model.evaluate(self._sets.get("validation", self._sets["training"]))

    def model(self) -> bytes:
        return pickle.dumps(self._model)

    def save(self, path: PathLike) -> None:
        self._model.save(path, self._optimizer, self._sets["training"])

    def load(self, path: PathLike) -> None:
        self._model.load(path, self._optimizer, self._sets["training"])


class Trainer:
    """Trains a copy of `model` on one worker: `worker`, or any. Its data goes there once.

    `data` and `validation` have the fields of a dim0.nn.Dataset, or Dask arrays for those, and
    `options` are such a data set's. If the worker is lost, so is all but a checkpoint.
    """

    def __init__(
        self,
        client: Client,
        model: Model,
        method: Method,
        data: Mapping[str, Any],
        batch_rows: int,
        *,
        validation: Mapping[str, Any] | None = None,
        worker: str | None = None,
        **options: Any,
    ) -> None:
        c_method(method)
        given = (
            {"training": data}
            if validation is None
            else {"training": data, "validation": validation}
        )
        sets = {
            name: {key: dask.delayed(one, traverse=False) for key, one in fields.items()}
            for name, fields in given.items()
        }
        gathered = client.compute(
            dask.delayed(sets), workers=worker, allow_other_workers=bool(worker)
        )
        described = pickle.dumps(model), method, gathered, {"batch_rows": batch_rows, **options}
        self._actor = client.submit(_Resident, *described, actor=True, workers=worker).result()

    def fit(self, epochs: int = 1, *, learning_rate: float | None = None) -> list[Metrics]:
        """So many more epochs."""
        return list(self._actor.fit(epochs, learning_rate).result())

    def evaluate(self) -> Metrics:
        """On the validation data, or else on the training data."""
        metrics: Metrics = self._actor.evaluate().result()
        return metrics

    def model(self) -> Model:
        """A copy, with the weights so far."""
        model: Model = pickle.loads(self._actor.model().result())
        return model

    def save(self, path: PathLike) -> None:
        """A checkpoint, at the worker's `path`."""
        self._actor.save(path).result()

    def load(self, path: PathLike) -> None:
        self._actor.load(path).result()

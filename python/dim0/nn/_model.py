"""Models: a graph with its tensors."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from .._array import Array, new_box, pointer_of
from .._convert import Host, PathLike, Shape, c_path, c_string, choose, sized
from .._creation import on_runtime, zeros_on
from .._errors import StateError, UnsupportedError
from .._native import NULL, CData, core, ffi, nn
from .._runtime import Runtime, chosen, current_runtime, from_struct
from . import _tensors
from ._dataset import Dataset
from ._feeds import Feeds, batch_of, is_one_batch, row_shape, sort_out
from ._graph import Node, node_pointer
from ._owned import Owned, in_turn
from ._tensors import TensorInfo

if TYPE_CHECKING:
    from ._optimizer import Optimizer

Mode = Literal["training", "evaluation", "inference"]
_MODES = {
    "training": core.D0_TRAINING,
    "evaluation": core.D0_EVALUATION,
    "inference": core.D0_INFERENCE,
}


def c_mode(mode: Mode) -> int:
    return int(choose("mode", mode, _MODES))


@dataclasses.dataclass(frozen=True)
class Metrics:
    """Means over so many rows. The accuracy is NaN without labels."""

    rows: int
    loss: float
    accuracy: float


class Plan(Protocol):
    """A network whose graph waits for the shapes of its inputs."""

    @property
    def names(self) -> list[str]: ...

    def build(self, shapes: Mapping[str, Shape]) -> tuple[Node, Node | None]: ...


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a model must remember of the PyTorch module that it was made from."""

    tensors: tuple[str, ...] = ()  # those that the model does not need too
    frozen: tuple[str, ...] = ()  # parameters
    evaluating: tuple[str, ...] = ()  # parts that were in evaluation, while the whole was not

    def refuse_mixed_modes(self) -> None:
        if self.evaluating:
            raise UnsupportedError(
                f"dim0 trains a model as a whole, but {self.evaluating[0]} is in evaluation"
            )


class Model:
    """The layers that `output` and `loss` need, with tensors that follow from `seed`.

    It takes devices at its first use: those of the `with` block that it was made in, or else the
    current ones. So it can be made, and unpickled, where there are none. With `grain` above 0, no
    bit depends on the number of like devices.

    A batch is a mapping by input name, a tuple in the inputs' order, or the first input alone.
    """

    def __init__(
        self, output: Node, loss: Node | None = None, *, seed: int = 0, grain: int = 0
    ) -> None:
        for node in (output,) if loss is None else (output, loss):
            node_pointer(node)
        self.__setstate__(((output, loss), seed, grain, {}, Origin()))

    @classmethod
    def _planned(
        cls, plan: Plan, seed: int, grain: int, state: dict[str, Host], origin: Origin
    ) -> Model:
        self = cls.__new__(cls)
        self.__setstate__((plan, seed, grain, state, origin))
        return self

    def __setstate__(self, state: tuple[Any, int, int, dict[str, Host], Origin]) -> None:
        self._outline, self.seed, self.grain, self._first_state, self._origin = state
        self._lock = threading.RLock()
        self._runtime = chosen.get()
        self._made: Owned | None = None
        self._feeds: Feeds | None = None

    @in_turn
    def __getstate__(self) -> tuple[Any, ...]:
        state = self.state_dict() if self._made else self._first_state
        return self._outline, self.seed, self.grain, state, self._origin

    # ---- Coming into being ----

    def _meet(self, shapes: Mapping[str, Shape]) -> None:
        if not isinstance(self._outline, tuple):
            self._outline = self._outline.build(shapes)

    @property
    def _nodes(self) -> tuple[Node, Node | None]:
        if not isinstance(self._outline, tuple):
            raise StateError(
                "the model has yet to learn its inputs' shapes, from an example or a batch"
            )
        return self._outline

    @property
    def input_names(self) -> list[str]:
        """In their order."""
        is_built = isinstance(self._outline, tuple)
        return list(self._nodes[0].graph._inputs if is_built else self._outline.names)

    @property
    def _own(self) -> Owned:
        if self._made is None:
            nodes = [NULL if node is None else node._pointer for node in self._nodes]
            runtime = self._runtime or current_runtime()
            options = sized("d0_model_options", seed=self.seed, grain=self.grain)
            kind = "d0_model", nn.d0_model_create, nn.d0_model_free
            made = Owned(runtime, *kind, runtime._context.pointer, *nodes, options)
            self._listed = _tensors.list_tensors(
                made.ask(nn.d0_model_tensor_count, made.pointer),
                lambda info, number: made.call(nn.d0_model_describe, info, made.pointer, number),
            )
            self._write(made, nn.d0_model_write, self._first_state, self._listed, strict=False)
            self._made, self._first_state = made, {}
        return self._made

    def _call(self, function: CData, *arguments: CData) -> None:
        self._own.call(function, self._own.pointer, *arguments)

    def _array(self, function: CData, *arguments: CData) -> Array:
        box = new_box()
        self._own.call(function, box, self._own.pointer, *arguments)
        return Array._adopt(self._own.runtime, box)

    def _take(self, batch: Any, may_borrow: bool = False) -> Feeds:
        values = sort_out(batch, self.input_names)
        if not isinstance(self._outline, tuple):
            self._meet({name: row_shape(value) for name, value in values.items()})
        if self._made is None and self._runtime is None:
            arrays = (value for value in values.values() if isinstance(value, Array))
            self._runtime = next((array.runtime for array in arrays), None)
        return Feeds(self._own.runtime, values, self._nodes[0].graph._inputs, may_borrow)

    @contextlib.contextmanager
    def _using(self, dataset: Dataset | None) -> Iterator[CData]:
        if dataset is None:
            yield NULL
            return
        if not isinstance(dataset, Dataset):
            raise TypeError(f"expected a dim0.nn.Dataset, not {type(dataset).__name__}")
        self._meet(dataset._row_shapes)
        if self._made is None:
            self._runtime = self._runtime or dataset.runtime
        if dataset.runtime is not self._own.runtime:
            raise ValueError("the data set belongs to another runtime than the model")
        with dataset._lock:
            yield dataset._own.pointer

    @property
    @in_turn
    def runtime(self) -> Runtime:
        return self._own.runtime

    # ---- Passes ----

    def _pass_mode(self, mode: Mode) -> int:
        if mode == "training":
            self._origin.refuse_mixed_modes()
        return c_mode(mode)

    @in_turn
    def forward(self, batch: Any, mode: Mode = "training") -> None:
        """Queues the output and, if the batch has the inputs for it, the loss."""
        feeds = self._take(batch)
        self._call(nn.d0_model_forward, feeds.batch, self._pass_mode(mode))
        self._feeds = feeds

    @in_turn
    def __call__(self, /, *inputs: Any, **named: Any) -> Array:
        """The output in inference, for a batch, or for the inputs in their order or by name."""
        self.forward(batch_of(inputs, named, self.input_names), "inference")
        return self.output()

    @in_turn
    def output(self) -> Array:
        """That of the latest forward pass."""
        return self._array(nn.d0_model_output)

    @in_turn
    def loss(self) -> float:
        """Waits for that of the latest forward pass: the mean over its rows."""
        value = ffi.new("double *")
        self._own.call(nn.d0_model_loss, value, self._own.pointer)
        return float(value[0])

    @in_turn
    def backward(
        self,
        output_gradient: Any = None,
        *,
        input_gradients: bool = False,
        accumulate: bool = False,
    ) -> None:
        """Queues the gradients, of the loss or from a given gradient of the output."""
        options = sized(
            "d0_backward_options", input_gradients=input_gradients, accumulate=accumulate
        )
        if output_gradient is not None:
            start = on_runtime(self._own.runtime, output_gradient, np.float32)
            options.output_gradient = pointer_of(start, self._own.runtime, "the output's gradient")
        self._call(nn.d0_model_backward, options)

    @in_turn
    def input_gradient(self, name: str) -> Array:
        return self._array(nn.d0_model_input_gradient, c_string(name))

    @in_turn
    def metrics(self, mode: Mode = "training") -> Metrics:
        """Waits, and sums up the passes with a loss since the last reset."""
        found = sized("d0_metrics")
        self._own.call(nn.d0_model_metrics, found, self._own.pointer, c_mode(mode))
        return from_struct(Metrics, found)

    @in_turn
    def reset_metrics(self, mode: Mode = "training") -> None:
        self._call(nn.d0_model_reset_metrics, c_mode(mode))

    def evaluate(self, data: Iterable[Any]) -> Metrics:
        """On all rows of a Dataset, or on anything that gives batches."""
        if isinstance(data, Dataset):
            return self._evaluate(data)
        if is_one_batch(data):
            raise TypeError("evaluate takes a Dataset or batches; put one batch in a list")
        count = 0
        for count, batch in enumerate(data, 1):
            if count == 1 and self._made:
                self.reset_metrics("evaluation")
            self.forward(batch, "evaluation")
        if count == 0:
            raise ValueError("there is no batch to evaluate")
        self.loss()  # which refuses a batch without targets
        return self.metrics("evaluation")

    @in_turn
    def _evaluate(self, dataset: Dataset) -> Metrics:
        found = sized("d0_metrics")
        with self._using(dataset) as rows:
            self._own.call(nn.d0_model_evaluate, found, self._own.pointer, rows)
        return from_struct(Metrics, found)

    @in_turn
    def predict(self, dataset: Dataset) -> Array:
        """The outputs of all rows, in their stored order."""
        with self._using(dataset) as rows:
            return self._array(nn.d0_model_predict, rows)

    @in_turn
    def check_gradients(
        self,
        batch: Any,
        mode: Mode = "training",
        *,
        step: float = 0,
        tolerance: float = 0,
        probes: int = 0,
    ) -> None:
        """Raises FaultError where the backward pass differs from finite differences."""
        feeds = self._take(batch)
        options = sized("d0_check_options", step=step, tolerance=tolerance, probes=probes)
        self._call(nn.d0_model_check_gradients, feeds.batch, self._pass_mode(mode), options)

    # ---- Per-sample gradients ----

    @in_turn
    def sample_gradients(
        self, batch: Any, mode: Mode = "evaluation", *, out: Array | None = None
    ) -> Array:
        """For each row, the gradient of its loss: every parameter flat, from its `column` on.

        To stream them to a file, pass a Writer's array as `out`.
        """
        feeds, own = self._take(batch, may_borrow=True), self._own
        if out is None:
            rows = next((len(array) for array in feeds.arrays.values() if array.ndim), 0)
            out = zeros_on(own.runtime, (rows, self.parameter_count), np.dtype(np.float32))
        target = pointer_of(out, own.runtime, "'out'")
        own.call(
            nn.d0_model_sample_gradients, target, own.pointer, feeds.batch, self._pass_mode(mode)
        )
        return out

    @in_turn
    def sample_norms(self, batch: Any, mode: Mode = "evaluation") -> Array:
        """The Euclidean norm of each such row, which is never formed."""
        feeds = self._take(batch, may_borrow=True)
        return self._array(nn.d0_model_sample_norms, feeds.batch, self._pass_mode(mode))

    # ---- Tensors ----

    @property
    @in_turn
    def tensors(self) -> list[TensorInfo]:
        """Parameters and statistics. A tied weight counts once."""
        assert self._own
        return list(self._listed)

    @property
    @in_turn
    def parameter_count(self) -> int:
        """The elements of all parameters."""
        return int(self._own.ask(nn.d0_model_parameter_count, self._own.pointer))

    def _checked(
        self, own: Owned, state: Mapping[str, Any], tensors: list[TensorInfo], strict: bool
    ) -> dict[str, Host]:
        def find(name: str) -> TensorInfo | None:
            number = own.ask(nn.d0_model_find_tensor, own.pointer, c_string(name))
            return self._listed[number] if number >= 0 and self._listed[number] in tensors else None

        return _tensors.checked(state, tensors, strict, find)

    def _write(
        self,
        own: Owned,
        function: CData,
        state: Mapping[str, Any],
        tensors: list[TensorInfo],
        strict: bool,
    ) -> None:
        ready = self._checked(own, state, tensors, strict)
        _tensors.write_all(ready, functools.partial(own.call, function, own.pointer))

    @in_turn
    def state_dict(self) -> dict[str, Host]:
        """Copies of the tensors."""
        if not isinstance(self._outline, tuple):
            return {name: values.copy() for name, values in self._first_state.items()}
        return _tensors.read_all(self.tensors, functools.partial(self._call, nn.d0_model_read))

    @in_turn
    def load_state_dict(self, state: Mapping[str, Any], *, strict: bool = True) -> None:
        """Changes all or nothing. Unless `strict`, names may be missing or unknown."""
        if not isinstance(self._outline, tuple):
            first = self._first_state
            tensors = [TensorInfo(name, one.dtype, one.shape, None) for name, one in first.items()]
            ready = _tensors.checked(state, tensors, strict)
            self._first_state = {**first, **{name: one.copy() for name, one in ready.items()}}
            return
        own = self._own
        needed = {
            name: values
            for name, values in state.items()
            if name not in self._origin.tensors
            or own.ask(nn.d0_model_find_tensor, own.pointer, c_string(name)) >= 0
        }
        self._write(own, nn.d0_model_write, needed, self.tensors, strict)

    @in_turn
    def gradients(self) -> dict[str, Host]:
        """Copies of the parameters' gradients."""
        read = functools.partial(self._call, nn.d0_model_read_gradient)
        return _tensors.read_all(_tensors.parameters(self.tensors), read)

    @in_turn
    def set_gradients(self, gradients: Mapping[str, Any]) -> None:
        """Replaces all of them, such as after clipping."""
        self._write(
            self._own,
            nn.d0_model_write_gradient,
            gradients,
            _tensors.parameters(self.tensors),
            True,
        )

    # ---- Checkpoints ----

    def _checkpoint(
        self, function: CData, path: PathLike, optimizer: Optimizer | None, dataset: Dataset | None
    ) -> None:
        if optimizer is not None and getattr(optimizer, "model", None) is not self:
            raise ValueError("that is no optimiser of this model")
        with self._using(dataset) as rows:
            state = NULL if optimizer is None else optimizer._own.pointer
            self._own.call(function, c_path(path), self._own.pointer, state, rows)

    @in_turn
    def save(
        self, path: PathLike, optimizer: Optimizer | None = None, dataset: Dataset | None = None
    ) -> None:
        """A checkpoint; without the other two, a PyTorch state_dict in safetensors."""
        self._checkpoint(nn.d0_checkpoint_save, path, optimizer, dataset)

    @in_turn
    def load(
        self, path: PathLike, optimizer: Optimizer | None = None, dataset: Dataset | None = None
    ) -> None:
        """Restores what is given, so that training goes on as if it had not stopped."""
        self._checkpoint(nn.d0_checkpoint_load, path, optimizer, dataset)

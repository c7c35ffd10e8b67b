"""dim0's models and kernels inside a PyTorch step."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from .._arguments import out, shared, split
from .._array import Array
from .._convert import ShapeLike, as_shape
from .._creation import array, zeros
from .._errors import StateError
from .._host import host_array
from .._kernel import Kernel
from ..nn import Model
from ..nn._feeds import batch_of, sort_out
from ..nn._layers import OwnForm

Backward = Callable[[torch.Tensor], Sequence[Any]]


class _Bridge(torch.autograd.Function):
    """`forward` gives the output, and the function from its gradient to those of the tensors."""

    @staticmethod
    def forward(
        context: Any, forward: Callable[[], tuple[Any, Backward]], *tensors: torch.Tensor
    ) -> torch.Tensor:
        output, context.go_back = forward()
        context.likes = [(tensor.dtype, tensor.device) for tensor in tensors]
        return torch.from_numpy(output).to(tensors[0].device)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        found = zip(context.go_back(gradient), context.likes)
        return None, *(
            None if one is None else torch.as_tensor(one).to(dtype=dtype, device=device)
            for one, (dtype, device) in found
        )


def _values(tensor: torch.Tensor) -> Any:
    return host_array(tensor)[0]


class _Pass:
    """A model's forward pass, which keeps the model to itself until its backward pass."""

    def __init__(self, model: Model, inputs: dict[str, bool], parameters: list[str]) -> None:
        self.model: Model | None = model
        self.inputs, self.parameters = inputs, parameters

    def __call__(self, gradient: torch.Tensor) -> list[Any]:
        if self.model is None:
            raise StateError("a dim0 model has one backward pass for each forward pass")
        model, self.model = self.model, None
        model.backward(_values(gradient), input_gradients=any(self.inputs.values()))
        own = model.gradients()
        return [
            *(
                model.input_gradient(name).numpy() if is_wanted else None
                for name, is_wanted in self.inputs.items()
            ),
            *(own[name] for name in self.parameters),
        ]


class Layer(torch.nn.Module):
    """A dim0 model as a module. Its parameters and buffers start as copies of the model's.

    They are PyTorch's to train, and go to the devices at each call; `model` stays as it is.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self._copies: list[tuple[Model, Callable[[], _Pass | None] | None]] = []
        self._names = [tensor.name for tensor in model.tensors]
        self._trained = [tensor.name for tensor in model.tensors if tensor.column is not None]
        for name, values in model.state_dict().items():
            owner, own = self._place_of(name)
            if name in self._trained:
                is_trained = name not in model._origin.frozen
                owner.register_parameter(
                    own, torch.nn.Parameter(torch.from_numpy(values), is_trained)
                )
            else:
                owner.register_buffer(own, torch.from_numpy(values))

    def _place_of(self, name: str) -> tuple[torch.nn.Module, str]:
        owner: torch.nn.Module = self
        *path, own = name.split(".")
        for step in path:
            if step not in owner._modules:
                owner.add_module(step, torch.nn.Module())
            owner = owner.get_submodule(step)
        return owner, own

    def _free_copy(self) -> int:
        """A module may be called again before the backward pass of an earlier call."""
        for number, (_, user) in enumerate(self._copies):
            latest = user() if user else None
            if latest is None or latest.model is None:
                return number
        original = self._model
        with original.runtime.use():
            seed = (original.seed + len(self._copies)) % 2**64
            self._copies.append((Model(original._nodes[0], seed=seed, grain=original.grain), None))
        return len(self._copies) - 1

    def forward(self, *inputs: torch.Tensor, **named: torch.Tensor) -> torch.Tensor:
        """The model's inputs, in their order or by name."""
        if self.training:
            self._model._origin.refuse_mixed_modes()
        names = self._model.input_names
        given = sort_out(batch_of(inputs, named, names), names)
        state = {name: getattr(*self._place_of(name)) for name in self._names}
        number = self._free_copy()
        model = self._copies[number][0]
        used = [tensor.name for tensor in model.tensors]
        trained = [name for name in self._trained if name in used]
        go_back = _Pass(model, {name: one.requires_grad for name, one in given.items()}, trained)
        self._copies[number] = model, weakref.ref(go_back)

        def forward() -> tuple[Any, Backward]:
            model.load_state_dict({name: _values(state[name]) for name in used})
            batch = {name: _values(tensor) for name, tensor in given.items()}
            model.forward(batch, "training" if self.training else "evaluation")
            output = model.output().numpy()
            if self.training and len(trained) < len(used):
                for name, values in model.state_dict().items():
                    if name not in trained:
                        state[name].copy_(torch.from_numpy(values))
            return output, go_back

        result: torch.Tensor = _Bridge.apply(
            forward, *given.values(), *(state[name] for name in trained)
        )
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_copies": []}


@dataclasses.dataclass(frozen=True)
class Function:
    """A forward and a backward kernel, as a differentiable function of tensors by name.

    `forward` writes `y`. `backward` also sees `y` and `d_y`, and writes `d_NAME` for each float
    tensor; for one that is broadcast or `shared`, this element's or row's share. In the element
    form the tensors broadcast. In a row form, the rows of `y` have `shape`, or the first tensor's.
    """

    forward: str
    backward: str
    form: OwnForm = "element"
    helpers: str | None = None
    shape: ShapeLike | None = None
    shared: Sequence[str] = ()

    def _shapes(self, tensors: dict[str, torch.Tensor]) -> tuple[tuple[int, ...], dict[str, Any]]:
        """That of `y`, and those of the gradients as the kernel writes them."""
        own = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        if self.form == "element":
            whole = np.broadcast_shapes(*own.values())
            return whole, dict.fromkeys(own, whole)
        first = next(shape for name, shape in own.items() if name not in self.shared)
        shapes = {
            name: first[:1] + one if name in self.shared else one for name, one in own.items()
        }
        return first if self.shape is None else first[:1] + as_shape(self.shape), shapes

    def _bound(self, name: str, tensor: torch.Tensor) -> Any:
        if self.form == "element":
            return array(_values(tensor))
        return (shared if name in self.shared else split)(array(_values(tensor)))

    def __call__(self, **arguments: Any) -> torch.Tensor:
        tensors = {name: one for name, one in arguments.items() if isinstance(one, torch.Tensor)}
        if not any(name not in self.shared for name in tensors):
            raise TypeError("the function needs a tensor that is not shared, given by name")
        shape, gradient_shapes = self._shapes(tensors)
        bound = {**arguments, **{name: self._bound(name, one) for name, one in tensors.items()}}
        dtype = (
            np.float64
            if any(one.dtype == torch.float64 for one in tensors.values())
            else np.float32
        )
        y = zeros(shape, dtype)

        def go_back(d_y: torch.Tensor) -> list[Any]:
            with y.runtime.use():
                floats = [name for name, one in tensors.items() if one.is_floating_point()]
                shares: dict[str, Array] = {
                    name: zeros(gradient_shapes[name], dtype) for name in floats
                }
                outputs = {f"d_{name}": out(one) for name, one in shares.items()}
                seen = {"y": split(y), "d_y": split(array(_values(d_y), dtype))}
                Kernel(self.backward, self.form, self.helpers)(bound, seen, outputs)
            return [
                torch.from_numpy(shares[name].numpy()).sum_to_size(one.shape)
                if name in shares
                else None
                for name, one in tensors.items()
            ]

        def forward() -> tuple[Any, Backward]:
            Kernel(self.forward, self.form, self.helpers)(bound, {"y": out(y)})
            return y.numpy(), go_back

        result: torch.Tensor = _Bridge.apply(forward, *tensors.values())
        return result

"""As much of the built libraries as the comparisons need, through ctypes."""

import ctypes as C
import os
from pathlib import Path

import numpy as np
import torch

BUILD = Path(os.environ["abs_top_builddir"])  # noqa: SIM112 (Automake's name)
LIBRARY = C.CDLL(str(BUILD / ".libs/libdim0-nn.so"))
LIBRARY.d0_error_message.restype = C.c_char_p
for counter in LIBRARY.d0_model_tensor_count, LIBRARY.d0_model_parameter_count:
    counter.restype = C.c_int64

I64, F32 = 8, 10
SPLIT = 1
TRAINING, EVALUATION = 1, 2
SGD, ADAM, ADAMW = 1, 2, 3
NO_BIAS, REUSE = 1, 2
KERNEL_SHAPES = {"cpu": 1, "gpu": 2}


def struct(**fields):
    return type("struct", (C.Structure,), {"_fields_": list(fields.items())})


def sized(kind, **values):
    return kind(size=C.sizeof(kind), **values)


Pair = C.c_int64 * 2
Shape = struct(rank=C.c_int, dims=C.c_int64 * 8)
Window = struct(size=Pair, stride=Pair, padding=Pair)
Feed = struct(name=C.c_char_p, array=C.c_void_p)
Batch = struct(feeds=C.POINTER(Feed), count=C.c_size_t)
Options = struct(size=C.c_size_t, devices=C.c_char_p, memory_limit=C.c_uint64, kernel_shape=C.c_int)
LayerOptions = struct(
    size=C.c_size_t, flags=C.c_uint64, weight=C.c_char_p, epsilon=C.c_double, momentum=C.c_double
)
ModelOptions = struct(size=C.c_size_t, seed=C.c_uint64, grain=C.c_int64)
BackwardOptions = struct(size=C.c_size_t, output_gradient=C.c_void_p, input_gradients=C.c_bool)
TensorInfo = struct(size=C.c_size_t, name=C.c_char_p, type=C.c_int, shape=Shape, column=C.c_int64)
OptimizerOptions = struct(
    size=C.c_size_t,
    method=C.c_int,
    flags=C.c_uint32,
    **dict.fromkeys(
        ["learning_rate", "weight_decay", "momentum", "beta1", "beta2", "epsilon"], C.c_double
    ),
)
LIBRARY.d0_array_shape.restype = Shape


class Refusal(Exception):
    pass


def to_c(value):
    if isinstance(value, (str, Path)):
        return str(value).encode()
    if isinstance(value, np.ndarray):
        return C.c_void_p(value.ctypes.data)
    return {int: C.c_int64, float: C.c_double}.get(type(value), lambda same: same)(value)


def call(name, *arguments):
    if getattr(LIBRARY, name)(*map(to_c, arguments)):
        raise Refusal(LIBRARY.d0_error_message().decode())


def make(name, *arguments):
    handle = C.c_void_p()
    call(name, C.byref(handle), *arguments)
    return handle


def free(kind, handle):
    getattr(LIBRARY, f"d0_{kind}_free")(C.byref(handle))


def shape_of(dims):
    return Shape(len(dims), tuple(dims))


def dims_of(shape):
    return tuple(shape.dims[: shape.rank])


def type_of(tensor):
    return F32 if tensor.is_floating_point() else I64


def take(array):
    """Reads a float32 array, and frees it."""
    values = np.empty(dims_of(LIBRARY.d0_array_shape(array)), np.float32)
    call("d0_array_read", array, values, values.nbytes)
    free("array", array)
    return torch.from_numpy(values)


class Runtime:
    def __init__(self, devices, kernel_shape):
        listed = ",".join("0" * devices).encode()
        options = sized(Options, devices=listed, kernel_shape=KERNEL_SHAPES[kernel_shape])
        self.handle = make("d0_runtime_open", C.byref(options))

    def close(self):
        call("d0_runtime_close", C.byref(self.handle))

    def array(self, tensor):
        values = np.ascontiguousarray(tensor.detach().numpy())
        shape = shape_of(tensor.shape)
        return make("d0_array_from_host", self.handle, type_of(tensor), shape, SPLIT, values)

    def batch(self, **tensors):
        feeds = [Feed(name.encode(), self.array(value)) for name, value in tensors.items()]
        return Batch((Feed * len(feeds))(*feeds), len(feeds))


class Model:
    def __init__(self, runtime, output, loss, grain=0):
        options = sized(ModelOptions, grain=grain)
        self.runtime = runtime
        self.handle = make("d0_model_create", runtime.handle, output, loss, C.byref(options))
        self.optimizer = C.c_void_p()
        self.tensors = {}
        for number in range(LIBRARY.d0_model_tensor_count(self.handle)):
            info = sized(TensorInfo)
            call("d0_model_describe", C.byref(info), self.handle, number)
            self.tensors[info.name.decode()] = info

    def __enter__(self):
        return self

    def __exit__(self, *_):
        free("optimizer", self.optimizer)
        free("model", self.handle)

    def read(self, name, what=""):
        info = self.tensors[name]
        values = np.empty(dims_of(info.shape), np.float32 if info.type == F32 else np.int64)
        call(f"d0_model_read{what}", self.handle, name, values, values.nbytes)
        return torch.from_numpy(values)

    def write(self, name, tensor, what=""):
        values = np.ascontiguousarray(tensor.detach().numpy())
        call(f"d0_model_write{what}", self.handle, name, values, values.nbytes)

    def forward(self, mode, **inputs):
        call("d0_model_forward", self.handle, self.runtime.batch(**inputs), mode)
        return take(make("d0_model_output", self.handle))

    def loss(self):
        loss = C.c_double()
        call("d0_model_loss", C.byref(loss), self.handle)
        return loss.value

    def backward(self, input_name):
        options = sized(BackwardOptions, input_gradients=True)
        call("d0_model_backward", self.handle, C.byref(options))
        return take(make("d0_model_input_gradient", self.handle, input_name))

    def optimize(self, method, **settings):
        options = sized(OptimizerOptions)
        call("d0_optimizer_defaults", C.byref(options), method)
        for name, value in settings.items():
            getattr(options, name)  # a misspelt one would be set without complaint
            setattr(options, name, value)
        self.optimizer = make("d0_optimizer_create", self.handle, C.byref(options))

    def train_step(self, **inputs):
        call("d0_optimizer_train_step", self.optimizer, self.runtime.batch(**inputs))
        return self.loss()

    def sample_gradients(self, mode, **inputs):
        rows = len(next(iter(inputs.values())))
        shape = shape_of((rows, LIBRARY.d0_model_parameter_count(self.handle)))
        batch = self.runtime.batch(**inputs)
        gradients = make("d0_array_create", self.runtime.handle, F32, shape, SPLIT)
        call("d0_model_sample_gradients", gradients, self.handle, batch, mode)
        return take(gradients), take(make("d0_model_sample_norms", self.handle, batch, mode))

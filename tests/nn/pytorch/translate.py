"""The dim0 model of a PyTorch module, with its tensors. Its inputs are `x` and `target`."""

import ctypes as C
import operator

import library as d0
import torch
from torch import fx, nn
from torch.nn.modules.utils import _pair

PLAIN_LAYERS = {
    nn.ReLU: "relu",
    nn.Tanh: "tanh",
    nn.Sigmoid: "sigmoid",
    nn.GELU: "gelu",
    nn.Flatten: "flatten",
}


def window_of(layer):
    pairs = map(_pair, (layer.kernel_size, layer.stride, layer.padding))
    return d0.Window(*pairs)


def add_layer(x, name, layer, is_reused):
    flags = d0.REUSE * is_reused + d0.NO_BIAS * (getattr(layer, "bias", 0) is None)
    options = d0.sized(d0.LayerOptions, flags=flags)
    if isinstance(layer, nn.Linear):
        return d0.make("d0_nn_linear", x, name, layer.out_features, C.byref(options))
    if isinstance(layer, nn.Conv2d):
        window = window_of(layer)
        return d0.make("d0_nn_conv2d", x, name, layer.out_channels, window, C.byref(options))
    if isinstance(layer, (nn.BatchNorm1d, nn.BatchNorm2d)):
        if (layer.eps, layer.momentum) != (1e-5, 0.1):
            options.epsilon, options.momentum = layer.eps, layer.momentum
        return d0.make("d0_nn_batch_norm", x, name, C.byref(options))
    if isinstance(layer, nn.MaxPool2d):
        return d0.make("d0_nn_max_pool2d", x, window_of(layer))
    if isinstance(layer, nn.AvgPool2d):
        return d0.make("d0_nn_avg_pool2d", x, window_of(layer))
    if isinstance(layer, nn.AdaptiveAvgPool2d):
        return d0.make("d0_nn_avg_pool2d", x, d0.Window())
    if isinstance(layer, nn.Dropout):
        return d0.make("d0_nn_dropout", x, layer.p)
    return d0.make(f"d0_nn_{PLAIN_LAYERS[type(layer)]}", x)


def add_module(x, module):
    nodes, seen = {}, set()
    for step in fx.symbolic_trace(module).graph.nodes:
        inputs = [nodes[given] for given in step.args if isinstance(given, fx.Node)]
        if step.op == "placeholder":
            nodes[step] = x
        elif step.op == "call_module":
            layer = module.get_submodule(step.target)
            nodes[step] = add_layer(*inputs, step.target, layer, layer in seen)
            seen.add(layer)
        elif step.op == "call_function":
            function = {operator.add: "d0_nn_add", torch.flatten: "d0_nn_flatten"}[step.target]
            nodes[step] = d0.make(function, *inputs)
    return inputs[0]


def loss_for(target):
    return nn.functional.mse_loss if target.is_floating_point() else nn.functional.cross_entropy


def translate(runtime, module, x, target, grain=0):
    graph = d0.make("d0_graph_create")
    first, wanted = (
        d0.make("d0_nn_input", graph, name, d0.type_of(rows), d0.shape_of(rows.shape[1:]))
        for name, rows in (("x", x), ("target", target))
    )
    output = add_module(first, module)
    loss = "d0_nn_mse" if target.is_floating_point() else "d0_nn_cross_entropy"
    model = d0.Model(runtime, output, d0.make(loss, output, wanted), grain)
    d0.free("graph", graph)
    for name, tensor in module.state_dict().items():
        model.write(name, tensor)
    return model

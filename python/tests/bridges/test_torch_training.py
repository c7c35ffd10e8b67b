"""Optimisers either way, data loaders, and autograd."""

import copy
import pickle

import numpy as np
import pytest
import torch
from support import assert_close, run_example
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import dim0

torch.manual_seed(0)
X, Y = torch.randn(10, 2, 4, 4), torch.randn(10, 3)
LOADER = DataLoader(TensorDataset(X, Y), batch_size=4)


def network():
    torch.manual_seed(1)
    return nn.Sequential(nn.Conv2d(2, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(12, 3))


def train(module, optimizer, batches=LOADER, loss=F.mse_loss):
    total = 0
    for x, y in batches:
        optimizer.zero_grad()
        value = loss(module(x), y)
        value.backward()
        optimizer.step()
        total += value.item() * len(y)
    return total


def assert_same_weights(module, expected, tolerance=2e-5):
    for name, tensor in expected.state_dict().items():
        assert_close(module.state_dict()[name], tensor, tolerance)


OPTIMIZERS = {
    "adam": lambda parameters: torch.optim.Adam(parameters, 0.01, (0.8, 0.9), weight_decay=0.1),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, 0.01),
    "sgd": lambda parameters: torch.optim.SGD(parameters, 0.1, 0.9, nesterov=True),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_passes_to_dim0_and_back_as_if_it_had_stayed(name):
    stayed, moved, returned = network(), network(), network()
    optimizers = [OPTIMIZERS[name](one.parameters()) for one in (stayed, moved, returned)]
    losses = [train(stayed, optimizers[0]) / 10 for _ in range(3)]

    train(moved, optimizers[1])
    model = dim0.torch.from_module(moved, loss="mse")
    optimizer = dim0.torch.from_optimizer(optimizers[1], moved, model)
    (metrics,) = dim0.torch.fit(optimizer, LOADER)
    dim0.torch.to_module(model, returned)
    dim0.torch.to_optimizer(optimizer, returned, optimizers[2])
    train(returned, optimizers[2])

    assert metrics.loss == pytest.approx(losses[1], rel=1e-5)
    assert_same_weights(returned, stayed)


def test_a_dataset_of_dicts_trains_too():
    expected = network()
    model = dim0.torch.from_module(expected, loss=F.mse_loss)
    items = [{"input": x, "target": y, "name": "ignored"} for x, y in zip(X, Y)]
    dim0.torch.fit(dim0.nn.Optimizer(model, dim0.nn.SGD(0.1)), items, batch_size=4)
    train(expected, torch.optim.SGD(expected.parameters(), 0.1))
    assert_same_weights(model, expected)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda net: torch.optim.RMSprop(net.parameters()), "RMSprop"),
        (lambda net: torch.optim.Adam(net.parameters(), amsgrad=True), "amsgrad"),
        (lambda net: torch.optim.Adam(net[0].parameters()), "lacks '3.weight'"),
        (
            lambda net: torch.optim.SGD([{"params": net[i].parameters(), "lr": i} for i in (0, 3)]),
            "different settings",
        ),
    ],
)
def test_other_optimisers_are_refused(make, text):
    module = network()
    with pytest.raises(dim0.UnsupportedError, match=text):
        dim0.torch.from_optimizer(make(module), module, dim0.torch.from_module(module))


def test_a_model_inside_a_step_even_if_it_is_called_twice():
    torch.manual_seed(0)
    inner = nn.Sequential(nn.Linear(3, 3, bias=False), nn.BatchNorm1d(3), nn.Tanh())
    layer = dim0.torch.Layer(dim0.torch.from_module(inner, Y))
    assert layer.state_dict().keys() == inner.state_dict().keys()
    modules = [nn.Sequential(network(), part, part) for part in (inner, layer)]
    for module in modules:
        train(module, torch.optim.SGD(module.parameters(), 0.1), [(X, Y)] * 2)
    assert_same_weights(modules[1], modules[0], 1e-4)
    for twin in (copy.deepcopy(modules[1]), pickle.loads(pickle.dumps(modules[1]))):
        assert_close(twin.eval()(X).detach(), modules[0].eval()(X).detach(), 1e-4)

    total = layer(Y).sum()
    total.backward(retain_graph=True)
    with pytest.raises(dim0.StateError, match="one backward pass"):
        total.backward()


def test_kernel_pairs_pass_gradcheck():
    x, w = (
        torch.randn(*shape, dtype=torch.float64, requires_grad=True) for shape in [(4, 3), (3,)]
    )
    wave = dim0.torch.Function(
        "y = k * sin(x * w);", "d_x = d_y * k * cos(x * w) * w; d_w = d_y * k * cos(x * w) * x;"
    )
    assert_close(wave(x=x, w=w, k=2.0).detach(), 2 * torch.sin(x * w).detach(), 1e-14)
    assert torch.autograd.gradcheck(lambda x, w: wave(x=x, w=w, k=2.0), (x, w))
    dot = dim0.torch.Function(
        "y = d0_sum(j, d0_size(x), x[j] * w[j]);",
        "d0_for (j, d0_size(x)) { d_x[j] = d_y * w[j]; d_w[j] = d_y * x[j]; }",
        form="team_row",
        shape=(),
        shared=["w"],
    )
    assert_close(dot(x=x, w=w).detach(), (x @ w).detach(), 1e-14)
    assert torch.autograd.gradcheck(lambda x, w: dot(x=x, w=w), (x, w))


def test_the_ragged_example_has_pytorchs_outputs():
    end = run_example("ragged", 128, 6)
    parts = nn.ModuleDict(
        {
            "entry": nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64)),
            "attention": nn.MultiheadAttention(64, 4),
            "head": nn.Linear(64, 1),
        }
    )
    dim0.torch.to_module(end["model"], parts)
    with torch.no_grad():
        entries = (parts.entry(torch.tensor(item).float()) for item in end["items"])
        expected = torch.stack([parts.head(parts.attention(x, x, x)[0].mean(0)) for x in entries])
    assert_close(end["predicted"], expected, 1e-4)
    assert end["history"][-1].loss < 0.9 * end["history"][0].loss


def test_the_train_example_resumes_with_pytorchs_steps(tmp_path, capsys):
    random = np.random.default_rng(0)
    pixels, labels = (
        random.integers(256, size=(12, 3, 32, 32), dtype="u1"),
        random.integers(10, size=12),
    )
    data, checkpoint = tmp_path / "data.npz", tmp_path / "run.safetensors"
    np.savez(data, images=pixels, labels=labels)
    with dim0.Runtime("0"):
        first = run_example("train", data, data, checkpoint, 0)["model"].state_dict()
        for epochs in (1, 3):
            end = run_example("train", data, data, checkpoint, epochs)

    def forward(x):
        for i in range(1, 7):
            x = F.relu(F.conv2d(x, own[f"conv{i}.weight"], own[f"conv{i}.bias"], 1 + i % 2, 1))
        for i in range(1, 4):
            x = F.linear(F.relu(x.flatten(1)), own[f"fc{i}.weight"], own[f"fc{i}.bias"])
        return x

    own = {name: torch.tensor(values, requires_grad=True) for name, values in first.items()}
    batch = torch.tensor(pixels) / 127.5 - 1, torch.tensor(labels)
    adam = torch.optim.Adam(own.values(), 3e-4)
    losses = [train(forward, adam, [batch], F.cross_entropy) / 12 for _ in range(4)]
    assert [line.split(",")[0] for line in capsys.readouterr().out.splitlines()] == [
        f"epoch: {i}" for i in range(3)
    ]
    assert [end["trained"].loss, end["valid"].loss] == pytest.approx(losses[2:], rel=1e-5)
    assert losses[3] < losses[2] * (1 - 1e-4)

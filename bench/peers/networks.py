#!/usr/bin/env python3
"""Times one workload of networks on PyTorch, and prints one JSON line. Higher is better.

Compilation and warm-up stay outside the timing.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from timing import rate
from torch import nn

Options = argparse.Namespace


def adam_rate(
    options: Options, parameters: Iterable[Any], loss: Callable[[], Any], work: int, lr: float
) -> float:
    adam = torch.optim.Adam(parameters, lr=lr, fused=True)

    def step() -> None:
        adam.zero_grad()
        loss().backward()
        adam.step()
        if options.gpu:
            torch.cuda.synchronize()

    return rate(step, work, options.seconds)


def convnet() -> Any:
    layers, channels = [], 3
    for out, stride in (16, 2), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1):
        layers += [nn.Conv2d(channels, out, 3, stride, 1), nn.ReLU()]
        channels = out
    layers += [nn.Flatten(), nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(64, 10))


def resnet18() -> Any:
    import torchvision

    return torchvision.models.resnet18(num_classes=10)


def oddnet() -> Any:
    layers = [nn.Conv2d(1, 24, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(24, 40, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(40, 100, 5, padding=2), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(4900, 100), nn.ReLU(), nn.Linear(100, 10))


# Each with the rows of its batch, and the shape of an image.
CLASSIFIERS = {
    "convnet": (convnet, 1024, (3, 32, 32)),
    "resnet18": (resnet18, 256, (3, 32, 32)),
    "oddnet": (oddnet, 256, (1, 28, 28)),
}


def train(options: Options) -> float:
    make, usual_rows, image = CLASSIFIERS[options.workload]
    model, rows = make(), options.rows or usual_rows
    x, labels = torch.randn(rows, *image), torch.randint(10, (rows,))
    if options.peer != "torch":
        model = model.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    run = torch.compile(model) if options.peer == "torch-compile" else model
    return adam_rate(
        options, model.parameters(), lambda: nn.functional.cross_entropy(run(x), labels), rows, 3e-4
    )


def sample_grads(options: Options) -> float:
    """Linear(200, 2) under MSE, into uncompressed Zarr."""
    import zarr
    from torch.func import grad, vmap

    rows = options.rows or 1_000_000
    parameters = [parameter.detach() for parameter in nn.Linear(200, 2).parameters()]
    x, y = torch.rand(rows, 200), torch.rand(rows, 2)

    def loss(parameters: Any, x: Any, y: Any) -> Any:
        return ((nn.functional.linear(x, *parameters) - y) ** 2).mean()

    def block(first: int, count: int) -> Any:
        part = slice(first, first + count)
        gradients = vmap(grad(loss), in_dims=(None, 0, 0))(parameters, x[part], y[part])
        return torch.cat([gradient.flatten(1) for gradient in gradients], 1).cpu().numpy()

    def write_by_dask(store: Any) -> None:
        import dask.array as da

        def chunk(block_id: Any = None) -> Any:
            return block(1000 * block_id[0], 1000)

        chunks = da.core.normalize_chunks(store.chunks, store.shape)
        gradients = da.map_blocks(chunk, chunks=chunks, dtype="f4", meta=np.empty((0, 0), "f4"))
        da.store(gradients, store, lock=False)

    def write() -> None:
        with tempfile.TemporaryDirectory() as folder:
            store = zarr.create_array(
                folder, shape=(rows, 402), chunks=(1000, 402), dtype="f4", compressors=None
            )
            if options.peer == "dask":
                write_by_dask(store)
            else:
                for first in range(0, rows, 20_000):
                    store[first : first + 20_000] = block(first, 20_000)

    return rate(write, rows, options.seconds)


def ragged(options: Options) -> float:
    """On a padded batch, whose cost does not depend on the lengths."""
    items, longest = options.rows or 256, 49
    entry = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64))
    attention, head = nn.MultiheadAttention(64, 4, batch_first=True), nn.Linear(64, 1)
    lengths = torch.randint(1, longest + 1, (items, 1))
    x, labels = torch.randn(items, longest, 32), torch.randint(2, (items, 1)).float()
    real = torch.arange(longest) < lengths

    def loss() -> Any:
        h = entry(x)
        h, _ = attention(h, h, h, key_padding_mask=~real, need_weights=False)
        pooled = (h * real[..., None]).sum(1) / lengths
        return nn.functional.binary_cross_entropy_with_logits(head(pooled), labels)

    parameters = nn.ModuleList([entry, attention, head]).parameters()
    return adam_rate(options, parameters, loss, items, 1e-3)


def wide() -> Any:
    return nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    )


def slim() -> Any:
    return nn.Sequential(nn.Linear(16, 24), nn.Tanh(), nn.Linear(24, 1))


def loop_over(options: Options, members: list[tuple[Any, int]]) -> float:
    """Of models, each with its number of rows."""
    jobs = [(net, torch.randn(n, net[0].in_features), torch.randn(n, 1)) for net, n in members]
    parameters = [parameter for net, _ in members for parameter in net.parameters()]

    def total() -> Any:
        return sum(nn.functional.mse_loss(net(x), y) for net, x, y in jobs)

    return adam_rate(options, parameters, total, 1, 1e-3)


def ensemble(options: Options) -> float:
    models, rows = 40, options.rows or 256
    if options.peer == "torch":
        return loop_over(options, [(wide(), rows) for _ in range(models)])
    sizes = (32, 64), (64, 64), (64, 1)
    weights = [nn.Parameter(torch.randn(models, i, o) / i**0.5) for i, o in sizes]
    biases = [nn.Parameter(torch.zeros(models, 1, o)) for _, o in sizes]
    x, y = torch.randn(models, rows, 32), torch.randn(models, rows, 1)

    def total() -> Any:
        hidden = torch.baddbmm(biases[0], x, weights[0]).relu()
        hidden = torch.baddbmm(biases[1], hidden, weights[1]).relu()
        return ((torch.baddbmm(biases[2], hidden, weights[2]) - y) ** 2).mean((1, 2)).sum()

    return adam_rate(options, weights + biases, total, 1, 1e-3)


def ensemble_mixed(options: Options) -> float:
    first = options.rows or 64
    return loop_over(options, [(kind(), first + 8 * j) for j in range(40) for kind in (wide, slim)])


TRAINERS = ["torch", "torch-nhwc", "torch-compile"]
WORKLOADS: dict[str, tuple[list[str], str, Callable[[Options], float]]] = {
    **dict.fromkeys(CLASSIFIERS, (TRAINERS, "images/s", train)),
    "ragged": (["torch"], "items/s", ragged),
    "sample-grads": (["torch", "dask"], "rows/s", sample_grads),
    "ensemble": (["torch", "torch-bmm"], "steps/s", ensemble),
    "ensemble-mixed": (["torch"], "steps/s", ensemble_mixed),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=list(WORKLOADS))
    parser.add_argument("peer")
    parser.add_argument("--rows", type=int, help="the extent of dimension 0")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time for (3)")
    parser.add_argument("--gpu", action="store_true", help="run on the first GPU")
    options = parser.parse_args()
    peers, unit, measure = WORKLOADS[options.workload]
    if options.peer not in peers:
        parser.error(f"{options.workload} runs on {', '.join(peers)}")
    if options.gpu:
        torch.set_default_device("cuda")
    value = measure(options)
    line = {"workload": options.workload, "peer": options.peer, "value": value, "unit": unit}
    print(json.dumps(line))


if __name__ == "__main__":
    main()

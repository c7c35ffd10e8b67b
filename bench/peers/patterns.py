#!/usr/bin/env python3
"""The work of bench/patterns in PyTorch, with the same arguments and lines."""

import argparse
import json
from collections.abc import Callable
from typing import Any

import torch
from timing import Step, rate

# How many arrays of x's size each reads or writes, and its call.
ON_THE_DEVICE: dict[str, tuple[int, Callable[[Any], object]]] = {
    "sum": (1, lambda x: x.sum()),
    "sum-rows": (1, lambda x: x.sum(1)),
    "sum-columns": (1, lambda x: x.sum(0)),
    "argmax": (1, lambda x: x.argmax()),
    "argmax-rows": (1, lambda x: x.argmax(1)),
    "argmax-columns": (1, lambda x: x.argmax(0)),
    "softmax": (2, lambda x: x.softmax(1)),
    "scan": (2, lambda x: x.cumsum(1)),
    "random": (1, lambda x: torch.rand_like(x)),
    "copy": (2, lambda x: x.clone()),
}


def prepare(kind: str, host: Any, device: str) -> tuple[int, Step]:
    """Host memory is pageable, and indices start on the host, as they do for dim0."""
    x = host.to(device, copy=True)
    if kind == "add":
        y = x.clone()
        return 3, lambda: x + y
    if kind == "scale":
        w = x[0].clone()
        return 2, lambda: x * w
    if kind == "take":
        order = torch.randperm(len(x))
        return 2, lambda: x.index_select(0, order.to(device))
    if kind == "upload":
        return 1, lambda: host.to(device, copy=True)
    if kind == "download":
        received = torch.zeros_like(host)
        return 1, lambda: received.copy_(x)
    if kind == "stream":
        return 1, lambda: sum(part.to(device, copy=True).sum() for part in host.chunk(32))
    passes, call = ON_THE_DEVICE[kind]
    return passes, lambda: call(x)


def finished(step: Step, device: str) -> Step:
    def run() -> None:
        step()
        if device != "cpu":
            torch.cuda.synchronize()

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", metavar="KIND:WIDTH[,KIND:WIDTH...]")
    parser.add_argument("--values", type=int, default=1 << 28, help="about how many values")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each for (3)")
    parser.add_argument("--gpu", action="store_true", help="run on the first GPU")
    args = parser.parse_args()
    device = "cuda" if args.gpu else "cpu"
    values = torch.rand(args.values, device=device).cpu()
    for word in args.patterns.split(","):
        kind, _, width = word.partition(":")
        host = values[: args.values - args.values % int(width)].view(-1, int(width))
        passes, step = prepare(kind, host, device)
        value = rate(finished(step, device), 1e-9 * passes * host.nbytes, args.seconds)
        print(json.dumps({"workload": word, "peer": "torch", "value": value, "unit": "GB/s"}))


if __name__ == "__main__":
    main()

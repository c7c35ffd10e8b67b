"""Some of bench/bench's workloads through the Python package. It prints the same JSON line."""

from __future__ import annotations

import argparse
import json
import math
import sys
from pathlib import Path

import numpy as np

import dim0
from dim0 import nn

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "bench" / "peers"), str(ROOT / "python" / "examples")]

from anneal import annealer  # noqa: E402
from timing import rate  # noqa: E402
from train import convnet as make_convnet  # noqa: E402


def require_close(found: float, expected: float, tolerance: float) -> None:
    if not math.isclose(found, expected, rel_tol=tolerance):
        sys.exit(f"wrong result: {found}, not {expected}")


def planted(rows: int, lines: int, seed: int = 1) -> tuple[dim0.Array, dim0.Array]:
    a = dim0.random((rows, lines, 100), seed=seed)
    return a, a * dim0.random(100, seed=seed, stream=1, shared=True)


def host_energy(a: dim0.Array, b: dim0.Array, w: dim0.Array) -> float:
    weights = w.numpy()
    return float(sum(np.abs(row_a * weights - row_b).sum() for row_a, row_b in zip(a, b)))


def anneal_large(rows: int | None, seconds: float) -> float:
    a, b = planted(rows or 2000, 1000)
    loop, w, energy = annealer(a, b)
    while not w.numpy().any():
        loop.run(1)
    require_close(energy.item(), host_energy(a, b, w), 1e-10)

    def two_steps() -> None:
        loop.run(2)
        energy.item()

    return rate(two_steps, 2, seconds)


def sum_small(rows: int | None, seconds: float) -> float:
    (a, b), w = planted(rows or 2, 10), dim0.random(100, seed=2, shared=True)

    def misfit() -> float:
        return dim0.sum("fabs(a * w - b)", a=a, b=b, w=w).item()  # type: ignore[no-any-return]

    require_close(misfit(), host_energy(a, b, w), 1e-10)
    return rate(misfit, 1, seconds)


def convnet(rows: int | None, seconds: float) -> float:
    count, model = rows or 1024, make_convnet()
    optimizer = nn.Optimizer(model, nn.Adam(3e-4))
    labels = np.random.default_rng(0).integers(10, size=count)
    images = dim0.random((count, 3, 32, 32), np.float32, seed=0, distribution="normal")
    batch = {"images": images, "labels": dim0.array(labels)}

    def step() -> float:
        optimizer.train_step(batch)
        model.runtime.wait()
        return model.loss()

    logits = model(batch).numpy().astype(float)
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(count), labels]
    require_close(step(), losses.mean(), 1e-5)
    if step() >= losses.mean():
        sys.exit("wrong result: a step does not lower the loss")
    return rate(step, count, seconds)


def tasks(rows: int | None, seconds: float) -> float:
    sizes = [(rows or 8) + job for job in range(40)]
    farm, jobs = dim0.Tasks(len(sizes), costs=sizes, float64=True), []
    for job, runtime in enumerate(farm):
        with runtime.use():
            a, b = planted(sizes[job], 10, job)
            jobs.append((a, b, *annealer(a, b)))
    loops, energies = [job[2] for job in jobs], [job[4] for job in jobs]

    def one_round() -> float:
        return float(farm.replay(loops, 100, results=energies) or 0)

    require_close(one_round(), sum(host_energy(a, b, w) for a, b, _, w, _ in jobs), 1e-10)
    return rate(one_round, len(jobs), seconds)


WORKLOADS = {
    "anneal-large": (anneal_large, "iterations/s"),
    "convnet": (convnet, "images/s"),
    "sum-small": (sum_small, "sums/s"),
    "tasks": (tasks, "jobs/s"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seconds", type=float, default=3)
    options = parser.parse_args()
    measure, unit = WORKLOADS[options.workload]
    value = measure(options.rows, options.seconds)
    print(
        json.dumps({"workload": options.workload, "peer": "python", "value": value, "unit": unit})
    )

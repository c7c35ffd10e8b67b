#!/usr/bin/env python3
"""Times one workload on PyTorch or JAX, and prints one JSON line. Higher is better.

Compilation and warm-up stay outside the timing.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Step = Callable[[], object]


def rate(step: Step, work: float, seconds: float) -> float:
    """Median work per second of step(), after two warm-up calls."""
    step()
    step()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return work / statistics.median(times)


def anneal_in_jax(a: Any, b: Any, iterations: int, gpu: bool) -> Step:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_device", jax.devices("gpu" if gpu else "cpu")[0])
    width = a.shape[-1]

    def run(a: Any, b: Any, key: Any) -> Any:
        def step(state: Any, draw: Any) -> Any:
            w, e = state
            k, move, u = draw
            trial = w.at[k].add(move)
            new = jnp.abs(a * trial - b).sum()
            keep = u < jnp.exp(e - new)
            return (jnp.where(keep, trial, w), jnp.where(keep, new, e)), None

        k1, k2, k3 = jax.random.split(key, 3)
        draws = (
            jax.random.randint(k1, (iterations,), 0, width),
            0.1 * jax.random.normal(k2, (iterations,)),
            jax.random.uniform(k3, (iterations,)),
        )
        return jax.lax.scan(step, (jnp.zeros(width), jnp.inf), draws)[0][1]

    compiled = jax.jit(run)
    ja, jb, key = jnp.asarray(a), jnp.asarray(b), jax.random.key(0)
    return lambda: compiled(ja, jb, key).block_until_ready()


def anneal_in_torch(a: Any, b: Any, iterations: int, compiled: bool, device: str) -> Step:
    import torch

    def misfit(a: Any, b: Any, w: Any) -> Any:
        return (a * w - b).abs_().sum()

    energy = torch.compile(misfit) if compiled else misfit
    ta, tb, width = torch.from_numpy(a).to(device), torch.from_numpy(b).to(device), a.shape[-1]
    rng = np.random.default_rng(1)

    def run() -> None:
        w, e = np.zeros(width), np.inf
        for _ in range(iterations):
            trial = w.copy()
            trial[rng.integers(width)] += 0.1 * rng.normal()
            new = energy(ta, tb, torch.from_numpy(trial).to(device)).item()
            if new < e or rng.random() < np.exp(e - new):
                w, e = trial, new

    return run


def anneal(peer: str, shape: tuple[int, ...], iterations: int, seconds: float, gpu: bool) -> float:
    """Metropolis steps per second on E(w) = sum |a * w - b|."""
    rng = np.random.default_rng(0)
    a = rng.random(shape)
    b = a * rng.random(shape[-1])
    if peer == "jax":
        step = anneal_in_jax(a, b, iterations, gpu)
    else:
        step = anneal_in_torch(a, b, iterations, peer == "torch-compile", "cuda" if gpu else "cpu")
    return rate(step, iterations, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["anneal-large", "anneal-small"])
    parser.add_argument("peer", choices=["torch", "torch-compile", "jax"])
    parser.add_argument("--rows", type=int, help="the extent of dimension 0")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time for (3)")
    parser.add_argument("--gpu", action="store_true", help="run on the first GPU")
    args = parser.parse_args()
    if args.workload == "anneal-large":
        value = anneal(args.peer, (args.rows or 2000, 1000, 100), 2, args.seconds, args.gpu)
    else:
        value = anneal(args.peer, (args.rows or 64, 10, 100), 5000, args.seconds, args.gpu)
    line = {"workload": args.workload, "peer": args.peer, "value": value, "unit": "iterations/s"}
    print(json.dumps(line))


if __name__ == "__main__":
    main()

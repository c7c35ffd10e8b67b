#!/usr/bin/env python3
"""Times one workload on PyTorch, JAX or NumPy, and prints one JSON line. Higher is better.

Compilation and warm-up stay outside the timing.
"""

import argparse
import json
from typing import Any

import numpy as np
from timing import Step, rate

ORDER = 1536
ANNEALERS = ["torch", "torch-compile", "jax"]
PEERS = {"anneal-large": ANNEALERS, "anneal-small": ANNEALERS, "sgemm": ["numpy", "torch"]}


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


def sgemm(peer: str, rows: int, seconds: float, gpu: bool) -> float:
    """GFLOP/s of a float32 product."""
    rng = np.random.default_rng(0)
    a, b, c = (rng.random((n, ORDER), dtype=np.float32) for n in (rows, ORDER, rows))
    work = 2e-9 * rows * ORDER * ORDER
    if peer == "numpy":
        return rate(lambda: np.matmul(a, b, out=c), work, seconds)

    import torch

    ta, tb, tc = (torch.from_numpy(x).to("cuda" if gpu else "cpu") for x in (a, b, c))
    # Reading an element waits for a GPU.
    return rate(lambda: torch.mm(ta, tb, out=tc)[0, 0].item(), work, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=list(PEERS))
    parser.add_argument("peer", choices=[*ANNEALERS, "numpy"])
    parser.add_argument("--rows", type=int, help="the extent of dimension 0")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time for (3)")
    parser.add_argument("--gpu", action="store_true", help="run on the first GPU")
    args = parser.parse_args()
    if args.peer not in PEERS[args.workload]:
        parser.error(f"{args.workload} runs on {', '.join(PEERS[args.workload])}")
    unit = "iterations/s"
    if args.workload == "sgemm":
        value, unit = sgemm(args.peer, args.rows or ORDER, args.seconds, args.gpu), "GFLOP/s"
    elif args.workload == "anneal-large":
        value = anneal(args.peer, (args.rows or 2000, 1000, 100), 2, args.seconds, args.gpu)
    else:
        value = anneal(args.peer, (args.rows or 64, 10, 100), 5000, args.seconds, args.gpu)
    line = {"workload": args.workload, "peer": args.peer, "value": value, "unit": unit}
    print(json.dumps(line))


if __name__ == "__main__":
    main()

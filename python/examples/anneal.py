"""Anneals w so that a * w fits b, in steps that run without Python: anneal.py [ROWS [STEPS]]"""

import sys

import dim0

decide = dim0.Kernel(
    """
    long width = d0_size(w), moved = (d0_step + width - 1) % width, next = d0_step % width;
    double cooled = exp(-0.02 * d0_step / width), draw = d0_uniform64();
    if (tried - energy <= -0.001 * cooled * energy / width * log(draw)) {
        w[moved] = trial[moved];
        energy = tried;
    }
    trial[moved] = w[moved];
    trial[next] = w[next] + cooled * (d0_uniform64() - 0.5);
    """,
    form="single",
)


def annealer(a: dim0.Array, b: dim0.Array) -> tuple[dim0.Loop, dim0.Array, dim0.Array]:
    w, trial = (dim0.zeros(a.shape[-1], shared=True) for _ in range(2))
    energy = dim0.sum("fabs(b)", b=b)
    with dim0.Loop() as loop:
        tried = dim0.sum("fabs(a * w - b)", a=a, b=b, w=trial)
        state = {"w": dim0.inout(w), "trial": dim0.inout(trial), "energy": dim0.inout(energy)}
        decide(dim0.seed(1), tried=tried, **state)
    return loop, w, energy


if __name__ == "__main__":
    rows, steps = [*map(int, sys.argv[1:]), *(64, 20_000)[len(sys.argv) - 1 :]]
    a, planted = dim0.random((rows, 10, 100), seed=1), dim0.random(100, seed=2, shared=True)
    b = a * planted
    loop, w, energy = annealer(a, b)
    loop.run(steps, callback=lambda step: print(f"step {step}: {energy:.6g}"), every_seconds=1)
    print(f"energy: {energy.item()!r}")

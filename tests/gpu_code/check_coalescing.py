"""Measures how well each form's accesses to global memory coalesce, for narrow and wide rows.

A GPU serves a warp's load or store in sectors of 32 bytes. The table has the sectors that a job's
requests touch, over the fewest that could hold their bytes; 1 is perfect.
"""

import sys
from collections import defaultdict

from observation import BUILD, Launch, Traffic, observe

WIDTHS = [1, 3, 10, 32, 100, 1000, 10000]

# A work-item a row strides by design, which also shows that the measure can fail.
STRIDED = "serial-scan-f32"


def total(launches: list[Launch]) -> Traffic:
    parts = [part for launch in launches for part in (launch.loads, launch.stores)]
    return Traffic(*map(sum, zip(*parts)))


def excess(traffic: Traffic) -> float:
    return traffic.sectors / traffic.fewest_sectors


def coalesces(traffic: Traffic) -> bool:
    """Consecutive bytes that start within a sector may touch one more than the fewest."""
    return traffic.sectors <= traffic.fewest_sectors + traffic.requests


def is_as_it_should_be(job: str, width: int, traffic: Traffic) -> bool:
    if job == STRIDED:
        # Neighbours are `width` floats apart, and a sector holds eight. Wider rows are too few to
        # fill their warps.
        is_as_foreseen = width > 32 or abs(excess(traffic) / min(width, 8) - 1) < 0.02
        return is_as_foreseen and not (1 < width <= 32 and coalesces(traffic))
    return coalesces(traffic)


def main() -> int:
    widths = [int(word) for word in sys.argv[1:]] or WIDTHS
    jobs: dict[str, dict[int, list[Launch]]] = defaultdict(lambda: defaultdict(list))
    for launch in observe(BUILD / "tests/scratch/coalescing", "tests/gpu_code/catalogue", widths):
        jobs[launch.job][launch.width].append(launch)

    print("Sectors touched / fewest possible, and (bytes used a request), by the rows' width")
    print(" " * 18 + "".join(f"{width:>12}" for width in widths))
    problems = []
    for job, by_width in jobs.items():
        totals = {width: total(by_width[width]) for width in widths}
        cells = (f"{excess(one):.2f} ({one.bytes // one.requests:>3})" for one in totals.values())
        print(f"{job:<18}" + "".join(f"{cell:>12}" for cell in cells))
        problems += [
            f"{job} with rows of {width}: {traffic}"
            for width, traffic in totals.items()
            if not is_as_it_should_be(job, width, traffic)
        ]
    if STRIDED not in jobs:
        problems.append(f"{STRIDED} did not run")
    for problem in problems:
        print(f"FAIL: {problem}")
    print("FAIL: coalescing" if problems else "PASS: coalescing")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())

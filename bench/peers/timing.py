"""The peers' timing, which is that of bench/measure.c."""

import statistics
import time
from collections.abc import Callable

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

"""Prints the fastest peer at a job, and its processor seconds per sample. The job is `rainflow`, or the length of a median."""

import sys
import time
import timeit
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

NOISE: np.ndarray = np.random.default_rng(0).random(100_000)


def medians(length: int) -> dict[str, Callable]:
    import bottleneck
    import polars
    from scipy.ndimage import median_filter

    series = polars.Series(NOISE)
    return {
        "bottleneck": lambda: bottleneck.move_median(NOISE, length),
        "polars": lambda: series.rolling_median(length),
        "scipy": lambda: median_filter(NOISE, length),
    }


def counters() -> dict[str, Callable]:
    import fatpack
    import rainflow

    values = NOISE.tolist()
    # By default fatpack first rounds the load to 64 classes, which leaves it fewer reversals.
    return {
        "fatpack": lambda: fatpack.find_rainflow_ranges(NOISE),
        "rainflow": lambda: list(rainflow.extract_cycles(values)),
    }


peers = counters() if sys.argv[1] == "rainflow" else medians(int(sys.argv[1]))
seconds = {name: min(timeit.repeat(job, timer=time.process_time, number=1, repeat=5)) for name, job in peers.items()}
fastest = min(seconds, key=seconds.get)
print(fastest, version(fastest), seconds[fastest] / len(NOISE))

"""The job of weighting.toml in a peer. Checks qstream.csv against it, and prints its processor time per sample."""

import statistics
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np
import pyoctaveband
import scipy
from scipy.signal import sosfilt

RATE: int = 48_000
# The three sections of the plain bilinear transform are the least that SciPy can do, though they miss class 1.
SECTIONS: np.ndarray = pyoctaveband.WeightingFilter(RATE, high_accuracy=False).sos
PEERS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "scipy": (f"SciPy {scipy.__version__}", lambda pascals: sosfilt(SECTIONS, pascals)),
    "pyoctaveband": (f"PyOctaveBand {pyoctaveband.__version__}", pyoctaveband.WeightingFilter(RATE).filter),
}
name, weight = PEERS[sys.argv[1]]


def level(pascals: np.ndarray) -> float:
    weighted = weight(pascals)
    return 10 * np.log10(weighted @ weighted / len(weighted) / 20e-6**2)


# A second stays in the cache, and it gets that in the precision that it computes in.
samples = np.fromfile("microphone.f32", np.float32).astype(np.float64)
np.testing.assert_allclose(np.loadtxt("qstream.csv", delimiter=",", skiprows=1)[1], level(samples), atol=0.1)
print(name, statistics.median(timeit.repeat(lambda: level(samples), timer=time.process_time, number=5, repeat=21)) / 5 / RATE)

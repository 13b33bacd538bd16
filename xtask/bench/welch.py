"""The job of welch.toml in SciPy. Checks qstream.csv against it, and prints its processor seconds per sample."""

import statistics
import time
import timeit

import numpy as np
import scipy
from scipy.signal import welch

RATE: int = 25_600


def densities(windows: np.ndarray, together: int) -> np.ndarray:
    """Takes so many windows in one call. A few stay in the cache, and many share its overhead."""
    firsts = range(0, len(windows), together)
    return np.concatenate([welch(windows[first : first + together], RATE, nperseg=1024)[1] for first in firsts])


def seconds(windows: np.ndarray, together: int) -> float:
    times = timeit.repeat(lambda: densities(windows, together), timer=time.process_time, number=1, repeat=5)
    return statistics.median(times) / windows.size


signal = np.fromfile("signal.f32", np.float32).astype(np.float64).reshape(-1, RATE)
ours = np.loadtxt("qstream.csv", delimiter=",", skiprows=1)[:, 1].reshape(len(signal), -1)
# SciPy drops the mean, which QStream has at 0 Hz.
np.testing.assert_allclose(ours[:, 1:], densities(signal, 1)[:, 1:], rtol=1e-9)
print(f"SciPy {scipy.__version__}", min(seconds(signal, together) for together in [1, 4, 16, 64]))

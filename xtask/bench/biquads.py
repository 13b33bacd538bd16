"""The job of biquads.toml in SciPy. Checks qstream.csv against it, and prints its seconds per tuple."""

import statistics
import timeit

import numpy as np
import scipy
from scipy.signal import butter, sosfilt

WINDOW: int = 2560
SECTIONS: np.ndarray = butter(2, [3000, 5000], "bandpass", fs=25_600, output="sos")


def levels(channels: np.ndarray, together: int) -> np.ndarray:
    """Filters so many channels in one call. A few stay in the cache, and many share its overhead."""
    squares = []
    for first in range(0, len(channels), together):
        windows = sosfilt(SECTIONS, channels[first : first + together]).reshape(together, -1, WINDOW)
        squares.append(np.vecdot(windows, windows))
    return np.sqrt(np.concatenate(squares) / WINDOW).T


def seconds(channels: np.ndarray, together: int) -> float:
    return statistics.median(timeit.repeat(lambda: levels(channels, together), number=1, repeat=7)) / channels.shape[1]


# It gets each channel in one piece, and in the precision that it computes in.
signals = np.fromfile("channels.f32", np.float32).reshape(-1, 64).T.astype(np.float64, order="C")
# QStream's filters begin settled on their first value. A band-pass then gives what it gives from rest without that value.
wanted = levels(signals - signals[:, :1], 64)
np.testing.assert_allclose(np.loadtxt("qstream.csv", delimiter=",", skiprows=1)[:, 1:], wanted, rtol=1e-10)
print(f"SciPy {scipy.__version__}", min(seconds(signals, together) for together in [4, 16, 64]))

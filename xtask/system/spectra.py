"""Writes the signals of spectra.toml, and checks what QStream has made of them against SciPy."""

import sys

import numpy as np
from scipy import signal

RATE: float = 411.56
SAMPLES: int = 6000
# For each stream: the samples of its window and of `every`, and its segments.
STREAMS: dict[str, tuple[int, int, dict]] = {
    "plain": (2048, 2048, {"nperseg": 256}),
    "sliding": (1000, 700, {"nperseg": 125, "noverlap": 93, "window": "blackman"}),
    "apart": (1030, 1030, {"nperseg": 202, "noverlap": 0, "window": "boxcar"}),
}

random = np.random.default_rng(1)
x = 9.81 + random.normal(size=SAMPLES)
y = signal.lfilter(*signal.butter(2, [0.2, 0.3], "bandpass"), x) + 0.1 * random.normal(size=SAMPLES)


def check(name: str, window: int, every: int, segments: dict) -> None:
    ends = [end for end in range(every, SAMPLES + 1, every) if end >= window]
    rows = np.loadtxt(f"{name}.csv", delimiter=",", skiprows=1).reshape(len(ends), segments["nperseg"] // 2 + 1, 6)
    for end, got in zip(ends, rows):
        a, b = x[end - window : end], y[end - window : end]
        hertz, cross = signal.csd(a, b, RATE, **segments)
        wanted = [
            np.full_like(hertz, end / RATE),
            hertz,
            signal.welch(b, RATE, **segments)[1],
            cross / signal.welch(a, RATE, **segments)[1],
            signal.coherence(a, b, RATE, **segments)[1],
        ]
        ours = [*got.T[:3], got[:, 3] * np.exp(1j * got[:, 4]), got[:, 5]]
        # SciPy drops the mean, which QStream has at 0 Hz.
        for column, (our, their) in enumerate(zip(ours, wanted)):
            np.testing.assert_allclose(our[1:], their[1:], rtol=1e-9, err_msg=f"{name}, column {column}")


if sys.argv[1] == "write":
    np.savetxt("signals.csv", np.column_stack([x, y]), delimiter=",", header="x,y", comments="")
else:
    for stream, settings in STREAMS.items():
        check(stream, *settings)

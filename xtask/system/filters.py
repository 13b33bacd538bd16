"""Writes filters.toml and its inputs. Given the plan's executable, runs that and checks its results."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyoctaveband
import thermocouple_its90
from pyoctaveband.compliance import class_limits
from scipy import signal

RATE: int = 48_000
RANDOM = np.random.default_rng(1)
NOISE: np.ndarray = RANDOM.normal(size=4 * RATE)
CHANNELS: np.ndarray = RANDOM.normal(3, 1, size=(4, 3000))
TAPS: dict[str, np.ndarray] = {
    "window": signal.firwin(101, 0.1),
    "minimum": signal.minimum_phase(signal.remez(47, [0, 0.1, 0.2, 0.5], [1, 0])),
}
SECTIONS: dict[str, np.ndarray] = {
    "elliptic": signal.ellip(7, 0.5, 70, 0.2, output="sos"),
    # Its a0 is not 1.
    "stop": 3 * signal.cheby2(4, 50, [0.2, 0.3], "bandstop", output="sos"),
    # Its first section has a gain below 1e-70.
    "steep": signal.butter(44, 0.01, output="sos"),
}
KINDS: str = "BEJKNRST"
SINKS: list[str] = ["own", "levels", "bands", "responses", "degrees"]


def read(name: str) -> dict[str, np.ndarray]:
    lines = Path(f"{name}.csv").read_text().splitlines()
    cells = np.array([[float(cell or "nan") for cell in line.split(",")] for line in lines[1:]])
    return dict(zip(lines[0].split(","), cells.T))


def source(name: str, rate: int, columns: dict[str, np.ndarray]) -> str:
    np.savetxt(f"{name}.in", np.array(list(columns.values())).T, "%.17g", ",", header=",".join(columns), comments="")
    types = ", ".join(f"{column} = 'f64'" for column in columns)
    return f"source.{name} = {{ kind = 'csv', path = '{name}.in', rate = '{rate} Hz', class = 'continuous', columns = {{ {types} }} }}"


def stream(name: str, origin: str, operator: str, entries: dict[str, str], more: str = "") -> str:
    table = ", ".join(f'"{column}" = "{text}"' for column, text in entries.items())
    return f"stream.{name} = {{ from = '{origin}', {operator} = {{ {table} }}{more} }}"


def temperatures(kind: str) -> np.ndarray:
    low, high = thermocouple_its90.get(kind).range
    return np.linspace(250 if kind == "B" else low, high, 2000)


def write_plan() -> None:
    own = {name: f"fir(x0, {taps.tolist()})" for name, taps in TAPS.items()}
    own |= {name + "{i}": f"sos(x{{i}}, {sections.tolist()})" for name, sections in SECTIONS.items()}
    levels = {curve: f"spl(rms({curve}_weighting(p)))" for curve in "ac"}
    levels |= {speed: f"last(sound_level(p, '{speed}'))" for speed in ["fast", "slow"]}
    bands = {"third{i}": "spl(rms(third_octave(p, {i})))", "whole{i}": "spl(rms(octave(p, {i})))"}
    # Each band's response to an impulse, at a rate low enough for that to die away soon.
    responses = {"third{i}": "third_octave(p, {i})", "whole{i}": "octave(p, {i})"}
    millivolts = {kind: [thermocouple_its90.get(kind).emf(t, 23.0) for t in temperatures(kind)] for kind in KINDS}
    lines = [
        source("channels", 1000, {f"x{n}": x for n, x in enumerate(CHANNELS)}),
        source("noise", RATE, {"p": NOISE}),
        source("impulse", RATE // 100, {"p": signal.unit_impulse(4000, 1)}),
        source("wires", 1000, millivolts),
        stream("own", "channels", "select", own),
        stream("levels", "noise", "aggregate", levels, ", window = '2 s'"),
        stream("bands", "noise", "aggregate", bands, ", window = '2 s'"),
        stream("responses", "impulse", "select", responses),
        stream("degrees", "wires", "select", {f"t{kind}": f"thermocouple('{kind}', {kind}, 23)" for kind in KINDS}),
        *(f"sink.{name} = {{ from = '{name}', kind = 'csv', path = '{name}.csv' }}" for name in SINKS),
    ]
    Path("filters.toml").write_text("\n".join(lines) + "\n")


def check_own() -> None:
    """QStream's filters begin settled on their first value."""
    got, x = read("own"), CHANNELS[0]
    for name, taps in TAPS.items():
        wanted = signal.lfilter(taps, 1, x, zi=signal.lfilter_zi(taps, [1.0]) * x[0])[0]
        np.testing.assert_allclose(got[name], wanted, atol=1e-12)
    for name, sections in SECTIONS.items():
        sections = sections / sections[:, 3:4]
        for n, x in enumerate(CHANNELS):
            wanted = signal.sosfilt(sections, x, zi=signal.sosfilt_zi(sections) * x[0])[0]
            np.testing.assert_allclose(got[f"{name}{n}"], wanted, atol=1e-8)


def level(square: np.ndarray) -> np.ndarray:
    return 10 * np.log10(square / 20e-6**2)


def check_levels() -> None:
    got, late = read("levels"), slice(2 * RATE, None)
    for curve in "ac":
        # Its own weighting is up to 2 dB low at the top of the table, unless the noise is taken for a faster one.
        sections = pyoctaveband.WeightingFilter(32 * RATE, curve, high_accuracy=False).sos
        gains = signal.freqz_sos(sections, np.fft.rfftfreq(2 * RATE, 1 / RATE), fs=32 * RATE)[1]
        wanted = level(np.mean(np.fft.irfft(np.fft.rfft(NOISE[late]) * gains) ** 2))
        np.testing.assert_allclose(got[curve][1], wanted, atol=0.05)
    for speed, seconds in [("fast", 0.125), ("slow", 1)]:
        # It begins from rest, where QStream scales up what it has seen so far.
        square = pyoctaveband.time_weighting(NOISE, RATE, speed)[-1] / -np.expm1(-4 / seconds)
        np.testing.assert_allclose(got[speed][1], level(square), atol=1e-3)


def check_bands() -> None:
    got, responses = read("bands"), read("responses")
    for prefix, fraction in [("third", 3), ("whole", 1)]:
        exact, _, _, labels = pyoctaveband.getansifrequencies(fraction, [12.5 if fraction == 3 else 16, 20_000])
        names = [f"{prefix}{float(label.replace('k', 'e3')):g}" for label in labels]
        assert names == [name for name in got if name.startswith(prefix)], (names, list(got))
        bank = pyoctaveband.OctaveFilterBank(RATE, fraction, limits=[exact[0], 20_000], resample=False)
        for name, middle, band in zip(names, exact, bank.filter(NOISE, sigbands=True)[2], strict=True):
            # Its filters have another order, so a narrow band has other moments of the noise in the window.
            tolerance = 0.25 + 5 / np.sqrt(middle)
            np.testing.assert_allclose(got[name][1], level(np.mean(band[2 * RATE :] ** 2)), atol=tolerance, err_msg=name)
            if name in responses:
                hertz = np.append(np.geomspace(1, 0.499 * RATE / 100, 500), middle)
                loss = -20 * np.log10(abs(signal.freqz(responses[name], worN=hertz, fs=RATE / 100)[1]) + 1e-30)
                least, most = class_limits(fraction, 1, hertz / middle)
                assert np.all((least <= loss - loss[-1]) & (loss - loss[-1] <= most)), f"{name} is not of class 1"
    assert len(responses) > 15


def check_thermocouples() -> None:
    got = read("degrees")
    for kind in KINDS:
        np.testing.assert_allclose(got[f"t{kind}"], temperatures(kind), atol=1e-3, err_msg=kind)


def run(executable: str, **variables: str) -> list[bytes]:
    paths = [Path(f"{name}.csv") for name in SINKS]
    for path in paths:
        # A run would write beside it.
        path.unlink(missing_ok=True)
    subprocess.run([executable, "--replay"], env=os.environ | variables, check=True)
    return [path.read_bytes() for path in paths]


if len(sys.argv) == 1:
    write_plan()
else:
    assert run(sys.argv[1], QSTREAM_SIMD="portable") == run(sys.argv[1]), "wide vectors give other bits"
    check_own()
    check_levels()
    check_bands()
    check_thermocouples()

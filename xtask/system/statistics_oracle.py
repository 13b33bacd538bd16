"""Replays random logs through the executable of statistics.toml, and holds its results to those of other programs."""

import subprocess
import sys

import duckdb
import fatpack
import numpy as np
import rainflow
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

ROWS: int = 5000
rng = np.random.default_rng(1)
ms = np.cumsum(rng.integers(1, 12, ROWS))
ids = rng.choice(5, ROWS, p=[0.5, 0.3, 0.15, 0.04, 0.01])
x = np.where(rng.random(ROWS) < 0.05, np.nan, rng.exponential(1, ROWS))
y = np.where(rng.random(ROWS) < 0.05, np.nan, np.nan_to_num(x) + rng.normal(0, 1, ROWS))
busy = np.cumsum(rng.random(ROWS) < 0.05) % 2 == 1
busy[-1] = False
level = rng.integers(0, 20, ROWS).astype(float)
stress = np.convolve(rng.normal(0, 8, 30_000), np.hanning(12), "same") + rng.normal(0, 0.5, 30_000)


def read(name: str) -> np.ndarray:
    """NULL is NaN, and a boolean 0 or 1."""
    with open(name) as file:
        lines = file.read().replace("true", "1").replace("false", "0").splitlines()
    return np.genfromtxt(lines, delimiter=",", skip_header=1, ndmin=2)


def check_groups() -> None:
    duckdb.sql("""COPY (
        SELECT stop / 1000, id, median(x), quantile_cont(x, 0.95), quantile_cont(y, 0.1) FILTER (busy), arg_min(y, x),
               arg_max(busy, y), var_samp(x), skewness(x), corr(y, x) FILTER (busy), regr_slope(y, ms / 1000)
        FROM generate_series(200, (SELECT max(ms) + 200 FROM 'log.csv'), 200) ends(stop)
        JOIN 'log.csv' ON ms >= stop - 500 AND ms < stop GROUP BY stop, id ORDER BY stop, id
    ) TO 'duckdb.csv'""")
    assert_allclose(read("grouped.csv"), read("duckdb.csv"), rtol=1e-8, atol=1e-11)


def check_steps() -> None:
    """A step that is sampled each millisecond has the median of the step."""
    rows = read("held.csv")
    rows = rows[rows[:, 0] * 1000 <= ms[-1]]
    assert len(rows) > 700
    for stop, key, median in rows:
        latest = np.searchsorted(ms[ids == key], round(stop * 1000) + np.arange(-500, 0), "right") - 1
        assert median == np.median(level[ids == key][latest[latest >= 0]]), (stop, key)


def check_cycles() -> None:
    edges = np.flatnonzero(np.diff(busy, prepend=False)).reshape(-1, 2)
    wanted = [
        (
            ms[end] / 1000,
            np.nan if np.isnan(x[start:end]).all() else np.nanquantile(x[start:end], 0.25),
            np.median(np.repeat(level[start:end], np.diff(ms[start : end + 1]))),
        )
        for start, end in edges
    ]
    assert_allclose(read("spells.csv"), wanted, rtol=1e-14)


def check_moving_medians() -> None:
    rows = read("smooth.csv")
    assert np.isnan(rows[np.isnan(x), 2:]).all()
    for key in range(4):
        chosen = (ids == key) & ~np.isnan(x)
        for column, length in [(2, 9), (3, 100)]:
            padded = np.concatenate([np.full(length - 1, np.nan), x[chosen]])
            assert_array_equal(rows[chosen, column], np.median(sliding_window_view(padded, length), axis=1))


def check_fatigue() -> None:
    cycles = np.array([cycle[:3] for cycle in rainflow.extract_cycles(stress)])
    assert_array_equal(read("all_cycles.csv")[:, 1:], cycles)
    ranges, _, counts = cycles[cycles[:, 0] > 2].T
    classes = 10 * (ranges // 10)
    histogram = {mpa: total for _, mpa, total in read("histogram.csv")}
    assert histogram == {mpa: counts[classes == mpa].sum() for mpa in set(classes)}

    # fatpack has the rule of four points, whose residue has the half cycles of the standard.
    reversals = stress[np.concatenate([[True], np.diff(stress)[:-1] * np.diff(stress)[1:] < 0, [True]])]
    whole, residue = fatpack.find_rainflow_cycles(reversals)
    curve = fatpack.LinearEnduranceCurve(71.0)
    curve.m, curve.Nc = 3.0, 2e6
    whole, halves = (ranges[ranges > 2] for ranges in (np.abs(whole[:, 1] - whole[:, 0]), np.abs(np.diff(residue))))
    assert_allclose(read("life.csv")[-1, 1], curve.find_miner_sum(whole) + curve.find_miner_sum(halves) / 2, rtol=1e-11)


with open("log.csv", "w") as log:
    log.write("ms,id,x,y,busy,level\n")
    log.writelines(",".join(map(str, row)).lower().replace("nan", "") + "\n" for row in zip(ms, ids, x, y, busy, level))
np.savetxt("girder.csv", stress, header="stress", comments="")
subprocess.run([sys.argv[1], "--replay", "--input=girder=girder.csv", "--output=life=life.csv"], check=True)
for check in [check_groups, check_steps, check_cycles, check_moving_medians, check_fatigue]:
    check()
print(f"statistics: {len(read('grouped.csv'))} windows and {len(read('all_cycles.csv'))} cycles agree")

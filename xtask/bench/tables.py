"""A table through a plan and back: by the Python package, and by CSV files with Polars and with pandas.

It runs in an environment with the wheel, pandas and Polars, and prints millions of rows per second of processor time.
"""

import os
import resource
import statistics
import subprocess
import tempfile

import numpy as np
import pandas as pd
import polars as pl

import qstream

ROWS, ROUNDS = 4_000_000, 9
PLAN = """
[source.rig]
kind = "csv"
path = "in.csv"
rate = "1 kHz"
class = "event"
time = { column = "t", unit = "s" }
columns = { x = "f64", y = "f64" }

[stream.mixed]
from = "rig"
select = { sum = "x + y", product = "x * y" }

[sink.out]
from = "mixed"
kind = "csv"
path = "out.csv"
overwrite = true
"""


def processor_time():
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def seconds(way):
    start = processor_time()
    way()
    return processor_time() - start


def through_csv(write, read):
    write("in.csv")
    subprocess.run([executable, "--replay", "--no-monitor"], check=True, capture_output=True)
    return read("out.csv")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    x, y = np.random.default_rng(0).normal(size=(2, ROWS))
    columns = {"t": np.arange(ROWS) / 1000, "x": x, "y": y}
    polars, pandas = pl.DataFrame(columns), pd.DataFrame(columns)
    plan = qstream.Plan.from_text(PLAN, name="tables")
    executable = plan.build(replay_only=True)
    ways = {
        "replay": lambda: pl.DataFrame(plan.replay({"rig": polars})["out"]),
        "CSV with Polars": lambda: through_csv(polars.write_csv, pl.read_csv),
        "CSV with pandas": lambda: through_csv(lambda path: pandas.to_csv(path, index=False), pd.read_csv),
    }
    assert ways["replay"]().equals(ways["CSV with Polars"]())
    for name, way in ways.items():
        rates = [ROWS / seconds(way) / 1e6 for _ in range(3 if "pandas" in name else ROUNDS)]
        print(f"{name}: {statistics.median(rates):.2f} ({min(rates):.2f} to {max(rates):.2f})", flush=True)
    one_row = statistics.median(seconds(lambda: plan.replay({"rig": polars[:1]})) for _ in range(ROUNDS))
    print(f"a replay of one row: {1000 * one_row:.0f} ms")

"""Random Parquet files of pyarrow, Polars, DuckDB and pandas give the values that pyarrow reads."""

import random
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from common import QSC, SEEDS, call, drafted, nanos, replay, same, written

INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32()]
DECIMALS = [pa.decimal128(7, 2), pa.decimal128(18, 9), pa.decimal128(38, 25)]


def column(rng: random.Random, kind: pa.DataType, rows: int) -> pa.Array:
    def value() -> object:
        if pa.types.is_integer(kind):
            return rng.getrandbits(kind.bit_width) - (
                2 ** (kind.bit_width - 1) if pa.types.is_signed_integer(kind) else 0
            )
        if pa.types.is_decimal(kind):
            return Decimal(
                f"{rng.randint(1 - 10**kind.precision, 10**kind.precision - 1) // rng.choice([1, 10**6])}e-{kind.scale}"
            )
        if pa.types.is_floating(kind):
            return kind.to_pandas_dtype()(rng.gauss(0, 1) * 10 ** rng.randint(-7, 3))
        return rng.random() < 0.5 if kind == pa.bool_() else "".join(rng.choices('ab é,"', k=rng.randrange(9)))

    choices = [value() for _ in range(rng.choice([3, 200]))] + [None] * rng.choice([0, 1, 50])
    return pa.array(rng.choices(choices, k=rows), kind)


def table(rng: random.Random) -> pa.Table:
    rows, unit = rng.choice([1, 100, 5000]), rng.choice(["s", "ms", "us", "ns"])
    per_second = 1000 ** ["s", "ms", "us", "ns"].index(unit)
    times = 1_700_000_000 * per_second + np.cumsum([rng.randint(1, per_second) for _ in range(rows)])
    word = column(rng, rng.choice([pa.string(), pa.large_string(), pa.uint64()]), rows)
    return pa.table(
        {
            "list": pa.array([[1.0, 2.0]] * rows),
            "t": pa.array(times, pa.timestamp(unit, rng.choice([None, "UTC", "Europe/Berlin"]))),
            "x": column(rng, rng.choice([pa.float16(), pa.float32(), pa.float64(), *DECIMALS, *INTEGERS]), rows),
            "n": column(rng, rng.choice([*INTEGERS, pa.decimal128(18, 0)]), rows),
            "ok": column(rng, pa.bool_(), rows),
            "word": word.dictionary_encode() if word.type == pa.string() and rng.random() < 0.5 else word,
            "pose": pa.StructArray.from_arrays(
                [column(rng, pa.float32(), rows)], ["y"], mask=pa.array([rng.random() < 0.1 for _ in range(rows)])
            ),
        }
    )


def by_pyarrow(rng: random.Random, data: pa.Table, path: Path) -> None:
    encodings = {"pose.y": "BYTE_STREAM_SPLIT"} | (
        {} if pa.types.is_decimal(data["n"].type) else {"n": "DELTA_BINARY_PACKED"}
    )
    encodings |= (
        {"word": rng.choice(["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])}
        if data["word"].type == pa.large_string()
        else {}
    )
    pq.write_table(
        data,
        path,
        compression=rng.choice(["none", "snappy", "gzip", "zstd", "lz4"]),
        row_group_size=rng.choice([77, 10**6]),
        data_page_size=rng.choice([300, 10**6]),
        data_page_version=rng.choice(["1.0", "2.0"]),
        # As Spark writes them.
        use_deprecated_int96_timestamps=rng.random() < 0.3,
        store_decimal_as_integer=rng.random() < 0.5,
        write_page_checksum=rng.random() < 0.5,
        **rng.choice([{}, {"use_dictionary": False}, {"use_dictionary": False, "column_encoding": encodings}]),
    )


def by_polars(rng: random.Random, data: pa.Table, path: Path) -> None:
    pl.DataFrame(data).write_parquet(path, compression=rng.choice(["zstd", "lz4", "snappy", "gzip"]))


def by_duckdb(rng: random.Random, data: pa.Table, path: Path) -> None:
    data = data.set_column(2, "x", data["x"].cast(pa.float32())) if data["x"].type == pa.float16() else data
    options = f"compression {rng.choice(['snappy', 'zstd', 'lz4_raw'])}, parquet_version {rng.choice(['v1', 'v2'])}"
    duckdb.sql(f"copy data to '{path}' ({options})")


def check(path: Path) -> None:
    replay({"parquet": path})
    got, wanted = written("parquet.csv"), pq.read_table(path).flatten()
    times = wanted["t"].cast(pa.timestamp("ns", wanted["t"].type.tz)).cast(pa.int64())
    same(f"{path}: t", [nanos(time) for time in got["time"]], times.to_pylist())
    for name, channel, parse in [
        ("x", "x", float),
        ("n", "n", int),
        ("inner", "pose.y", np.float32),
        ("ok", "ok", lambda flag: str(flag).lower()),
        ("word", "word", str),
    ]:
        values = [None if value in (None, "") else parse(value) for value in wanted[channel].to_pylist()]
        same(f"{path}: {name}", [parse(cell) if cell else None for cell in got[name]], values)


for seed in SEEDS:
    rng = random.Random(seed)
    for number, write in enumerate([by_pyarrow] * 30 + [by_polars, by_duckdb] * 6):
        write(rng, table(rng), path := Path(f"{write.__name__}-{seed}-{number}.parquet"))
        check(path)

# A recording of the last file gives the same rows.
rows = written("parquet.csv")
replay({"parquet": path}, "--record", "recorded-parquet")
replay({"parquet": "recorded-parquet/parquet.csv"})
assert written("parquet.csv") == rows

frame = pd.DataFrame(
    {
        "Force (N)": np.arange(500.0),
        "mode": pd.Categorical(["idle", "run"] * 250),
        "n": np.arange(500, dtype="u8") + 2**63,
    }
)
for index, unit in [
    (pd.date_range("2024-03-01", periods=500, freq="4ms"), "datetime"),
    (pd.timedelta_range(0, periods=500, freq="4ms", unit="us"), "us"),
]:
    frame.set_index(index).to_parquet("pandas.parquet")
    plan, text = drafted("pandas.parquet")
    source = plan["source"]["input"]
    assert (source["time"], source["rate"], source["class"]) == (
        {"column": "__index_level_0__", "unit": unit},
        "250 Hz",
        "continuous",
    ), text
    assert source["columns"] == {
        "force": {"type": "f64", "header": "Force (N)", "unit": "N"},
        "mode": "text(16)",
        "n": "f64",
    }, text

# Timestamps that are not adjusted to UTC are in the zone that the plan names.
local = (
    pd.date_range("2024-10-26 23:00", periods=16, freq="15min", tz="UTC").tz_convert("Europe/Berlin").tz_localize(None)
)
pd.DataFrame({"t": local, "x": np.arange(16.0)}).to_parquet("local.parquet")
assert "--zone" in call(QSC, "init", "local.parquet", code=2).stderr
source = drafted("local.parquet", "--zone", "Europe/Berlin")[0]["source"]["input"]
assert (source["rate"], source["class"]) == ("1 per 15 min", "continuous"), source

# The types of a series are those of all its files.
for number, word in enumerate(["short", "w" * 40]):
    pd.DataFrame({"time": [number + 0.0, number + 0.5], "word": word}).to_parquet(f"part-{number}.parquet")
plan, text = drafted("part-*.parquet")
assert "the 4 rows" in text and plan["source"]["input"]["columns"] == {"word": "text(64)"}, text

fields = [
    pa.field("time", pa.float64(), metadata={"unit": "ms"}),
    pa.field("pose", pa.struct([pa.field("y", pa.float32(), metadata={"unit": "m"})])),
]
pq.write_table(pa.table([[0.0, 0.5, 1.0], [{"y": 1.0}] * 3], pa.schema(fields)), "units.parquet")
source = drafted("units.parquet")[0]["source"]["input"]
assert (source["time"]["unit"], source["rate"], source["columns"]["pose_y"]["unit"]) == ("ms", "2 kHz", "m"), source

"""The job of threshold.toml in Polars. Prints the seconds of its best warm query, without start-up."""

import time

import polars as pl

MILLIS: pl.Expr = (pl.col("t") * 1000).round().cast(pl.Int64)


def hard_rows() -> pl.LazyFrame:
    rows = pl.scan_csv("rows.csv", schema={"t": pl.Float64, "force": pl.Float64})
    return rows.filter(pl.col("force") > 110).select(MILLIS.set_sorted().alias("ms"), "force")


def by_windows() -> pl.LazyFrame:
    windows = hard_rows().group_by_dynamic("ms", every="100i", period="1000i", offset="-900i", label="right")
    return windows.agg(mean=pl.col("force").mean()).select(time=pl.col("ms") / 1000, mean="mean")


def seconds(engine: str) -> float:
    start = time.perf_counter()
    by_windows().collect(engine=engine).write_csv("polars.csv")
    return time.perf_counter() - start


print(f"Polars {pl.__version__}", min(seconds(engine) for engine in ["in-memory", "streaming"] * 2))

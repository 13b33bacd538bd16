"""What the sinks of Parquet and MCAP write is read by other libraries: after a whole run, a hand-over, a full disk and a kill."""

import csv
import gzip
import io
import json
import math
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from common import EXECUTABLE, SEEDS, drafted, inputs_with, nanos, own_folder, replay, same, written
from mcap.reader import NonSeekingReader, make_reader

NAMES = ["x", "y", "small", "n", "big", "ok", "word"]
UNITS = {"x": "m/s²", "n": "rpm"}
Row = tuple[object, ...]


def random_rows(rng: random.Random, count: int) -> list[Row]:
    """Each has its nanoseconds first. A thousand take a second."""

    def row(number: int) -> Row:
        integers = [rng.choice([-(2**bits), 2**bits - 1, rng.getrandbits(bits)]) for bits in (15, 31, 63)]
        x, word = rng.choice([rng.gauss(0, 1e9), 5e-324, -math.inf]), "a" + "".join(rng.choices('é"\\,', k=3))
        values = [x, rng.randrange(999) / 8, *integers, rng.random() < 0.5, word]
        return number * 10**6 + rng.randrange(1000), *[None if rng.random() < 0.1 else value for value in values]

    return [row(number) for number in range(count)]


def as_series(rows: list[Row]) -> None:
    for part in range(4):
        text = io.StringIO()
        share = rows[part * len(rows) // 4 : (part + 1) * len(rows) // 4]
        csv.writer(text).writerows([["time", *NAMES], *[[f"{row[0]}e-9", *row[1:]] for row in share]])
        Path(f"mixed-{part}.csv.gz").write_bytes(gzip.compress(text.getvalue().encode(), 1))


def of_parquet(path: Path) -> list[Row]:
    """As pyarrow, Polars, DuckDB and pandas all read it."""
    table = pq.read_table(path)
    rows = list(zip(table["time"].cast(pa.int64()).to_pylist(), *[column.to_pylist() for column in table.columns[1:]]))
    same("Polars", pl.read_parquet(path).with_columns(pl.col("time").cast(pl.Int64)).rows(), rows)
    # DuckDB has times with a zone only to the microsecond.
    columns = "*" if pa.types.is_duration(table["time"].type) else "* exclude time"
    found = duckdb.execute(f"select {columns} from read_parquet(?)", [str(path)]).fetchall()
    same("DuckDB", found, [row[columns != "*" :] for row in rows])
    same("pandas", [time.value for time in pd.read_parquet(path)["time"]], [row[0] for row in rows])
    return rows


def of_mcap(path: Path) -> list[Row]:
    """As `mcap` reads it from its end, and from its start."""
    found = []
    for reader in [make_reader, NonSeekingReader]:
        with path.open("rb") as file:
            messages = reader(file, validate_crcs=True).iter_messages()
            found.append([(message.log_time, *json.loads(message.data).values()) for _, _, message in messages])
    same("mcap", *found)
    return found[0]


READERS = {"parquet": of_parquet, "mcap": of_mcap}


def every_type_and_unit(rng: random.Random) -> None:
    rows = random_rows(rng, 9000)
    as_series(rows)
    replay({"mixed": "mixed-*"}, "--output=mixed_parquet=mixed.csv")
    replay({"mixed": "mixed-*"})
    paths = [Path(f"mixed.{kind}").rename(f"whole.{kind}") for kind in READERS]
    for (kind, read), path in zip(READERS.items(), paths):
        same(kind, read(path), rows)
        replay({f"mixed_of_{kind}": path})
        assert written(f"{kind}-again.csv") == written("mixed.csv"), kind
        (source,) = drafted(path)[0]["source"].values()
        assert {name: it["unit"] for name, it in source["columns"].items() if "unit" in it} == UNITS, source

    schema = pq.read_schema("whole.parquet")
    types = [pa.duration("ns"), pa.float64(), pa.float32(), pa.int16(), pa.int32(), pa.int64(), pa.bool_(), pa.string()]
    assert (schema.names, schema.types) == (["time", *NAMES], types), schema
    assert {field.name: field.metadata[b"unit"].decode() for field in schema if field.metadata} == UNITS
    assert json.loads(schema.metadata[b"units"]) == {"time": "ns", **UNITS}
    with open("whole.mcap", "rb") as file:
        summary = make_reader(file).get_summary()
    assert summary and summary.statistics and len(summary.chunk_indexes) == summary.statistics.chunk_count > 1
    assert (summary.statistics.message_count, summary.statistics.message_end_time) == (len(rows), rows[-1][0])
    (channel,), (described,) = summary.channels.values(), summary.schemas.values()
    assert (channel.topic, channel.message_encoding, described.encoding) == ("mixed_mcap", "json", "jsonschema")
    members = json.loads(described.data)["properties"]
    assert [it["type"] for it in members.values()] == [*["number"] * 2, *["integer"] * 3, "boolean", "string"]
    assert {name: it["unit"] for name, it in members.items() if "unit" in it} == UNITS

    replay({})
    assert [read(Path(f"mixed.{kind}")) for kind, read in READERS.items()] == [[], []]


def dates_gaps_and_splits(rng: random.Random) -> None:
    start = 1_709_301_600_000_000_000 + rng.randrange(10**6)
    times = [start + number * 10**7 for number in [*range(150), *range(180, 330)]]
    lines = [f"{np.datetime64(time, 'ns')}Z,{number}\n" for number, time in enumerate(times)]
    Path("dated.csv").write_text("time,level\n" + "".join(lines))
    replay({"dated": "dated.csv"}, "--output=dated_parquet=text.csv")
    (text,) = [written(str(path)) for path in Path().glob("text-*_20240301T140001*.csv")]
    (marker,) = [nanos(time) for time, level in zip(text["time"], text["level"]) if not level]
    wanted = sorted([*[(time, float(number)) for number, time in enumerate(times)], (marker, None)])
    for path in Path().glob("dated-*.mcap"):
        path.unlink()
    replay({"dated": "dated.csv"})
    for kind, read in READERS.items():
        parts = sorted(Path().glob(f"dated-*.{kind}"))
        assert len(parts) == 4 if kind == "parquet" else max(part.stat().st_size for part in parts) <= 4000
        same(kind, [row for part in parts for row in read(part)], wanted)
        assert f"Passes the {len(wanted)} rows" in drafted(f"dated-*.{kind}")[1]
    assert pq.read_schema(min(Path().glob("dated-*.parquet"))).field("time").type == pa.timestamp("ns", "UTC")


def inputs_above() -> list[str]:
    """For a run in a folder within this one."""
    return [flag.replace("=no-", "=../no-") for flag in inputs_with({"mixed": "../mixed-*"})]


def live(folder: Path, flags: list[str], *before: str) -> subprocess.Popen[str]:
    folder.mkdir()
    with (folder / "said").open("w") as said:
        return subprocess.Popen([*before, EXECUTABLE, "--no-monitor", *flags], cwd=folder, stderr=said, text=True)


def a_hand_over_changes_no_byte(rng: random.Random) -> None:
    as_series(random_rows(rng, 3000))
    replay({"mixed": "mixed-*"})
    run, folder = live(Path("live"), inputs_above()), Path("live")
    while not (folder / "mixed.mcap").exists() or (folder / "mixed.mcap").stat().st_size < 5000:
        assert run.poll() is None, (folder / "said").read_text()
        time.sleep(0.01)
    # It is refused while a write stalls, as on a busy machine.
    while run.poll() is None and "has taken over" not in (folder / "said").read_text():
        run.send_signal(signal.SIGHUP)
        time.sleep(0.3)
    assert run.wait() == 0 and "has taken over" in (folder / "said").read_text(), (folder / "said").read_text()
    for kind in READERS:
        assert (folder / f"mixed.{kind}").read_bytes() == Path(f"mixed.{kind}").read_bytes(), kind


def kills_and_full_disks(rng: random.Random) -> None:
    rows = random_rows(rng, 1200)
    as_series(rows)
    flags = inputs_above()

    def disturb(case: tuple[str, str]) -> tuple[Path, int]:
        folder = Path("-".join(case))
        path = (folder / f"mixed.{case[0]}").absolute()
        strace = ["strace", "-fo", "calls", "-P", str(path), "--trace=pwrite64,ftruncate", f"--inject={case[1]}"]
        return path, live(folder, flags, *strace).wait()

    # A change takes five or six writes and a truncation, and there are about four. The last replaces the small groups.
    points = [f"pwrite64:when={call}" for call in rng.sample(range(2, 25), 4)] + [f"ftruncate:when={rng.randint(2, 4)}"]
    faults = [f"{point}:signal=KILL" for point in points] + [f"pwrite64:when={call}:error=ENOSPC" for call in (8, 12)]
    cases = [(kind, fault) for kind in READERS for fault in faults]
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(disturb, cases))
    assert sum(code == -signal.SIGKILL for _, code in outcomes) >= 2, outcomes
    for (kind, fault), (path, code) in zip(cases, outcomes):
        found, said = READERS[kind](path), path.with_name("said").read_text()
        if "KILL" in fault:
            same(f"{kind} {fault}", found, rows[: len(found)])
            finished = re.findall(r"ftruncate\(\d+, [1-9]\d*\) += 0", path.with_name("calls").read_text())
            assert len(found) >= len(finished), path
        else:
            # A fault late in a change loses nothing, and the sink goes on in another file.
            found += [row for later in sorted(path.parent.glob(f"mixed-*.{kind}")) for row in READERS[kind](later)]
            lost = re.search(r"(\d+) rows? lost, since it cannot be written", said)
            assert code == (3 if lost else 0) and len(found) + int(lost[1] if lost else 0) == len(rows), said
            assert set(found) <= set(rows) and found == sorted(found, key=lambda row: row[0]), path


for seed in SEEDS:
    for check in [every_type_and_unit, dates_gaps_and_splits, a_hand_over_changes_no_byte, kills_and_full_disks]:
        with own_folder(f"{check.__name__}-{seed}"):
            check(random.Random(seed))

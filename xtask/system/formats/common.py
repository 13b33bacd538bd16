"""What the scripts of this folder share. Each is given the compiler, the executable of all its plans, and a range of seeds."""

import contextlib
import csv
import math
import subprocess
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

import numpy as np

QSC, EXECUTABLE = sys.argv[1:3]
SEEDS = range(int(sys.argv[3]), int(sys.argv[4]))
PLAN = tomllib.loads(Path("formats.toml").read_text())


def call(*command: object, code: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    assert done.returncode == code, f"{command} ended with {done.returncode}: {done.stderr}"
    return done


def own_folder(name: str) -> contextlib.AbstractContextManager[None]:
    """Works in a new folder of that name."""
    Path(name).mkdir()
    return contextlib.chdir(name)


def inputs_with(inputs: dict[str, object]) -> list[str]:
    """The flags that give these sources their files, and every other a recording without rows."""
    paths = dict(inputs)
    for name, source in PLAN["source"].items():
        if name not in inputs:
            paths[name] = Path(f"no-{name}.csv")
            columns = list(source["columns"])
            Path(f"no-{name}.csv").write_text(
                ",".join(["time", *columns, "qstream recording 1\n"]) + "," * len(columns) + ",end\n"
            )
    return [f"--input={name}={path}" for name, path in paths.items()]


def replay(inputs: dict[str, object], *arguments: object, code: int = 0) -> str:
    """Returns stderr."""
    return call(EXECUTABLE, "--replay", "--no-monitor", *inputs_with(inputs), *arguments, code=code).stderr


def nanos(time: str) -> int:
    return int(np.datetime64(time[:-1], "ns").astype(int)) if time.endswith("Z") else int(Decimal(time) * 10**9)


def written(path: str) -> dict[str, list[str]]:
    """The cells of each column of a CSV file."""
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return {name: [row[index] for row in rows] for index, name in enumerate(header)}


def same(what: str, got: list, wanted: list) -> None:
    assert len(got) == len(wanted), f"{what}: {len(got)} rows, not {len(wanted)}"
    for row, (one, other) in enumerate(zip(got, wanted)):
        assert one == other, f"{what}, row {row}: {one!r}, not {other!r}"


def headers(source: str) -> list[str]:
    columns = PLAN["source"][source]["columns"]
    return [column.get("header", name) if isinstance(column, dict) else name for name, column in columns.items()]


def agree(path: object, source: str, rows: list[tuple], tolerance: float = 0) -> None:
    """The file of that source's sink has these rows, each of which begins with its nanoseconds unless those are open."""
    got = list(zip(*written(f"{source}.csv").values()))
    assert len(got) == len(rows) > 0, f"{path}: {len(got)} rows of {source}, not {len(rows)}"
    for (time, *cells), (wanted, *values) in zip(got, rows):
        assert wanted in (None, nanos(time)), f"{path}: {source} has the time {time}, not {wanted}"
        for cell, value in zip(cells, values, strict=True):
            if isinstance(value, float):
                is_right = math.isclose(float(cell), value, rel_tol=tolerance, abs_tol=tolerance)
            else:
                is_right = cell == {"None": "", "True": "true", "False": "false"}.get(str(value), str(value))
            assert is_right, f"{path}: {source} has {cells} at {time}, not {values}"


def drafted(path: object, *arguments: object) -> tuple[dict, str]:
    """The plan that `qsc init` prints, which is admitted, and its text."""
    text = call(QSC, "init", path, *arguments).stdout
    Path("drafted.toml").write_text(text)
    call(QSC, "check", "drafted.toml")
    return tomllib.loads(text), text

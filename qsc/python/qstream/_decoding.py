"""Reads the rows of a sink, from the records that `runtime/formats/src/tables/write.rs` makes."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from ._interface import Sink

Clock = Literal["seconds", "duration", "date-time"]

_SECOND = 1_000_000_000
# So many bytes are taken apart at once, which then stay in the processor's cache.
_BYTES = 1 << 20
_NULL_BOOL = 255
_TYPES = {"f32": "<f4", "f64": "<f8", "i16": "<i2", "i32": "<i4", "i64": "<i8", "bool": "u1"}


def _fields(kind: str) -> list[str]:
    """An integer has a further byte, which is 0 if it is NULL."""
    if kind.startswith("text"):
        return ["S" + kind.removeprefix("text(").removesuffix(")")]
    return [_TYPES[kind], "?"] if kind.startswith("i") else [_TYPES[kind]]


def _split(path: Path, fields: list[str]) -> list[npt.NDArray[Any]]:
    """An array for each field of the records."""
    record = np.dtype([(str(number), field) for number, field in enumerate(fields)])
    count, step = path.stat().st_size // record.itemsize, max(_BYTES // record.itemsize, 256)
    arrays = [np.empty(count, field) for field in fields]
    with path.open("rb") as file:
        for start in range(0, count, step):
            records = np.fromfile(file, record, step)
            for number, array in enumerate(arrays):
                array[start : start + step] = records[str(number)]
    return arrays


def _column(kind: str, values: npt.NDArray[Any], is_valid: npt.NDArray[np.bool_] | None = None) -> pa.Array:
    if is_valid is not None:
        return pa.array(values, mask=None if is_valid.all() else ~is_valid)
    if kind == "bool":
        return pa.array(values == 1, mask=values == _NULL_BOOL)
    if kind.startswith("text"):
        text = pa.array(values, pa.binary()).cast(pa.string())
        return pc.if_else(pc.equal(text, ""), None, text)
    is_null = np.isnan(values)
    return pa.array(values, mask=is_null if is_null.any() else None)


def _seconds(nanos: npt.NDArray[np.int64]) -> tuple[npt.NDArray[np.float64], bool]:
    """The nearest floats, and whether those have lost digits."""
    # A float has digits for nanoseconds up to 2²³ s, and for microseconds as far as timestamps go.
    if len(nanos) == 0 or max(-int(nanos.min()), int(nanos.max())) < _SECOND << 23:
        return nanos / _SECOND, False
    is_large = np.abs(nanos) >= _SECOND << 23
    whole, rest = np.divmod(nanos, _SECOND)
    seconds = np.where(is_large, whole + rest / _SECOND, nanos / _SECOND)
    return seconds, bool((is_large & (rest % 1000 != 0)).any())


def read(path: Path, sink: Sink, clock: Clock) -> tuple[pa.Table, bool]:
    """Also returns whether its times are rounded."""
    layout = [_fields(column["type"]) for column in sink["columns"]]
    arrays = iter(_split(path, ["<i8", *(field for fields in layout for field in fields)]))
    if clock == "seconds":
        seconds, is_rounded = _seconds(next(arrays))
        time = pa.array(seconds)
    else:
        kind = pa.duration("ns") if clock == "duration" else pa.timestamp("ns", "UTC")
        time, is_rounded = pa.array(next(arrays)).view(kind), False
    columns, schema = (
        [time],
        [pa.field("time", time.type, False, {"unit": "s"} if clock == "seconds" else None)],
    )
    for column, fields in zip(sink["columns"], layout, strict=True):
        columns.append(_column(column["type"], *(next(arrays) for _ in fields)))
        metadata = {"unit": column["unit"]} if column["unit"] else None
        schema.append(pa.field(column["name"], columns[-1].type, metadata=metadata))
    return pa.Table.from_arrays(columns, schema=pa.schema(schema)), is_rounded

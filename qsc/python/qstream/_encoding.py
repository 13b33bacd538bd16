"""Writes a table for a source, in the chunks that `runtime/formats/src/tables/chunk.rs` describes.

The executable fits each value to its column, as it does the cells of a file.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._errors import ReplayError
from ._frames import Column
from ._interface import Source, SourceColumn
from ._matching import Match, title

# A chunk has about so many values, so that it stays in the processor's cache.
_VALUES = 1 << 17
_TEXT = pa.large_string()

Encoded = tuple[bytes, pa.ChunkedArray]
"""The letter of a column, and its values as float64, int64 or large strings."""


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.string_view(), _TEXT, pa.binary(), pa.large_binary(), pa.binary_view())


def _through_decimals(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's own cast of a decimal does not always give the nearest float."""
    return values.cast(_TEXT).cast(pa.float64())


def _plain(values: pa.ChunkedArray) -> Encoded:
    kind = values.type
    if kind == pa.uint64() and (pc.max(values).as_py() or 0) >= 1 << 63:
        return b"t", values.cast(_TEXT)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return b"i", values.cast(pa.int64())
    if pa.types.is_floating(kind):
        return b"f", values.cast(pa.float64())
    if _is_text(kind):
        return b"t", values.cast(_TEXT)
    raise TypeError(f"it has the type {kind}; convert it to numbers or text")


def _values(values: pa.ChunkedArray, column: SourceColumn) -> Encoded:
    if column["type"].startswith("text"):
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        return b"t", values.cast(_TEXT)
    if column["is_sound"] and pa.types.is_integer(values.type):
        raise TypeError(
            "it has integers, but the samples of a WAV file lie within ±1; divide by their full scale"
        )
    if pa.types.is_decimal(values.type):
        return (b"t", values.cast(_TEXT)) if values.type.scale == 0 else (b"f", _through_decimals(values))
    return _plain(values)


def _is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _time(parts: list[pa.ChunkedArray], source: Source) -> Encoded:
    values, kind = parts[0], parts[0].type
    if len(parts) > 1:
        texts = [part.cast(_TEXT).fill_null("?") for part in parts]
        return b"t", pc.binary_join_element_wise(*texts, pa.scalar(" ", _TEXT))
    if _is_dated(kind):
        if source["is_placed"]:
            raise TypeError("it has date-times, but the source's `offset` is for times that count from 0")
        zone = getattr(kind, "tz", None)
        return b"n" if zone else b"l", values.cast(pa.timestamp("ns", zone)).cast(pa.int64())
    if pa.types.is_duration(kind):
        if source["has_date_times"]:
            raise TypeError("it has durations, but the source takes date-times; add the time of their start")
        return b"n", values.cast(pa.duration("ns")).cast(pa.int64())
    if source["has_time_format"] or pa.types.is_time(kind):
        return b"t", values.cast(_TEXT)
    if pa.types.is_boolean(kind):
        raise TypeError("it has truth values, and no times")
    # 0.1 s in float32 is not 100,000,001 ns.
    return _plain(_through_decimals(values) if kind == pa.float32() else values)


def _buffers(letter: bytes, values: pa.Array) -> list[Any]:
    if letter == b"f":
        return [letter, values.to_numpy(zero_copy_only=False)]
    if letter != b"t":
        return [letter, values.fill_null(0).to_numpy(), values.is_valid().to_numpy(zero_copy_only=False)]
    values = values.fill_null("")
    _, offsets, text = values.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset)
    return [letter, offsets[1:] - offsets[0], memoryview(text or b"")[offsets[0] : offsets[-1]]]


@contextmanager
def _converting(source: Source, column: Column) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise ReplayError(f"the column `{column.label}` of {title(source)} cannot be read: {error}") from None


def write(path: Path, source: Source, match: Match) -> bool:
    """Returns whether its times are date-times."""
    parts, encoded = [], []
    for column in match.time:
        with _converting(source, column):
            parts.append(column.arrow())
    if parts:
        with _converting(source, match.time[-1]):
            encoded.append(_time(parts, source))
    for column, wanted in zip(match.columns, source["columns"], strict=True):
        with _converting(source, column):
            encoded.append(_values(column.arrow(), wanted))
    lengths = sorted({len(values) for _, values in encoded})
    if len(lengths) > 1:
        raise ReplayError(f"{title(source)} has columns of {lengths[0]} and of {lengths[-1]} rows")
    step = max(_VALUES // len(encoded), 1024)
    with path.open("wb") as file:
        for start in range(0, lengths[0], step):
            buffers: list[Any] = [] if parts else [b"-"]
            for letter, values in encoded:
                buffers += _buffers(letter, values.slice(start, step).combine_chunks())
            length = sum(memoryview(buffer).nbytes for buffer in buffers)
            file.writelines([struct.pack("<QQ", length, min(step, lengths[0] - start)), *buffers])
    return len(parts) == 1 and _is_dated(parts[0].type)

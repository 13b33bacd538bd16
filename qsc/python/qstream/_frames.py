"""Takes the tables of pandas, Polars, NumPy and Arrow apart into columns. It imports neither of the first two."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Column:
    label: str
    # As its library has them. Only those that a source reads are converted.
    values: Any

    def arrow(self) -> pa.ChunkedArray:
        values = self.values
        if isinstance(values, np.ndarray) and not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        if _is_of("polars", "Series", values):
            values = values.to_arrow()
        if isinstance(values, str | bytes):
            raise TypeError("it is one value, and no list or array")
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, from_pandas=True)
        values = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
        if pa.types.is_dictionary(values.type):
            # Arrow cannot look up the views in which Polars has its categories.
            kind = values.type.value_type
            kind = pa.large_string() if pa.types.is_string_view(kind) else kind
            chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in values.chunks]
            return pa.chunked_array(chunks, kind)
        return values


@dataclass(frozen=True)
class Frame:
    columns: list[Column]
    # Otherwise their labels are their positions.
    has_names: bool = True
    # The levels of a pandas index that have names, and the index itself if it may be a time.
    levels: tuple[Column, ...] = ()
    time_index: Column | None = None


def _is_of(library: str, kind: str, value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _unnamed(arrays: Any) -> Frame:
    return Frame([Column(str(position), values) for position, values in enumerate(arrays)], has_names=False)


def _of_pandas(table: Any, takes_seconds: bool) -> Frame:
    index = table.index
    names = [(level, name) for level, name in enumerate(index.names) if name is not None]
    # npTDMS and asammdf give seconds so. Whole numbers count rows, and those of another name may be anything.
    has_seconds = takes_seconds and index.dtype.kind == "f" and index.name in (None, "timestamps")
    is_time = index.dtype.kind in "Mm" or has_seconds
    return Frame(
        [Column(str(label), values) for label, values in table.items()],
        has_names=not all(isinstance(label, int | np.integer) for label in table.columns),
        levels=tuple(Column(str(name), index.get_level_values(level)) for level, name in names),
        time_index=Column("index", index) if is_time else None,
    )


def frame_of(table: Any, takes_seconds: bool) -> Frame | None:
    """`None` for what is no table. An index of floats is a time only for a source that `takes_seconds`."""
    if _is_of("pandas", "Series", table):
        return _of_pandas(table.to_frame(), takes_seconds)
    if _is_of("pandas", "DataFrame", table):
        return _of_pandas(table, takes_seconds)
    if _is_of("polars", "LazyFrame", table):
        return frame_of(table.collect(), takes_seconds)
    if _is_of("polars", "DataFrame", table):
        return Frame([Column(series.name, series) for series in table.get_columns()])
    if _is_of("polars", "Series", table):
        return Frame([Column(table.name, table)]) if table.name else _unnamed([table])
    if isinstance(table, Mapping):
        return Frame([Column(str(label), values) for label, values in table.items()])
    if isinstance(table, np.ndarray):
        if table.dtype.names and table.ndim == 1:
            return Frame([Column(name, table[name]) for name in table.dtype.names])
        return _unnamed(np.atleast_2d(np.asanyarray(table).T)) if table.ndim in (1, 2) else None
    if isinstance(table, pa.Array | pa.ChunkedArray):
        return _unnamed([table])
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        whole = pa.table(table)
        return Frame([Column(*pair) for pair in zip(whole.column_names, whole.columns, strict=True)])
    return None

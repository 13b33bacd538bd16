"""What the compiler says of the sources and sinks of a replay. `src/python.rs` writes it."""

from typing import Literal, TypedDict

Place = str | int
"""A heading, or a position from 0."""

EXTENSION = "qstream-table"
"""By which an executable knows the files that stand for tables."""


class SourceColumn(TypedDict):
    name: str
    type: str
    place: Place
    is_sound: bool


class Source(TypedDict):
    name: str
    # What gives it its rows, if no input does.
    supply: Literal["plant", "signal", "file", "nothing"]
    columns: list[SourceColumn]
    # The columns of its key `time`, if it has that.
    time: list[Place]
    has_time_format: bool
    has_date_times: bool
    has_seconds: bool
    # Whether its rows follow each other at its rate, whatever times a file has.
    counts_rows: bool
    # Whether its `offset` makes dates of its times.
    is_placed: bool


class SinkColumn(TypedDict):
    name: str
    type: str
    unit: str | None


class Sink(TypedDict):
    name: str
    # Set if its rows are the violations of that.
    requirement: str | None
    epoch: Literal["relative", "calendar", "unix"]
    sources: list[str]
    columns: list[SinkColumn]


class Interface(TypedDict):
    sources: list[Source]
    # Those that reach no sink.
    idle_sources: list[str]
    sinks: list[Sink]
    plant_duration_ns: int | None

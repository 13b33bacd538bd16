"""Finds the columns of a source in a table."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ._errors import ReplayError
from ._frames import Column, Frame
from ._interface import Place, Source

# From the strictest way to compare headings to the loosest, as in a CSV file.
_SPELLINGS: list[Callable[[str], str]] = [
    str,
    lambda label: label.strip().lower(),
    lambda label: re.sub(r"[\s_]", "", label).lower(),
]


class Match(NamedTuple):
    # None if the rows are counted, and several for a time in parts.
    time: list[Column]
    columns: list[Column]


def title(source: Source) -> str:
    return f"the table for `{source['name']}`"


def _listed(labels: Sequence[object]) -> str:
    shown = ", ".join(f"`{label}`" for label in labels[:40])
    return f"{shown} and {len(labels) - 40} more" if len(labels) > 40 else shown or "none"


class _Search:
    def __init__(self, source: Source, frame: Frame) -> None:
        self.source, self.frame = source, frame
        self.spelled: list[dict[str, list[Column]]] = [{} for _ in _SPELLINGS]
        labels = {column.label for column in frame.columns}
        self.all = [*(level for level in frame.levels if level.label not in labels), *frame.columns]
        for spell, columns in zip(_SPELLINGS, self.spelled, strict=True):
            for column in self.all:
                columns.setdefault(spell(column.label), []).append(column)

    def headed(self, heading: str) -> Column | None:
        for spell, columns in zip(_SPELLINGS, self.spelled, strict=True):
            match columns.get(spell(heading), []):
                case [only]:
                    return only
                case [_, _, *_]:
                    raise ReplayError(f"{title(self.source)} has several columns `{heading}`; rename one")
        return None

    def at(self, position: int) -> Column | None:
        """Taking a column for the index has moved those after it, so then only a label tells a position."""
        frame = self.frame
        if not frame.has_names:
            return self.headed(str(position))
        is_known = not frame.levels and frame.time_index is None and position < len(frame.columns)
        return frame.columns[position] if is_known else None

    def lacks(self, what: str, fix: str) -> ReplayError:
        has = _listed([column.label for column in self.all])
        return ReplayError(f"{title(self.source)} has no {what}; it has {has}. {fix}")

    def columns(self) -> list[Column]:
        """By the `header` of each, else by its name. Positions count only if the table has none of those."""
        wanted = self.source["columns"]
        places = [column["place"] for column in wanted]
        found = [self.headed(place) if isinstance(place, str) else None for place in places]
        taken = {id(column) for column in found}
        for number, column in enumerate(wanted):
            if found[number] is None and id(named := self.headed(column["name"])) not in taken:
                found[number] = named
        if not any(found[number] for number, place in enumerate(places) if isinstance(place, int)):
            found = [self.at(at) if isinstance(at, int) else it for at, it in zip(places, found, strict=True)]
        lacking = [each for each, column in zip(wanted, found, strict=True) if column is None]
        if lacking:
            names = [each["place"] if isinstance(each["place"], str) else each["name"] for each in lacking]
            raise self.lacks(f"column {_listed(names)}", "Name its columns as the source does")
        return [column for column in found if column]

    def time(self, columns: list[Column]) -> list[Column]:
        places, index = self.source["time"], self.frame.time_index
        if not places:
            column = None if self.source["counts_rows"] else self.headed("time") or index
            return [column] if column and all(column is not other for other in columns) else []
        found = [self.headed(place) if isinstance(place, str) else self.at(place) for place in places]
        if any(isinstance(place, int) for place in places) and self.frame.has_names:
            # A table with the plan's own names need not have its columns where the file has them.
            named = self.headed("time") if len(places) == 1 else None
            is_moved = any(column is other for column in found for other in columns)
            found = [named] if named or is_moved else found
        if all(found):
            return [column for column in found if column]
        if index:
            return [index]
        names = _listed([place if isinstance(place, str) else "time" for place in places])
        raise self.lacks(f"column {names} for its time", "Give it that, or an index of date-times")

    def in_order(self) -> Match:
        """For a table without names: the time, if the source has one, and then its columns."""
        columns, index = self.frame.columns, self.frame.time_index
        parts: list[Place] = [] if index else self.source["time"]
        names = [*parts, *(column["name"] for column in self.source["columns"])]
        if len(columns) != len(names):
            raise ReplayError(
                f"{title(self.source)} has {len(columns)} columns without names, but the source takes "
                f"{len(names)}: {_listed(names)}. Give those in that order, or a dict of arrays"
            )
        time = [index] if index and not self.source["counts_rows"] else columns[: len(parts)]
        return Match(time, columns[len(parts) :])


def match(source: Source, frame: Frame) -> Match:
    search = _Search(source, frame)
    places = [column["place"] for column in source["columns"]]
    if not frame.has_names and any(isinstance(at, str) and not search.headed(at) for at in places):
        return search.in_order()
    columns = search.columns()
    return Match(search.time(columns), columns)

"""One run of a plan's executable, with files in a folder of its own in place of the sources and the sinks."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from . import _decoding, _encoding, _flags, _process
from ._errors import ReplayError
from ._frames import frame_of
from ._interface import EXTENSION, Interface, Sink, Source
from ._matching import match, title
from ._results import Requirement, Results

# As in `qsc test`.
_PLANT_DURATION_NS = 60_000_000_000
_LOSSES = 3


class Replay:
    """`ask` puts a question about its plan to the compiler."""

    def __init__(
        self,
        ask: Callable[..., _process.Answer],
        interface: Interface,
        inputs: Mapping[str, object],
        folder: Path,
    ) -> None:
        self._ask, self._interface, self._folder = ask, interface, folder
        self._arguments = ["--replay", f"--report={folder / 'report.json'}"]
        self._warnings: list[str] = []
        # What messages call each input that this has written, and the line of its first row.
        self._titles: dict[str, tuple[str, int]] = {}
        # The sources that have got date-times, though the plan gives them numbers.
        self._dated: set[str] = set()
        # A compressed file or a series takes code that only such an executable has.
        self.paths: list[str] = []
        self._check(inputs)
        # What gives each source its rows.
        self._supplies = {
            "file" if each["name"] in inputs else each["supply"] for each in interface["sources"]
        }
        self.has_plants = "plant" in self._supplies
        for source in interface["sources"]:
            if source["name"] in inputs:
                self._arguments.append(
                    f"--input={source['name']}={self._file(source, inputs[source['name']])}"
                )
        self._are_dated = [self._is_dated(sink) for sink in interface["sinks"]]

    def _check(self, inputs: Mapping[str, object]) -> None:
        names = [source["name"] for source in self._interface["sources"]]
        if not isinstance(inputs, Mapping):
            raise TypeError(
                f"a replay takes a dict with an input for each source, as in {{{names[0]!r}: table}}"
            )
        for name in inputs:
            if name not in names + self._interface["idle_sources"]:
                raise ReplayError(f"the plan has no source `{name}`; it has `{'`, `'.join(names)}`")
        for source in self._interface["sources"]:
            if source["supply"] == "nothing" and (name := source["name"]) not in inputs:
                raise ReplayError(
                    f"the source `{name}` is live; give it a table or a path, as in {{{name!r}: table}}"
                )

    def _path(self, name: str, path: str) -> str:
        """A source without a reader for a measurement file gets a copy of that, as in `qsc test`."""
        if os.path.isdir(path):
            raise ReplayError(
                f"the input for `{name}` is the folder {path}; name a file in it. `qsc fetch` makes one of a history"
            )
        copy = self._folder / f"source-{len(self._titles)}.csv"
        copied = self._ask("copy", [path], source=name, out=copy).result
        if "error" in copied:
            raise ReplayError(f"{path}: {copied['error']}")
        if copied["notes"] is None:
            self.paths.append(path)
            return path
        self._warnings += [f"{path}: {note}" for note in copied["notes"]]
        self._titles[str(copy)] = path, 2
        return str(copy)

    def _file(self, source: Source, given: object) -> str:
        if isinstance(given, str | os.PathLike):
            return self._path(source["name"], os.fsdecode(given))
        frame = frame_of(given, source["has_seconds"])
        if frame is None:
            raise TypeError(
                f"the input for `{source['name']}` is of the type {type(given).__name__}; give a path, a table "
                "of pandas, Polars or Arrow, a NumPy array of one or two dimensions, or a dict of columns"
            )
        if frame.time_index and source["counts_rows"]:
            self._warnings.append(
                f"the index of {title(source)} is not read, since that source counts its rows at its `rate`; "
                "to read it, give the source a key `time`"
            )
        path = self._folder / f"source-{len(self._titles)}.{EXTENSION}"
        self._titles[str(path)] = title(source), 1
        if _encoding.write(path, source, match(source, frame)) and not source["has_date_times"]:
            self._dated.add(source["name"])
        return str(path)

    def _is_dated(self, sink: Sink) -> bool:
        dated = [name for name in sink["sources"] if name in self._dated]
        others = [name for name in sink["sources"] if name not in self._dated]
        if dated and others and sink["epoch"] == "relative":
            raise ReplayError(
                f"the table for `{dated[0]}` has date-times, but it is joined with `{others[0]}`, whose times "
                "are numbers; give both the same kind of time"
            )
        return bool(dated) or sink["epoch"] == "calendar"

    def limit(self, duration: _flags.Duration | None) -> None:
        """Makes sure that the run ends."""
        if (
            duration is None
            and "signal" in self._supplies
            and (not self.has_plants or "file" in self._supplies)
        ):
            raise ReplayError(
                'a simulated source never ends; give it a table, or the replay a duration="10 s"'
            )
        if duration is None and "file" not in self._supplies:
            duration = f"{self._interface['plant_duration_ns'] or _PLANT_DURATION_NS}ns"
        self._arguments += [] if duration is None else [_flags.of_duration(duration)]

    def _reword(self, message: str) -> str:
        """The executable speaks of files and their lines from 1, and Python of tables and their rows from 0."""
        path = next((path for path in self._titles if path in message), None)
        if path is None:
            return message
        name, first = self._titles[path]
        return re.sub(
            r"\bline (\d+)", lambda line: f"row {int(line[1]) - first}", message.replace(path, name), count=1
        )

    def _output(self, number: int) -> Path:
        return self._folder / f"sink-{number}.{EXTENSION}"

    def _execute(self, executable: Path, flags: list[str]) -> dict[str, Any]:
        """Returns the run report."""
        sinks = enumerate(self._interface["sinks"])
        outputs = [f"--output={sink['name']}={self._output(number)}" for number, sink in sinks]
        plant = ["--plant"] if self.has_plants else []
        ended = _process.run([executable, *self._arguments, *outputs, *plant, *flags])
        said = [self._reword(line.strip()).partition(": ") for line in ended.stderr.splitlines()]
        if ended.code not in (0, _LOSSES):
            errors = "\n".join(text for label, _, text in said if label == "error")
            raise ReplayError(errors or ended.explain("the replay"))
        report: dict[str, Any] = json.loads((self._folder / "report.json").read_bytes())
        if report.get("interrupted"):
            raise ReplayError("a signal has stopped the replay before the end of its inputs")
        self._warnings += [text for label, _, text in said if label in ("warning", "note")]
        for name, counts in report["sources"].items():
            if counts["skipped"]:
                self._warnings.append(f"the source `{name}` has skipped {counts['skipped']} bad rows in all")
        report["errors"] = [self._reword(error) for error in report["errors"]]
        for counts in report["sinks"].values():
            counts.pop("path", None)
        return report

    def _table(self, number: int, sink: Sink, exact_time: bool) -> pa.Table:
        clock: _decoding.Clock = "duration" if exact_time else "seconds"
        table, is_rounded = _decoding.read(
            self._output(number), sink, "date-time" if self._are_dated[number] else clock
        )
        if is_rounded:
            self._warnings.append(
                f"the times of `{sink['name']}` have more digits than a float of seconds, and are rounded to "
                "within a microsecond; exact_time=True gives them as durations"
            )
        return table

    def run(self, executable: Path, flags: list[str], exact_time: bool) -> Results:
        results = Results()
        results.report, results.requirements = self._execute(executable, flags), {}
        for number, sink in enumerate(self._interface["sinks"]):
            table = self._table(number, sink, exact_time)
            if (name := sink["requirement"]) is None:
                results[sink["name"]] = table
                continue
            found = results.report["requirements"][name]
            # A tuple that was lost might have been a violation.
            verdict: Any = "undecided" if results.report["exit_code"] and not len(table) else found["verdict"]
            results.requirements[name] = Requirement(verdict, found["triggers"], found["margin"], table)
        results.warnings = self._warnings
        return results

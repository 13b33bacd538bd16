"""A plan, and what can be done with it."""

import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _flags, _process
from ._errors import Error, LossError, PlanWarning, ReplayWarning, RequirementError
from ._flags import Duration, Param
from ._replay import Replay
from ._results import Requirement, Results

StrPath = str | os.PathLike[str]


class Plan:
    """A plan in a TOML file. Each method reads the file anew, so it sees an edit.

    Any number of threads may use one plan at once.
    """

    def __init__(self, path: StrPath) -> None:
        if "\n" in os.fspath(path):
            raise ValueError("this is the text of a plan, and no path; use Plan.from_text")
        self._path = Path(path).absolute()
        self._text: str | None = None
        self._path.open("rb").close()

    @classmethod
    def from_text(cls, text: str, *, name: str = "plan", folder: StrPath = ".") -> "Plan":
        """A plan that has no file. `folder` has the files that it names for the compiler, such as a DBC file."""
        plan = cls.__new__(cls)
        plan._path, plan._text = Path(folder, f"{name}.toml").absolute(), text
        return plan

    def __repr__(self) -> str:
        return f"Plan({str(self._path)!r})" if self._text is None else f"<Plan {self._path.stem!r} from text>"

    def _ask(self, action: str, paths: Sequence[str] = (), **flags: StrPath | bool | None) -> _process.Answer:
        spelled = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={os.fspath(value)}")
            for name, value in flags.items()
            if value
        ]
        return _process.ask(action, self._path, self._text, spelled + [f"--input={path}" for path in paths])

    def check(self, *, replay_only: bool = False, require_profile: bool = False) -> dict[str, Any]:
        """Admits or rejects the plan, and returns what `qsc check --json` prints. It needs no Rust.

        For a rejected plan, `admitted` is false, and `reasons` and `offers` say why and what would do.

        Raises:
            InvalidPlan: The plan has mistakes.
        """
        report: dict[str, Any] = self._ask(
            "check", replay_only=replay_only, require_profile=require_profile
        ).result
        return report

    def build(
        self,
        *,
        out: StrPath | None = None,
        target: str | None = None,
        replay_only: bool = False,
        require_profile: bool = False,
    ) -> Path:
        """Builds the plan as `qsc build` does with those flags, and returns the path of its executable.

        Raises:
            InvalidPlan, RejectedPlan: The compiler refuses the plan.
            BuildError: Rust is missing, or Cargo fails.
        """
        answer = self._ask(
            "build", out=out, target=target, replay_only=replay_only, require_profile=require_profile
        )
        for diagnostic in answer.diagnostics:
            warnings.warn(diagnostic.text, PlanWarning, stacklevel=2)
        return _process.path_of(answer.result)

    def replay(
        self,
        inputs: Mapping[str, object] | None = None,
        params: Mapping[str, Param] | None = None,
        *,
        duration: Duration | None = None,
        exact_time: bool = False,
    ) -> Results:
        """Runs the plan in virtual time, and returns a `pyarrow.Table` for each sink.

        It touches no file, device or server of a sink. The first replay of a plan compiles it.

        Args:
            inputs: For each source, a path, a table of pandas, Polars or Arrow, a NumPy array or a dict of
                columns. A source that is left out has its plant, its own file or its simulated signal.
            params: Values for the plan's `[params]`.
            duration: Stops the sources this long after the first tuple: seconds, or text such as "10 ms".
            exact_time: Gives times that are no date-times as durations, and not as floats of seconds.

        Raises:
            InvalidPlan, RejectedPlan: The compiler refuses the plan. Its delays count only with a plant.
            BuildError: Rust is missing, or Cargo fails.
            ReplayError: An input or a parameter does not fit the plan.
            LossError: Tuples were lost. The exception has the results of the others.
        """
        return self._replay(inputs, params, duration, exact_time)

    def test(
        self,
        inputs: Mapping[str, object] | None = None,
        params: Mapping[str, Param] | None = None,
        *,
        duration: Duration | None = None,
        exact_time: bool = False,
    ) -> Results:
        """The same as `replay`, but each requirement of the plan has to pass.

        Raises:
            RequirementError: One fails, is undecided or was never triggered.
        """
        results = self._replay(inputs, params, duration, exact_time)
        if not results.requirements:
            raise Error(f"{self._path.name} asks for nothing; add a [require.NAME]")
        unmet = [
            _unmet(name, found) for name, found in results.requirements.items() if found.verdict != "pass"
        ]
        if unmet:
            raise RequirementError("\n".join(unmet), results)
        return results

    def _replay(
        self,
        inputs: Mapping[str, object] | None,
        params: Mapping[str, Param] | None,
        duration: Duration | None,
        exact_time: bool,
    ) -> Results:
        flags, described = _flags.of_params(params or {}), self._ask("describe")
        for diagnostic in described.diagnostics:
            warnings.warn(diagnostic.text, PlanWarning, stacklevel=3)
        with tempfile.TemporaryDirectory(prefix="qstream-") as folder:
            # A mistake in the inputs shows before the build, which can take a minute.
            replay = Replay(self._ask, described.result, {} if inputs is None else inputs, Path(folder))
            replay.limit(duration)
            texts = [value for value in (params or {}).values() if isinstance(value, str)]
            prepared = self._ask("prepare", replay.paths + texts, plant=replay.has_plants).result
            if prepared["interface"] != described.result:
                raise Error(f"{self._path} has changed during the replay; try again")
            results = replay.run(_process.path_of(prepared["executable"]), flags, exact_time)
        for warning in results.warnings:
            warnings.warn(warning, ReplayWarning, stacklevel=3)
        if results.report["exit_code"] != 0:
            raise LossError("\n".join(results.report["errors"]), results)
        return results


def _unmet(name: str, found: Requirement) -> str:
    if found.verdict == "untriggered":
        return f"nothing in the inputs triggers `{name}`, so nothing shows that it is met"
    if found.verdict == "undecided":
        return f"`{name}` is undecided, since the inputs end, or have a gap or NULL, while an answer is due"
    time = found.violations["time"]
    first = time.slice(0, 1).cast("string")[0].as_py()
    unit = {"double": " s", "duration[ns]": " ns"}.get(str(time.type), "")
    return f"`{name}` fails at {len(time)} of its {found.triggers} triggers, the first at {first}{unit}"

"""The exceptions and the warnings. All can be pickled, as a pool of processes needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ._results import Results


@dataclass(frozen=True)
class Diagnostic:
    """A message of the compiler. `text` is all of it as `qsc` prints it, with the line of the plan."""

    severity: Literal["error", "warning"]
    message: str
    file: str
    line: int
    notes: list[str]
    fixes: list[str]
    text: str

    def __str__(self) -> str:
        return self.text


class Error(Exception):
    """What all exceptions of this package derive from."""


class PlanError(Error):
    """The compiler refuses a plan, for the reasons in `diagnostics`."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class InvalidPlan(PlanError):
    """A plan has mistakes."""


class RejectedPlan(PlanError):
    """A plan is valid, but no executable can meet its requests or its limits."""


class BuildError(Error):
    """An executable cannot be built, as where Rust is missing."""


class ReplayError(Error):
    """The inputs or the parameters of a replay do not fit the plan, or the replay did not get to their end."""


class _WithResults(Error):
    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.results)


class LossError(_WithResults, ReplayError):
    """A replay has lost tuples, such as late ones. `results` has what came of the others."""


class RequirementError(_WithResults, AssertionError):
    """A requirement has not passed. `results.requirements` has the verdicts and the violations."""


class PlanWarning(UserWarning):
    """A warning of the compiler."""


class ReplayWarning(UserWarning):
    """A replay has left something out as its plan says, or has doubts about an input."""

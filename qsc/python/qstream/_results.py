"""What a replay gives."""

from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa


@dataclass(frozen=True)
class Requirement:
    """What a replay shows of one requirement. `margin` is the lowest of all its triggers."""

    verdict: Literal["pass", "fail", "undecided", "untriggered"]
    triggers: int
    margin: float | None
    violations: pa.Table


class Results(dict[str, pa.Table]):
    """A table for each sink, by its name."""

    requirements: dict[str, Requirement]
    """Each requirement of the plan, by its name."""

    report: dict[str, Any]
    """The run report, with the counts of each source and sink."""

    warnings: list[str]
    """All that was raised as a `ReplayWarning`."""

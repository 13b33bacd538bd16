"""Checks and builds QStream plans, and replays tables through them.

plan = qstream.Plan("rig.toml")
alarms = plan.replay({"rig": frame})["alarms"].to_pandas()
"""

from ._errors import (
    BuildError,
    Diagnostic,
    Error,
    InvalidPlan,
    LossError,
    PlanError,
    PlanWarning,
    RejectedPlan,
    ReplayError,
    ReplayWarning,
    RequirementError,
)
from ._plan import Plan
from ._results import Requirement, Results

__all__ = [
    "BuildError",
    "Diagnostic",
    "Error",
    "InvalidPlan",
    "LossError",
    "Plan",
    "PlanError",
    "PlanWarning",
    "RejectedPlan",
    "ReplayError",
    "ReplayWarning",
    "Requirement",
    "RequirementError",
    "Results",
]

# Tracebacks and documentation then show the names that users import.
for _name in __all__:
    globals()[_name].__module__ = __name__

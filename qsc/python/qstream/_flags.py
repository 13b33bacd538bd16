"""Spells the values of Python as the command line of an executable has them."""

import datetime
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

Param = bool | int | float | str | Sequence[float] | np.generic | npt.NDArray[Any]
Duration = str | float | datetime.timedelta


def _value(name: str, value: object) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes | set | frozenset):
        return f"[{', '.join(_value(name, item) for item in value)}]"
    raise TypeError(f"the parameter `{name}` is {value!r}; give a bool, a number, text or a list of numbers")


def of_params(params: Mapping[str, Param]) -> list[str]:
    return [f"--param={name}={_value(name, value)}" for name, value in params.items()]


def of_duration(duration: Duration) -> str:
    if isinstance(duration, datetime.timedelta):
        return f"--duration={duration // datetime.timedelta(microseconds=1)}us"
    if isinstance(duration, numbers.Real) and not isinstance(duration, np.timedelta64):
        return f"--duration={float(duration)!r}s"
    return f"--duration={duration}"

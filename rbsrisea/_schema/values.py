"""What a single value means: a number, a category, a gap, or an error."""

import datetime as dt
import decimal
import functools
import math
import numbers
import re
import reprlib
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

LARGEST = 1e150  # squares of larger numbers overflow
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NAIVE_EPOCH = dt.datetime(1970, 1, 1)
_NOT_A_TIME = -(2**63)
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?\s*")

Key = tuple[Hashable, str | None]
"""A feature's name, and the category, or None where the feature holds a number."""


def is_missing(value: Any) -> bool:
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    if isinstance(value, str):
        return not value
    return isinstance(value, Hashable) and bool(value != value)  # NaN and NaT


def read_cell(name: Hashable, value: Any) -> tuple[Key, float] | None:
    """Return the key and the number that stand for a value, or None if it is missing."""
    if isinstance(value, str):
        return ((name, str(value)), 1.0) if value else None
    if type(value) is not float and type(value) is not int:
        if is_missing(value):
            return None
        value = _number(name, value)
    if -LARGEST <= value <= LARGEST:
        return (name, None), float(value)
    if value != value:
        return None
    raise out_of_range(name, value)


def out_of_range(name: Hashable, value: Any) -> ValueError:
    return ValueError(
        f"feature {name!r} is {reprlib.repr(value)}: numbers must be finite and within "
        f"±{LARGEST:g}; use None or NaN for a missing value"
    )


def _number(name: Hashable, value: Any) -> float:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(seconds(value))
    if isinstance(value, numbers.Real | np.bool_ | decimal.Decimal):
        return float(value)
    if isinstance(value, dt.datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - _EPOCH
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value, dt.UTC) - _EPOCH
    if isinstance(value, dt.timedelta):
        return float(seconds(np.timedelta64(value, "us")))
    raise ValueError(
        f"feature {name!r} is {reprlib.repr(value)}, a {type(value).__name__}: "
        "values must be numbers, strings, bools, times or missing"
    )


def is_exact(value: Any) -> bool:
    kinds = int | np.integer | decimal.Decimal
    return isinstance(value, kinds) and not isinstance(value, np.timedelta64)


def is_time(value: Any) -> bool:
    return isinstance(value, dt.date | np.datetime64)


def time_in_seconds(value: Any) -> float:
    """Seconds since 1970, as `read_cell` gives them, but quickly for the usual kinds of time."""
    if type(value) is dt.datetime:
        return (value - (_EPOCH if value.tzinfo else _NAIVE_EPOCH)).total_seconds()
    if isinstance(value, dt.datetime):
        try:
            nanoseconds = value.value  # type: ignore[attr-defined]
            return nanoseconds // 1_000 / 1e6 if nanoseconds != _NOT_A_TIME else math.nan
        except (AttributeError, OverflowError):  # it isn't pandas', or is too far for nanoseconds
            pass
    if type(value) is dt.date:
        return (value - _EPOCH.date()).total_seconds()
    if type(value) is np.datetime64 and isinstance(plain := value.item(), dt.date):
        return time_in_seconds(plain)
    return math.nan if is_missing(value) else _number("time", value)


def read_number(text: str) -> float | None:
    """The number that a text spells, if it does."""
    return float(text) if _NUMBER.fullmatch(text) else None


def read_time(text: str) -> dt.datetime | None:
    """The time that a text spells in ISO 8601, if it does."""
    try:
        return dt.datetime.fromisoformat(text.strip())
    except ValueError:
        return None


def seconds(times: Any) -> Any:
    """Turn NumPy times into seconds since 1970, and durations into seconds."""
    if times.dtype.kind == "M":
        times = times.astype("M8[us]") - np.datetime64(0, "us")
    return times.astype("m8[us]") / np.timedelta64(1, "s")


@functools.lru_cache(maxsize=4096, typed=True)
def natural_order(name: Any) -> tuple[Any, ...]:
    """A sort key for names of any type, which puts `x2` before `x10`."""
    if isinstance(name, numbers.Real | np.bool_):
        return (0, int(name) if isinstance(name, numbers.Integral) else float(name))
    parts = re.split(r"([0-9]{1,18})", str(name))
    parts[1::2] = map(int, parts[1::2])
    return (1, parts, str(name), not isinstance(name, str))

"""What a single value means: a number, a string, a time, a gap, or an error."""

import datetime as dt
import decimal
import enum
import functools
import ipaddress
import math
import numbers
import re
import reprlib
import sys
import uuid
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

LARGEST = 1e150  # squares of larger numbers overflow
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NAIVE_EPOCH = dt.datetime(1970, 1, 1)
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?\s*")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
# Every row may hold a time, and these spare the slower methods of a named tuple and of pandas.
_new, _minus, _offset = tuple.__new__, dt.datetime.__sub__, dt.datetime.utcoffset
_YEAR_2 = (dt.datetime(2, 1, 1) - _NAIVE_EPOCH).total_seconds()
_NAMES = uuid.UUID, ipaddress.IPv4Address, ipaddress.IPv6Address

Key = tuple[Hashable, str | None]
"""A feature's name, and the category, or None where the feature holds a number."""


class Moment(NamedTuple):
    seconds: float  # since 1970, in UTC
    offset: float  # the seconds by which its own zone is ahead of UTC


Meaning = float | int | str | Moment | None


def meaning(value: Any) -> Meaning:
    """What a value stands for, whatever holds it. The kernels ask this too.

    A value that can't be used raises a `TypeError`.
    """
    if isinstance(value, dt.datetime):
        if (offset := _offset(value)) is not None:
            return _new(Moment, (_minus(value, _EPOCH).total_seconds(), offset.total_seconds()))
        since = _minus(value, _NAIVE_EPOCH).total_seconds()
        is_gap = since < _YEAR_2 and value != value  # pandas' NaT passes for a time in the year 1
        return None if is_gap else _new(Moment, (since, 0.0))
    if isinstance(value, dt.date):
        return Moment((value - _EPOCH.date()).total_seconds(), 0.0)
    if type(value) is float:
        return value if value == value else None
    if isinstance(value, enum.Enum):
        try:
            return meaning(value.value)
        except TypeError:
            return value.name
    if isinstance(value, str):
        return str.__str__(value) or None
    if isinstance(value, _NAMES):
        return str(value)
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return int(value)
    if type(value) is Moment:
        return value
    return None if is_missing(value) else _unusual(value)


def _unusual(value: Any) -> Meaning:
    if isinstance(value, np.datetime64):
        time = value.item()
        return meaning(time) if isinstance(time, dt.date) else Moment(float(seconds(value)), 0.0)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value, dt.UTC) - _EPOCH
    if isinstance(value, dt.timedelta):
        value = np.timedelta64(value, "us")
    if isinstance(value, np.timedelta64):
        return float(seconds(value))
    if isinstance(value, decimal.Decimal) and abs(value) <= LARGEST and value == int(value):
        return int(value)  # a float would round a long id
    if isinstance(value, numbers.Real | np.bool_ | decimal.Decimal):
        return float(value)
    if pandas := sys.modules.get("pandas"):
        if isinstance(value, pandas.Interval):
            return str(value)
        if isinstance(value, pandas.Period):
            return meaning(value.start_time)
    raise TypeError(type(value).__name__)


def read_value(name: Hashable, value: Any) -> Meaning:
    """A value's `meaning`, or an error that names its feature."""
    try:
        meant = meaning(value)
    except TypeError:
        raise ValueError(
            f"feature {name!r} is {reprlib.repr(value)}, a {type(value).__name__}: "
            "values must be numbers, strings, bools, times or missing"
        ) from None
    if isinstance(meant, float | int) and not -LARGEST <= meant <= LARGEST:
        raise out_of_range(name, value)
    return meant


def is_missing(value: Any) -> bool:
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    if isinstance(value, str):
        return not value
    return isinstance(value, Hashable) and bool(value != value)  # NaN and NaT


def read_cell(name: Hashable, value: Any) -> tuple[Key, float] | None:
    """Return the key and the number that stand for a value, or None if it is missing."""
    meant = read_value(name, value)
    if isinstance(meant, str):
        return (name, meant), 1.0
    return None if meant is None else ((name, None), as_number(meant))


def as_number(meant: float | Moment) -> float:
    return meant.seconds if isinstance(meant, Moment) else float(meant)


def spell(number: float) -> str:
    """A number as the name of a category or an id. 3 and 3.0 are one name."""
    return str(int(number) if number % 1 == 0 else number)


def out_of_range(name: Hashable, value: Any) -> ValueError:
    return ValueError(
        f"feature {name!r} is {reprlib.repr(value)}: numbers must be finite and within "
        f"±{LARGEST:g}; use None or NaN for a missing value"
    )


def is_time(value: Any) -> bool:
    return isinstance(value, dt.date | np.datetime64)


def time_in_seconds(value: Any) -> float:
    """Seconds since 1970, or NaN for a missing time."""
    cell = read_cell("time", value)
    return cell[1] if cell else math.nan


def read_number(text: str) -> float | None:
    """The number that a text spells, if it does."""
    return float(text) if _NUMBER.fullmatch(text) else None


def read_time(text: str) -> dt.datetime | None:
    """The time that a text spells in ISO 8601, if it does."""
    try:
        return dt.datetime.fromisoformat(text.strip())
    except ValueError:
        return None


def read_date(text: str) -> Moment | str:
    """The time that a text spells, if it starts with a date as plain as 2026-05-01; or the text."""
    time = read_time(text) if _DATE.match(text) else None
    moment = meaning(time) if time else None
    return moment if isinstance(moment, Moment) else text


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

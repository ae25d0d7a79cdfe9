"""Read times and spans, find a clock's unit, and check that a table is in order."""

import datetime as dt
import math
import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.ndimage import median_filter

from rbsrisea._base.params import is_number, require
from rbsrisea._base.spans import SECONDS, parse_span
from rbsrisea._loop.clock import MAX_WITNESSES
from rbsrisea._schema.values import is_missing, is_time, read_cell, read_time, seconds

EPOCH_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNITS = EPOCH_UNITS | SECONDS
FIRST_DATE, LAST_DATE = 631_152_000, 7_258_118_400  # 1990 and 2200, in seconds since 1970
MOST_ODD = 0.1  # of a table's rows may lack their time, or be out of order
Duration = dt.timedelta | np.timedelta64
_DATE_AND_HOUR = re.compile(r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])")


class Span(NamedTuple):
    """In seconds if it is a duration, or else in the clock's units or in rows."""

    length: float
    is_duration: bool

    def on_clock(self, unit: float | None) -> float:
        return in_units(self.length, unit) if self.is_duration else self.length


def in_units(seconds: Any, unit: float | None) -> Any:
    unit = unit or 1.0
    return seconds * round(1 / unit) if unit in EPOCH_UNITS.values() else seconds / unit


def read_span(name: str, value: Any) -> Span:
    span = parse_span(value) if isinstance(value, str) else value
    if is_duration := isinstance(span, Duration):
        span = seconds(np.timedelta64(span))
    expected = 'a duration such as "7d", a timedelta or a number, above 0'
    require(name, value, is_number(span) and 0 < span < math.inf, expected)
    return Span(float(span), is_duration)


def read_default(label: Any, after: Any) -> Span:
    """How long a row waits before it takes the default label."""
    if (label is None) != (after is None):
        raise ValueError("default_label and default_after go together: give both, or neither")
    if label is None:
        return Span(math.inf, False)
    require(
        "default_label", label, isinstance(label, Hashable) and not is_missing(label), "a label"
    )
    return read_span("default_after", after)


def read_unit(value: Any) -> float | None:
    """The seconds that `time_unit` stands for."""
    if value is None or (isinstance(value, str) and value in UNITS):
        return None if value is None else float(UNITS[value])
    span = parse_span(value) if isinstance(value, str) else value
    expected = f'one of {", ".join(map(repr, UNITS))}, or a duration such as "15m"'
    require("time_unit", value, isinstance(span, Duration), expected)
    return read_span("time_unit", span).length


def guess_unit(number: float) -> float | None:
    """The only unit in which a number is a date since 1990, if there is one."""
    if number % 1 == 0 and _DATE_AND_HOUR.fullmatch(f"{number:.0f}"):  # as 2024013123 is
        return None
    units = (unit for unit in EPOCH_UNITS.values() if FIRST_DATE <= number * unit < LAST_DATE)
    return next(units, None)


def find_unit(name: Hashable, values: list[Any], is_needed: bool) -> float | None:
    """The unit of a clock that shows these values. Most of them decide."""
    values = [value for value in values if not is_missing(value)]
    numbers = sorted(_read(name, value)[0] for value in values if not _read(name, value)[1])
    if 2 * len(numbers) < len(values):
        return 1.0
    unit = guess_unit(numbers[len(numbers) // 2]) if numbers else None
    if numbers and unit is None and is_needed:
        raise ValueError(
            f"the clock {name!r} shows {numbers[len(numbers) // 2]:.15g}, which doesn't tell its "
            'unit, and a duration or a budget needs one: set time_unit (--time-unit) to "s", "ms", '
            '"h", "d" or the like'
        )
    return unit


def _read(name: Hashable, value: Any) -> tuple[float, bool]:
    """A value's number, and whether that is in seconds."""
    if isinstance(value, str) and value:
        try:
            value = float(value)
        except ValueError:
            if (moment := read_time(value)) is None:
                message = f"{name!r} must hold numbers or times, not the text {value!r:.60}"
                raise ValueError(
                    f"{message}; for a file, set date_format (--date-format)"
                ) from None
            value = moment
    cell = read_cell(name, value)
    return cell[1] if cell else math.nan, is_time(value) or isinstance(value, Duration)


def read_times(name: Hashable, values: Any, unit: float | None, scale: float = 1) -> np.ndarray:
    """Times or waits on a clock with this unit, and NaN for gaps. Numbers are times `scale`."""
    array = np.asarray(values)
    if array.dtype.kind in "Mm":
        return in_units(seconds(array), unit)
    if array.dtype.kind in "fiub" and not np.isinf(array).any():
        return array.astype(float) * scale
    pairs = (_read(name, value) for value in (values if array.dtype.kind == "U" else array))
    return np.array([in_units(n, unit) if timed else n * scale for n, timed in pairs], float)


def check_range(name: Hashable, times: np.ndarray, usual: float, unit: float | None) -> None:
    """A clock of dates refuses a number in another unit, or a date centuries ahead."""
    if unit is None or not FIRST_DATE <= usual * unit < LAST_DATE:
        return
    for time in times[(times * unit < FIRST_DATE) | (times * unit >= LAST_DATE)].tolist():
        if guess_unit(time) not in (None, unit):
            raise ValueError(
                f"the clock {name!r} is {time:.0f}, which seems to be in another unit than its "
                f"usual {usual:.0f}"
            )
        if time * unit >= LAST_DATE:
            raise ValueError(f"the clock {name!r} shows a time after the year 2200")


def fill_gaps(name: Hashable, times: np.ndarray, n_before: int, latest: float) -> np.ndarray:
    """A few rows may lack their time. Each gets that of the row before it."""
    if not (gaps := np.isnan(times)).any():
        return times
    if gaps.sum() > MOST_ODD * (n_before + len(times)) or (gaps.all() and latest == -math.inf):
        row = f"row {n_before + gaps.argmax() + 1:,}" if n_before or len(times) > 1 else "the row"
        raise ValueError(f"{row} has no value in the time column {name!r}")
    first = latest if gaps.all() else times[gaps.argmin()]
    sources = np.maximum.accumulate(np.where(gaps, 0, np.arange(1, len(times) + 1)))
    return np.append(first, times)[sources]


def steady_times(times: np.ndarray, before: float, following: np.ndarray) -> np.ndarray:
    """The time that a table has reached at each row: that of the row, unless it is a stray.

    Its neighbours tell. `following` has the next rows' times, as far as they are known.
    """
    known = np.append(times, following[~np.isnan(following)])
    if len(known) > len(times) and (known[1:] >= known[:-1]).all() and known[0] >= before:
        return times
    end = "edge" if len(known) > len(times) else "reflect"
    padded = np.pad(np.pad(known, (MAX_WITNESSES, 0), "reflect"), (0, MAX_WITNESSES), end)  # type: ignore[call-overload]
    medians = median_filter(padded, 2 * MAX_WITNESSES + 1)[MAX_WITNESSES:][: len(times)]
    return np.maximum(np.maximum.accumulate(np.minimum(times, medians)), before)


def check_order(
    name: Hashable, times: np.ndarray, steady: np.ndarray, wait: float, unit: float | None
) -> None:
    """Refuse rows so far out of order that a model would learn from their future."""
    day = in_units(SECONDS["d"], unit) if unit else np.ptp(np.quantile(times, [0.1, 0.9])) / 10
    n_behind, steps = (times < steady - (wait / 2 or day)).sum(), np.diff(times)
    if (steps < 0).sum() > max(3 * int((steps > 0).sum()), 5):
        cause = "the newest come first"
    elif n_behind > max(MOST_ODD * len(times), MAX_WITNESSES):
        cause = f"{n_behind:,} of {len(times):,} are dated well before rows above them"
    else:
        return
    raise ValueError(f"the rows are not in order of time: {cause}. Sort them by {name!r}")

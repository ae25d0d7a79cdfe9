"""Dates and times of day in text."""

import contextlib
import re
import warnings
from datetime import UTC, datetime, timezone
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd
lazy from pandas.tseries.api import guess_datetime_format

from rbsrisea.streams.files._input import Fault, shown

ISO, OF_DAY = "ISO8601", "a time of day"  # the patterns that aren't strptime's
TIME = pa.timestamp("us")
# Arrow has one zone for a column, so times with offsets are ISO 8601 text. No other column is
# given this type.
ZONED = pa.large_string()
_MONTH = r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])$"
_END = r"($|[ T]\d)"
_LONG = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3})[-/. ]\d{4}"
# With points, every part has two digits, so that version 1.2.10 is no date.
_SHORT = r"\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/ ][A-Za-z]{3}[-/ ]\d\d"
DATE, SHORT_DATE = f"^({_LONG}|{_SHORT}|{_MONTH}){_END}", f"^({_SHORT}){_END}"
CLOCK = (
    r"^(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))? ?(?P<half>(?i:[ap]m)?)$"
)


def parse(cells: Any, pattern: str) -> Any:
    """Parse times, with nulls for the cells that don't fit. Those with a zone become UTC."""
    if pattern == OF_DAY:
        return _times_of_day(cells)
    times = _dates(cells, pattern)
    in_range = pc.and_(pc.greater_equal(times, datetime.min), pc.less_equal(times, datetime.max))
    return pc.if_else(in_range, times, None)


def have_offsets(cells: Any, pattern: str) -> bool:
    if pattern != ISO:
        return "%z" in pattern
    return bool(pc.any(pc.match_substring_regex(cells, r"\d[T ]\d[\d:., ]*[-+]\d\d")).as_py())


def parse_zoned(cells: Any, pattern: str) -> Any:
    """Times as ISO 8601 text with their own offsets, and nulls for the cells that don't fit."""
    if pattern == ISO:
        with contextlib.suppress(pa.ArrowInvalid):
            cells.cast(pa.timestamp("us", "UTC"))
            return pc.if_else(pc.starts_with(cells, "0000"), None, cells).cast(ZONED)
    times = zip(cells.to_pylist(), parse(cells, pattern).to_pylist(), strict=True)
    return pa.array([utc and _with_offset(cell, utc, pattern) for cell, utc in times], ZONED)


def to_python(values: Any) -> list[Any]:
    """A column's values, with aware datetimes for the times that have offsets."""
    if values.type != ZONED:
        return values.to_pylist()
    return [text and datetime.fromisoformat(text) for text in values.to_pylist()]


def keep_offsets(values: list[Any]) -> Any:
    """Arrow would move a list of times to the zone of the first. Other lists stay as they are."""
    if not isinstance(next((value for value in values if value is not None), None), datetime):
        return values
    zones = {getattr(value, "tzinfo", None) for value in values} - {UTC}
    if not any(isinstance(zone, timezone) for zone in zones):
        return values
    return pa.array([v.isoformat() if isinstance(v, datetime) else v for v in values], ZONED)


def _with_offset(cell: str, utc: datetime, pattern: str) -> str:
    with contextlib.suppress(ValueError):
        own = datetime.fromisoformat(cell) if pattern == ISO else datetime.strptime(cell, pattern)
        if own.tzinfo:
            return own.isoformat()
    return f"{utc.isoformat()}+00:00"


def _dates(cells: Any, pattern: str) -> Any:
    if pattern == ISO:
        for type_ in (TIME, pa.timestamp("us", "UTC")):
            try:
                return cells.cast(type_).cast(TIME)
            except pa.ArrowInvalid:
                continue
    try:
        times = pd.to_datetime(cells.to_pandas(), format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise Fault(f"the date pattern {shown(pattern)} can't be used ({error})") from None
    return pa.array(times).cast(TIME, safe=False)


def patterns_of(dates: Any) -> list[str]:
    """The patterns, of those that the first date could have, that fit the most dates."""
    first = dates[0].as_py()
    if re.match(r"\d{4}", first) and not parse(dates[:1], ISO).null_count:
        return [ISO]
    misfits = {pattern: parse(dates, pattern).null_count for pattern in _guesses(first)}
    fewest = min([*misfits.values(), len(dates) // 10])
    return sorted(pattern for pattern, count in misfits.items() if count == fewest)


def _guesses(date: str) -> set[str]:
    with warnings.catch_warnings(action="ignore"):
        if not (short := re.match(SHORT_DATE, date)):
            orders = (False,) if re.match(r"\d{4}", date) else (False, True)
            return {guess_datetime_format(date, day_first) or "" for day_first in orders} - {""}
        whole = guess_datetime_format("2024-01-13" + date[short.end(1) :]) or "%Y-%m-%d"
    mark = re.findall(r"\D", date)[0]
    fields = ("dby",) if re.search("[A-Za-z]", short[1]) else ("dmy", "mdy", "ymd")
    clock = whole.removeprefix("%Y-%m-%d")
    return {mark.join(f"%{field}" for field in order) + clock for order in fields}


def _times_of_day(cells: Any) -> Any:
    parts = pc.extract_regex(cells, CLOCK)
    hours, minutes, seconds = (
        pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64()) for name in "hms"
    )
    half = pc.utf8_lower(pc.struct_field(parts, "half"))
    hours = pc.if_else(pc.and_(pc.equal(half, "am"), pc.equal(hours, 12)), 0, hours)
    hours = pc.if_else(pc.and_(pc.equal(half, "pm"), pc.less(hours, 12)), pc.add(hours, 12), hours)
    seconds = pc.add(pc.multiply(pc.add(pc.multiply(hours, 60), minutes), 60), seconds)
    microseconds = pc.min_element_wise(pc.multiply(seconds, 1e6), 864e8 - 1, skip_nulls=False)
    return pc.round(microseconds).cast(pa.int64()).cast(pa.time64("us"))

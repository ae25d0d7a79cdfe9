"""Spans of time such as `7d`, and budgets such as `100/day`."""

import datetime as dt
import re
from typing import Any, NamedTuple

SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
PERIODS = {"hour": SECONDS["h"], "day": SECONDS["d"], "week": SECONDS["w"]}


class Budget(NamedTuple):
    """At most `alerts` in each period, whose length is `seconds`."""

    alerts: int
    seconds: int


def parse_span(text: str) -> Any:
    """A number, or a `timedelta` for a duration such as `3d`. Other text is returned as it is."""
    if not (match := re.fullmatch(r"(-?\d{1,15}(\.\d+)?)([smhdw]?)", text)):
        return text
    number = float(match[1]) if match[2] else int(match[1])
    try:
        return dt.timedelta(seconds=number * SECONDS[match[3]]) if match[3] else number
    except OverflowError:
        raise ValueError(f"{text} is too long a time") from None


def alert_rate(threshold: Any) -> float:
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", str(threshold))
    return float(match[1]) / 100 if match else 0.0


def parse_budget(text: Any, name: str = "budget") -> Budget:
    """Read a count for each hour, day or week. `name` is the parameter to name in an error.

    >>> parse_budget("100/day")
    Budget(alerts=100, seconds=86400)
    """
    match = isinstance(text, str) and re.fullmatch(r"([1-9]\d{0,8}) */ *(hour|day|week)", text)
    if not match:
        raise ValueError(
            f"{name} must be a count per hour, day or week, as '100/day', not {text!r}"
        )
    return Budget(int(match[1]), PERIODS[match[2]])

"""A gauge reads one number from each window of rows, and knows the range of its past readings."""

import numpy as np

from rbsrisea._native.jit import inner
from rbsrisea._native.struct import record

MIN_PAST = 3  # readings, before any is judged
MIN_ODD = 2  # odd readings in a row that make a warning
# A change is the new normal once it has lasted for so many readings, and so many seconds.
LASTING, LASTING_TIME = 100, 86_400.0
FADE = 0.002  # the share of the way that the range's ends move towards each reading
HABIT = 0.25  # the same for an odd spell that has ended, so that a regular one stops being odd

GAUGE = record(
    low="f8",
    high="f8",
    usual="f8",  # the mean of the past readings
    latest="f8",
    odd_since="f8",  # in seconds
    n_past="i4",
    n_odd="i4",  # the latest readings that were far outside the range
)


@inner
def take_reading(gauge: np.void, value: float, below: float, above: float, now: float) -> None:
    """A reading is odd if it is more than `below` under the range, or `above` over it.

    It joins the past only after the next one, since a fault may have begun in its window. `now` is
    NaN where the time isn't known.
    """
    before, gauge["latest"] = gauge["latest"], value
    is_inside = gauge["low"] - below <= value <= gauge["high"] + above
    if gauge["n_past"] >= MIN_PAST and not is_inside:
        gauge["odd_since"] = gauge["odd_since"] if gauge["n_odd"] else now
        gauge["n_odd"] += 1
        if gauge["n_odd"] >= LASTING and not now - gauge["odd_since"] < LASTING_TIME:
            gauge["n_past"] = gauge["n_odd"] = 0
    elif gauge["n_odd"]:
        widen(gauge, before, HABIT)
    elif gauge["n_past"]:
        gauge["low"] = min(gauge["low"] + FADE * (before - gauge["low"]), before)
        gauge["high"] = max(gauge["high"] + FADE * (before - gauge["high"]), before)
        gauge["usual"] += max(1 / gauge["n_past"], FADE) * (before - gauge["usual"])
        gauge["n_past"] = min(gauge["n_past"] + 1, 2**30)
    else:
        gauge["low"] = gauge["high"] = gauge["usual"] = value
        gauge["n_past"] = 1


@inner
def widen(gauge: np.void, value: float, share: float) -> None:
    """End an odd spell, and move the range a share of the way to one of its readings."""
    gauge["low"] += share * min(value - gauge["low"], 0.0)
    gauge["high"] += share * max(value - gauge["high"], 0.0)
    gauge["n_odd"] = 0

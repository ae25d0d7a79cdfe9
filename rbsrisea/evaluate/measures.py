"""Everything that is measured of a run: its title, and how its values are written."""

import math

from rbsrisea.evaluate.concepts import RECOGNITION
from rbsrisea.evaluate.metrics import METRICS

COSTS = {"seconds": "Time (s)", "megabytes": "Memory (MB)"}
MEASURES = METRICS | COSTS | RECOGNITION
RANKED = (*METRICS, *COSTS)


def show(name: str, value: float, interval: float = math.nan) -> str:
    """Write a value, with its interval if it has one; a dash if it is undefined."""
    if math.isnan(value):
        return "–"
    digits = 1 if name in RECOGNITION and name != "recognised" else 3 if value < 10 else 1
    if isinstance(value, int) or abs(value) >= 100:
        digits = 0
    return f"{value:,.{digits}f}" + ("" if math.isnan(interval) else f" ± {interval:,.{digits}f}")

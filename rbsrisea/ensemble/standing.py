"""Where a value stands among the stream's rows."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.members._boosted import COLUMN

MIN_ROWS = 50


class Standing:
    """It goes by the long memory's sample, whose weights undo its preference for the rare class."""

    def __init__(self, state: State) -> None:
        self.sample, self.scaler = state.boosted.sample, state.tracker.scaler
        sources = enumerate(state.boosted.sources.tolist())
        self.places = {column: place for place, (column, kind) in sources if kind == COLUMN}
        sample, size, span = self.sample, self.sample.size, TUNING.sample_span
        # As in boosting. Rows that came since the weights last faded count a little too much.
        bar = math.exp(sample.bar - sample.aged_at / span)
        self.weights = np.maximum(sample.weights[:size], bar * sample.rarities[:size])

    def of_number(self, column: int, value: float) -> str:
        shares = self._shares(column, value)
        if shares is None:
            moments = self.scaler.columns[column]
            return (
                f"where the mean is {show_number(moments['mean'], 4)}" if moments["count"] else ""
            )
        below, same, above = shares
        if same > min(below, above) and same > 0.1:
            return f"as in {_percent(same)} of rows"
        way = "higher" if below > above else "lower"
        return f"{way} than {_percent(max(below, above))} of rows"

    def of_presence(self, column: int) -> str:
        """For a category."""
        share = self.scaler.columns["count"][column] / max(self.scaler.n_rows, 1)
        return f"as in {_percent(share)} of rows"

    def _shares(self, column: int, value: float) -> np.ndarray | None:
        """Of the rows that have the number: below it, equal to it, and above it."""
        if column not in self.places:
            return None
        with np.errstate(over="ignore"):
            values, own = (
                self.sample.table[: self.sample.size, self.places[column]],
                np.float32(value),
            )
        values = np.ascontiguousarray(values)
        sides = values < own, values == own, values > own
        totals = np.array([(self.weights * side).sum(dtype=float) for side in sides])
        is_enough = totals.sum() > 0 and sum(map(np.count_nonzero, sides)) >= MIN_ROWS
        return totals / totals.sum() if is_enough else None


def _percent(share: float) -> str:
    """A sample can't show that something holds for all rows, or for none."""
    if 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return "under 0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"


def show_number(value: float, digits: int = 6) -> str:
    """With commas, and with an exponent only if it is tiny or huge."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"

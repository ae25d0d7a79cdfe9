"""How late labels come. A label's delay is the number of rows seen between its row and itself."""

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, scalar

WATCHED = 64
REFIT = 8  # delays noted between fits
MAX_LEAD = 1_000
LONGEST_KEPT = 0.998  # at each label of its class
ROWS, TIME = range(2)


class Delays(Struct):
    """A sample of the latest delays, in rows and on the clock.

    They are those of the commonest class, since it is for its labels that rows are held.
    """

    sample: np.ndarray = array("f8", f"2 {WATCHED}")
    commonest: int = scalar(-1)
    lead: int = scalar()
    newest: int = scalar()  # the serial of the latest row that has that class's label
    n_noted: int = scalar()
    n_to_skip: int = scalar()
    stride: int = scalar(1)
    median: int = scalar(-1)  # in rows; −1 until a label has come
    patience: float = scalar(0.0)  # the time within which most labels have come
    longest: np.ndarray = array("f8", "classes")  # each class's, in rows; it fades


@inner
def note_delay(delays: Delays, label: int, serial: int, rows: int, time: float) -> None:
    # Boyer and Moore's vote for the commonest class.
    delays.lead = min(delays.lead + (1 if label == delays.commonest else -1), MAX_LEAD)
    if delays.lead < 0:
        delays.commonest, delays.lead = label, 1
    if label != delays.commonest:
        return
    delays.newest = max(delays.newest, serial)
    delays.n_to_skip -= 1
    if delays.n_to_skip > 0:
        return
    at = delays.n_noted % WATCHED
    delays.sample[ROWS, at], delays.sample[TIME, at] = rows, time
    delays.n_noted += 1
    if delays.n_noted < REFIT or delays.n_noted % REFIT == 0:
        size = min(delays.n_noted, WATCHED)
        delays.median = int(quantile(delays.sample[ROWS, :size], 0.5))
        delays.patience = quantile(delays.sample[TIME, :size], TUNING.patience)
        # The sample spans two delays or more, so that it sees the whole of a nightly batch.
        delays.stride = 1 + min(max(4 * delays.median // WATCHED, 7), delays.n_noted // 2)
    delays.n_to_skip = delays.stride


@inner
def restart(delays: Delays, label: int) -> None:
    """Take another class for the commonest, until the labels show otherwise."""
    delays.commonest, delays.n_noted, delays.n_to_skip, delays.newest = label, 0, 0, 0


@inner
def note_longest(delays: Delays, label: int, rows: int) -> None:
    delays.longest[label] = max(delays.longest[label] * LONGEST_KEPT, rows)


@inner
def quantile(values: np.ndarray, share: float) -> float:
    rank, found = int(share * (len(values) - 1)), np.inf
    for value in values:
        n_upto = 0
        for at in range(len(values)):
            n_upto += values[at] <= value
        if n_upto > rank:
            found = min(found, value)
    return found

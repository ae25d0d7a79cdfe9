"""Features that the model has found: trends of a number, differences, and pairs of categories.

Each is a signal, which is worked out when its row is served. `members.search` finds them.
"""

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import NO_CLASS, Example, number_in
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.random import mix
from rbsrisea._native.struct import record

# A number's last step; its fast mean less its slow one; and its steps' fast mean over their slow.
STEP, TREND, SWING, DIFFERENCE, PAIR = range(5)
SLOWER = 8  # times as many rows are in a slow mean as in a fast one
N_TALLIES = 2**16  # which all pairs share, by their hashes
OWN, ALL = range(2)  # a tally's labels: of the class that its feature is about, and of any

DERIVED = record(
    n_rows="f8",  # that a trend has followed
    last="f8",
    fast="f8",
    slow="f8",
    rate="f8",  # of the fast mean; for a pair, the share of its class
    first="u2",  # its columns
    second="u2",
    place="u2",  # among the signals
    kind="u1",
    label="u1",  # a pair's class
)


@inner
def _means(own: np.void, number: float) -> tuple[float, float]:
    """The fast and the slow mean, once they have taken this number."""
    step = abs(number - own["last"]) if own["n_rows"] else 0.0
    value, least = number if own["kind"] == TREND else step, 1 / (own["n_rows"] + 1)
    fast, slow = max(own["rate"], least), max(own["rate"] / SLOWER, least)
    return (1 - fast) * own["fast"] + fast * value, (1 - slow) * own["slow"] + slow * value


@inner
def _trend(own: np.void, number: float) -> float:
    if own["kind"] == STEP:
        return number - own["last"] if own["n_rows"] else np.nan
    fast, slow = _means(own, number)
    return fast - slow if own["kind"] == TREND else fast / (slow + 1e-300)


@inner
def _follow(own: np.void, number: float) -> None:
    if number == number:
        own["fast"], own["slow"] = _means(own, number)
        own["last"], own["n_rows"] = number, own["n_rows"] + 1


@inner
def _slot(own: np.void, first: int, second: int) -> int:
    """The tally of two ids, by the low bits of their hashes. Without both it is −1."""
    if not (first and second):
        return -1
    key = (np.uint64(first) << np.uint64(32)) + np.uint64(second) + np.uint64(own["label"])
    return int(np.int64(mix(key) % np.uint64(N_TALLIES)))


@inner
def _lift(own: np.void, tallies: np.ndarray, slot: int) -> float:
    """The pair's labels of its class, as a multiple of those that the stream's share would give."""
    if slot < 0:
        return np.nan
    prior = TUNING.rate_prior
    return (tallies[slot, OWN] + prior) / (tallies[slot, ALL] * own["rate"] + prior)


@inner
def _tally(own: np.void, tallies: np.ndarray, slot: int, label: int, count: float) -> None:
    if slot >= 0 and label != NO_CLASS:
        tallies[slot, OWN] = max(tallies[slot, OWN] + count * (label == own["label"]), 0)
        tallies[slot, ALL] = max(tallies[slot, ALL] + count, 0)


@inner
def _slot_of(own: np.void, example: Example) -> int:
    first = second = 0
    for cell in range(example.n_plain, example.size):
        if example.columns[cell] == own["first"]:
            first = int(example.values[cell]) % 2**32
        elif example.columns[cell] == own["second"]:
            second = int(example.values[cell]) % 2**32
    return _slot(own, first, second)


@inner
def describe(derived: np.ndarray, tallies: np.ndarray, example: Example) -> None:
    for at in range(len(derived)):
        own = derived[at]
        if own["kind"] == PAIR:
            value = _lift(own, tallies, _slot_of(own, example))
        elif own["kind"] == DIFFERENCE:
            value = number_in(example, own["first"], np.nan)
            value -= number_in(example, own["second"], np.nan)
        else:
            value = _trend(own, number_in(example, own["first"], np.nan))
        example.signals[own["place"]] = value


@inner
def note_row(derived: np.ndarray, example: Example) -> None:
    for at in range(len(derived)):
        if derived[at]["kind"] < DIFFERENCE:
            _follow(derived[at], number_in(example, derived[at]["first"], np.nan))


@inner
def note_label(
    derived: np.ndarray, tallies: np.ndarray, example: Example, label: int, before: int
) -> None:
    for at in range(len(derived)):
        own = derived[at]
        if own["kind"] == PAIR:
            slot = _slot_of(own, example)
            _tally(own, tallies, slot, label, 1.0)
            _tally(own, tallies, slot, before, -1.0)


@entry
def replay_trend(derived: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> None:
    """Fill in the values that one trend would have had, on numbers in the stream's order."""
    own = derived[0]
    for row in range(len(numbers)):
        values[row] = _trend(own, numbers[row])
        _follow(own, numbers[row])


@entry
def replay_pair(
    derived: np.ndarray,
    tallies: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    n_heard: np.ndarray,
    values: np.ndarray,
) -> None:
    """The same for one pair. A row knows only the first `n_heard` labels; `tallies` get all."""
    own, heard = derived[0], 0
    for row in range(len(labels) + 1):
        while heard < (n_heard[row] if row < len(labels) else row):
            slot = _slot(own, firsts[heard], seconds[heard])
            _tally(own, tallies, slot, labels[heard], counts[heard])
            heard += 1
        if row < len(labels):
            values[row] = _lift(own, tallies, _slot(own, firsts[row], seconds[row]))

"""What it says of a row's class that its label is overdue.

Rows take their turn to be learned in the order of their events, and an *age* here is the number
of turns since a row's own. A life table gives each class's chance of still having no label at each
age. A silent row's probabilities, times those chances, are its soft label (Chapelle 2014).
"""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, scalar, scratch

N_BINS = 40  # of ages, two for each doubling
ON_TIME, JUST_OVERDUE = range(2)  # the first bins
NARROWEST = 8
REFIT = 64  # turns between fits
TAIL_BINS = 4  # the oldest, whose labels tell what those beyond them will be
PRIOR_ROWS = 10.0  # of each class, that are taken to be as late as all rows
LEAST_EXPOSURE = 0.02  # of all rows, so that a bin which few have reached has no wild rate


class Silence(Struct):
    first: int = scalar()  # the serial of the first row that had its turn
    n_turns: int = scalar()  # the rows from that one to the latest that has
    fitted_at: int = scalar()
    n_early: np.ndarray = array("i8", "classes")  # labels that have come before their turn
    arrivals: np.ndarray = array("f4", f"classes {N_BINS}")  # fading counts of labels, by age
    exposures: np.ndarray = array("f4", str(N_BINS))  # and of the rows that have reached each age
    survival: np.ndarray = array("f4", f"classes {N_BINS}", 1)  # at `ON_TIME`, the class's share
    soft_label: np.ndarray = scratch("f8", "classes")

    def n_unreported(self, label: int, n_seen: int) -> float:
        """How many rows of a class are expected to have their labels still to come."""
        ages = np.array([_start(at) + _start(at + 1) for at in range(N_BINS)]) / 2
        rates = np.array([_rate(self, label, at) for at in range(N_BINS)])
        overdue = rates[JUST_OVERDUE:] @ np.minimum(ages, self.n_turns)[JUST_OVERDUE:]
        young = rates.sum() * (n_seen - self.first - self.n_turns) - self.n_early[label]
        return float(overdue + max(young, 0))


@inner
def age_of(silence: Silence, serial: int) -> int:
    """Negative before the row's turn."""
    return silence.first + silence.n_turns - 1 - serial


@inner
def bin_of(age: int) -> int:
    if age < 0:
        return ON_TIME
    return min(JUST_OVERDUE + int(2 * math.log2(np.float32(1 + age / NARROWEST))), N_BINS - 1)


@inner
def _start(at: int) -> float:
    return NARROWEST * (math.sqrt(2.0) ** (at - JUST_OVERDUE) - 1) if at else 0.0


@inner
def note_label(silence: Silence, serial: int, label: int) -> None:
    """Count a label that is being learned, before `note_turn`."""
    silence.arrivals[label, bin_of(age_of(silence, serial) if silence.n_turns else -1)] += 1
    silence.n_early[label] = max(silence.n_early[label] - 1, 0)


@inner
def note_turn(silence: Silence, serial: int, n_classes: int) -> None:
    silence.first = silence.first if silence.n_turns else serial
    silence.n_turns = max(silence.n_turns, serial + 1 - silence.first)
    if silence.n_turns - silence.fitted_at >= REFIT:
        _age(silence, n_classes)
        _fit(silence, n_classes)


@inner
def _n_passed(n_turns: int, at: int) -> float:
    """The rows that have passed through a bin. Those inside it count in part."""
    low, high = _start(at), _start(at + 1)
    if n_turns >= high:
        return n_turns - (low + high) / 2
    return max(n_turns - low, 0) ** 2 / (2 * (high - low))


@inner
def _age(silence: Silence, n_classes: int) -> None:
    kept = math.exp((silence.fitted_at - silence.n_turns) / TUNING.sample_span)
    for at in range(bin_of(silence.n_turns) + 1):
        n_new = _n_passed(silence.n_turns, at) - _n_passed(silence.fitted_at, at)
        silence.exposures[at] = (silence.exposures[at] + n_new) * kept
        for label in range(n_classes):
            silence.arrivals[label, at] *= kept
    silence.fitted_at = silence.n_turns


@inner
def _rate(silence: Silence, label: int, at: int) -> float:
    """The share of all rows that are of this class, and get their label at this age."""
    floor = LEAST_EXPOSURE * silence.exposures[ON_TIME] * (at > ON_TIME) + 1
    return silence.arrivals[label, at] / (silence.exposures[at] + floor)


@inner
def _fit(silence: Silence, n_classes: int) -> None:
    """Some rows are not yet accounted for. As long as labels still come at the oldest ages, those
    rows are like these labels. The rest will never have a label, whatever their class.
    """
    survival, tails, oldest = silence.survival, silence.soft_label, bin_of(silence.n_turns)
    known = all_tails = 1e-9
    for label in range(n_classes):
        later = tails[label] = 0.0
        for at in range(N_BINS - 1, -1, -1):
            rate = _rate(silence, label, at)
            survival[label, at] = later + (rate / 2 if at else rate)
            later += rate
            tails[label] += TUNING.silence_tail * rate * (at > max(oldest - TAIL_BINS, ON_TIME))
        known, all_tails = known + later, all_tails + tails[label]
    beyond = min(max(1 - known, 0.0), all_tails)
    never = max(1 / (known + beyond) - 1, 0.0)  # for each row that gets a label
    for label in range(n_classes):
        tail = tails[label] * beyond / all_tails
        rest = tail + never * (survival[label, ON_TIME] + tail)
        for at in range(N_BINS):
            survival[label, at] += rest
    prior = PRIOR_ROWS / (silence.exposures[ON_TIME] + 1)
    for at in range(JUST_OVERDUE, N_BINS):
        pooled = 1e-4
        for label in range(n_classes):
            pooled += survival[label, at]
        for label in range(n_classes):
            share = survival[label, ON_TIME] + prior
            survival[label, at] = (survival[label, at] + prior * pooled) / share


@inner
def contrast(silence: Silence, at: int, n_classes: int) -> float:
    """How much silence says at an age: 0 if all classes are equally slow, and at most 1."""
    least = most = silence.survival[0, at]
    for label in range(1, n_classes):
        own = silence.survival[label, at]
        least, most = min(least, own), max(most, own)
    return 1 - least / most


@inner
def soften(silence: Silence, proba: np.ndarray, codes: np.ndarray, n_classes: int) -> None:
    """Set `soft_label`, by rank, for a row that is just overdue and was served with `proba`."""
    total = 1e-300
    for label in range(n_classes):
        silence.soft_label[label] = proba[codes[label]] * silence.survival[label, JUST_OVERDUE]
        total += silence.soft_label[label]
    for label in range(n_classes):
        silence.soft_label[label] /= total

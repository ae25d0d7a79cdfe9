"""How common the classes are, in the long run and lately (the prior), and what follows."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, scalar

RARE = 0.3  # below this share, a class's noise falls with it
SMOOTHING = 0.02
MAX_WEIGHT = 50.0  # times the mean of its class
MAX_EVIDENCE = 2.0  # rows that a heavy one counts for, in telling concepts apart
TRUSTED = 50.0  # rows that a class is taken to have had right, before any is seen


class Shares(Struct):
    counts: np.ndarray = array("f8", "classes")
    class_weights: np.ndarray = array("f8", "classes", 1)  # the mean weight of each class's rows
    recent_counts: np.ndarray = array("f8", "classes")
    misses: np.ndarray = array("f8", "classes")  # rows that "balanced" got wrong
    log_shares: np.ndarray = array("f8", "classes")
    priors: np.ndarray = array("f8", "classes")
    log_priors: np.ndarray = array("f8", "classes")
    gains: np.ndarray = array("f8", "classes", 1)  # for "balanced", in the long run
    lately: np.ndarray = array("f8", "classes")  # each class's count among the latest rows …
    swings: np.ndarray = array("f8", "classes")  # … and how far that is clearly off its share
    floors: np.ndarray = array("f8", "classes")  # the probability of a label as noise
    unfloored: float = scalar(1.0)
    smoothing: float = scalar(1.0)  # added to votes before their logarithm is taken
    pace: float = scalar(1.0)  # below 1 where rare labels make evidence come slowly


@inner
def weigh(shares: Shares, label: int, weight: float) -> float:
    """Note a row's weight, and return it as a multiple of the mean weight of its class.

    Members learn by that, so light rows of a rare class teach them as much as ever. The means
    shift only the classes' odds, and are put back in the answer.
    """
    means = shares.class_weights
    means[label] += (weight - means[label]) / (shares.counts[label] + 1)
    return min(weight / means[label], MAX_WEIGHT)


@inner
def tempered(likelihood: float, weight: float) -> float:
    """A row's evidence about the concepts. However heavy, it can't prove much on its own."""
    return likelihood if weight == 1 else likelihood ** min(weight, MAX_EVIDENCE)


@inner
def mean_weight(shares: Shares, proba: np.ndarray, n_classes: int) -> float:
    """The weight that is expected of a row. It is exactly 1 in a stream without weights."""
    weighted = total = 0.0
    for label in range(n_classes):
        weighted += proba[label] * shares.class_weights[label]
        total += proba[label]
    return weighted / total


@inner
def update_shares(shares: Shares, n_classes: int) -> None:
    total = recent_total = 0.0
    for label in range(n_classes):
        total += shares.counts[label] + 1
        recent_total += shares.recent_counts[label]
    shares.unfloored, shares.smoothing, impurity = 1.0, SMOOTHING, 0.0
    for label in range(n_classes):
        share = (shares.counts[label] + 1) / total
        prior = shares.recent_counts[label] + TUNING.prior_rows * share
        shares.priors[label] = prior / (recent_total + TUNING.prior_rows)
        shares.log_shares[label] = math.log(share)
        shares.log_priors[label] = math.log(shares.priors[label])
        shares.gains[label] = _gain(shares, label, share, total)
        shares.floors[label] = TUNING.noise * min(share / RARE, 1) * 2 / max(n_classes, 2)
        shares.unfloored -= shares.floors[label]
        shares.smoothing = min(shares.smoothing, 2 * share)
        impurity += share * (1 - share)
    shares.pace = min(max(impurity / TUNING.full_pace, TUNING.slowest_pace), 1)


@inner
def _gain(shares: Shares, label: int, share: float, total: float) -> float:
    """G-mean gains most from the class with the lowest recall, so that class weighs more."""
    recall = 1 - min(shares.misses[label] / (shares.counts[label] + TRUSTED), 0.99)
    return 1 / max(share * recall**2 + TUNING.benefit / total, TUNING.rarest)


@inner
def follow(shares: Shares, label: int, n_classes: int, delay: int) -> None:
    """Note a label, and how much more or less common each class now is than usual."""
    total = n_rows = 0.0
    for other in range(n_classes):
        shares.lately[other] += (other == label) - shares.lately[other] / TUNING.swing_rows
        total, n_rows = total + shares.lately[other], n_rows + shares.counts[other] + 1
    for other in range(n_classes):
        usual = total * (shares.counts[other] + 1) / n_rows
        excess = shares.lately[other] - usual
        noise = TUNING.swing_proof * (usual + 1) * (1 + delay / TUNING.swing_rows)
        shares.swings[other] = excess**3 / (excess**2 + noise) / (usual + TUNING.swing_prior)


@inner
def gain(shares: Shares, label: int, silence: int) -> float:
    """What "balanced" weighs a class by: less while it is common, so that every window is fair."""
    return shares.gains[label] / (1 + shares.swings[label] / (1 + silence / TUNING.swing_rows) ** 2)


@inner
def fade_shares(shares: Shares, n_classes: int, n_rows: int) -> None:
    for label in range(n_classes):
        shares.recent_counts[label] *= TUNING.prior_kept ** (n_rows / 100)
        shares.counts[label] *= TUNING.shares_kept ** (n_rows / 100)
        shares.misses[label] *= TUNING.shares_kept ** (n_rows / 100)

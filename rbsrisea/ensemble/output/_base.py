"""Start from another model's probability, and correct it as far as the labels bear that out.

The correction to its log-odds is a weighted sum: of those log-odds themselves, of the ensemble's
evidence, and of two intercepts. A Kalman filter learns the weights, label by label. The second
intercept is left out of the answer: it soaks up bursts of labels, which would fool the others.
"""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import record
from rbsrisea.ensemble.output._shares import Shares

N_TERMS = 4
SCORE, EVIDENCE, INTERCEPT, BURST = range(N_TERMS)
TERM = record(weight="f8", covariance=f"{N_TERMS}f8", mean="f8", count="f8", value="f8", gain="f8")
SUREST = 1e-6  # a base score of 0 or 1 may still be wrong
SPAN = 300.0  # of the terms' means. Like all time here, it is counted in the labels' variance.


def start() -> np.ndarray:
    terms = np.zeros(N_TERMS, TERM)
    terms["covariance"] = np.diag([TUNING.base_doubt] * 2 + [TUNING.base_level_doubt, 1])
    terms["value"][INTERCEPT:] = 1
    return terms


@inner
def _take(terms: np.ndarray, logits: np.ndarray, shares: Shares, example: Example) -> float:
    """Set the terms, and return the base score's log-odds. The positive class has the rank 1."""
    score = min(max(example.base_score, SUREST), 1 - SUREST)
    log_odds = math.log(score / (1 - score) * shares.class_weights[0] / shares.class_weights[1])
    evidence = logits[1] - logits[0] - shares.log_shares[1] + shares.log_shares[0]
    # Centred, so that a change of weight reorders rows, but doesn't lift them all.
    terms[SCORE]["value"] = log_odds - terms[SCORE]["mean"]
    terms[EVIDENCE]["value"] = evidence - terms[EVIDENCE]["mean"]
    return log_odds


@inner
def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -30.0), 30.0)))


@inner
def answer(terms: np.ndarray, logits: np.ndarray, shares: Shares, example: Example) -> float:
    """The probability of the positive class, given the ensemble's `logits`."""
    log_odds, correction = _take(terms, logits, shares, example), 0.0
    for at in range(INTERCEPT):
        correction += terms[at]["weight"] * terms[at]["value"]
    level = _proven(terms, INTERCEPT) * terms[INTERCEPT]["weight"]
    return _chance(log_odds + _proven(terms, EVIDENCE) * correction + level)


@inner
def _proven(terms: np.ndarray, at: int) -> float:
    """From 0 to 1, as a weight stands clear of its own standard error."""
    square, variance = terms[at]["weight"] ** 2, terms[at]["covariance"][at]
    return 1 - math.exp(-square / (TUNING.base_proof**2 * variance))


def split(terms: np.ndarray) -> tuple[float, float]:
    """For the row just answered: the evidence's weight, and the base score's share of log-odds."""
    weights = _proven(terms, EVIDENCE) * terms["weight"]
    return weights[EVIDENCE], (1 + weights[SCORE]) * terms["value"][SCORE]


@inner
def learn(
    terms: np.ndarray, logits: np.ndarray, shares: Shares, example: Example, label: int
) -> None:
    log_odds = _take(terms, logits, shares, example)
    for term in terms:
        log_odds += term["weight"] * term["value"]
    chance = _chance(log_odds)
    error, variance = label - chance, chance * (1 - chance)
    for term in terms[:INTERCEPT]:
        term["count"] = min(term["count"] + variance, SPAN)
        step = term["value"] * variance / term["count"]
        term["mean"], term["value"] = term["mean"] + step, term["value"] - step
    # The squared error is half of the curvature, so that one surprise can't throw a weight far.
    news = example.weight * (variance + error * error) / 2
    _filter(terms, example.weight * error, news)
    kept = math.exp(-news / TUNING.base_burst)
    terms[BURST]["weight"] *= kept
    for at in range(N_TERMS):
        terms[at]["covariance"][BURST] *= kept
        terms[BURST]["covariance"][at] *= kept
        terms[at]["covariance"][at] += 1 - kept**2 if at == BURST else news * TUNING.base_drift


@inner
def _filter(terms: np.ndarray, error: float, news: float) -> None:
    spread = 1.0
    for term in terms:
        term["gain"] = 0
        for other in range(N_TERMS):
            term["gain"] += term["covariance"][other] * terms[other]["value"]
        spread += news * term["gain"] * term["value"]
    for term in terms:
        term["weight"] += error * term["gain"] / spread
        for other in range(N_TERMS):
            term["covariance"][other] -= news * term["gain"] * terms[other]["gain"] / spread

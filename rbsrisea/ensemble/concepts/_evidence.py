"""How well concepts explain the labels of the open chunk, which none of them has learned."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.entry import row_entry
from rbsrisea._native.jit import inner
from rbsrisea.ensemble.concepts._scoring import score_concept, take_row
from rbsrisea.ensemble.concepts._state import FLOORED, ConceptState, Tracker
from rbsrisea.ensemble.output._shares import tempered


@inner
def _likelihood(tracker: Tracker, concept: ConceptState, row: int) -> float:
    """A concept that was active has noted it. A dormant one is asked now."""
    chunk, candidate = tracker.chunk, concept.candidate
    if candidate.likelihoods[row]:
        return candidate.likelihoods[row]
    cells = slice(chunk.starts[row], chunk.starts[row + 1])
    take_row(tracker, chunk.columns[cells], chunk.values[cells])
    score_concept(tracker, concept)
    return candidate.scores[FLOORED, chunk.rows[row]["label"]]


@row_entry
def log_likelihood(tracker: Tracker, concept: ConceptState, start: int, stop: int) -> float:
    total = 0.0
    for row in range(start, stop):
        total += math.log(
            tempered(_likelihood(tracker, concept, row), tracker.chunk.rows[row]["weight"])
        )
    return total


@inner
def _logit(proba: float) -> float:
    return math.log((proba + 1e-12) / (1 - proba + 1e-12))


@row_entry
def output_losses(
    tracker: Tracker,
    own: ConceptState,
    other: ConceptState,
    weight: float,
    start: int,
    stop: int,
    leads: np.ndarray,
) -> tuple[float, float]:
    """The output's log loss with each of two concepts, on each label against the other classes.

    What the two share has the `weight` that concepts had in the output. Their difference counts
    even where that is low. Each class's line of `leads` gains its rows, and the sum and the sum of
    squares of the log-odds by which `own` gave their label more than `other` did.
    """
    chunk, own_loss, other_loss = tracker.chunk, 0.0, 0.0
    for row in range(start, stop):
        label, against = chunk.rows[row]["label"], 1e-30
        for rival in range(tracker.n_classes):
            if rival != label:
                against += math.exp(chunk.rest[row, rival] - chunk.rest[row, label])
        first = _logit(_likelihood(tracker, own, row))
        second = _logit(_likelihood(tracker, other, row))
        leads[label, 0] += 1
        leads[label, 1] += first - second
        leads[label, 2] += (first - second) ** 2
        against *= math.exp(weight * (_logit(tracker.shares.priors[label]) - (first + second) / 2))
        lead = math.exp(max(weight, TUNING.announced_weight) * (first - second) / 2)
        own_loss += math.log(1 + against / lead)
        other_loss += math.log(1 + against * lead)
    return own_loss, other_loss

"""From a row to each concept's probabilities, and to their mixture."""

import math

import numpy as np

from rbsrisea._native.entry import entry, row_entry
from rbsrisea._native.jit import inner
from rbsrisea._schema.rows import CLOCK
from rbsrisea.ensemble._scaler import standardise
from rbsrisea.ensemble.concepts._state import (
    BLIND,
    FLOORED,
    LINEAR,
    LOGITS,
    RAW,
    RECENT,
    VOTES,
    Candidate,
    ConceptState,
    Tracker,
)
from rbsrisea.ensemble.members._forest import forest_votes
from rbsrisea.ensemble.members._linear import linear_logits
from rbsrisea.ensemble.output._blend import combine, softmax


@inner
def digest(columns: np.ndarray, values: np.ndarray) -> np.uint64:
    result, bits = np.uint64(len(columns)), values.view(np.uint64)
    for cell in range(len(columns)):
        result = (result ^ bits[cell]) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(columns[cell])
        result = (result ^ (result >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return result


@inner
def take_row(tracker: Tracker, columns: np.ndarray, values: np.ndarray) -> bool:
    """Make this the row in hand. False means that a user's estimators have yet to vote on it."""
    size = len(columns)
    while size and columns[size - 1] >= CLOCK:
        size -= 1
    for cell in range(tracker.size):
        tracker.dense[tracker.columns[cell]] = np.nan
    for cell in range(size):
        tracker.columns[cell], tracker.dense[columns[cell]] = columns[cell], values[cell]
    tracker.size = size
    tracker.n_taken += 1
    standardise(tracker.scaler, columns[:size], values[:size])
    if tracker.reads_features or not len(tracker.concepts):
        return True
    wanted, low, high = digest(columns, values), 0, len(tracker.ballots)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if tracker.ballots[middle] < wanted else (low, middle)
    tracker.ballot = low
    return low < len(tracker.ballots) and tracker.ballots[low] == wanted


@inner
def _floor(tracker: Tracker, candidate: Candidate) -> None:
    shares, scores = tracker.shares, candidate.scores
    for label in range(tracker.n_classes):
        scores[FLOORED, label] = shares.unfloored * scores[RAW, label] + shares.floors[label]


@inner
def score_concept(tracker: Tracker, concept: ConceptState) -> None:
    """Fill in a concept's probabilities for the row in hand, once."""
    if concept.scored == tracker.n_taken:
        return
    concept.scored = tracker.n_taken
    n_classes, inputs, shares = tracker.n_classes, concept.inputs, tracker.shares
    forest_votes(concept.forest, tracker.dense, tracker.nodes, inputs[VOTES], n_classes)
    linear_logits(concept.linear, tracker.scaler, inputs[LINEAR], n_classes)
    for label in range(n_classes):
        given = concept.given[tracker.ballot, label] if len(concept.given) else 0.0
        inputs[VOTES, label] = math.log(np.float32(inputs[VOTES, label] + given + shares.smoothing))
    scores = concept.candidate.scores
    combine(concept.blend.coefficients, inputs, shares.log_priors, scores[LOGITS], n_classes)
    softmax(scores[LOGITS], scores[RAW], n_classes)
    _floor(tracker, concept.candidate)


@inner
def mix(tracker: Tracker) -> None:
    """Average the active concepts and two candidates that stand for none of them.

    One is blind to the row and answers with the prior, and the other is the recent linear model.
    """
    n_classes, mixture, log_priors = tracker.n_classes, tracker.mixture, tracker.shares.log_priors
    blind, recent = tracker.candidates[BLIND], tracker.candidates[RECENT]
    linear_logits(tracker.recent, tracker.scaler, recent.scores[LOGITS], n_classes)
    for label in range(n_classes):
        mixture[label], blind.scores[RAW, label] = 0, tracker.shares.priors[label]
        recent.scores[LOGITS, label] += log_priors[label]
    for place in tracker.active[: tracker.n_active]:
        score_concept(tracker, tracker.concepts[place])
        candidate = tracker.concepts[place].candidate
        for label in range(n_classes):
            mixture[label] += candidate.weight * candidate.scores[FLOORED, label]
    softmax(recent.scores[LOGITS], recent.scores[RAW], n_classes)
    for candidate in (blind, recent):
        _floor(tracker, candidate)
        for label in range(n_classes):
            mixture[label] += candidate.weight * candidate.scores[FLOORED, label]


@row_entry
def rehearse(
    tracker: Tracker,
    concept: ConceptState,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    proba: np.ndarray,
) -> None:
    """Give one concept's probabilities for some rows."""
    for row in range(len(proba)):
        cells = slice(starts[row], starts[row + 1])
        take_row(tracker, columns[cells], values[cells])
        score_concept(tracker, concept)
        for label in range(tracker.n_classes):
            proba[row, label] = concept.candidate.scores[FLOORED, label]


@entry
def digest_rows(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, digests: np.ndarray
) -> None:
    for row in range(len(digests)):
        cells = slice(starts[row], starts[row + 1])
        digests[row] = digest(columns[cells], values[cells])

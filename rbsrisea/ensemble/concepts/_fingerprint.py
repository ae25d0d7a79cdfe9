"""Recall from the inputs: rows vote for the concept whose own rows looked most like them.

A fingerprint is each number's mean and spread, the calendar's among them. Votes count as far as
those that went against the labels' concept have proved right.
"""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea.ensemble.concepts._state import ConceptState, Tracker

PRIOR_ROWS = 30.0  # of the whole stream, that a fingerprint starts from
FARTHEST = 16.0  # a squared standard score; one wild value proves no more


@inner
def imprint(concept: ConceptState, columns: np.ndarray, values: np.ndarray) -> None:
    for cell in range(len(columns)):
        if columns[cell] >= len(concept.fingerprint):
            return
        own = concept.fingerprint[columns[cell]]
        own["count"] = min(own["count"] + 1, TUNING.fingerprint_rows)
        rate, gap = 1 / own["count"], values[cell] - own["mean"]
        own["mean"] += rate * gap
        own["variance"] = (1 - rate) * (own["variance"] + rate * gap * gap)


@inner
def settle(tracker: Tracker, concept: ConceptState) -> None:
    """Turn the moments into a normal density, leaning on the stream's while they are few."""
    for column in range(len(concept.fingerprint)):
        own, overall = concept.fingerprint[column], tracker.scaler.columns[column]
        if overall["scale"]:
            share, usual = own["count"] / (own["count"] + PRIOR_ROWS), overall["scale"] ** -2
            own["centre"] = share * own["mean"] + (1 - share) * overall["mean"]
            variance = share * own["variance"] + max(1 - share, 0.02) * usual
            own["precision"], own["offset"] = 1 / variance, math.log(variance)


@inner
def cast_vote(tracker: Tracker, example: Example) -> None:
    """One step of a forward filter over the concepts."""
    n_concepts, best = len(tracker.concepts), -np.inf
    for place in range(n_concepts):
        concept, cost = tracker.concepts[place], 0.0
        for cell in range(example.n_plain):
            if example.columns[cell] >= len(concept.fingerprint):
                break
            own = concept.fingerprint[example.columns[cell]]
            gap = example.values[cell] - own["centre"]
            cost += min(gap * gap * own["precision"], FARTHEST) + own["offset"]
        concept.fit = -TUNING.cue_temper * cost / 2
        best = max(best, concept.fit)
    total, vote = 0.0, tracker.vote
    for place in range(n_concepts):
        concept = tracker.concepts[place]
        likelihood = math.exp(np.float32(max(concept.fit - best, -5.0)))
        concept.belief = (concept.belief + TUNING.cue_switch / n_concepts) * likelihood
        total += concept.belief
    for place in range(n_concepts):
        tracker.concepts[place].belief /= total
    for place in range(n_concepts):
        vote = place if tracker.concepts[place].belief > tracker.concepts[vote].belief else vote
    tracker.vote, tracker.vote_run = vote, tracker.vote_run + 1 if vote == tracker.vote else 0


@inner
def grade_votes(tracker: Tracker) -> None:
    """The labels have now shown who owned the chunk's rows."""
    chunk, kept = tracker.chunk, TUNING.trust_kept**0.01
    for at in range(chunk.size):
        row = chunk.rows[at]
        if row["vote"] >= 0 and row["vote"] != row["leader"] and chunk.owners[at] >= 0:
            owner = tracker.concepts[chunk.owners[at]].key
            tracker.right_votes = kept * tracker.right_votes + (owner == row["vote"])
            tracker.wrong_votes = kept * tracker.wrong_votes + (owner != row["vote"])


@inner
def trust(tracker: Tracker) -> float:
    """From 0, while votes are right little more than half the time, to 1."""
    right = tracker.right_votes / (tracker.right_votes + tracker.wrong_votes + TUNING.trust_prior)
    return min(max((right - 0.6) / 0.2, 0.0), 1.0)

"""What each label changes at once: the candidates' weights, and the recent linear model."""

import math

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea.ensemble.concepts._scoring import score_concept
from rbsrisea.ensemble.concepts._state import BLIND, FLOORED, RAW, RECENT, Candidate, Tracker
from rbsrisea.ensemble.members._linear import linear_step
from rbsrisea.ensemble.output._blend import note_gradients
from rbsrisea.ensemble.output._shares import follow, tempered, update_shares

MAX_SCANS = 40.0


@inner
def track(tracker: Tracker, example: Example, label: int) -> None:
    """Learn the row in hand, which has been mixed, and add it to the chunk."""
    chunk, shares = tracker.chunk, tracker.shares
    if label < tracker.n_classes:
        _reweigh(tracker, label, example.weight)
        if tracker.reads_features:
            guess = tracker.candidates[RECENT].scores[RAW]
            rate = TUNING.recent_rate / math.sqrt(math.sqrt(shares.pace)) * min(example.weight, 2)
            linear_step(tracker.recent, tracker.scaler, guess, label, rate, tracker.n_classes)
    else:
        tracker.n_classes = label + 1
    is_rare = shares.recent_counts[label] < 7
    shares.counts[label] += example.weight
    shares.recent_counts[label] += example.weight
    follow(shares, label, tracker.n_classes, tracker.delay)
    if is_rare or tracker.n_rows < 100:  # else the chunk's end will do
        update_shares(shares, tracker.n_classes)
    row, start = chunk.rows[chunk.size], chunk.starts[chunk.size]
    row["serial"], row["weight"], row["label"] = example.serial, example.weight, label
    row["leader"], row["vote"] = example.leader, example.vote
    for cell in range(example.size):
        chunk.columns[start + cell] = example.columns[cell]
        chunk.values[start + cell] = example.values[cell]
    chunk.size += 1
    chunk.starts[chunk.size] = start + example.size
    tracker.n_rows += 1


@inner
def _note(tracker: Tracker, candidate: Candidate, label: int) -> float:
    likelihood = candidate.scores[FLOORED, label]
    candidate.likelihoods[tracker.chunk.size], candidate.seen = likelihood, 1
    return likelihood


@inner
def _reweigh(tracker: Tracker, label: int, weight: float) -> None:
    """Bayes' rule, and a little shared out, so that any candidate can take over."""
    tracker.scans = min(tracker.scans + TUNING.scans_per_row, MAX_SCANS)
    if tracker.mixture[label] < TUNING.surprise:
        _wake(tracker, label)
    blind, recent = tracker.candidates[BLIND], tracker.candidates[RECENT]
    blind.weight *= tempered(_note(tracker, blind, label), weight)
    recent.weight *= tempered(_note(tracker, recent, label), weight)
    total, row, n_classes = blind.weight + recent.weight, tracker.chunk.size, tracker.n_classes
    for place in tracker.active[: tracker.n_active]:
        concept, candidate = tracker.concepts[place], tracker.concepts[place].candidate
        candidate.weight *= tempered(_note(tracker, candidate, label), weight)
        total += candidate.weight
        trust = weight * (1 - tracker.shares.floors[label] / candidate.scores[FLOORED, label])
        proba = candidate.scores[RAW]
        note_gradients(concept.blend, concept.inputs, proba, row, label, trust, n_classes)
    scale = (1 - 2 * TUNING.novel_share) / (1 + TUNING.active_share * tracker.n_active) / total
    blind.weight = blind.weight * scale + TUNING.novel_share
    recent.weight = recent.weight * scale + TUNING.novel_share
    for at in range(tracker.n_active - 1, -1, -1):
        candidate = tracker.concepts[tracker.active[at]].candidate
        candidate.weight = candidate.weight * scale + TUNING.active_share
        if at and candidate.weight < 2 * TUNING.active_share:
            tracker.n_active -= 1
            tracker.active[at], candidate.weight = tracker.active[tracker.n_active], 0


@inner
def _wake(tracker: Tracker, label: int) -> None:
    """Show a surprising row to dormant concepts, in turn, and wake those that explain it."""
    for _ in range(len(tracker.concepts)):
        if tracker.scans < 1:
            return
        place = tracker.next_scan = (tracker.next_scan + 1) % len(tracker.concepts)
        candidate = tracker.concepts[place].candidate
        if not candidate.weight:
            tracker.scans -= 1
            score_concept(tracker, tracker.concepts[place])
            if _note(tracker, candidate, label) > TUNING.waking_odds * tracker.mixture[label]:
                _activate(tracker, place, label)


@inner
def _activate(tracker: Tracker, place: int, label: int) -> None:
    """Take a free place, or that of the lightest concept if it is about to be lighter still."""
    candidate, active = tracker.concepts[place].candidate, tracker.active
    at = tracker.n_active
    if at < len(active):
        tracker.n_active += 1
    else:
        lightest = TUNING.dormant_weight * candidate.scores[FLOORED, label]
        for other in range(len(active)):
            rival = tracker.concepts[active[other]].candidate
            if rival.weight * rival.scores[FLOORED, label] < lightest:
                at, lightest = other, rival.weight * rival.scores[FLOORED, label]
        if at == len(active):
            return
        tracker.concepts[active[at]].candidate.weight = 0
    active[at], candidate.weight = place, TUNING.dormant_weight


@inner
def heaviest(tracker: Tracker) -> int:
    """The place of the concept that the labels point to."""
    leader, weight = tracker.current, 0.0
    for place in tracker.active[: tracker.n_active]:
        if tracker.concepts[place].candidate.weight > weight:
            leader, weight = place, tracker.concepts[place].candidate.weight
    return leader

"""The work at a chunk's end: find who explains its rows, and hand them over."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._native.random import uniform
from rbsrisea._schema.rows import CLOCK
from rbsrisea.ensemble._scaler import observe, rescale
from rbsrisea.ensemble.concepts._fingerprint import grade_votes, imprint, settle
from rbsrisea.ensemble.concepts._memory import Memory, cells, has_room, remember
from rbsrisea.ensemble.concepts._state import BLIND, FIRST_CONCEPT, ConceptState, Tracker
from rbsrisea.ensemble.members._linear import shrink
from rbsrisea.ensemble.output._blend import Blend, clear_gradients, refit
from rbsrisea.ensemble.output._shares import fade_shares, tempered, update_shares


@entry
def take_stock(tracker: Tracker, output: Blend, system: np.ndarray, current: int) -> int:
    """Take in the chunk's statistics and find its owners. Return the last change point, or 0."""
    chunk = tracker.chunk
    for row in range(chunk.size):
        start, stop = chunk.starts[row], chunk.starts[row + 1]
        while stop > start and chunk.columns[stop - 1] >= CLOCK:
            stop -= 1
        observe(tracker.scaler, chunk.columns[start:stop], chunk.values[start:stop])
    rescale(tracker.scaler)
    refit(output, 0, chunk.size, tracker.n_classes, system)
    clear_gradients(output, chunk.size)
    shrink(tracker.recent, TUNING.recent_kept ** (chunk.size / 100))
    update_shares(tracker.shares, tracker.n_classes)
    fade_shares(tracker.shares, tracker.n_classes, chunk.size)
    _viterbi(tracker, FIRST_CONCEPT + current)
    grade_votes(tracker)
    start = chunk.size - 1
    while start and chunk.owners[start - 1] == chunk.owners[chunk.size - 1]:
        start -= 1
    return start


@inner
def _viterbi(tracker: Tracker, best: int) -> None:
    """Find the best path through the candidates. It goes on from the paths of the chunk before."""
    candidates, chunk = tracker.candidates, tracker.chunk
    switch, leave = math.exp(-TUNING.switch_cost), math.exp(-TUNING.novel_cost - tracker.wariness)
    handicap = math.exp(-TUNING.handicap * tracker.shares.pace)
    candidates[best].path, candidates[best].seen = 1.0, 1
    for row in range(chunk.size):
        # A concept that slept through a row is taken to have done no better than those awake.
        asleep = candidates[BLIND].likelihoods[row]
        if candidates[best].likelihoods[row]:
            asleep = min(asleep, candidates[best].likelihoods[row])
        leader, highest, scale = best, 0.0, 1 / candidates[best].path
        for place in range(len(candidates)):
            candidate, novel = candidates[place], place < FIRST_CONCEPT
            if not candidate.seen:
                continue
            stay = candidate.path * scale
            enter = leave if novel and best >= FIRST_CONCEPT else switch
            candidate.came_from[row] = place if stay >= enter else best
            likelihood = candidate.likelihoods[row] if candidate.likelihoods[row] else asleep
            likelihood = tempered(max(likelihood, 1e-9), chunk.rows[row]["weight"])
            candidate.path = max(stay, enter) * likelihood * (handicap if novel else 1)
            if candidate.path > highest:
                leader, highest = place, candidate.path
        best = leader
    scale = 1 / candidates[best].path
    for place in range(len(candidates)):
        candidates[place].path *= scale * candidates[place].seen
    for row in range(chunk.size - 1, -1, -1):
        chunk.owners[row] = max(best - FIRST_CONCEPT, -1)
        best = candidates[best].came_from[row]


@entry
def hand_over(
    tracker: Tracker, concept: ConceptState, system: np.ndarray, start: int, stop: int, plenty: int
) -> float:
    """Give a concept some of the chunk's rows. Return the largest share of a class that is new.

    A class with `plenty` of rows takes mostly those that the concept got wrong. If the memory
    lacks the room, do nothing and return −1.
    """
    chunk, memory, news = tracker.chunk, concept.memory, 0.0
    if not has_room(memory, stop - start, chunk.starts[stop] - chunk.starts[start]):
        return -1.0
    refit(concept.blend, start, stop, tracker.n_classes, system)
    for row in range(start, stop):
        run, label = slice(chunk.starts[row], chunk.starts[row + 1]), chunk.rows[row]["label"]
        imprint(concept, chunk.columns[run], chunk.values[run])
        hard = (1 - concept.candidate.likelihoods[row]) / (1 - tracker.shares.priors[label] + 1e-9)
        chance = 1.0 if memory.counts[label] < plenty else min(TUNING.easy + hard, 1.0)
        chance *= min(chunk.rows[row]["weight"], 1.0)
        if chance >= 1 or uniform(tracker.random) < chance:
            remember(memory, chunk.columns[run], chunk.values[run], label, tracker.random)
    settle(tracker, concept)
    for label in range(tracker.n_classes):
        count = 0
        for row in range(start, stop):
            count += chunk.rows[row]["label"] == label
        concept.counts[label] += count
        news = max(news, count / max(concept.counts[label], 1))
    return news


@entry
def pour(tracker: Tracker, source: Memory, target: Memory) -> None:
    for label in range(tracker.n_classes):
        for at in range(source.counts[label]):
            columns, values = cells(source, source.slots[label, at])
            remember(target, columns, values, label, tracker.random)


@entry
def reopen(tracker: Tracker, due: int) -> None:
    """Empty the chunk."""
    chunk = tracker.chunk
    for place in range(len(tracker.candidates)):
        candidate = tracker.candidates[place]
        if candidate.seen:
            candidate.seen = 0
            for row in range(chunk.size):
                candidate.likelihoods[row] = 0
            if place >= FIRST_CONCEPT:
                clear_gradients(tracker.concepts[place - FIRST_CONCEPT].blend, chunk.size)
    for cell in range(chunk.starts[chunk.size]):  # so that no checkpoint holds these rows
        chunk.columns[cell], chunk.values[cell] = 0, 0
    chunk.size, chunk.due = 0, due

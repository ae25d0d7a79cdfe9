"""Decide which changes of concept are worth telling of, and say what changed."""

import math
from collections import deque
from typing import Any

import numpy as np

from rbsrisea._base.events import MAX_EVENTS, Event
from rbsrisea._base.saved import Saved
from rbsrisea._base.tuning import TUNING
from rbsrisea._schema import Schema
from rbsrisea._schema.rows import CLOCK
from rbsrisea.ensemble._scaler import CLIP
from rbsrisea.ensemble.concepts._evidence import output_losses
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.concepts.pool import Pool
from rbsrisea.ensemble.output._output import LEADER, looks_ahead

N_CHANGED = 3  # features that an event names


class Announcer(Saved):
    """A concept is announced once the output would be clearly worse with the last one announced.

    So a change that bursts, entity history or the long memory explain raises no event.
    """

    def __init__(self, pool: Pool, schema: Schema) -> None:
        self.pool, self.schema = pool, schema
        self.announced: Concept | None = None
        self.events: deque[Event] = deque(maxlen=MAX_EVENTS)
        self.n_events = 0
        self.n_concepts = 0
        self.evidence = 0.0  # for the running concept
        self.since = 0  # the first row that is evidence, as the inputs may have been ahead

    def weigh(self, concept: Concept, start: int, stop: int) -> None:
        """Add the evidence of some of the chunk's rows, which the concept has yet to learn."""
        state, announced = self.pool.state, self.announced
        if announced is None or concept is announced or not concept.kinds:
            return
        tracker, weight = state.tracker, state.output.blend.coefficients[LEADER]
        if tracker.chunk.rows["serial"][start] < self.since or announced not in self.pool.concepts:
            return
        self.pool.prepare_chunk([concept, announced])
        own, other = output_losses(tracker, concept.state, announced.state, weight, start, stop)
        # Under late labels the output can't follow bursts, and they would flatter a new concept.
        share = TUNING.late_announced_share if looks_ahead(tracker, 0) else TUNING.announced_share
        self.evidence = max(self.evidence + other * (1 - share * tracker.shares.pace) - own, 0.0)

    def is_earned(self) -> bool:
        return self.evidence > TUNING.announced_gain or self.announced not in self.pool.concepts

    def carry_on(self, concept: Concept) -> None:
        """A concept that ousts the announced one, and is not clearly better, goes by its name."""
        before = self.announced
        unearned = concept.id is None and self.evidence <= TUNING.announced_gain
        if before and before not in self.pool.concepts and unearned:
            concept.id, concept.name = before.id, before.name
            self.announced, self.pool.state.announced = concept, concept.state.key

    def announce(self, concept: Concept, basis: str) -> None:
        state, before, kind = self.pool.state, self.announced, "recurring"
        if concept is before:
            return
        features = () if before is None else self._changed(concept, before)
        if concept.id is None:
            concept.id, kind = self.n_concepts, "new"
            self.n_concepts += 1
        time = None if math.isnan(state.now) else state.now
        details = {"time": time, "basis": basis, "features": features, "position": state.n_seen}
        self.events.append(Event(state.n_labels, kind, concept.id).described(**details))
        self.n_events += 1
        state.tracker.wariness = 0.0
        self.announced, state.announced, self.evidence = concept, concept.state.key, 0.0
        self.since = state.n_seen if basis == "inputs" else 0

    def _changed(self, concept: Concept, before: Concept) -> tuple[Any, ...]:
        """The features whose effect on the label, or whose own spread, differs most."""
        scale = self.pool.state.tracker.scaler.columns["scale"]
        changes = np.abs(self._effects(concept) - self._effects(before)).max(axis=0)
        new, old = concept.state.fingerprint, before.state.fingerprint
        width = min(len(new), len(old))
        shifts = abs(new["centre"][:width] - old["centre"][:width]) * scale[:width]
        changes[:width] += shifts + abs(new["offset"][:width] - old["offset"][:width]) / 2
        keys, order = list(self.schema.columns), np.argsort(-changes)[: 5 * N_CHANGED]
        names = (keys[at][0] for at in order.tolist() if changes[at] > changes[order[0]] / 2)
        return tuple(dict.fromkeys(names))[:N_CHANGED]

    def _effects(self, concept: Concept) -> np.ndarray:
        """How far each class's remembered rows lie from the stream's mean, in each column."""
        scaler, counts = self.pool.state.tracker.scaler, self.pool.state.tracker.shares.counts
        effects = np.zeros(len(counts) * len(scaler.columns))
        if concept.n_remembered and len(concept.state.counts) == len(counts):
            rows, labels = concept.state.memory.read(most=60)
            plain = rows.columns < CLOCK
            columns, owners = rows.columns[plain], labels.repeat(np.diff(rows.starts))[plain]
            mean, scale = scaler.columns["mean"][columns], scaler.columns["scale"][columns]
            scores = np.where(scale > 0, ((rows.values[plain] - mean) * scale).clip(-CLIP, CLIP), 2)
            scores /= np.bincount(labels)[owners] + 3  # a few rows prove little
            effects += np.bincount(owners * len(scaler.columns) + columns, scores, len(effects))
        return effects.reshape(len(counts), -1)

"""Decide which changes of concept are worth telling of, and say what changed."""

import math
from collections import deque
from typing import Any

import numpy as np

from rbsrisea._base.events import MAX_EVENTS, Event
from rbsrisea._base.saved import Saved
from rbsrisea._base.tuning import TUNING
from rbsrisea._schema import Schema
from rbsrisea.ensemble.concepts._evidence import output_losses
from rbsrisea.ensemble.concepts.changes import changed_features, disputed_features
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.concepts.pool import Pool
from rbsrisea.ensemble.output._output import LEADER, looks_ahead

MIN_ROWS = 8  # of a class, to show that a concept is better on it
RETRY = 1.25  # times the evidence, at which a change that had no feature is looked at again


class Announcer(Saved):
    """A concept is announced once the output would be clearly worse with the last one announced.

    So a change that bursts, entity history or the long memory explain raises no event. Nor does
    one in which no feature's effect has changed, such as a run of one class.
    """

    _working = ("keeps_rows",)
    keeps_rows: bool
    refused = 0.0  # the evidence at which no feature had changed
    leads = np.zeros((0, 3))  # see `output_losses`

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
        if len(self.leads) != len(tracker.mixture):
            self.leads = np.zeros((len(tracker.mixture), 3))
        pair = concept.state, announced.state
        own, other = output_losses(tracker, *pair, weight, start, stop, self.leads)
        # Under late labels the output can't follow bursts, and they would flatter a new concept.
        share = TUNING.late_announced_share if looks_ahead(tracker, 0) else TUNING.announced_share
        self.evidence = max(self.evidence + other * (1 - share * tracker.shares.pace) - own, 0.0)

    def is_earned(self) -> bool:
        needed = max(TUNING.announced_gain, RETRY * self.refused)
        return self.evidence > needed or self.announced not in self.pool.concepts

    def carry_on(self, concept: Concept) -> None:
        """A concept that ousts the announced one, and is not clearly better, goes by its name."""
        before = self.announced
        unearned = concept.id is None and self.evidence <= TUNING.announced_gain
        if before and before not in self.pool.concepts and unearned:
            concept.id, concept.name = before.id, before.name
            self.announced, self.pool.state.announced = concept, concept.state.key

    def start_afresh(self) -> None:
        self.evidence, self.refused, self.leads = 0.0, 0.0, Announcer.leads

    def propose(self, concept: Concept, basis: str) -> None:
        """Announce a concept if a feature has changed, or if the concepts keep no rows to tell."""
        before = self.announced
        if concept is before:
            return
        if before is None or before not in self.pool.concepts or not self.keeps_rows:
            return self.announce(concept, basis)
        features = self._changed(concept)
        is_other_rule = concept.id is not None if basis == "inputs" else self._leads_on_all()
        if is_other_rule and not features:
            features = disputed_features(self.schema, self.pool, concept, before)
        if features:
            self.announce(concept, basis, features)
        else:
            self.pool.state.tracker.wariness, self.refused = 0.0, self.evidence

    def announce(self, concept: Concept, basis: str, features: tuple[Any, ...] = ()) -> None:
        state, before, kind = self.pool.state, self.announced, "recurring"
        if concept is before:
            return
        features = features or self._changed(concept)
        if concept.id is None:
            concept.id, kind = self.n_concepts, "new"
            self.n_concepts += 1
        time = None if math.isnan(state.now) else state.now
        details = {"time": time, "basis": basis, "features": features, "position": state.n_seen}
        self.events.append(Event(state.n_labels, kind, concept.id).described(**details))
        self.n_events += 1
        state.tracker.wariness = 0.0
        self.announced, state.announced = concept, concept.state.key
        self.start_afresh()
        self.since = state.n_seen if basis == "inputs" else 0

    def _changed(self, concept: Concept) -> tuple[Any, ...]:
        moments, before = self.pool.state.tracker.scaler.columns, self.announced
        return () if before is None else changed_features(self.schema, moments, concept, before)

    def _leads_on_all(self) -> bool:
        """A concept that only favours one class is worse on another."""
        counts, totals, squares = self.leads[self.leads[:, 0] >= MIN_ROWS].T
        errors = np.sqrt(np.maximum(squares - totals**2 / counts, 0) + 1)
        return len(counts) > 1 and bool((totals > TUNING.announced_errors * errors).all())

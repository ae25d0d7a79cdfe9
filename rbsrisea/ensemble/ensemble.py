"""RBSRISEA's parts, and what Python does for them between the kernels' steps."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.matching import Matcher
from rbsrisea._loop.steps import LATER, Learner, Steps
from rbsrisea._native.entry import entry
from rbsrisea._native.random import new_state
from rbsrisea._schema import Labels, Rows, Schema
from rbsrisea.ensemble import _steps
from rbsrisea.ensemble._derived import N_TALLIES, PAIR
from rbsrisea.ensemble._history import MAX_SIGNALS
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts._state import FIRST_CONCEPT, MAX_FINGERPRINT, Candidate
from rbsrisea.ensemble.concepts.announcer import Announcer
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.concepts.pool import Pool
from rbsrisea.ensemble.concepts.recognition import Recogniser
from rbsrisea.ensemble.members import _sample, _wide, long_memory
from rbsrisea.ensemble.members.estimators import Estimators
from rbsrisea.ensemble.members.family import Family
from rbsrisea.ensemble.members.linear import Linear, Recent, Wide
from rbsrisea.ensemble.members.long_memory import LongMemory
from rbsrisea.ensemble.members.trees import Trees
from rbsrisea.ensemble.output import _base, _output, _shares
from rbsrisea.ensemble.output.threshold import Threshold, budget

FIRST_CHUNK = 20  # rows of room; it is kept tight, as there may be a model for each of many keys
_has_room, _note_moment = entry(_steps.has_room), entry(_output.note_moment)
PREFETCH = 1_000  # rows that a user's estimators are asked about at once, when none is learned
_NO_BALLOTS = np.zeros(0, np.uint64)


class Settings(NamedTuple):
    """The parameters that are fixed when a model is made."""

    model: Any
    sampler: Any
    chunk_size: int
    n_models: int | None
    beta: float | str
    max_concepts: int | None
    memory: int


class Ensemble(Learner):
    _working = ("families", "steps")
    title, takes_weights = "RBSRISEA", True

    def __init__(
        self, settings: Settings, schema: Schema, labels: Labels, seed: int | None
    ) -> None:
        self.settings, self.schema, self.labels = settings, schema, labels
        self.rng = np.random.default_rng(seed)
        self.n_trained = 0
        self.state = state = State()
        n_active = min(settings.n_models or TUNING.n_active, TUNING.n_active)
        state.tracker.update(
            random=new_state(self.rng),
            candidates=(Candidate(weight=0.01), Candidate(weight=0.99)),
            active=np.zeros(n_active, int),
        )
        state.tracker.chunk.due = min(TUNING.first_training, settings.chunk_size)
        state.output.blend.start(
            _output.anchors(0), TUNING.output_ridge, TUNING.intercept_ridge, TUNING.output_kept
        )
        capacity = settings.memory or settings.chunk_size
        self.pool = Pool(
            state, capacity, math.ceil(capacity * (TUNING.plenty if settings.memory else 1))
        )
        self.announcer = Announcer(self.pool, schema)
        self.recogniser = Recogniser(self.pool, self.announcer)
        self.threshold = Threshold(state, labels)
        self._attach()

    def _attach(self) -> None:
        state, settings, recogniser = self.state, self.settings, self.recogniser
        self.families = self.pool.families = self._choose_families()
        recogniser.beta, recogniser.max_concepts = settings.beta, settings.max_concepts
        recogniser.chunk_size, self.announcer.keeps_rows = settings.chunk_size, self.keeps_rows
        for family in self.families:
            family.enable(state)
        if state.output.blend.n_inputs < len(_output.INPUTS):
            state.output.blend.widen(len(_output.INPUTS))
        self.schema.set_value(self.threshold.value)
        state.boosted.sample.grow(
            {"rows": len(state.boosted.sample.labels)}
        )  # older ones lack `silent`
        state.update(reader=self.schema.reader, room=-1)
        self._make_room()
        self._check()

    @functools.cached_property
    def steps(self) -> Steps:  # type: ignore[override]
        """They are compiled, or loaded, only when the first row comes."""
        return self.make_steps(self.state.example, self.state, **_steps.STEPS)

    @property
    def n_seen(self) -> int:
        return self.state.n_seen

    def n_heard(self, n_held: int) -> int:
        return self.state.n_labels

    @property
    def keeps_rows(self) -> bool:  # type: ignore[override]
        return self.settings.memory > 0

    @property
    def follows_delay(self) -> bool:  # type: ignore[override]
        return bool(self.state.follows_delay)

    @property
    def has_budget(self) -> bool:  # type: ignore[override]
        return budget(self.threshold.rule).alerts > 0

    @property
    def has_stakes(self) -> bool:  # type: ignore[override]
        return self.threshold.value is not None or self.schema.base_score is not None

    def n_unreported(self, code: int) -> float | None:
        state = self.state
        is_known = code < len(state.ranks) and state.ranks[code] >= 0 and state.silence.fitted_at
        return state.silence.n_unreported(state.ranks[code], state.n_seen) if is_known else None

    def start_from(self, base_score: Hashable, positive: Any) -> None:
        """Know both classes before any label, so that the first row has an answer."""
        state, code = self.state, self.labels.codes[positive]
        self.schema.set_base_score(base_score)
        self._make_room()
        state.codes[:] = state.ranks[:] = 1 - code, code
        state.tracker.n_classes = state.history.n_classes = 2
        _shares.update_shares(state.tracker.shares, 2)
        state.output.base = _base.start()
        state.outcomes.keep_stakes()

    def weigh_by(self, value: Hashable) -> None:
        self.schema.set_value(value)
        self.threshold.weigh_by(value)

    def _choose_families(self) -> list[Family]:
        model, sampler, _, n_models, *_, memory = self.settings
        each = n_models and max(n_models // TUNING.n_active, 1)
        if model is not None:
            return [Estimators(each or TUNING.n_estimators, model, sampler, self.schema, self.rng)]
        trees = Trees(max(each - 1, 1) if each else TUNING.n_trees, sampler, self.rng)
        of_stream = [Recent(), Wide(), *[LongMemory(self.schema)] * (memory > 0)]
        return [trees, *[Linear()] * (each != 1), *of_stream]

    def _check(self) -> None:
        """After loading: check what kernels take on trust."""
        tracker, concepts = self.state.tracker, self.pool.concepts
        n_concepts, n_columns = max(len(concepts), 1), len(tracker.dense)
        bounds = {"concepts": n_concepts, "last_concept": n_concepts - 1, "count": 2**62}
        bounds["signals"], history = MAX_SIGNALS, self.state.history
        self.state.check(bounds | {"classes": len(tracker.mixture), "columns": n_columns})
        outlooks = self.state.output.outlooks
        if (
            tracker.concepts != tuple(concept.state for concept in concepts)
            or len(tracker.candidates) != FIRST_CONCEPT + len(concepts)
            or tracker.n_active > len(concepts)
            or max(outlooks["leader"].max(), outlooks["other"].max()) >= n_concepts
            or not all(state.memory.is_sound(n_columns) for state in tracker.concepts)
        ):
            raise ValueError("the pool of concepts doesn't fit the rest of the model")
        if len(history.tallies) != N_TALLIES and PAIR in history.derived["kind"]:
            raise ValueError("the pairs' tallies don't fit the rest of the model")

    def edit[T](self, change: Callable[[], T]) -> T:
        """Every change from Python goes through here.

        It ends all reuse of scores, and leaves the model whole even if the change is cut short.
        """
        try:
            result = change()
            self._refresh()
        except BaseException:
            self.state.room = -1
            self.recogniser.mend()
            chunk = self.state.tracker.chunk
            if chunk.size >= chunk.due:  # its rows may be half handed over, so they go no further
                self.recogniser.reopen()
            self._refresh()
            raise
        return result

    def drop_scores(self) -> None:
        """Have the next row scored afresh. Kernels notice their own changes without this."""
        self.state.n_edits += 1

    def _refresh(self) -> None:
        state = self.state
        self.drop_scores()
        if len(state.tracker.ballots):
            state.tracker.ballots = _NO_BALLOTS
        if len(state.ranks) < len(self.labels) or not _has_room(state):
            self._make_room()
        _note_moment(state.output, state.tracker)

    def tend(self) -> None:
        """Do what `_steps.is_ready` waits for."""
        self.edit(self._tend)

    def _tend(self) -> None:
        state = self.state
        chunk, alerts = state.tracker.chunk, state.alerts
        if state.room != state.reader.first_id:
            self._make_room()
        if state.cued:
            state.cued, concept = 0, self.pool.concepts[state.tracker.vote]
            if not (self.recogniser.trial and concept is self.recogniser.current):
                self.announcer.propose(concept, "inputs")
        if chunk.size >= chunk.due:
            self.close_chunk()
        if alerts.until_refit <= 0:
            self.threshold.follow()
            alerts.refit()

    def close_chunk(self) -> None:
        if not self.state.tracker.chunk.size:
            return
        if (delay := self.state.tracker.delay) and self.state.boosted.enabled:
            self.state.output.blend.anchor(_output.anchors(delay), _output.ridge(delay))
        if self.schema.seasons:
            self.state.tracker.scaler.columns["is_season"][self.schema.seasons] = 1
        concept, forgets = self.recogniser.close_chunk(), not self.settings.memory
        at_once = forgets or not concept.kinds
        try:
            for family in self.families:
                self.n_trained += family.train(self.state, concept, at_once)
        finally:
            if forgets and not self.state.tracker.n_rows % self.settings.chunk_size:
                self.pool.erase(lambda rows: np.ones(rows.size, bool))
        self.threshold.follow()

    def expect(self, delay: int | None) -> None:
        """Predict so many rows ahead of the labels, or with None as many as are measured."""
        tracker, output = self.state.tracker, self.state.output
        if "steps" in vars(self) and len(self.steps.matcher.marks):
            self.steps.matcher = Matcher()
        self.state.follows_delay = delay is None
        tracker.update(delay=int(delay or 0), stay=1.0, stay_new=1.0)
        output.outlooks[1:], output.averages[1:] = output.outlooks[0], 0

    def delete(self, concept: Concept) -> None:
        self.pool.remove(concept)
        self.recogniser.mend()
        if self.announcer.announced is concept:
            self.announcer.announced, self.state.announced = None, -1

    def reseed(self, seed: int | None) -> None:
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        self.state.tracker.random[:] = new_state(self.rng)

    def current_row(self) -> Rows:
        example, size = self.state.example, self.state.example.size
        cells = example.columns[:size].astype(np.int32), example.values[:size].copy()
        return Rows(np.array([0, size]), *cells)

    def ask(self, rows: Rows | None = None, row: int = 0, waiting: Any = None) -> None:
        """Get the votes of a user's estimators on the current example, and on rows to come."""
        chunk, parts = self.state.tracker.chunk, [self.current_row()]
        if rows is not None:
            is_idle = self.state.scored_moment == LATER  # so no chunk will end, and void the votes
            n_rows = (
                PREFETCH
                if is_idle
                else self.settings.chunk_size
                if waiting
                else chunk.due - chunk.size
            )
            parts += [
                rows.cut(row, min(row + n_rows, rows.size)),
                *([waiting(n_rows)] if waiting else []),
            ]
        self.pool.prepare(Rows.join(parts), self.pool.concepts)

    def _make_room(self) -> None:
        """Lengthen the axes that are too short."""
        state, reader, tracker = self.state, self.schema.reader, self.state.tracker
        chunk, sample = tracker.chunk, state.boosted.sample
        n_classes, n_spread, n_rows = max(len(self.labels), 2), len(reader.spread), len(chunk.rows)
        if chunk.due > n_rows:
            n_rows = self.settings.chunk_size if chunk.due > FIRST_CHUNK else FIRST_CHUNK
        shape = reader.first_id, n_spread, n_classes, n_rows
        if shape != (state.room, len(state.example.columns), len(state.ranks), len(chunk.rows)):
            state.room = -1
            self._reshape(n_classes, n_rows)
        if (needed := chunk.starts[chunk.size] + n_spread) > len(chunk.values):
            chunk.grow({"cells": max(needed + needed // 2, min(n_spread, 32) * (n_rows + 1))})
        if sample.size >= len(sample.labels) and tracker.n_rows >= _sample.FIRST_ROW:
            sample.grow({"rows": min(max(4 * sample.size, 515), _sample.MAX_ROWS)})
        state.history.make_room(n_spread - reader.first_id, n_classes)
        state.outcomes.make_room(n_classes)
        state.room = reader.first_id  # last, so that a growth which is cut short is taken up again

    def _reshape(self, n_classes: int, n_rows: int) -> None:
        """Give all parts the axes that they share. `n_rows` is for a chunk."""
        state, reader, tracker = self.state, self.schema.reader, self.state.tracker
        n_columns = max(reader.first_id, len(tracker.scaler.columns), 1)
        sizes = {
            "columns": n_columns,
            "terms": 2 * n_columns + 1,
            "bins": _wide.BINS * n_columns,
            "fingerprint": min(n_columns, MAX_FINGERPRINT),
            "spread": len(reader.spread),
            "ids": len(reader.spread) - reader.first_id,
            "classes": n_classes,
            "weights": n_classes + 1,
            "chunk": n_rows,
            "starts": n_rows + 1,
            "inputs": len(_output.INPUTS),
            "signals": MAX_SIGNALS,
            "walks": getattr(self.families[0], "n_trees", 0),
        }
        tracker.size, tracker.dense[:] = 0, np.nan
        state.grow(sizes | long_memory.sizes(state.boosted))
        for blend in (state.output.blend, *(each.blend for each in tracker.concepts)):
            blend.make_room(n_classes)

"""The global pool G, and the active pool E within it."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from rbsrisea._base.saved import Saved
from rbsrisea._base.tuning import TUNING
from rbsrisea._schema import Rows
from rbsrisea.ensemble import _workspace
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts import _chunk, _scoring
from rbsrisea.ensemble.concepts._fingerprint import trust
from rbsrisea.ensemble.concepts._state import FIRST_CONCEPT, MAX_FINGERPRINT, ConceptState
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.members.family import Family
from rbsrisea.ensemble.output._output import looks_ahead

FEW_ROWS = 128  # up to which memories are kept tight, as there may be a model for each of many keys


class Pool(Saved):
    """Holds the concepts in the order that the tracker knows them by."""

    _working = ("families",)
    families: list[Family]

    def __init__(self, state: State, capacity: int, plenty: int) -> None:
        self.state = state
        self.capacity, self.plenty = capacity, plenty  # of each concept's memory
        self.concepts: list[Concept] = []
        self.n_founded = 0

    @property
    def voters(self) -> list[Concept]:
        """The concepts that the next prediction will ask."""
        tracker = self.state.tracker
        places = tracker.active[: tracker.n_active].tolist()
        if looks_ahead(tracker, 0):
            outlook = self.state.output.outlooks[0]
            places = [outlook["leader"], outlook["other"], *[tracker.vote] * (trust(tracker) > 0)]
        return [self.concepts[place] for place in dict.fromkeys(places)]

    def sizes(self) -> dict[str, int]:
        """The axes that every concept shares with the tracker."""
        tracker = self.state.tracker
        (n_classes, n_terms), n_columns = tracker.recent.shape, len(tracker.dense)
        sizes = {"classes": n_classes, "terms": n_terms, "chunk": len(tracker.chunk.rows)}
        return sizes | {"fingerprint": min(n_columns, MAX_FINGERPRINT)}

    def found(self) -> Concept:
        sizes = self.sizes()
        state = ConceptState(sizes, key=self.n_founded)
        weights, ridge = [TUNING.trees_weight, TUNING.linear_weight], TUNING.concept_ridge
        state.blend.start(weights, ridge, ridge, TUNING.concept_kept).make_room(sizes["classes"])
        state.memory.capacity = self.capacity
        self.n_founded += 1
        self.concepts.append(concept := Concept(state))
        self.link()
        return concept

    def remove(self, concept: Concept) -> None:
        """Drop a concept. None is active until the next `lead`."""
        self.concepts.remove(concept)
        self.link()

    def link(self) -> None:
        """Make the tracker's concepts those of the list, and move what points to them."""
        tracker, outlooks = self.state.tracker, self.state.output.outlooks
        states = tuple(concept.state for concept in self.concepts)
        if states[: len(tracker.concepts)] != tracker.concepts:
            last = max(len(states) - 1, 0)
            moved = np.array([states.index(s) if s in states else last for s in tracker.concepts])
            places = [moved[outlooks[name]] for name in ("leader", "other")]
            vote = int(moved[tracker.vote])
            tracker.update(n_active=0, current=0, previous=0, vote=vote, active=0 * tracker.active)
            outlooks["leader"], outlooks["other"] = places
        candidates = (*tracker.candidates[:FIRST_CONCEPT], *(state.candidate for state in states))
        tracker.update(concepts=states, candidates=candidates)

    def merge(self, concept: Concept, into: Concept) -> None:
        source, target = concept.state.memory, into.state.memory
        target.make_room(source.size, int(source.lengths.sum()))
        _chunk.pour(self.state.tracker, source, target)
        into.state.counts += concept.state.counts
        into.n_rows += concept.n_rows
        into.credit += concept.n_rows / max(into.n_rows, 1)
        into.last_row = max(into.last_row, concept.last_row)
        self.remove(concept)

    def trim(self, newest: Concept, announced: Concept | None, probe: Rows) -> None:
        """Merge two look-alikes, or else forget the smallest and longest unused concept."""
        others = [each for each in self.concepts if each is not newest and not each.pinned]
        others = [each for each in others if each is not announced] or others
        if len(others) > 1:
            views = np.array([self._view(concept, probe).ravel() for concept in others])
            gaps = np.abs(views[:, None] - views).sum(axis=2)[np.triu_indices(len(others), 1)]
            pair = list(combinations(others, 2))[gaps.argmin()]
            small, large = sorted(pair, key=lambda each: (each.id is not None, each.n_rows))
            # They may agree on today's rows only because neither has seen their like.
            rows = small.state.memory.read(most=50)[0] if small.n_remembered else probe
            gap = np.abs(self._view(small, rows) - self._view(large, rows)).sum() / 2
            if gap < TUNING.alike * rows.size:
                return self.merge(small, large)
        now = self.state.tracker.n_rows
        if others:
            self.remove(min(others, key=lambda each: each.n_rows / (now - each.last_row + 1)))

    def give(self, concept: Concept, start: int, stop: int) -> None:
        """Hand rows of the chunk to a concept."""
        tracker = self.state.tracker
        arguments = tracker, concept.state, _workspace.system(len(tracker.mixture)), start, stop
        while (news := _chunk.hand_over(*arguments, self.plenty)) < 0:
            n_cells = int(tracker.chunk.starts[stop] - tracker.chunk.starts[start])
            concept.state.memory.make_room(stop - start, n_cells, tight=tracker.n_rows < FEW_ROWS)
        # Members are replaced as fast as the rows behind them, so a known concept trains little.
        concept.credit += news
        concept.n_rows += stop - start
        concept.last_row = tracker.n_rows

    def lead(self, concept: Concept, imposed: bool) -> None:
        """Make a concept the current one. If it is `imposed`, it gets half the weight too."""
        tracker, first = self.state.tracker, self.concepts.index(concept)
        weights = [each.weight for each in tracker.candidates]
        novel, stored = weights[:FIRST_CONCEPT], weights[FIRST_CONCEPT:]
        stored[first] = max(stored[first], 0.5 if imposed else 0.001)
        others = [place for place in range(len(stored)) if place != first]
        awake = sorted(filter(stored.__getitem__, others), key=lambda place: -stored[place])
        active = [first, *awake][: len(tracker.active)]
        weights = novel + [weight * (place in active) for place, weight in enumerate(stored)]
        total = math.fsum(weights)
        for each, weight in zip(tracker.candidates, weights, strict=True):
            each.weight = weight / total
            if imposed:
                each.path = 0.0
        tracker.active[:] = active + [first] * (len(tracker.active) - len(active))
        tracker.n_active, tracker.current = len(active), first
        tracker.previous = max(others, key=lambda at: self.concepts[at].last_row, default=first)

    def prepare(self, rows: Rows, concepts: list[Concept]) -> None:
        """Get the votes on some rows from the members that vote in Python."""
        digests = np.empty(rows.size, np.uint64)
        _scoring.digest_rows(rows.starts, rows.columns.view(np.uint32), rows.values, digests)
        digests, firsts = np.unique(digests, return_index=True)
        tracker, rows = self.state.tracker, rows.pick(firsts)
        tracker.ballots = digests[:0]
        for concept in concepts:
            for family in self.families:
                family.prepare(self.state, concept, rows)
        tracker.ballots = digests

    def prepare_chunk(self, concepts: list[Concept]) -> None:
        tracker = self.state.tracker
        if not tracker.reads_features:
            self.prepare(tracker.chunk.read(0, tracker.chunk.size)[0], concepts)

    def proba(self, concept: Concept, rows: Rows) -> np.ndarray:
        """One concept's probabilities for some rows."""
        tracker = self.state.tracker
        if not tracker.reads_features:
            self.prepare(rows, [concept])
        proba, columns = np.empty((rows.size, tracker.n_classes)), rows.columns.view(np.uint32)
        _scoring.rehearse(tracker, concept.state, rows.starts, columns, rows.values, proba)
        return proba

    def erase(
        self, matches: Callable[[Rows], np.ndarray], concepts: list[Concept] | None = None
    ) -> int:
        """Drop the remembered rows that `matches` picks, and what is left of overwritten ones."""
        n_erased = 0
        for concept in concepts or self.concepts:
            memory = concept.state.memory
            rows, labels = memory.read()
            kept = np.flatnonzero(~matches(rows))
            n_erased += rows.size - len(kept)
            concept.state.memory = memory.of(
                rows.pick(kept), labels[kept], len(memory.counts), self.capacity
            )
        return n_erased

    def _view(self, concept: Concept, rows: Rows) -> np.ndarray:
        """Its probabilities if all classes were equally common."""
        tracker = self.state.tracker
        odds = self.proba(concept, rows) / tracker.shares.priors[: tracker.n_classes]
        return odds / odds.sum(axis=1, keepdims=True)

"""At each chunk's end, decide which concept is running: the same, a stored one, or a new one."""

from itertools import pairwise

import numpy as np

from rbsrisea._base.saved import Saved
from rbsrisea._base.tuning import TUNING
from rbsrisea.ensemble import _workspace
from rbsrisea.ensemble.concepts import _chunk
from rbsrisea.ensemble.concepts._evidence import log_likelihood
from rbsrisea.ensemble.concepts.announcer import Announcer
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.concepts.pool import Pool
from rbsrisea.ensemble.concepts.stretches import Stretches
from rbsrisea.ensemble.concepts.trial import Stage, Trial
from rbsrisea.ensemble.output.threshold import best_f1


class Recogniser(Saved):
    """Runs the pool: hands out each chunk's rows, and founds and recalls concepts."""

    _working = ("beta", "max_concepts", "chunk_size")  # the model's settings
    beta: float | str
    max_concepts: int | None
    chunk_size: int

    def __init__(self, pool: Pool, announcer: Announcer) -> None:
        self.pool, self.announcer = pool, announcer
        self.current: Concept | None = None
        self.trial: Trial | None = None  # of the current concept
        self.stretches = Stretches()

    def close_chunk(self) -> Concept:
        """Settle who owns the chunk's rows, and empty it. Return the running concept."""
        pool, before, state = self.pool, self.current, self.pool.state
        tracker, size = state.tracker, state.tracker.chunk.size
        system, current = _workspace.system(len(tracker.mixture)), tracker.current if before else -1
        start = _chunk.take_stock(tracker, state.output.blend, system, current)
        concept, start = self._choose(start, size)
        if concept is not before:
            self.stretches.begin(tracker.n_rows - size + start, counts=before is not None)
            self.announcer.start_afresh()
        self.current = concept
        self.announcer.weigh(concept, start, size)
        pool.give(concept, start, size)
        if self.trial or concept is not self.announcer.announced:
            self._settle(concept)
        if tracker.delay:
            row = tracker.n_rows + self.chunk_size / 2
            tracker.stay, tracker.stay_new = self.stretches.forecast(row, tracker.delay)
        self.reopen()
        return concept

    def reopen(self) -> None:
        tracker = self.pool.state.tracker
        due = self.chunk_size - tracker.n_rows % self.chunk_size
        if self.beta == "auto" or tracker.n_rows < 2 * self.chunk_size:
            # Haste gains nothing on labels that are late anyway.
            n_rows = self.current.n_rows + tracker.delay if self.current else 0
            due = min(due, max(TUNING.first_training, int(n_rows * TUNING.growth)))
        _chunk.reopen(tracker, due)
        self._note_maturity()

    def _note_maturity(self) -> None:
        age = self.trial.concept.n_rows / TUNING.mature_rows if self.trial else 1.0
        self.pool.state.tracker.maturity = min(age, 1.0) ** 2

    def mend(self) -> None:
        """Make the parts agree again, after a deletion or an edit that was cut short."""
        pool, trial = self.pool, self.trial
        pool.link()
        if trial and (trial.concept is not self.current or trial.concept not in pool.concepts):
            self.trial = None
        elif trial:
            trial.rivals = [pair for pair in trial.rivals if pair[0] in pool.concepts]
            trial._attach()
        if self.current not in pool.concepts:
            self.current = max(pool.concepts, key=lambda each: each.last_row, default=None)
        if self.current:
            pool.lead(self.current, imposed=not pool.state.tracker.n_active)
        self._note_maturity()

    def _choose(self, start: int, size: int) -> tuple[Concept, int]:
        """Settle who owns the rows from the change point on, and make it the current concept."""
        pool, before, trial, tracker = self.pool, self.current, self.trial, self.pool.state.tracker
        place = int(tracker.chunk.owners[size - 1])
        owner = pool.concepts[place] if place >= 0 else None
        if before is None:
            concept, start = pool.found(), 0
        elif self.beta != "auto":
            concept = self._test_errors(before, start, size)
        elif owner is None and (trial or before.n_rows < TUNING.young):
            concept, start = before, 0
        elif owner is None:
            stored = list(pool.concepts)
            self.trial = Trial(concept := pool.found(), stored)
            # Where labels are rare, trials fail for want of them, and must go on.
            wariness = tracker.wariness + TUNING.wariness * tracker.shares.pace**2
            tracker.wariness = min(wariness, TUNING.most_wariness)
        elif trial and owner is before:
            self._race(trial, start, size)
            concept = trial.closest if trial.stage is Stage.BEATEN else owner
        else:
            concept = owner
            if trial:
                trial.drop()
        if start:
            self._give_earlier_rows(start)
        if trial and trial.stage in (Stage.BEATEN, Stage.DROPPED):
            self._end_trial(trial, concept)
        if not (concept is before is owner and tracker.n_active and tracker.active[0] == place):
            pool.lead(concept, imposed=concept is not owner)
        return concept, start

    def _give_earlier_rows(self, stop: int) -> None:
        owners = self.pool.state.tracker.chunk.owners[:stop]
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), stop]):
            if owners[start] >= 0:
                self.pool.give(self.pool.concepts[owners[start]], start, end)

    def _race(self, trial: Trial, start: int, stop: int) -> None:
        tracker = self.pool.state.tracker
        self.pool.prepare_chunk([trial.concept, *(rival for rival, _ in trial.rivals)])
        trial.race(
            lambda each: log_likelihood(tracker, each.state, start, stop), tracker.shares.pace
        )

    def _end_trial(self, trial: Trial, successor: Concept) -> None:
        if trial.stage is Stage.BEATEN:
            self.pool.merge(trial.concept, successor)
        else:
            self.pool.remove(trial.concept)
        self.trial = None

    def _test_errors(self, current: Concept, start: int, stop: int) -> Concept:
        """The paper's rule: reuse a concept whose error, 1 − F, is below β."""
        tracker = self.pool.state.tracker
        rows, labels = tracker.chunk.read(start, stop)
        minorities = np.setdiff1d(labels, tracker.shares.counts.argmax())
        if not len(minorities) or tracker.n_rows <= 2 * self.chunk_size:
            return current

        def error(concept: Concept) -> float:
            proba = self.pool.proba(concept, rows)
            return 1 - float(np.mean([best_f1(proba[:, k], labels == k) for k in minorities]))

        if error(current) < float(self.beta):
            return current
        errors = [error(concept) for concept in self.pool.concepts]
        best = int(np.argmin(errors))
        return self.pool.concepts[best] if errors[best] < float(self.beta) else self.pool.found()

    def _settle(self, concept: Concept) -> None:
        """Store a concept whose trial is won, and announce one that has earned it."""
        pool, announcer, tracker = self.pool, self.announcer, self.pool.state.tracker
        if self.trial:
            self.trial.mature()
            if self.trial.stage is not Stage.PROVEN:
                return
            self.trial = None
        if self.max_concepts and len(pool.concepts) > self.max_concepts:
            pool.trim(concept, announcer.announced, tracker.chunk.read(0, tracker.chunk.size)[0])
            pool.lead(concept, imposed=False)
            if self.beta == "auto":
                announcer.carry_on(concept)
        held = tracker.n_rows - self.stretches.start >= TUNING.shortest_return
        if self.beta != "auto" or announcer.announced is None:
            announcer.announce(concept, "labels")
        elif held and announcer.is_earned():
            announcer.propose(concept, "labels")

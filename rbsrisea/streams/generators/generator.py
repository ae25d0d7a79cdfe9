"""The base of the generators: it turns a schedule and a rule per concept into rows."""

import abc
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rbsrisea.streams.files._batches import Batch, join, rebatch
from rbsrisea.streams.generators._checks import whole
from rbsrisea.streams.generators.schedule import STEPS, Schedule, Stretches
from rbsrisea.streams.generators.seeded import Seeded

Draw = Callable[[int, np.random.Generator], tuple[np.ndarray, np.ndarray]]

MAX_CLASSES = 100
MAX_FEATURES = 100_000
BLOCK_ROWS = 2**14
BLOCK_CELLS = 2**20
MAX_TRIES = 200_000  # rows drawn without one of a class before giving up on it
# Each of these has its own stream of random numbers.
_STRETCHES, _CONCEPTS, _RULES, _ROWS, _CUES, _CUE_ROWS, _FALSE_STRETCHES = range(7)


class Generator(Seeded):
    """A stream of numeric rows that follows a `Schedule`, in bounded memory.

    A subclass supplies `_rule`, and `_between` if its concepts can drift incrementally. Rows are
    made in blocks of a fixed size, so they don't depend on how they are taken.
    """

    def __init__(
        self, schedule: Schedule | None, n_features: int, n_classes: int, seed: int | None
    ) -> None:
        if not isinstance(schedule, Schedule | None):
            raise ValueError(f"schedule must be a Schedule, not {schedule!r}")
        self.schedule = schedule = schedule or Schedule()
        self._width = whole("n_features", n_features, 1, MAX_FEATURES)  # without the cues
        names = [f"x{column}" for column in range(self._width + schedule.cue_width)]
        n_classes = whole("n_classes", n_classes, 2, MAX_CLASSES)
        super().__init__(schedule.n_samples, names, n_classes, seed)
        if (shares := schedule.usual_shares(0)) is not None and len(shares) != n_classes:
            raise ValueError(f"shares must list one share for each of the {n_classes} classes")
        if schedule.incremental and type(self)._between is Generator._between:
            raise ValueError(f"{self.name} has no incremental drift: SEA, Hyperplane and RBF have")

    @abc.abstractmethod
    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        """Make a concept: a function that draws a given number of rows, and labels them."""

    def _between(self, old: int, new: int, progress: float) -> Draw:
        """Make the rule that lies `progress` of the way from one concept to another."""
        raise NotImplementedError

    @property
    def stretches(self) -> Stretches:
        """The first row and the concept of each stretch."""
        return self.schedule.stretches(self._rng(_STRETCHES))

    @property
    def concepts(self) -> np.ndarray:
        """The concept that made each row."""
        concepts = np.empty(self.n_samples, dtype=np.int32)
        for rows, drawn in self._plan():
            concepts[rows.start : rows.stop] = drawn
        return concepts

    def __iter__(self) -> Iterator[tuple[dict[str, Any], int]]:
        for X, y in rebatch(self._blocks(), 256):
            for values, label in zip(X.tolist(), y.tolist(), strict=True):
                yield dict(zip(self.feature_names, values, strict=False)), label

    def _concept_rng(self, concept: int) -> np.random.Generator:
        """The random numbers that `_rule` is given for a concept."""
        return self._rng(_RULES, concept)

    def _shared_rng(self) -> np.random.Generator:
        """The same random numbers at every call, for what all concepts have in common."""
        return self._rng(_RULES)

    def _plan(self) -> Iterator[tuple[range, np.ndarray]]:
        """Yield each block's rows and their concepts."""
        stretches, rng = self.stretches, self._rng(_CONCEPTS)
        step = min(BLOCK_ROWS, BLOCK_CELLS // self._width)
        for start in range(0, self.n_samples, step):
            rows = range(start, min(start + step, self.n_samples))
            yield rows, self.schedule.draw_concepts(stretches, rows, rng)

    def _blocks(self) -> Iterator[Batch]:
        rule = functools.cache(lambda concept: self._rule(concept, self._concept_rng(concept)))
        rng, stretches, cues = self._rng(_ROWS), self.stretches, self._cues()
        for rows, concepts in self._plan():
            origins, steps = self.schedule.moves(stretches, rows, concepts)
            wanted = self.schedule.draw_classes(rows, concepts, origins, steps, rng)
            rules = (concepts * self.schedule.n_concepts + origins) * STEPS + steps
            order = np.argsort(rules, kind="stable")
            edges = np.r_[0, np.flatnonzero(np.diff(rules[order])) + 1, len(rows)]
            parts = []
            for start, stop in itertools.pairwise(edges):
                old, new, step = (int(of[order[start]]) for of in (origins, concepts, steps))
                draw = rule(new) if old == new else self._between(old, new, step / STEPS)
                if wanted is None:
                    parts.append(draw(stop - start, rng))
                else:
                    parts.append(self._match(draw, wanted[order[start:stop]], rng))
            places = np.empty_like(order)
            places[order] = np.arange(len(rows))
            X, y = (array.take(places, axis=0) for array in join(parts))
            y = y.astype(np.int64, copy=False)
            self.schedule.add_noise(y, self.n_classes, rng)
            yield (np.hstack([X, cues(rows, concepts)]) if self.schedule.cue else X), y

    def _cues(self) -> Callable[[range, np.ndarray], np.ndarray]:
        """Make a function that draws the cues of a block, from its rows and their concepts."""
        schedule, rng = self.schedule, self._rng(_CUE_ROWS)
        shape = schedule.n_concepts, schedule.cue_width
        shifts = schedule.cue_strength * self._rng(_CUES).standard_normal(shape)
        decoy = schedule.decoy(self._rng(_FALSE_STRETCHES)) if schedule.cue == "false" else None

        def draw(rows: range, concepts: np.ndarray) -> np.ndarray:
            shift = shifts[schedule.draw_concepts(decoy, rows, rng) if decoy else concepts]
            noise = rng.standard_normal(shift.shape)
            return noise * np.exp(shift) if schedule.cue == "spread" else noise + shift

        return draw

    def _match(self, draw: Draw, wanted: np.ndarray, rng: np.random.Generator) -> Batch:
        """Draw a row of each wanted class, throwing away those that aren't needed."""
        waiting = {label: np.flatnonzero(wanted == label) for label in range(self.n_classes)}
        in_vain = dict.fromkeys(waiting, 0)
        picks = np.empty(len(wanted), dtype=np.intp)
        kept: list[np.ndarray] = []
        count, n_kept = len(wanted) + 16, 0
        while waiting := {label: rows for label, rows in waiting.items() if len(rows)}:
            X, y = draw(count, rng)
            rounds_left = 0.0
            for label, rows in waiting.items():
                found = np.flatnonzero(y == label)
                in_vain[label] = 0 if len(found) else in_vain[label] + count
                if in_vain[label] > MAX_TRIES:
                    raise ValueError(
                        f"{self.name} has a concept that gave no row of class {label} in "
                        f"{MAX_TRIES:,}, so it can't meet the schedule's shares"
                    )
                used = found[: len(rows)]
                picks[rows[: len(used)]] = np.arange(n_kept, n_kept + len(used))
                kept.append(X.take(used, axis=0))
                n_kept += len(used)
                waiting[label] = rows[len(used) :]
                rounds_left = max(rounds_left, len(waiting[label]) / (len(found) + 0.5))
            count = min(int(1.1 * rounds_left * count) + 16, BLOCK_CELLS // self._width)
        return np.concatenate(kept).take(picks, axis=0), wanted

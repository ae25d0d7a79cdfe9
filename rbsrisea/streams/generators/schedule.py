"""When each concept runs, and the share of each class."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rbsrisea._base.params import require
from rbsrisea.streams.generators._checks import between, whole

MAX_CONCEPTS = 10_000
MAX_STRETCHES = 10_000_000
MAX_CUES = 100
STEPS = 100  # rules that an incremental drift passes through


class Stretches(NamedTuple):
    """The first row and the concept of each stretch of a stream."""

    first_rows: np.ndarray
    concepts: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """When each concept runs, and the share of each class. Any generator can use it.

    Parameters
    ----------
    n_samples
        The number of rows.
    n_concepts
        The number of concepts. They are numbered from 0.
    order
        "cycle" (0, 1, 2, …, 0, 1, …), "random" (never the same concept twice in a row), or a list
        of concepts, which repeats until the stream ends.
    stretch
        The number of rows that a concept lasts, or a pair (shortest, longest) to draw that from.
    transition
        The number of rows in a change of concept. The new concept's share of them rises linearly
        from 0 to 1. With 0, changes are abrupt.
    incremental
        Whether the rule itself moves from the old concept to the new over a `transition`, in
        place of mixing their rows. Rows on the way count as the new concept's.
    shares
        The share of class 1, or a share for each class, before noise. None leaves the shares
        that each concept's rule gives.
    final_shares
        The shares at the last row. They move there linearly from `shares`.
    concept_shares
        In place of `shares`: a list with the shares of each concept.
    noise
        The share of labels replaced by another class.
    cue
        Adds normal features that have no part in any rule. Their "mean" or their "spread" differs
        by concept. With "false" their means shift too, but on a schedule of their own.
    n_cues
        How many such features follow the generator's own.
    cue_strength
        The standard deviation, over concepts, of a cue's mean or of the log of its spread.

    Examples
    --------
    >>> schedule = Schedule(n_samples=900, n_concepts=2, stretch=300)
    >>> schedule.stretches(np.random.default_rng(1))
    Stretches(first_rows=array([  0, 300, 600]), concepts=array([0, 1, 0]))
    """

    n_samples: int = 12_000
    n_concepts: int = 4
    order: str | Sequence[int] = "cycle"
    stretch: int | Sequence[int] = 1_000
    transition: int = 0
    incremental: bool = False
    shares: float | Sequence[float] | None = None
    final_shares: float | Sequence[float] | None = None
    concept_shares: Sequence[float | Sequence[float]] | None = None
    noise: float = 0.0
    cue: str | None = None
    n_cues: int = 6
    cue_strength: float = 0.35

    def __post_init__(self) -> None:
        whole("n_concepts", self.n_concepts, 1, MAX_CONCEPTS)
        shortest, _ = self._stretch_bounds()
        whole("n_samples", self.n_samples, 1, shortest * MAX_STRETCHES)
        whole("transition", self.transition, 0, shortest)
        between("noise", self.noise, 0, 1)
        require("incremental", self.incremental, self.incremental in (False, True), "a bool")
        if self.incremental and not self.transition:
            raise ValueError("incremental needs a transition, the rows that a drift takes")
        cues = None, "mean", "spread", "false"
        require("cue", self.cue, self.cue in cues, '"mean", "spread", "false" or None')
        whole("n_cues", self.n_cues, 1, MAX_CUES)
        between("cue_strength", self.cue_strength, 0, 10)
        self._check_order()
        self.share_ends()
        self._shares_by_concept  # noqa: B018

    @property
    def cue_width(self) -> int:
        """The features that cues add."""
        return self.n_cues if self.cue else 0

    def stretches(self, rng: np.random.Generator) -> Stretches:
        """Draw the stretches."""
        shortest, longest = self._stretch_bounds()
        for_lengths, for_order = rng.spawn(2)
        lengths = for_lengths.integers(shortest, longest + 1, -(-self.n_samples // shortest))
        first_rows = np.cumsum(lengths) - lengths
        first_rows = first_rows[first_rows < self.n_samples]
        concepts = self._draw_order(len(first_rows), for_order)
        changed = np.diff(concepts, prepend=-1) != 0
        return Stretches(first_rows[changed], concepts[changed])

    def decoy(self, rng: np.random.Generator) -> Stretches:
        """Draw stretches of the same lengths that tell nothing of the true ones."""
        shortest, longest = self._stretch_bounds()
        lead = int(rng.integers(shortest // 4, 3 * shortest // 4 + 1))  # else fixed lengths align
        longer = replace(self, n_samples=self.n_samples + longest, order="random")
        first_rows, concepts = longer.stretches(rng)
        return Stretches(np.maximum(first_rows - lead, 0), concepts)

    def draw_concepts(
        self, stretches: Stretches, rows: range, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the concept of each of `rows`."""
        stretch = _stretch_of(stretches, rows)
        if self.transition and not self.incremental:
            age = np.arange(rows.start, rows.stop) - stretches.first_rows[stretch]
            stretch -= (stretch > 0) & (rng.random(len(rows)) * self.transition > age)
        return stretches.concepts[stretch]

    def moves(
        self, stretches: Stretches, rows: range, concepts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The concept that each row's rule is moving from, and the `STEPS` that it has gone.

        A rule at rest has its own concept, and 0.
        """
        if not self.incremental:
            return concepts, np.zeros_like(concepts)
        stretch = _stretch_of(stretches, rows)
        age = np.arange(rows.start, rows.stop) - stretches.first_rows[stretch]
        moving = (stretch > 0) & (age < self.transition)
        return stretches.concepts[stretch - moving], moving * age * STEPS // self.transition

    def draw_classes(
        self,
        rows: range,
        concepts: np.ndarray,
        origins: np.ndarray,
        steps: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray | None:
        """Draw the class that each of `rows` must have, or None where the rules decide."""
        if self._shares_by_concept is not None:
            bounds = self._shares_by_concept.cumsum(axis=1).T
            firsts, lasts, progress = bounds[:, origins], bounds[:, concepts], steps / STEPS
        elif ends := self.share_ends():
            firsts, lasts = ends[0].cumsum(), ends[1].cumsum()
            progress = np.arange(rows.start, rows.stop) / max(self.n_samples - 1, 1)
        else:
            return None
        draws = rng.random(len(rows))
        classes = np.zeros(len(rows), dtype=np.int64)
        for first, last in zip(firsts[:-1], lasts[:-1], strict=True):
            classes += draws >= first + (last - first) * progress
        return classes

    def add_noise(self, y: np.ndarray, n_classes: int, rng: np.random.Generator) -> None:
        """Replace a share of `y` by other classes, in place."""
        wrong = rng.choice(len(y), rng.binomial(len(y), self.noise), replace=False, shuffle=False)
        y[wrong] = (y[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes

    def share_ends(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The share of each class at the first row and at the last, where they are set."""
        if self.shares is None:
            if self.final_shares is not None:
                raise ValueError("final_shares needs shares to start from")
            return None
        first = _per_class("shares", self.shares)
        last = first if self.final_shares is None else _per_class("final_shares", self.final_shares)
        if len(first) != len(last):
            raise ValueError("shares and final_shares must be for the same number of classes")
        return first, last

    def usual_shares(self, concept: int) -> np.ndarray | None:
        """The mean share of each class in a concept's rows, where shares are set."""
        if self._shares_by_concept is not None:
            return self._shares_by_concept[concept]
        return np.mean(ends, axis=0) if (ends := self.share_ends()) else None

    @functools.cached_property
    def _shares_by_concept(self) -> np.ndarray | None:
        if (given := self.concept_shares) is None:
            return None
        if self.shares is not None:
            raise ValueError("set shares or concept_shares, not both")
        listed = isinstance(given, list | tuple | np.ndarray) and len(given) == self.n_concepts
        require("concept_shares", given, listed, f"a list for the {self.n_concepts} concepts")
        table = [_per_class("concept_shares", shares) for shares in given]
        if len({len(shares) for shares in table}) > 1:
            raise ValueError("concept_shares must all be for the same number of classes")
        return np.array(table)

    def _stretch_bounds(self) -> tuple[int, int]:
        pair = isinstance(self.stretch, Sequence) and len(self.stretch) == 2
        low, high = self.stretch if pair else (self.stretch, self.stretch)  # type: ignore[misc]
        shortest = whole("stretch", low, 1)
        return shortest, whole("stretch", high, shortest)

    def _check_order(self) -> None:
        if isinstance(self.order, list | tuple | range) and self.order:
            for concept in self.order:
                whole("each concept in order", concept, 0, self.n_concepts - 1)
        elif not isinstance(self.order, str) or self.order not in ("cycle", "random"):
            raise ValueError(f'order must be "cycle", "random" or a list, not {self.order!r}')

    def _draw_order(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if not isinstance(self.order, str):
            return np.resize(self.order, count)
        if self.order == "cycle" or self.n_concepts == 1:
            return np.arange(count) % self.n_concepts
        steps = rng.integers(1, self.n_concepts, count)
        return (np.cumsum(steps) - steps) % self.n_concepts


def _stretch_of(stretches: Stretches, rows: range) -> np.ndarray:
    first = int(np.searchsorted(stretches.first_rows, rows.start, side="right")) - 1
    stop = int(np.searchsorted(stretches.first_rows, rows.stop))
    edges = np.r_[rows.start, stretches.first_rows[first + 1 : stop], rows.stop]
    return np.repeat(np.arange(first, stop), np.diff(edges))


def _per_class(name: str, shares: float | Sequence[float]) -> np.ndarray:
    if not isinstance(shares, list | tuple | np.ndarray):
        positive = between(name, shares, 0, 1)
        return np.array([1 - positive, positive])
    values = np.array([between(name, share, 0, 1) for share in shares])
    if len(values) < 2 or not np.isclose(values.sum(), 1):
        raise ValueError(f"{name} must be two or more shares that add up to 1, not {shares!r}")
    return values

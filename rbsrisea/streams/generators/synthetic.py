"""Generators whose concepts are rules over numeric features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rbsrisea.streams.generators._checks import between, whole
from rbsrisea.streams.generators.generator import Draw, Generator
from rbsrisea.streams.generators.schedule import Schedule


class SEA(Generator):
    """Three features uniform on [0, 10]. The label is 1 where x0 + x1 ≤ θ.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    thresholds
        θ for each concept. The default is Street and Kim's; Ditzler and Polikar use (4, 7).
    seed
        The random seed.

    Examples
    --------
    >>> X, y = SEA(Schedule(n_samples=1000), seed=1).arrays()
    >>> bool((y == (X[:, 0] + X[:, 1] <= 8)).all())
    True
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        thresholds: Sequence[float] = (8, 9, 7, 9.5),
        seed: int | None = None,
    ) -> None:
        super().__init__(schedule, 3, 2, seed)
        if np.ndim(thresholds) != 1 or len(thresholds) < self.schedule.n_concepts:
            raise ValueError(
                f"thresholds must list a value for each of {self.schedule.n_concepts} concepts"
            )
        self.thresholds = [between("thresholds", value, 0, 20) for value in thresholds]

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        return self._between(concept, concept, 0)

    def _between(self, old: int, new: int, progress: float) -> Draw:
        threshold = _part_way(self.thresholds[old], self.thresholds[new], progress)

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            X = 10 * rng.random((count, 3))
            return X, X[:, 0] + X[:, 1] <= threshold

        return draw


class Hyperplane(Generator):
    """Features uniform on [−1, 1]. A concept cuts a random direction into one slab per class.

    The cuts are placed so that the slabs hold about the schedule's shares. Concepts then differ
    in their labels alone, and the features don't give them away.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    n_features, n_classes
        The numbers of features and classes.
    seed
        The random seed.

    Examples
    --------
    >>> X, y = Hyperplane(Schedule(shares=0.05), seed=1).arrays()
    >>> X.shape, round(float(y.mean()), 2)
    ((12000, 10), 0.05)
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        n_features: int = 10,
        n_classes: int = 2,
        seed: int | None = None,
    ) -> None:
        super().__init__(schedule, n_features, n_classes, seed)

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        return self._slabs(rng.standard_normal(self._width), self._shares(concept), rng)

    def _between(self, old: int, new: int, progress: float) -> Draw:
        ends = (self._concept_rng(concept).standard_normal(self._width) for concept in (old, new))
        first, last = (weights / np.linalg.norm(weights) for weights in ends)
        shares = _part_way(self._shares(old), self._shares(new), progress)
        # With one feature, opposite directions would cancel half way.
        weights = _part_way(first, last, progress)
        return self._slabs(weights if weights.any() else last, shares, self._shared_rng())

    def _shares(self, concept: int) -> np.ndarray:
        shares = self.schedule.usual_shares(concept)
        return np.full(self.n_classes, 1 / self.n_classes) if shares is None else shares

    def _slabs(self, weights: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> Draw:
        # The heights of sample rows, from the largest weights alone, and a normal for the rest.
        by_size = weights[np.argsort(-np.abs(weights))]
        leading, rest = by_size[:16], by_size[16:]
        heights = rng.uniform(-1, 1, (4000, len(leading))) @ leading
        heights += rng.normal(0, np.sqrt(rest @ rest / 3), len(heights))
        shares = np.maximum(shares, 0.002)
        cuts = np.quantile(heights, shares.cumsum()[:-1] / shares.sum())

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            X = 2 * rng.random((count, self._width)) - 1
            return X, np.searchsorted(cuts, X @ weights)

        return draw


class RBF(Generator):
    """Gaussian blobs in the unit cube. Concepts share the blobs and give them other classes.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    n_features, n_classes
        The numbers of features and classes.
    n_centres
        The number of blobs. Each class but 0 gets a fifth, or an equal share if that is less.
    spread
        The standard deviation of each feature about its centre.
    seed
        The random seed.

    Examples
    --------
    >>> stream = RBF(Schedule(shares=[0.8, 0.15, 0.05]), n_classes=3, seed=1)
    >>> (np.bincount(stream.arrays()[1]) / stream.n_samples).round(2)
    array([0.8 , 0.15, 0.05])
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        n_features: int = 10,
        n_classes: int = 2,
        n_centres: int = 30,
        spread: float = 0.12,
        seed: int | None = None,
    ) -> None:
        super().__init__(schedule, n_features, n_classes, seed)
        self.n_centres = whole("n_centres", n_centres, n_classes, 10_000)
        self.spread = between("spread", spread, 0, 10)

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        return self._blobs(self._centres(), _deal(self.n_centres, self.n_classes, rng))

    def _between(self, old: int, new: int, progress: float) -> Draw:
        """A blob whose place changes class travels to a place that its own class gains."""
        before, after = (
            _deal(self.n_centres, self.n_classes, self._concept_rng(concept))
            for concept in (old, new)
        )
        centres, changed = self._centres(), np.flatnonzero(before != after)
        starts, ends = (changed[np.argsort(of[changed], kind="stable")] for of in (before, after))
        centres[starts] = _part_way(centres[starts], centres[ends], progress)
        return self._blobs(centres, before)

    def _centres(self) -> np.ndarray:
        return self._shared_rng().random((self.n_centres, self._width))

    def _blobs(self, centres: np.ndarray, classes: np.ndarray) -> Draw:
        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            blobs = rng.integers(self.n_centres, size=count)
            X = self.spread * rng.standard_normal((count, self._width))
            return X + centres.take(blobs, axis=0), classes[blobs]

        return draw


class RandomTree(Generator):
    """Features uniform on [0, 1]. Each concept is a random, complete decision tree.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    n_features, n_classes
        The numbers of features and classes.
    depth
        The depth of the tree. Each class but 0 gets a fifth of the leaves, or an equal share if
        that is less.
    seed
        The random seed.

    Examples
    --------
    >>> stream = RandomTree(Schedule(n_samples=6, n_concepts=2, stretch=2), seed=1)
    >>> stream.concepts.tolist()
    [0, 0, 1, 1, 0, 0]
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        n_features: int = 8,
        n_classes: int = 2,
        depth: int = 4,
        seed: int | None = None,
    ) -> None:
        super().__init__(schedule, n_features, n_classes, seed)
        self.depth = whole("depth", depth, (self.n_classes - 1).bit_length(), 12)

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        n_leaves = 2**self.depth  # the root is node 1, and n has the children 2n and 2n + 1
        features = rng.integers(self._width, size=n_leaves)
        cuts = np.zeros(n_leaves)
        for node in range(1, n_leaves):
            cuts[node] = np.interp(rng.uniform(0.3, 0.7), (0, 1), _open_span(node, features, cuts))
        classes = _deal(n_leaves, self.n_classes, rng)

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            X = rng.random((count, self._width))
            row_starts = np.arange(count) * self._width
            nodes = np.ones(count, dtype=np.intp)
            for _ in range(self.depth):
                goes_right = X.take(row_starts + features.take(nodes)) > cuts.take(nodes)
                nodes += nodes + goes_right
            return X, classes.take(nodes - n_leaves)

        return draw


def _part_way(first: Any, last: Any, progress: float) -> Any:
    return first + progress * (last - first)


def _open_span(node: int, features: np.ndarray, cuts: np.ndarray) -> tuple[float, float]:
    """The values of a node's feature that reach it. Cutting inside them leaves no leaf empty."""
    low, high, feature = 0.0, 1.0, features[node]
    while node > 1:
        node, is_right = divmod(node, 2)
        if features[node] == feature:
            low, high = (max(low, cuts[node]), high) if is_right else (low, min(high, cuts[node]))
    return low, high


def _deal(n_regions: int, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """Give each region a class at random: some to every class, and the rest to class 0."""
    each = max(1, n_regions // max(5, n_classes))
    classes = np.zeros(n_regions, dtype=np.int64)
    classes[: each * (n_classes - 1)] = np.repeat(np.arange(1, n_classes), each)
    return rng.permutation(classes)

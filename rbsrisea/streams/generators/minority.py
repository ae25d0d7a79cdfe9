"""A generator in which you choose how hard the minority rows are to classify."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rbsrisea._base.params import require
from rbsrisea.streams.generators._checks import between, whole
from rbsrisea.streams.generators.generator import Draw, Generator
from rbsrisea.streams.generators.schedule import Schedule

TYPES = ("safe", "borderline", "rare", "outlier")
SAFE, BORDERLINE, RARE, OUTLIER = range(len(TYPES))
PAIR_SPREAD = 0.001


class MinorityTypes(Generator):
    """Features on [0, 1], with set shares of safe, borderline, rare and outlying minority rows.

    Safe rows fill round clusters of their own. Borderline rows fill as many others, among an equal
    number of majority rows. The rest of the cube is the majority's, and holds the rare rows in
    close pairs and the outliers alone. Each concept has its clusters in other places.

    Parameters
    ----------
    schedule
        When each concept runs. If it sets no shares, 5% of the rows are positive.
    types
        The share of the minority that is "safe", "borderline", "rare" and "outlier", or a list
        with such shares for each concept. The default is a quarter each.
    n_features, n_clusters
        The number of features, and the number of safe clusters and of borderline ones.
    seed
        The random seed.

    Examples
    --------
    >>> X, y = MinorityTypes(types={"safe": 0.6, "rare": 0.4}, seed=1).arrays()
    >>> X.shape, round(float(y.mean()), 2)
    ((12000, 5), 0.05)
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        types: Mapping[str, float] | Sequence[Mapping[str, float]] | None = None,
        n_features: int = 5,
        n_clusters: int = 3,
        seed: int | None = None,
    ) -> None:
        super().__init__(schedule, whole("n_features", n_features, 2, 50), 2, seed)
        self.n_clusters = whole("n_clusters", n_clusters, 1, 100)
        self.types = dict.fromkeys(TYPES, 0.25) if types is None else types
        n_concepts = self.schedule.n_concepts
        each: Any = (
            self.types if isinstance(self.types, list | tuple) else [self.types] * n_concepts
        )
        require("types", types, len(each) == n_concepts, f"given for each of {n_concepts} concepts")
        self._mixes = [_mix(shares) for shares in each]

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        # Clusters take cells of a grid, so that they never overlap and leave most of it free.
        side = max(2, math.ceil((6 * self.n_clusters) ** (1 / self._width)))
        cells = rng.choice(side**self._width, 2 * self.n_clusters, replace=False)
        centres = (cells[:, None] // side ** np.arange(self._width) % side + 0.5) / side
        radius, mix = 0.4 / side, self._mixes[concept]
        shares = self.schedule.usual_shares(concept)
        positive = 0.05 if shares is None else float(np.clip(shares[1], 0.002, 0.998))
        overlap = positive * mix[BORDERLINE] / (1 - positive)  # of the majority

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            y = rng.random(count) < positive
            majority = np.where(rng.random(count) < overlap, BORDERLINE, OUTLIER)
            kind = np.where(y, rng.choice(len(TYPES), count, p=mix), majority)
            X = _outside(centres, radius, count, rng)
            for which, own in zip((SAFE, BORDERLINE), np.split(centres, 2), strict=True):
                rows = np.flatnonzero(kind == which)
                X[rows] = rng.choice(own, len(rows)) + radius * _ball(len(rows), self._width, rng)
            rare = np.flatnonzero(kind == RARE)
            first, second = rare[:-1:2], rare[1::2]
            X[second] = rng.normal(X[first], PAIR_SPREAD).clip(0, 1)
            return X, y

        return draw


def _mix(shares: Mapping[str, float]) -> np.ndarray:
    named = isinstance(shares, Mapping) and set(shares) <= set(TYPES)
    require("types", shares, named, f"a dict with keys among {', '.join(TYPES)}")
    mix = np.array([between("each of types", shares.get(name, 0), 0, 1) for name in TYPES])
    require("types", shares, bool(np.isclose(mix.sum(), 1)), "shares that add up to 1")
    return mix / mix.sum()


def _ball(count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Points that are uniform in the unit ball."""
    directions = rng.standard_normal((count, width))
    radii = rng.random((count, 1)) ** (1 / width)
    return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _outside(
    centres: np.ndarray, radius: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Points that are uniform on the cube, less the clusters."""
    X, rows = np.empty((count, centres.shape[1])), np.arange(count)
    while len(rows):  # the clusters fill a sixth of the cube at most
        X[rows] = points = rng.random((len(rows), centres.shape[1]))
        squares = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
        rows = rows[squares.min(axis=1) < radius**2]
    return X

"""River's generators under a schedule."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from rbsrisea.streams.files._batches import BATCH_SIZE, Batch
from rbsrisea.streams.generators.generator import Draw, Generator
from rbsrisea.streams.generators.schedule import Schedule


class FromRiver(Generator):
    """One River generator for each concept. Batches are Arrow tables, to keep the features' names.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    generators
        River datasets with the same features, and labels that are bools or 0 … n_classes − 1.
        They are copied, and the copies' `seed` or `seed_sample` is set from `seed`.
    seed
        The random seed.

    Examples
    --------
    >>> from river.datasets import synth
    >>> schedule = Schedule(n_samples=2000, n_concepts=2, stretch=500, shares=0.1)
    >>> stream = FromRiver(schedule, generators=[synth.Agrawal(0), synth.Agrawal(2)], seed=1)
    >>> stream.feature_names[:3], round(float(stream.arrays()[1].mean()), 1)
    (['age', 'car', 'commission'], 0.1)
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        generators: Sequence[Any],
        seed: int | None = None,
    ) -> None:
        if not isinstance(generators, list | tuple) or not generators:
            raise ValueError("generators must be a list of River datasets, one for each concept")
        if not all("classification" in getattr(one, "task", "") for one in generators):
            raise ValueError("generators must be River datasets for classification")
        self.generators = list(generators)
        samples = [next(_rows(generator, 0))[0] for generator in generators]
        super().__init__(
            schedule or Schedule(n_concepts=len(generators)),
            len(samples[0]),
            max(generator.n_classes or 2 for generator in generators),
            seed,
        )
        if len(generators) < self.schedule.n_concepts:
            raise ValueError(
                f"generators must list one for each of {self.schedule.n_concepts} concepts"
            )
        if any(sample.keys() != samples[0].keys() for sample in samples):
            raise ValueError("generators must all have the same features")
        self._keys = sorted(samples[0])
        self._dtype = float if all(isinstance(v, Real) for v in samples[0].values()) else object
        names = [key if isinstance(key, str) else f"x{key}" for key in self._keys]
        self.feature_names = names + [f"cue{cue}" for cue in range(self.schedule.cue_width)]

    def batches(self, size: int = BATCH_SIZE) -> Iterator[Batch]:
        return (
            (pa.table(list(X.T), names=self.feature_names), y) for X, y in super().batches(size)
        )

    def _get_params(self) -> dict[str, object]:
        return super()._get_params() | {"generators": [type(g).__name__ for g in self.generators]}

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        rows = _rows(self.generators[concept], int(rng.integers(2**31)))
        values = itemgetter(*self._keys)

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            drawn = list(itertools.islice(rows, count))
            if len(drawn) < count:
                raise ValueError(f"the generator of concept {concept} ran out of rows")
            y = np.array([label for _, label in drawn])
            if y.dtype.kind not in "biu" or y.min() < 0 or y.max() >= self.n_classes:
                raise ValueError(
                    f"generators must label rows 0 … {self.n_classes - 1}, or by bools"
                )
            return np.array([values(x) for x, _ in drawn], self._dtype).reshape(count, -1), y

        return draw


def _rows(generator: Any, seed: int) -> Iterator[tuple[dict[Any, Any], Any]]:
    generator = copy.deepcopy(generator)
    for name in ("seed", "seed_sample"):
        if hasattr(generator, name):
            setattr(generator, name, seed)
    if getattr(generator, "seed_model", 0) is None:
        generator.seed_model = seed
    return iter(generator)

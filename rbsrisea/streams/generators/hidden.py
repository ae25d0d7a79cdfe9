"""Streams whose signal is in no single column: in a pair, a trend, a difference or a delay."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit

from rbsrisea._base.params import require
from rbsrisea.streams.files._batches import Batch
from rbsrisea.streams.generators._checks import whole
from rbsrisea.streams.generators.payments import MAX_ROWS
from rbsrisea.streams.generators.schedule import Stretches
from rbsrisea.streams.generators.seeded import Seeded

Drawn = tuple[dict[str, np.ndarray], np.ndarray]  # the columns, and each row's chance of label 1


def _pairs(rng: np.random.Generator, n: int) -> Drawn:
    sizes = {"shop": 40, "product": 40, "region": 8, "channel": 4}
    codes = {name: rng.integers(size, size=n) for name, size in sizes.items()}
    is_risky = rng.permutation(40)[codes["shop"]] == codes["product"]
    columns = {name: np.char.add(name[0], own.astype(str)) for name, own in codes.items()}
    return columns | {"amount": rng.lognormal(3, 1, n)}, np.where(is_risky, 0.6, 0.005)


def _trends(rng: np.random.Generator, n: int) -> Drawn:
    def faults() -> tuple[np.ndarray, np.ndarray]:
        """The rows of faults, which last for 40, and those after a fault's first 10."""
        starts = np.where(rng.random(n) < 0.0005, np.arange(n), -40)
        age = np.arange(n) - np.maximum.accumulate(starts)
        return age < 40, (age >= 10) & (age < 40)

    names = ("heat", "pressure", "flow", "speed", "load")
    columns = {name: rng.normal(size=n).cumsum() for name in names}
    (climbs, is_hot), (shakes, is_loose) = faults(), faults()
    columns["heat"] += 2 * (climbs - climbs.mean()).cumsum()
    columns["pressure"] += shakes * rng.normal(0, 3, n)
    return columns, np.where(is_hot | is_loose, 0.6, 0.003)


def _differences(rng: np.random.Generator, n: int) -> Drawn:
    before, spent = rng.lognormal(8, 1, n), rng.normal(0, 30, n)
    columns = {"before": before, "after": before - spent}
    columns |= {name: rng.lognormal(3, 1, n) for name in ("age", "visits", "distance")}
    return columns, expit(spent / 10 - 7)


def _silence(rng: np.random.Generator, n: int) -> Drawn:
    branch, numbers = rng.integers(20, size=n), rng.normal(size=(3, n))
    risks = rng.normal(size=(n // 8_000 + 1, 20))[np.arange(n) // 8_000, branch]
    columns = {name: np.arange(n, dtype=float) for name in ("time", "label_time")}
    columns["branch"] = np.char.add("b", branch.astype(str))
    columns |= dict(zip(("debt", "income", "age"), numbers, strict=True))
    return columns, expit(1.2 * risks + 0.8 * numbers[0] - 0.5 * numbers[1] - 2.8)


SIGNALS = {"pairs": _pairs, "trends": _trends, "differences": _differences, "silence": _silence}


class Hidden(Seeded):
    """A stream that tests what a model finds by itself. The label 1 is rare.

    Parameters
    ----------
    signal
        "pairs": each of 40 shops has one risky product. "trends": before a failure, one of five
        wandering sensors climbs, or another shakes. "differences": the risk follows a balance
        before, less that after. "silence": the risks of 20 branches change every 8,000 rows, and
        the label 1 takes 20 times as long to come as 0. Its rows have a `time` and a `label_time`.
    n_samples
        Rows in the stream.
    seed
        The random seed.

    Examples
    --------
    >>> stream = Hidden("differences", seed=1)
    >>> stream.feature_names[:2], round(float(stream.probabilities.mean()), 2)
    (['before', 'after'], 0.02)
    """

    def __init__(self, signal: str, *, n_samples: int = 40_000, seed: int | None = None) -> None:
        require("signal", signal, signal in SIGNALS, f"one of {list(SIGNALS)}")
        names = list(SIGNALS[signal](np.random.default_rng(0), 1)[0])
        super().__init__(whole("n_samples", n_samples, 1, MAX_ROWS), names, 2, seed)
        self.signal = signal

    @property
    def concepts(self) -> np.ndarray:
        return np.zeros(self.n_samples, np.int32)

    @property
    def stretches(self) -> Stretches:
        return Stretches(np.zeros(1, int), np.zeros(1, np.int32))

    @property
    def probabilities(self) -> np.ndarray:
        """Each row's true chance of the label 1, which no model can beat."""
        return self._draw()[1]

    def __iter__(self) -> Iterator[tuple[dict[str, Any], int]]:
        for table, y in self.batches(256):
            yield from zip(table.to_pylist(), y.tolist(), strict=True)

    def _draw(self) -> Drawn:
        return SIGNALS[self.signal](self._rng(0), self.n_samples)

    def _blocks(self) -> Iterator[Batch]:
        columns, chances = self._draw()
        y = (self._rng(1).random(self.n_samples) < chances).astype(np.int64)
        if "label_time" in columns:
            columns["label_time"] += self._rng(2).exponential(np.where(y, 4_000, 200))
        yield pa.table(columns), y

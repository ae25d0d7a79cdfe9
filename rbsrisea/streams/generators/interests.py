"""Generators in which the items stay the same and the interest in them changes."""

import os

import numpy as np
lazy import pandas as pd
lazy from sklearn.datasets import load_digits

from rbsrisea.streams.generators._checks import whole
from rbsrisea.streams.generators.generator import MAX_FEATURES, Draw, Generator
from rbsrisea.streams.generators.schedule import Schedule
lazy from rbsrisea.streams.files.source import read

Table = str | os.PathLike[str] | tuple[np.ndarray, np.ndarray]


class Relabelled(Generator):
    """Rows from a labelled table, as in the `usps` stream: each concept has its own positives.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    table
        A file of numbers with the label last, or `(X, y)`. The default is scikit-learn's digits.
        Rows are drawn with replacement, so a stream longer than its table repeats them.
    n_positive
        How many of the table's classes are positive in a concept.
    seed
        The random seed.

    Examples
    --------
    >>> X, y = Relabelled(Schedule(n_samples=5000), seed=1).arrays()
    >>> X.shape, round(float(y.mean()), 1)
    ((5000, 64), 0.1)
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        table: Table | None = None,
        n_positive: int = 1,
        seed: int | None = None,
    ) -> None:
        self._X, labels = _load(table)
        super().__init__(schedule, self._X.shape[1], 2, seed)
        kinds, self._kinds = np.unique(labels, return_inverse=True)
        self._n_kinds = len(kinds)
        if self._n_kinds < max(2, self.schedule.n_concepts):
            raise ValueError(f"table has {self._n_kinds} classes: too few for n_concepts to differ")
        self.table = table
        self.n_positive = whole("n_positive", n_positive, 1, self._n_kinds - 1)

    def _get_params(self) -> dict[str, object]:
        return super()._get_params() | {"table": f"{len(self._X):,} rows"}

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        ranks = self._shared_rng().permutation(self._n_kinds)
        first = concept * self._n_kinds // self.schedule.n_concepts
        positive = (ranks - first) % self._n_kinds < self.n_positive

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            rows = rng.integers(len(self._X), size=count)
            return self._X[rows], positive[self._kinds[rows]]

        return draw


class Topics(Generator):
    """Messages as 0/1 bags of words, as in the `elist` stream: a reader's interest moves on.

    Topic t is interesting in concept t modulo the number of concepts.

    Parameters
    ----------
    schedule
        When each concept runs, and the share of each class.
    n_words
        The size of the vocabulary.
    n_topics
        The number of topics, which are equally frequent. By default, the concepts plus one.
    length
        The number of words in a message. A quarter belong to its topic, and the rest to all topics.
    seed
        The random seed.

    Examples
    --------
    >>> X, y = Topics(Schedule(n_samples=600, n_concepts=2, stretch=300), seed=1).arrays()
    >>> X.shape, np.unique(X).tolist()
    ((600, 500), [0.0, 1.0])
    """

    def __init__(
        self,
        schedule: Schedule | None = None,
        *,
        n_words: int = 500,
        n_topics: int | None = None,
        length: int = 40,
        seed: int | None = None,
    ) -> None:
        super().__init__(schedule, whole("n_words", n_words, 3, MAX_FEATURES), 2, seed)
        n_concepts = self.schedule.n_concepts
        self.n_words = n_words
        self.n_topics = whole(
            "n_topics", n_concepts + 1 if n_topics is None else n_topics, max(2, n_concepts)
        )
        self.length = whole("length", length, 4, 1000)

    def _rule(self, concept: int, rng: np.random.Generator) -> Draw:
        # A topic's words are a run of the shuffled vocabulary, from a start of its own.
        vocabulary = self._shared_rng().permutation(self.n_words)
        n_own, period = self.length // 4, max(2, self.schedule.n_concepts)

        def draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            topics = rng.integers(self.n_topics, size=count)
            ranks = (self.n_words ** rng.random((count, self.length))).astype(np.intp) - 1  # Zipf
            ranks[:, :n_own] += (topics[:, None] + 1) * self.n_words // (self.n_topics + 1)
            X = np.zeros((count, self.n_words))
            np.put_along_axis(X, vocabulary[ranks % self.n_words], 1, axis=1)
            return X, topics % period == concept

        return draw


def _load(table: Table | None) -> tuple[np.ndarray, np.ndarray]:
    if table is None:
        return load_digits(return_X_y=True)
    if isinstance(table, str | os.PathLike):
        rows, labels = read(table).arrays()
        table = (pd.DataFrame(rows) if isinstance(rows, list) else rows.to_pandas(), labels)
    try:
        X, y = np.asarray(table[0], dtype=float), np.asarray(table[1])
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(f"table must be a file or (X, y), of numeric features: {error}") from None
    if X.ndim != 2 or y.shape != X.shape[:1] or None in y:
        raise ValueError("table must have a 2-d X, and a label for each of its rows")
    return X, y

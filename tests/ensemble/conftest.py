import numpy as np
import pytest


@pytest.fixture
def seasons():
    """Make a stream in which concept `c` calls a row positive when feature `c` is high."""

    def make(order, stretch=1000, share=0.1, width=6, seed=0):
        concepts = np.repeat(order, stretch)
        X = np.random.default_rng(seed).random((len(concepts), width))
        return X, (X[np.arange(len(X)), concepts] > 1 - share).astype(int)

    return make


@pytest.fixture
def gmean():
    def measure(y, labels):
        recalls = [np.mean(labels[y == label] == label) for label in np.unique(y)]
        return np.prod(recalls) ** (1 / len(recalls))

    return measure

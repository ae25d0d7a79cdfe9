import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rbsrisea.cluster import AntColonyClustering
from rbsrisea.cluster._ants import judge, walk

X = np.random.default_rng(0).normal(size=(40, 3))


def test_the_ants_never_end_worse_than_they_began_and_mostly_better():
    gains = []
    for seed in range(20):
        model = AntColonyClustering(random_state=seed).fit(X)
        means = np.array([X[model.labels_ == cluster].mean(axis=0) for cluster in range(3)])
        assert_allclose(model.cluster_centers_, means)
        assert model.inertia_ == pytest.approx(np.sum((X - means[model.labels_]) ** 2))
        assert np.all(np.diff(model.errors_) <= 0)
        gains.append(model.errors_[0] - model.inertia_ / len(X))
    assert min(gains) > -1e-12
    assert np.median(gains) > 1e-3


def test_an_ant_is_greedy_nine_times_in_ten_and_else_follows_the_pheromone():
    ants = np.empty((40_000, 1), np.intp)
    walk(np.array([[3.0, 6, 1]]), 0.9, np.ones(1, np.uint64), ants)
    assert_allclose(np.bincount(ants[:, 0]) / len(ants), [0.03, 0.96, 0.01], atol=0.003)


def test_an_empty_cluster_takes_the_worst_fitting_row():
    ants, means, errors = np.zeros((1, 3), np.intp), np.empty((1, 2, 1)), np.empty(1)
    judge(np.array([[0.0], [10], [2]]), ants, means, errors)
    assert ants.tolist() == [[0, 1, 0]]
    assert means.ravel().tolist() == [1, 10]
    assert errors[0] == pytest.approx(2 / 3)


def test_the_unit_changes_nothing():
    small, large = (AntColonyClustering(random_state=0).fit_predict(X * u) for u in (1e-5, 1e7))
    assert_array_equal(small, large)


@pytest.mark.parametrize(
    ("least", "most", "patience", "rounds"), [(8, 50, 2, 8), (2, 50, 6, 6), (8, 4, 6, 4)]
)
def test_the_search_stops_by_its_three_bounds(least, most, patience, rounds):
    model = AntColonyClustering(greed=1, min_iter=least, max_iter=most, n_iter_no_change=patience)
    assert model.fit(X).n_iter_ == rounds

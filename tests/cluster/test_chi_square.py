import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from rbsrisea.cluster import ChiSquareKMeans


@pytest.mark.parametrize("seed", range(3))
def test_it_escapes_the_uniform_effect(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.normal(8, 2, (2000, 2)), rng.normal(2, 0.5, (100, 2))])
    y = np.repeat([0, 1], [2000, 100])
    assert adjusted_rand_score(y, ChiSquareKMeans(random_state=seed).fit_predict(X)) > 0.9
    assert adjusted_rand_score(y, KMeans(2, n_init=10, random_state=seed).fit_predict(X)) < 0.3


def test_a_row_goes_by_the_worked_dissimilarity():
    model = ChiSquareKMeans(random_state=0).fit([[1], [1], [9], [9]])
    # The two meet at 3, where 2² / 1 = 6² / 9. K-means would part them at 5.
    assert_array_equal(model.predict([[2.9], [3.1]]), model.labels_[[0, 2]])


@pytest.mark.parametrize(("rows", "width"), [(5, 1), (128, 4), (300, 11)])
def test_it_ends_where_the_plain_formula_stands_still(rows, width):
    X = np.random.default_rng(rows).normal(1, 1, (rows, width))
    X = np.column_stack([X, np.zeros(rows), X[:, 0] > 1])
    model = ChiSquareKMeans(n_clusters=3, random_state=0).fit(X)
    shifted = X - np.minimum(X.min(axis=0), 0)
    means = np.array([shifted[model.labels_ == cluster].mean(axis=0) for cluster in range(3)])
    costs = ((shifted[:, None] - means) ** 2 / np.maximum(means, model.floor_)).sum(axis=2)
    assert_array_equal(model.labels_, costs.argmin(axis=1))
    assert_array_equal(model.labels_, model.predict(X))
    assert_allclose(model.cluster_centers_ + model.shift_, means, atol=1e-12)
    assert model.inertia_ == pytest.approx(costs.min(axis=1).sum())


def test_rounds_are_bounded_and_the_best_start_is_kept():
    X = np.random.default_rng(0).random((300, 4))
    one, many = (ChiSquareKMeans(6, n_init=n, max_iter=2, random_state=0).fit(X) for n in (1, 20))
    assert one.n_iter_ == 2
    assert many.inertia_ < one.inertia_

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from rbsrisea.cluster import DensityPeaks, density_peaks


def reference(X, n_clusters):
    distances = squareform(pdist(X))
    density = (distances <= np.quantile(pdist(X), 0.02)).sum(axis=1) - 1
    order = np.argsort(-density, kind="stable")
    parent, delta = np.full(len(X), -1), distances.max(axis=1)
    for rank, row in enumerate(order[1:], 1):
        parent[row] = order[distances[row, order[:rank]].argmin()]
        delta[row] = distances[row, parent[row]]
    centres = [order[0], *sorted(order[1:], key=lambda row: -density[row] * delta[row])]
    labels, numbers = np.empty(len(X), int), iter(range(n_clusters))
    for row in order:
        labels[row] = next(numbers) if row in centres[:n_clusters] else labels[parent[row]]
    return density, parent, delta, labels


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize(("rows", "width"), [(4, 1), (60, 2), (513, 9), (1100, 4)])
def test_it_matches_a_plain_reference(rows, width, on_grid):
    X = np.random.default_rng(rows).normal(size=(rows, width))
    X = X.round() if on_grid else X
    model = DensityPeaks(n_clusters=4).fit(X)
    density, parent, delta, labels = reference(X, 4)
    assert_array_equal(model.density_, density)
    assert_array_equal(model.parent_, parent)
    assert_allclose(model.delta_, delta)
    assert_array_equal(model.labels_, labels)


def test_it_follows_spirals_that_k_means_cuts():
    rng = np.random.default_rng(0)
    arm, along = np.repeat([0, 1, 2], 150), 1 + 6 * np.tile(np.linspace(0, 1, 150), 3) ** 1.5
    angle = along + arm * 2 * np.pi / 3
    X = (along * [np.cos(angle), np.sin(angle)]).T + rng.normal(0, 0.03, (450, 2))
    assert adjusted_rand_score(arm, DensityPeaks(n_clusters=3).fit_predict(X)) == 1
    assert adjusted_rand_score(arm, KMeans(3, random_state=0).fit_predict(X)) < 0.2


def test_many_rows_get_a_close_cutoff_and_no_matrix_of_pairs():
    X = np.random.default_rng(0).normal(size=(10_000, 2))
    DensityPeaks().fit(X[:10])
    tracemalloc.start()
    model = DensityPeaks().fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.density_.mean() / len(X) == pytest.approx(0.02, rel=0.02)
    assert peak < len(X) ** 2


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="at most 1,000,000 rows"):
        DensityPeaks().fit(np.zeros((density_peaks.MAX_ROWS + 1, 1)))

"""What holds for every clusterer."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import estimator_checks_generator

from rbsrisea import cluster


@pytest.fixture(params=cluster.__all__)
def model(request):
    model = getattr(cluster, request.param)(n_clusters=3)
    return model.set_params(random_state=0) if hasattr(model, "random_state") else model


def test_scikit_learn_checks(model, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or its check skips itself
    for estimator, check in estimator_checks_generator(model):
        check(estimator)


@pytest.mark.parametrize(("unit", "offset"), [(1, 1.7e9), (1e-100, 0), (1e100, 0)])
def test_blobs_are_found_wherever_they_lie(model, unit, offset):
    X, y = make_blobs(150, centers=[[20, 20], [20, 40], [40, 20]], random_state=0)
    assert adjusted_rand_score(y, model.fit_predict(X * unit + offset)) == 1


@pytest.mark.filterwarnings("error")
def test_equal_rows_are_clustered(model):
    assert set(model.fit_predict(np.zeros((6, 2)))) <= {0, 1, 2}
    assert np.all(model.cluster_centers_ == 0)


def test_too_few_rows_and_bad_parameters_are_refused(model):
    with pytest.raises(ValueError, match="n_samples=2 should be >= n_clusters=3"):
        model.fit(np.eye(2))
    for name in model.get_params():
        with pytest.raises(ValueError, match=name):
            type(model)(**{name: -1}).fit(np.eye(5))

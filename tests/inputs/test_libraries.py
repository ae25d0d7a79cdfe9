"""The models among River's, scikit-learn's and imbalanced-learn's own."""

import inspect

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from river import checks, datasets, evaluate, metrics, naive_bayes, preprocessing
from sklearn.linear_model import LogisticRegression


@pytest.mark.parametrize("params", [{}, {"chunk_size": 10}], ids=["default", "small chunks"])
def test_rivers_checks(make, params):
    model = type(make())(seed=1, **params)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


def test_pipelines_and_progressive_validation(make):
    def f1(metric):
        model = preprocessing.StandardScaler() | make()
        return evaluate.progressive_val_score(datasets.Phishing().take(400), model, metric)

    alone, mixed = f1(metrics.F1()), f1(metrics.F1() + metrics.ROCAUC())
    assert alone.get() == mixed[0].get() > 0.55


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("learner", [LogisticRegression(C=100), naive_bayes.GaussianNB()], ids=str)
def test_a_users_learner_and_sampler(make, easy, g_mean, learner):
    X, y = easy(300)
    X[::4, 1] = np.nan
    params = {"model": learner}
    if "sampler" in inspect.signature(type(make())).parameters:
        params["sampler"] = SMOTE()
    proba, answers = make(**params).test_then_train(X, y)
    assert g_mean(y[-150:], answers[-150:]) > 0.75
    model = make(**params)
    parts = [model.test_then_train(X[at : at + 70], y[at : at + 70])[0] for at in (0, 70, 140)]
    assert np.array_equal(np.vstack(parts), proba[:210])


def test_bad_parameters_are_refused_by_name(make):
    anything = {"positive", "value", "base_score"}  # a label, and names of features
    for name in inspect.signature(type(make())).parameters.keys() - anything:
        for value in (-1, "nonsense", float("nan")):
            with pytest.raises((ValueError, TypeError), match=name):
                make(**{name: value})

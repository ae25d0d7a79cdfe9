import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


def assert_distributions(proba):
    assert (proba >= 0).all()
    assert np.allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize("n_rare", [0, 1, 2])
def test_chunks_with_hardly_any_minority_rows(make, easy, g_mean, n_rare):
    X, y = easy(2_000)
    y[:500] = np.arange(500) % 50 < n_rare
    X[:500, 0] = np.where(y[:500], 0.9, 0.8 * X[:500, 0])
    proba, answers = make().test_then_train(X, y)
    assert_distributions(proba)
    assert answers[150:500][y[150:500] == 0].mean() < 0.1
    assert g_mean(y[-500:], answers[-500:]) > 0.85


@pytest.mark.parametrize("before", [0, 1_000])
def test_one_class_only_for_5000_rows(make, easy, g_mean, before):
    X, y = easy(before + 7_000)
    quiet = slice(before, before + 5_000)
    X[quiet, 0], y[quiet] = 0.8 * X[quiet, 0], 0
    model = make(chunk_size=100)
    proba, answers = model.test_then_train(X, y)
    assert_distributions(proba)
    assert answers[quiet].mean() < 0.05
    assert g_mean(y[-500:], answers[-500:]) > 0.85
    assert getattr(model, "n_events", 0) <= 3


def test_a_class_that_first_appears_late(make, easy, g_mean):
    X, y = easy(2_500)
    labels = np.where(y, "rare", "usual").astype(object)
    labels[1_000:][X[1_000:, 0] < 0.15] = "late"  # sorts first, so that the columns move
    model = make()
    proba, answers = model.test_then_train(X, labels)
    assert model.classes == ["late", "rare", "usual"]
    assert not proba[1:1_000, 0].any()
    assert g_mean(labels[-500:], answers[-500:]) > 0.85


def test_minority_and_majority_swap(make, easy, g_mean):
    X, y = easy(3_000)
    y[1_000:] = X[1_000:, 0] > 0.15
    _, answers = make().test_then_train(X, y)
    assert g_mean(y[-500:], answers[-500:]) > 0.75  # the old boundary gives 0.49


def test_every_member_right_then_every_member_wrong(make):
    X = np.tile([[0.0], [0.0], [0.0], [0.0], [1.0]], (300, 1))
    y = (X[:, 0] == 1) ^ (np.arange(1_500) >= 300)
    proba, answers = make().test_then_train(X, y)
    assert_distributions(proba)
    assert (answers[200:300] == y[200:300]).all()
    assert (answers[-100:] == y[-100:]).all()


@pytest.mark.parametrize(
    "names, column",
    [
        ([False, True], np.array),
        (["ok", "fraud"], list),
        ([np.int8(7), np.int8(-7)], list),
        ([0, 1], lambda y: pd.Series(y, dtype="Int64")),
        ([False, True], lambda y: pd.Series(y, dtype="boolean")),
        (["b", "a"], lambda y: pd.Series(y, dtype="category")),
        (["b", "a"], lambda y: pl.Series(y, dtype=pl.Categorical)),
        ([5, 3], pa.array),
    ],
)
def test_kinds_of_labels_give_the_same_results(make, easy, names, column):
    X, y = easy(200)
    expected, answers = make().test_then_train(X, y)
    model = make()
    proba, labels = model.test_then_train(X, column([names[code] for code in y]))
    assert np.array_equal(proba[:, [model.classes.index(name) for name in names]], expected)
    assert labels[1:].tolist() == [names[code] for code in answers[1:]]
    assert type(model.predict_one({0: 0.5})) is type(names[0])


@pytest.mark.parametrize("label", [None, np.nan, pd.NA, "", "1", [1]], ids=repr)
def test_a_bad_label_is_refused_and_changes_nothing(make, easy, label):
    X, y = easy(70)
    model = make()
    model.learn_many(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="label"):
        model.learn_one({0: 0.5, "new": 1}, label)
    for method in (model.learn_many, model.test_then_train):
        with pytest.raises(ValueError, match="label"):
            method(np.hstack([X, X]), [2, *y[2:], label])
    assert pickle.dumps(model) == before


def test_a_numeric_target_does_not_look_like_classes(make, easy):
    X, _ = easy(3_000)
    with pytest.raises(ValueError, match="doesn't look like classes"):
        make().learn_many(X, X[:, 0])


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_as_many_classes_as_rows(make, easy):
    X, _ = easy(200)
    proba, _ = make().test_then_train(X, np.arange(200) % 100)
    assert proba.shape == (200, 100)
    assert_distributions(proba)


def test_labels_and_rows_must_match(make, easy):
    X, y = easy(10)
    with pytest.raises(ValueError, match="10 rows, but y has 9"):
        make().learn_many(X, y[1:])

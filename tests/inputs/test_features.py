import pickle

import numpy as np
import pandas as pd
import pytest

from rbsrisea._base.tuning import tuned
from rbsrisea.ensemble import RBSRISEA


def dicts(X):
    return [dict(enumerate(row)) for row in X.tolist()]


def test_all_kinds_of_gap_mean_the_same(make, easy, g_mean):
    X, y = easy(800)
    X[np.random.default_rng(1).random(X.shape) < [0.02, 0.3, 0.3]] = np.nan
    expected, answers = make().test_then_train(X, y)
    assert g_mean(y[-400:], answers[-400:]) > 0.85
    absent = [{name: value for name, value in x.items() if value == value} for x in dicts(X)]
    for gap in [{}, *(dict.fromkeys(range(3), gap) for gap in (None, pd.NA, ""))]:
        assert np.array_equal(make().test_then_train([gap | x for x in absent], y)[0], expected)


def test_being_missing_is_evidence(make, easy, g_mean):
    X, y = easy(600)
    X[:, 0] = np.where(y, np.nan, X[::-1, 1])
    assert g_mean(y[-300:], make().test_then_train(X, y)[1][-300:]) > 0.95


@pytest.mark.parametrize("value", [np.inf, -1e200, [1], {"a": 1}, 1j, b"x"], ids=repr)
def test_an_unusable_value_is_named_and_changes_nothing(make, easy, value):
    X, y = easy(70)
    model = make()
    for x, label in zip(dicts(X), y, strict=True):
        model.learn_one(x, label)
    before = pickle.dumps(model)
    rows = [{"new": "a"}, *dicts(X)[2:], {0: 0.5, 1: 0.5, 2: value}]
    calls = [lambda: model.learn_one(rows[-1], 5), lambda: model.predict_one(rows[-1])]
    for table in (rows, pd.DataFrame(rows)):
        calls += [
            lambda table=table: model.learn_many(table, y + 1),
            lambda table=table: model.test_then_train(table, y + 1),
            lambda table=table: model.predict_many(table),
        ]
    for call in calls:
        with pytest.raises(ValueError, match="feature 2"):
            call()
    assert pickle.dumps(model) == before


def test_strings_and_bools_need_no_preprocessing(make, g_mean):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("abc"), 1_000) for name in ("colour", "noise")})
    X["flag"] = rng.random(1_000) < 0.5
    y = (X["colour"] == "b") & X["flag"]
    model = make()
    assert g_mean(y[-400:], model.test_then_train(X, y)[1][-400:]) > 0.95
    unseen = model.predict_proba_one({"colour": "z", "flag": True})
    assert unseen == model.predict_proba_one({"flag": True})


def test_epoch_seconds_stay_distinct(make, easy, g_mean):
    X, y = easy(800)
    X[:, 0] = 1.7e9 + 50 * X[:, 0]  # float32 has one value for all of these
    assert g_mean(y[-400:], make().test_then_train(X, y)[1][-400:]) > 0.9


def test_very_different_scales(make, easy, g_mean):
    X, y = easy(800)
    proba, answers = make().test_then_train(X * [1e-12, 1e150, -1e150], y)
    assert np.isfinite(proba).all()
    assert g_mean(y[-400:], answers[-400:]) > 0.85


@pytest.mark.parametrize(("norms", "tolerance"), [({}, 0.01), ({"max_norm_pairs": 0}, 1e-6)])
def test_the_default_model_does_not_depend_on_units(easy, norms, tolerance):
    """Only a number's distance from its norm does a little, as that is on a log scale."""
    X, y = easy(800)
    with tuned(**norms):
        expected, _ = RBSRISEA(seed=1).test_then_train(X, y)
        proba, _ = RBSRISEA(seed=1).test_then_train(X * [1e-12, 3e20, 1.8] + [0, 0, 32], y)
    assert np.allclose(proba, expected, atol=tolerance)


def test_features_appear_vanish_and_change_order(make, easy, g_mean):
    X, y = easy(2_400)
    stages = [("a", "b", "c"), ("d", "e"), (), ("a", "f", "b")]
    ends = np.searchsorted([400, 1_400, 1_600], np.arange(2_400), side="right")
    rows = [dict(zip(stages[at], row, strict=False)) for at, row in zip(ends, X, strict=True)]
    proba, answers = make().test_then_train(rows, y)
    assert np.allclose(proba.sum(axis=1), 1)
    assert g_mean(y[1_200:1_400], answers[1_200:1_400]) > 0.8
    backwards = [dict(reversed(x.items())) for x in rows]
    assert np.array_equal(make().test_then_train(backwards, y)[0], proba)


def test_nothing_but_empty_rows(make):
    model = make()
    model.learn_many([{}] * 120, [0, 0, 1] * 40)
    assert sum(model.predict_proba_one({}).values()) == pytest.approx(1)


def test_an_id_column_does_not_ruin_the_score(make, easy, g_mean):
    X, y = easy(1_000)
    rows = [x | {"id": f"order {at}"} for at, x in enumerate(dicts(X))]
    model = make(chunk_size=100)
    assert g_mean(y[-400:], model.test_then_train(rows, y)[1][-400:]) > 0.9
    assert len(model._schema) <= 3 + 512


def test_bags_of_words_score_as_the_dense_form_does(make, data, g_mean):
    X = pd.read_csv(data / "streams" / "elist.csv.gz")
    y = X.pop("label")
    bags = [dict.fromkeys(X.columns[row > 0], 1) for row in X.to_numpy()]
    dense, sparse = (g_mean(y, make().test_then_train(rows, y)[1]) for rows in (X, bags))
    assert sparse > dense - 0.02

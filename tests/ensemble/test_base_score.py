import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from rbsrisea import RBSRISEA
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service


def stream(n=20_000, missed=1.5, seed=0):
    """The old model knows a hidden cause, and misses the feature `a`."""
    rng = np.random.default_rng(seed)
    a, b, hidden = rng.normal(size=(3, n))
    y = rng.random(n) < 1 / (1 + np.exp(4 - 1.5 * hidden - missed * a))
    return pd.DataFrame({"a": a, "b": b, "old": 1 / (1 + np.exp(4 - 1.5 * hidden))}), y


def gains(X, y, parts):
    proba = RBSRISEA(base_score="old", seed=1).test_then_train(X, y, delay=500, calibrated=True)[0]
    return [
        average_precision_score(y[part], proba[part, 1])
        - average_precision_score(y[part], X["old"][part])
        for part in parts
    ]


@pytest.mark.parametrize("classes", [["fraud", "genuine"], ["genuine", "fraud"]])
def test_the_first_answer_is_the_base_score(classes):
    model = RBSRISEA(base_score="old", classes=classes, positive="fraud", threshold=0.1)
    answer = model.predict_proba_one({"old": 0.2}, calibrated=True)
    assert answer == pytest.approx({"fraud": 0.2, "genuine": 0.8})
    assert list(model.predict_many(pd.DataFrame({"old": [0.0, 0.2, 1.0]}))) == [
        "genuine",
        "fraud",
        "fraud",
    ]
    assert Service(model).predict({"old": 0.3}, id=1).label == "fraud"


def test_it_starts_level_with_the_score_and_learns_what_that_misses():
    *early, late = gains(*stream(), [slice(500), slice(1000), slice(2000), slice(10_000, None)])
    assert min(early) > -0.01 and late > 0.15


def test_a_score_that_misses_nothing_is_left_alone():
    assert min(gains(*stream(missed=0), [slice(n) for n in (2000, 5000, 20_000)])) > -0.01


def test_a_score_that_is_too_high_is_calibrated():
    X, y = stream(60_000, missed=0)
    X["old"] = 3 * X["old"] / (1 + 2 * X["old"])
    proba = RBSRISEA(base_score="old", seed=1).test_then_train(X, y, calibrated=True)[0]
    assert X["old"].mean() > 2 * y.mean()
    assert proba[40_000:, 1].mean() == pytest.approx(y[40_000:].mean(), rel=0.25)


def test_rows_batches_and_a_checkpoint_agree_with_gaps_in_the_score():
    X, y = stream(1500)
    X.loc[::7, "old"] = np.nan
    expected = RBSRISEA(base_score="old", seed=1).test_then_train(X, y, calibrated=True)[0]
    model = RBSRISEA(base_score="old", seed=1).clone()
    for row, x in enumerate(X.to_dict("records")):
        assert model.predict_proba_one(x, calibrated=True)[True] == expected[row, 1]
        model.learn_one(x, y[row])
        model = model if row % 500 else loads(dumps(model))


def test_no_label_changes_an_answer_before_it_arrives():
    X, y = stream(3000)
    flipped = np.r_[y[:2000], ~y[2000:]]
    one, other = (
        RBSRISEA(base_score="old", seed=1).test_then_train(X, each, delay=300)[0]
        for each in (y, flipped)
    )
    assert (one[:2301] == other[:2301]).all() and (one[2301:] != other[2301:]).any()


def test_reasons_give_the_score_its_share():
    X, y = stream(8000)
    model = RBSRISEA(base_score="old", seed=1)
    assert model.explain_one({"old": 0.9}).contributions["old"] == pytest.approx(np.log(9))
    model.learn_many(X, y)
    rows = [{"a": a, "b": 0, "old": old} for a, old in [(2.5, 0.02), (0, 0.6), (0, 0.005)]]
    by_a, by_old, by_none = map(model.explain_one, rows)
    assert [next(iter(each.contributions)) for each in (by_a, by_old)] == ["a", "old"]
    assert by_old.parts["class share"] == pytest.approx(by_none.parts["class share"], abs=0.5)


@pytest.mark.parametrize("score", [1.2, -0.1, "high", 87])
def test_a_score_that_is_no_probability_is_refused(score):
    model = RBSRISEA(base_score="old")
    model.learn_many(*stream(200))
    before = dumps(model)
    for call in (
        lambda: model.predict_one({"old": score}),
        lambda: model.learn_one({"old": score}, True),
        lambda: model.learn_many(pd.DataFrame({"old": [0.5, score]}), [True, False]),
    ):
        with pytest.raises(ValueError, match="'old' must be a probability"):
            call()
    assert dumps(model) == before


@pytest.mark.parametrize(
    "given", [{"positive": "fraud"}, {"classes": ["a", "b"]}, {"classes": [0, 1, 2], "positive": 1}]
)
def test_classes_that_leave_the_score_unclear_are_refused(given):
    with pytest.raises(ValueError, match="one of two classes"):
        RBSRISEA(base_score="old", **given)


def test_a_run_can_be_compared_with_its_own_base_score():
    result = prequential(RBSRISEA(base_score="old", seed=1), stream(), against="old", delay=100)
    assert result.against["verdict"] == "better"

"""Explanations, importances, and what users can do with concepts and events."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from rbsrisea import RBSRISEA
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.replay import replay
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.evaluate import prequential


def dicts(X):
    return [dict(zip("abcdefghij", row, strict=False)) for row in X.tolist()]


@pytest.mark.parametrize(
    "parameters", [{}, {"label_delay": 100}, {"model": DecisionTreeClassifier()}], ids=str
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_explanation_adds_up_and_changes_nothing(seasons, parameters, n_classes):
    (X, y), model = seasons([0, 1], share=0.2), RBSRISEA(seed=1, **parameters)
    y[X[:, 5] > 0.9] *= n_classes - 1
    model.learn_many(rows := dicts(X), y)
    before = dumps(model)
    for x in [*rows[:30], {}, {"a": 0.9, "unknown": "x"}]:
        for label in (None, 0):
            told = model.explain_one(x, label)
            p = model.predict_proba_one(x, calibrated=True)[told.label]
            total = sum(told.contributions.values()) + sum(told.parts.values())
            assert total == pytest.approx(math.log(p / (1 - p)), abs=1e-5)
            assert told.probability == p and set(told.contributions) <= set(rows[0])
    assert dumps(model) == before
    # The class share takes what is left, so it is the features that must account for the spread.
    # A user's own members are only probed, and how well that works varies much with the seed.
    left = []
    for seed in range(1, 5 if "model" in parameters else 2):
        model = RBSRISEA(seed=seed, **parameters)
        model.learn_many(rows, y)
        told = [model.explain_one(x, 1) for x in rows[:200]]
        rests, odds = np.array([(each.parts["class share"], each.log_odds) for each in told]).T
        left.append(rests.std() / odds.std())
    assert np.mean(left) < 0.5


@pytest.mark.parametrize(
    ("rule", "features"),
    [
        (lambda X: X[:, 3] > 0.95, "d"),
        (lambda X: (X[:, 1] > 0.7) & (X[:, 6] < 0.2), "bg"),
        (lambda X: X[:, 0] + X[:, 4] - X[:, 8] > 1.3, "aei"),
        (lambda X: abs(X[:, 2] - 0.5) < 0.04, "c"),
    ],
)
def test_the_top_reason_of_a_true_alert_is_in_the_rule(rule, features):
    X, model = np.random.default_rng(0).random((7_000, 10)), RBSRISEA(seed=1)
    model.learn_many(dicts(X[:5_000]), rule(X)[:5_000])
    alerts = [x for x in dicts(X[5_000:][rule(X)[5_000:]]) if model.predict_one(x)]
    tops = [next(iter(model.explain_one(x).contributions)) for x in alerts]
    assert len(tops) > 50 and np.isin(tops, list(features)).mean() >= 0.9


def test_reasons_are_in_the_users_own_terms():
    rng, model = np.random.default_rng(0), RBSRISEA(seed=1)
    terminals, gifts, amounts = rng.integers(300, size=5_000), *rng.random((2, 5_000))
    notes = np.where(gifts < 0.05, "please send gift cards", "please send the cards").tolist()
    columns = zip(terminals.tolist(), notes, amounts.tolist(), strict=True)
    rows = [{"terminal": f"t{t}", "note": note, "amount": amount} for t, note, amount in columns]
    model.learn_many(rows, (terminals % 20 == 1) | (gifts < 0.05) | (amounts > 0.95))
    usual = {"terminal": "t40", "note": "please send the cards", "amount": 0.5}
    n_rows = round((terminals == 41).sum() * 0.975)  # old labels have faded a little
    (reason,) = model.explain_one(usual | {"terminal": "t41"}).top(1)
    assert reason == f"terminal t41: {n_rows} of its last {n_rows} labels positive"
    assert "'gift'" in model.explain_one(usual | {"note": "Send GIFT cards now"}).top(1)[0]
    assert model.explain_one(usual | {"amount": 0.99}).top(1)[0].startswith("amount 0.99, higher")
    table = model.debug_one(usual | {"terminal": "new", "amount": None}).splitlines()
    assert "log-odds of True" in table[-1] and any("amount is missing" in line for line in table)


def test_a_reason_says_what_its_value_is_beside():
    """The long memory is full, and so holds far more than their share of the cheap cars."""
    rng, model, n_rows = np.random.default_rng(0), RBSRISEA(seed=1), 120_000
    cars = pd.DataFrame({"cost": rng.uniform(4_000, 30_500, n_rows), "doors": 4.0})
    cars["make"] = np.where(rng.random(n_rows) < 0.02, "rare", "usual")
    cars["imported"] = rng.random(n_rows) < 0.2
    model.learn_many(cars, (cars.cost < 5_000) | (cars.make == "rare"))
    x = {"cost": 4_795, "doors": 4, "make": "rare", "imported": True}
    reasons = model.explain_one(x).reasons
    assert reasons["cost"] == "cost 4,795, lower than 97% of rows"
    assert reasons["doors"] == "doors 4, where the mean is 4"
    assert re.fullmatch("imported True, as in (19|20|21)% of rows", reasons["imported"])
    assert re.fullmatch("make rare(, as in 2% of rows|: .* labels positive)", reasons["make"])
    for cost, shown in [(1e100, "1e+100"), (12_345_678, "12,345,678")]:
        reason = model.explain_one(x | {"cost": cost}).reasons["cost"]
        assert reason == f"cost {shown}, higher than 99.9% of rows"


def test_nothing_is_explained_before_two_classes():
    model = RBSRISEA()
    model.learn_one({"a": 1}, 0)
    assert "yet to be learned" in model.debug_one({"a": 1})
    with pytest.raises(ValueError, match="two classes"):
        model.explain_one({"a": 1})


@pytest.fixture
def model(seasons):
    (X, y), model = seasons([0, 1, 0], share=0.2), RBSRISEA(seed=1, max_concepts=2)
    model.learn_many(dicts(X), y)
    return model


@pytest.mark.parametrize("delay", [None, 300])
@pytest.mark.parametrize("cause", ["terminal_id", "amount"])
def test_importances_credit_an_id_as_far_as_it_carries_the_model(cause, delay):
    rng, model = np.random.default_rng(0), RBSRISEA(seed=1, label_delay=delay)
    X = pd.DataFrame(
        rng.integers(500, size=(10_000, 3)), columns=["terminal_id", "user_id", "amount"]
    )
    risky = X.terminal_id % 25 == 0 if cause == "terminal_id" else X.amount < 20
    model.learn_many(X, rng.random(len(X)) < np.where(risky, 0.6, 0.005))
    before, shares = dumps(model), model.importances()
    assert shares.keys() == set(X) and shares[cause] > 0.75 and shares["user_id"] < 0.1
    assert dumps(model) == before


def test_importances_are_each_concepts_own(model):
    for concept, feature in [(0, "a"), (1, "b"), (None, "a")]:
        shares = model.importances(concept)
        assert next(iter(shares)) == feature and shares[feature] > 0.5
        assert sum(shares.values()) == pytest.approx(1)
    with pytest.raises(ValueError, match="concept must be"):
        model.importances(7)


def test_an_event_says_when_it_came_and_what_changed(model):
    for each in (model, loads(dumps(model)), model.clone(include_attributes=True)):
        row, kind, concept = event = each.events[-1]
        assert (kind, concept, event.basis, event.time) == ("recurring", 0, "labels", None)
        assert set(event.features) == {"a", "b"} and event.to_dict()["position"] == row


def test_an_event_carries_the_clock(seasons):
    (X, y), model = seasons([0, 1], share=0.2), RBSRISEA(seed=1)
    loop = Loop(model)
    loop.configure("at")
    replay(loop, [x | {"at": 60.0 * at} for at, x in enumerate(dicts(X))], y)
    assert model.events[-1].time == 60 * (model.events[-1].position - 1) > 60_000


@pytest.mark.parametrize("pinned", [False, True])
def test_a_pinned_concept_outlasts_a_full_pool_and_keeps_its_name(model, seasons, pinned):
    model.name_concept(1, "winter")
    model.pin_concept(1, pinned)
    model = loads(dumps(model))
    X, y = seasons([2, 3, 4], share=0.2, seed=1)
    model.learn_many(dicts(X), y)
    assert ("winter" in [concept.name for concept in model.global_pool]) == pinned
    assert len(model.global_pool) == 2


@pytest.mark.parametrize("doomed", [[0], [1], [0, 1]])
@pytest.mark.parametrize("label_delay", [None, 100])
def test_a_deleted_concept_is_gone_and_is_found_anew(model, seasons, gmean, doomed, label_delay):
    X, y = seasons([0, 1], share=0.2, seed=1)
    model.label_delay = label_delay
    model.learn_many(dicts(X[:30]), y[:30])
    for concept in doomed:
        model.delete_concept(concept)
    assert {concept.id for concept in model.global_pool} == {0, 1} - {*doomed}
    model.explain_one(dicts(X)[0])
    for each in (loads(dumps(model)), model):
        _, labels = each.test_then_train(dicts(X), y)
        # Late labels favour the long memory, which holds both rules, deleted or not.
        assert gmean(y[1_600:], labels[1_600:]) > (0.85 if label_delay else 0.9)
        assert not {concept.id for concept in each.global_pool} & {*doomed}


@pytest.mark.parametrize("delay", [0, 1_000])
def test_runs_of_one_class_are_not_announced(delay):
    rng, y = np.random.default_rng(0), np.arange(20_000) % 1_300 >= 900
    X = pd.DataFrame(rng.normal(size=(len(y), 3))).assign(at=1.7e9 + 600 * np.arange(len(y)))
    result = prequential(RBSRISEA(seed=1), (X, y), time="at", delay=600 * delay)
    assert len(result.events) == 1


def test_an_event_names_features_that_act_only_together_and_never_the_clock():
    X, rows = np.random.default_rng(0).normal(size=(8_000, 5)), np.arange(8_000)
    y = X[:, 0] * X[:, 1] * np.where(rows // 2_000 % 2, 1, -1) > 0.6
    X = pd.DataFrame(X, columns=[*"abcde"]).assign(at=1.7e9 + 3_600 * rows)
    _, *events = prequential(RBSRISEA(seed=1), (X, y), time="at").events
    assert [(e.concept, {*e.features}) for e in events] == [(n, {"a", "b"}) for n in (1, 0, 1)]

"""With `value`, a rate or a budget goes to the rows with the most to lose."""

import numpy as np
import pandas as pd
import pytest
from river.naive_bayes import GaussianNB

from rbsrisea import RBSRISEA
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service

START, DAY = 1_700_006_400, 86_400


def orders(size=6_000, scale=1.0):
    """The amount says nothing of the risk. There are 400 orders a day."""
    rng = np.random.default_rng(0)
    risk, amount = rng.random(size), rng.lognormal(3, 1.5, size) * scale
    X = pd.DataFrame({"at": START + 216.0 * np.arange(size), "risk": risk, "amount": amount})
    return X, rng.random(size) < 0.3 * risk**2


def run(X, y, model=None, **options):
    model = model or RBSRISEA(seed=1, positive=True, threshold="10/day", value="amount")
    return prequential(model, (X, y), time="at", keep_predictions=True, **options)


@pytest.mark.parametrize("threshold", ["10/day", "2.5%"])
def test_as_many_alerts_catch_far_more_value(threshold):
    X, y = orders()
    plain, weighed = (
        run(X, y, RBSRISEA(seed=1, positive=True, threshold=threshold, value=name), value="amount")
        for name in (None, "amount")
    )
    alerts = weighed.predictions.y_pred == True  # noqa: E712
    assert weighed.predictions.proba_True.equals(plain.predictions.proba_True)
    assert weighed.scores["value_caught"] == pytest.approx(X.amount[alerts & y].sum())
    assert weighed.scores["value_recall"] == pytest.approx(
        X.amount[alerts & y].sum() / X.amount[y].sum()
    )
    assert weighed.scores["value_caught"] > 3 * plain.scores["value_caught"]
    assert 125 <= alerts.sum() <= 175
    assert "%" in threshold or alerts.groupby(X["at"] // DAY).sum().max() == 10


def test_the_currency_does_not_matter():
    small, large = (run(*orders(3_000, scale)).scores for scale in (2**-10, 2**20))
    assert large["value_recall"] == pytest.approx(small["value_recall"], rel=0.1)
    assert large["value_recall"] > 0.25


@pytest.mark.parametrize("threshold", ["balanced", "f1", 0.2])
def test_other_thresholds_decide_as_without_it(threshold):
    X, y = orders(1_500)
    plain, weighed = (
        run(X, y, RBSRISEA(seed=1, positive=True, threshold=threshold, value=name))
        for name in (None, "amount")
    )
    assert weighed.predictions.equals(plain.predictions)


def test_a_budget_in_hindsight_ranks_any_model_by_expected_value():
    X, y = orders(2_000)
    result = run(X, y, GaussianNB(), value="amount", budget="10/day")
    rows = X.assign(expected=result.predictions.proba_True * X.amount, gain=X.amount * y)
    best = rows.sort_values("expected").groupby(X["at"] // DAY).tail(10)
    assert result.scores["budget_value_caught"] == pytest.approx(best.gain.sum())
    assert result.scores["budget_value_recall"] == pytest.approx(best.gain.sum() / rows.gain.sum())
    assert result.scores["budget_precision"] == pytest.approx((best.gain > 0).mean())


def test_a_service_that_restarts_answers_and_scores_as_an_evaluation():
    X, y = orders(1_000)
    X.loc[:140, "amount"] = X.loc[::9, "amount"] = np.nan  # the feature comes late, and has gaps
    result, found = run(X, y), []
    service = Service(result.model.clone(), time="at")
    for at, x in enumerate(X.to_dict("records")):
        found.append(service.predict(x, id=at).label)
        service.label(at, bool(y[at]))
        service = loads(dumps(service)) if at % 300 == 0 else service
    assert found == result.predictions.y_pred.tolist()
    caught = service.health()["scores"]["value_caught"]
    assert caught == pytest.approx(result.scores["value_caught"], rel=1e-5) and caught > 0


def test_a_rate_can_be_set_after_training_and_spares_rows_with_nothing_at_stake():
    X, y = orders(4_000)
    X, model = X.drop(columns="at"), RBSRISEA(seed=1, positive=True, value="amount")
    model.learn_many(X[:3_000], y[:3_000])
    model.threshold = "5%"
    alerts = model.predict_many(X[3_000:])
    assert 30 <= alerts.sum() <= 70 and X.amount[3_000:][alerts].min() > X.amount.median()
    answers = [model.predict_one({"risk": 1.0, "amount": each}) for each in (-900, 0, 1e140)]
    assert answers == [False, False, True]


def test_a_restart_applies_a_new_value_on_every_replica(tmp_path):
    with Service.open(tmp_path / "m.ckpt", RBSRISEA(threshold="5%")) as first:
        with Service.open(tmp_path / "m.ckpt", RBSRISEA(value="amount")):
            pass
        with first.hold() as model:
            assert (model.value, model.threshold) == ("amount", "5%")


def test_a_name_that_no_row_has_is_pointed_out():
    X, y = orders(1_200)
    model = RBSRISEA(seed=1, positive=True, threshold="5%", value="amonut")
    for stream in ((X, y), zip(X[:50].to_dict("records"), y, strict=False)):
        with pytest.raises(ValueError, match="value is 'amonut', but"):
            prequential(model, stream)
    with pytest.warns(UserWarning, match="'amonut' has held no number"):
        model.learn_many(X, y)


def test_forget_erases_the_amounts_that_scores_keep():
    service = Service(RBSRISEA(seed=1, value="amount"))
    for at in range(60):
        amount = 777.25 if at == 30 else 1.0 + at
        service.predict({"user_id": f"u{at}", "amount": amount}, id=at)
        service.label(at, at % 5 == 0)
    kept = service._loop.queue.outcomes, service._model._ensemble.state.outcomes
    assert all(777.25 in each.stakes["value"] for each in kept)
    service.forget("user_id", "u30")
    assert not any(777.25 in each.stakes["value"] for each in kept)
    assert 32 in kept[0].stakes["value"]

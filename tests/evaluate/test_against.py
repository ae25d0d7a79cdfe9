"""`against` compares a model with a logged score."""

import json

import numpy as np
import pandas as pd
import pytest
from river.naive_bayes import GaussianNB
from sklearn.metrics import average_precision_score, roc_auc_score

from rbsrisea import RBSRISEA
from rbsrisea._base.against import Paired, judge
from rbsrisea.evaluate import Result, against, compare, prequential
from rbsrisea.serving import Service

START, DAY = 1_700_006_400, 86_400


def payments(noise, size=4_000):
    """The old score sees the cause through `noise`, and the feature through a noise of 1."""
    rng = np.random.default_rng(0)
    cause, *errors = rng.normal(size=(3, size))
    X = {"at": START + 432.0 * np.arange(size), "seen": cause + errors[0]}
    old = (100 * (cause + noise * errors[1])).round(-1)  # any scale, with ties
    return pd.DataFrame(X | {"old": old}), cause > 1.3


def run(X, y, **options):
    return prequential(GaussianNB(), (X, y), time="at", against="old", **options)


def test_the_measures_are_those_of_the_same_rows():
    X, y = payments(2)
    X.loc[::7, "old"] = np.nan
    result = run(X, y, budget="10/day", warm_up=400, keep_predictions=True)
    rows = X.assign(y=y, new=result.predictions.proba_True).dropna()
    found = result.against
    assert (found["n_rows"], found["n_missing"]) == (len(rows), 3_600 - len(rows))
    for name, metric in {
        "roc_auc": roc_auc_score,
        "average_precision": average_precision_score,
    }.items():
        ours, theirs = metric(rows.y, rows.new), metric(rows.y, rows.old)
        own = found["measures"][name]
        assert [own["model"], own["other"]] == pytest.approx([ours, theirs])
        assert own["low"] < result.scores[f"{name}_gain"] == pytest.approx(ours - theirs)
    best = rows.sort_values("new").groupby(rows["at"] // DAY).tail(10)
    assert found["measures"]["budget_recall"]["model"] == pytest.approx(best.y.sum() / rows.y.sum())
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))).against == found
    assert found["summary"] in repr(result) and "95% interval" in result._repr_html_()


@pytest.mark.parametrize(("noise", "verdict"), [(3, "better"), (1, "unclear"), (0.2, "worse")])
def test_the_verdict(noise, verdict):
    assert run(*payments(noise), warm_up=400).against["verdict"] == verdict


def test_few_rows_give_no_interval():
    found = run(*payments(3, size=25)).against
    assert found["verdict"] == "unclear" and "too few" in found["summary"]
    assert found["measures"]["roc_auc"]["low"] is None


def test_intervals_hold_where_rows_come_in_runs():
    """Both scores are equally good, and each row is repeated ten times."""
    rng, missed, nothing = np.random.default_rng(0), [], np.full(6_000, np.nan)
    for _ in range(100):
        cause, one, other = rng.normal(size=(3, 600)).repeat(10, axis=1)
        found = judge(Paired(cause > 1, cause + one, cause + other, nothing, nothing), "old", "5%")
        missed.append([not each["low"] <= 0 <= each["high"] for each in found["measures"].values()])
    assert np.mean(missed, axis=0).max() <= 0.1 and np.mean(missed) > 0.01


def test_the_column_is_no_feature():
    X, y = payments(0.2, size=500)
    result = prequential(RBSRISEA(seed=1), (X, y), against="old")
    without = prequential(RBSRISEA(seed=1), (X.drop(columns="old"), y))
    assert "old" not in result.model.feature_kinds
    with pytest.raises(ValueError, match="would hide 'old'"):
        prequential(RBSRISEA(value="old"), (X, y), against="old")
    assert result.scores["roc_auc"] == without.scores["roc_auc"]


def with_base_score(**parameters):
    X, y = payments(3)
    X["old"] = 1 / (1 + np.exp(2 - X.old / 300))
    X["amount"] = np.random.default_rng(1).lognormal(size=len(y))
    return RBSRISEA(seed=1, base_score="old", **parameters), X, y


@pytest.mark.parametrize("parameters", [{}, {"threshold": "10/day", "value": "amount"}])
def test_a_service_reports_the_same_beside_its_base_score(parameters):
    model, X, y = with_base_score(**parameters)
    result = prequential(model, (X, y), time="at", against="old")
    service = Service(model, time="at")
    assert "too few" in service.health()["against"]["summary"]
    service.replay(X, y)
    found, expected = (
        json.loads(json.dumps(service.health(), allow_nan=False))["against"],
        result.against,
    )
    assert "old" in result.model.feature_kinds and found["verdict"] == "better"
    assert found | {"measures": None} == expected | {"measures": None}
    for name, measure in expected["measures"].items():
        assert found["measures"][name] == pytest.approx(measure, abs=1e-4)


def test_a_service_that_hears_only_of_its_alerts_gives_no_verdict():
    model, X, y = with_base_score(threshold="10%")
    service = Service(model, time="at")
    for at, x in enumerate(X.to_dict("records")):
        if service.predict(x, id=at).label or at % 10 == 0:
            service.label(at, bool(y[at]))
    found = service.health()["against"]
    assert (found["verdict"], found["measures"]) == ("unclear", {}) and "mislead" in found[
        "summary"
    ]
    assert Service().health()["against"] is None


def test_with_a_value_the_budget_counts_value():
    X, y = payments(2)
    X["amount"] = np.random.default_rng(1).lognormal(size=len(y))
    X["old"] = 1 / (1 + np.exp(-X.old / 100))
    found = run(X, y, value="amount", budget="10/day").against["measures"]["budget_value_recall"]
    rows = X.assign(expected=X.old * X.amount, gain=X.amount * y)
    best = rows.sort_values("expected").groupby(X["at"] // DAY).tail(10)
    assert found["other"] == pytest.approx(best.gain.sum() / rows.gain.sum())


def test_a_long_stream_is_sampled_by_whole_periods(monkeypatch):
    monkeypatch.setattr(against, "MAX_ROWS", 1_500)
    found = run(*payments(3), budget="10/day").against
    assert 600 <= found["n_rows"] <= 1_500 and found["n_rows"] % 200 == 0


def test_compare_holds_each_model_against_it():
    comparison = compare(
        [GaussianNB(), RBSRISEA()], payments(3, 2_000), seeds=1, time="at", against="old"
    )
    assert (comparison.table("roc_auc_gain") > 0.1).all(axis=None)


@pytest.mark.parametrize(
    ("old", "message"), [("high", "must hold finite numbers"), (np.nan, "no row has a value")]
)
def test_a_column_without_scores_is_refused(old, message):
    X, y = payments(1, size=50)
    with pytest.raises(ValueError, match=message):
        run(X.assign(old=old), y)

"""Metric values, against scikit-learn's."""

import math

import numpy as np
import pandas as pd
import pytest
from imblearn.metrics import geometric_mean_score
from river import base
from sklearn import metrics as sk

from rbsrisea.evaluate import METRICS, prequential, scorer


class Echo(base.Classifier):
    """Answers with the row itself, so a test chooses every probability."""

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return dict(x)


def draw(seed, n_rows, shares, decimals=12):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    proba = np.exp(rng.normal(size=(n_rows, len(shares))) + 1.5 * np.eye(len(shares))[y])
    return (proba / proba.sum(axis=1, keepdims=True)).round(decimals), y


def of_one_class(proba, y, positive):
    true, chosen = y == positive, proba.argmax(axis=1) == positive
    return {
        "recall": sk.recall_score(true, chosen),
        "precision": sk.precision_score(true, chosen),
        "f1": sk.f1_score(true, chosen),
        "gmean": geometric_mean_score(true, chosen),
        "roc_auc": sk.roc_auc_score(true, proba[:, positive]),
        "average_precision": sk.average_precision_score(true, proba[:, positive]),
        "kappa": sk.cohen_kappa_score(true, chosen),
        "mcc": sk.matthews_corrcoef(true, chosen),
    }


def over_classes(proba, y):
    chosen, hot = proba.argmax(axis=1), np.eye(proba.shape[1])[y]
    return {
        "recall": sk.recall_score(y, chosen, average="macro"),
        "precision": sk.precision_score(y, chosen, average="macro"),
        "f1": sk.f1_score(y, chosen, average="macro"),
        "gmean": geometric_mean_score(y, chosen),
        "roc_auc": sk.roc_auc_score(hot, proba),
        "average_precision": sk.average_precision_score(hot, proba),
        "kappa": sk.cohen_kappa_score(y, chosen),
        "mcc": sk.matthews_corrcoef(y, chosen),
    }


def agrees(found, expected):
    return {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("decimals", [1, 12])
def test_two_classes_overall_and_per_window(decimals):
    proba, y = draw(1, 2_500, [0.9, 0.1], decimals)
    result = prequential(Echo(), (proba, y), window=1_000)
    assert result.positive == 1
    assert agrees(result.scores, of_one_class(proba, y, 1))
    for window in result.windows:
        rows = slice(window.pop("start"), window.pop("stop"))
        assert agrees(window, of_one_class(proba[rows], y[rows], 1))


@pytest.mark.parametrize("decimals", [1, 12])
def test_several_classes(decimals):
    proba, y = draw(2, 2_000, [0.6, 0.25, 0.1, 0.05], decimals)
    result = prequential(Echo(), (proba, y))
    assert result.positive is None
    assert agrees(result.scores, over_classes(proba, y))
    assert result.confusion == sk.confusion_matrix(y, proba.argmax(axis=1)).tolist()
    recalls = sk.recall_score(y, proba.argmax(axis=1), average=None)
    assert result.recalls == pytest.approx(dict(enumerate(recalls)))
    named = prequential(Echo(), (proba, y), positive=2)
    assert agrees(named.scores, of_one_class(proba, y, 2))


def test_a_window_without_positives_has_undefined_metrics():
    rows = [({0: 0.9, 1: 0.1}, 0)] * 100 + [({0: 0.2, 1: 0.8}, 0)] * 100
    rows += [({0: 0.2, 1: 0.8}, 1), ({0: 0.9, 1: 0.1}, 0)]
    frame = prequential(Echo(), rows, window=100).to_frame()[[*METRICS, "mcc"]]
    quiet, false_alarms, perfect = (line for _, line in frame.iterrows())
    assert quiet.isna().all()
    assert false_alarms.dropna().to_dict() == {"precision": 0}
    assert (perfect == 1).all()


def test_an_unanswered_row_is_a_miss_but_no_alarm():
    rows = [({}, 1), ({}, 0), ({1: 1.0}, 1), ({0: 1.0}, 0), ({0: math.nan, 1: math.nan}, 0)]
    result = prequential(Echo(), rows)
    assert (result.n_rows, result.n_unanswered) == (5, 3)
    assert (result.scores["recall"], result.scores["precision"]) == (0.5, 1)
    assert result.scores["gmean"] == pytest.approx(math.prod(result.recalls.values()) ** 0.5)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_an_unanswered_row_is_wrong_in_every_score(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=400)
    chosen = np.where(rng.random(400) < 0.6, y, rng.integers(-1, n_classes, size=400))
    rows = [({c: 1.0} if c >= 0 else {}, label) for c, label in zip(chosen, y, strict=True)]
    scores = prequential(Echo(), rows, positive=1).scores
    pair = (y == 1).astype(int), np.where(chosen < 0, -1, chosen == 1)
    recalls = sk.recall_score(*pair, labels=[0, 1], average=None)
    expected = recalls.prod() ** 0.5, sk.cohen_kappa_score(*pair), sk.matthews_corrcoef(*pair)
    assert (scores["gmean"], scores["kappa"], scores["mcc"]) == pytest.approx(expected)


@pytest.mark.parametrize("shares", [[0.97, 0.03], [0.7, 0.2, 0.1]])
def test_binned_scores_stay_close_and_counts_stay_exact(monkeypatch, shares):
    proba, y = draw(3, 20_000, shares)
    if len(shares) == 3:  # the last class appears only after binning has begun
        proba[:10_000, 2], y[:10_000] = 0, y[:10_000] % 2
    rows = [
        ({c: p for c, p in enumerate(line) if p}, label)
        for line, label in zip(proba, y, strict=True)
    ]
    rows[::7] = [(x, None) for x, _ in rows[::7]]
    exact = prequential(Echo(), rows, window=700)
    monkeypatch.setattr(scorer, "EXACT_SCORES", 4_096)
    binned = prequential(Echo(), rows, window=700)
    assert (exact.exact, binned.exact) == (True, False)
    assert binned.scores == pytest.approx(exact.scores, abs=5e-4)
    assert binned.scores["gmean"] == exact.scores["gmean"]
    assert np.allclose(binned.to_frame(), exact.to_frame(), rtol=1e-12, atol=0, equal_nan=True)
    assert binned.fading_means == pytest.approx(exact.fading_means)


def test_the_scorer_holds_a_bounded_number_of_rows_and_windows(monkeypatch):
    monkeypatch.setattr(scorer, "EXACT_SCORES", 2_000)
    monkeypatch.setattr(scorer, "MAX_WINDOWS", 40)
    proba, y = draw(4, 30_000, [0.8, 0.2])
    rows = scorer.Scored(y, proba.argmax(axis=1), proba.T, np.array([y, y]))
    tally = scorer.Scorer(window=50, fading=0.999)
    for start in range(0, 30_000, 300):
        tally.add(rows.cut(start, start + 300))
        assert tally._n_held <= 1_000
    tally.finish()
    starts, stops, *_ = zip(*tally.windows, strict=True)
    assert len(starts) <= 40
    assert (0, *stops) == (*starts, 30_000)
    assert tally.tallies()[:, 0].sum(axis=0).tolist() == np.bincount(y).tolist()


def test_log_loss_counts_an_unanswered_row_as_an_even_guess():
    proba, y = draw(5, 500, [0.6, 0.3, 0.1], 15)
    assert prequential(Echo(), (proba, y)).scores["log_loss"] == pytest.approx(
        sk.log_loss(y, proba)
    )
    found = prequential(Echo(), [({}, 1), ({0: 0.8, 1: 0.2}, 0)]).scores["log_loss"]
    assert found == pytest.approx(-(math.log(0.5) + math.log(0.8)) / 2)


def test_kappa_temporal_and_kappa_m_on_a_worked_example():
    truth, chosen = [0, 0, 0, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 0, 0, 0]
    scores = prequential(Echo(), [({c: 1.0}, y) for c, y in zip(chosen, truth, strict=True)]).scores
    # The model gets 7 of 8 right, the last label 5, and the most frequent label 4.
    assert (scores["kappa_t"], scores["kappa_m"]) == pytest.approx((2 / 3, 3 / 4))


def test_window_and_fading_means_against_their_definitions():
    proba, y = draw(6, 950, [0.8, 0.2])
    result = prequential(Echo(), (proba, y), window=300, fading=0.99)
    chosen, stops, sizes = proba.argmax(axis=1), [300, 600, 900, 950], [300, 300, 300, 50]
    each = [sk.f1_score(y[b - n : b], chosen[b - n : b]) for b, n in zip(stops, sizes, strict=True)]
    faded = [
        sk.f1_score(y[:b], chosen[:b], sample_weight=0.99 ** np.arange(b)[::-1]) for b in stops
    ]
    assert result.measures["window_f1"] == pytest.approx(np.average(each, weights=sizes))
    assert result.measures["fading_f1"] == pytest.approx(np.average(faded, weights=sizes))


@pytest.mark.parametrize("warm_up", [250, 0.25])
def test_a_warm_up_is_learned_but_not_scored(warm_up):
    proba, y = draw(7, 1_000, [0.8, 0.2])
    rows = ((dict(enumerate(line)), label) for line, label in zip(proba, y, strict=True))
    result = prequential(Echo(), rows, warm_up=warm_up)
    assert agrees(result.scores, of_one_class(proba[250:], y[250:], 1))
    assert (result.n_labels_used, result.n_unlabelled, sum(result.class_counts)) == (1_000, 0, 750)


def test_a_budget_takes_each_periods_highest_scores_and_ties_share_the_last_place():
    days = [
        [(0.9, 1), (0.8, 0), (0.7, 1), (0.1, 0)],
        [(0.9, 1), (0.5, 1), (0.5, 0), (0.2, 0)],
        [(0.1, 0)],
    ]
    rows = [
        ({"t": 86_400 * day + at, 0: 1 - p, 1: p}, y)
        for day, own in enumerate(days)
        for at, (p, y) in enumerate(own)
    ]
    result = prequential(Echo(), rows, time="t", time_unit="s", budget="2/day")
    found = [(period["start"], period["alerts"], period["caught"]) for period in result.periods]
    assert found == [(0, 2, 1), (86_400, 2, 1.5), (172_800, 1, 0)]
    assert (result.scores["budget_precision"], result.scores["budget_recall"]) == (0.5, 0.625)


def test_a_budgets_weeks_begin_on_monday_and_span_blocks():
    proba, y = draw(8, 3_000, [0.9, 0.1])
    times = pd.Series(pd.date_range("2024-01-03", periods=3_000, freq="15min"))
    frame = pd.DataFrame(proba).assign(t=times)
    rows = list(zip(frame.to_dict("records"), y, strict=True))
    result = prequential(Echo(), rows, time="t", budget="30/week")
    best = frame.assign(y=y).sort_values(1).groupby(times.dt.to_period("W")).tail(30)
    assert result.scores["budget_recall"] == pytest.approx(best.y.sum() / y.sum())
    assert pd.Timestamp(result.periods[1]["start"], unit="s") == pd.Timestamp("2024-01-08")

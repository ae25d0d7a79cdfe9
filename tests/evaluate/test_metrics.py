"""Metric values, against scikit-learn's."""

import math

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from river import base
from sklearn import metrics as sk

from rbsrisea.evaluate import prequential, scorer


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
    }


@pytest.mark.parametrize("decimals", [1, 12])
def test_two_classes_overall_and_per_window(decimals):
    proba, y = draw(1, 2_500, [0.9, 0.1], decimals)
    result = prequential(Echo(), (proba, y), window=1_000)
    assert result.positive == 1
    assert result.scores == pytest.approx(of_one_class(proba, y, 1))
    for window in result.windows:
        rows = slice(window.pop("start"), window.pop("stop"))
        assert window == pytest.approx(of_one_class(proba[rows], y[rows], 1))


@pytest.mark.parametrize("decimals", [1, 12])
def test_several_classes(decimals):
    proba, y = draw(2, 2_000, [0.6, 0.25, 0.1, 0.05], decimals)
    result = prequential(Echo(), (proba, y))
    assert result.positive is None
    assert result.scores == pytest.approx(over_classes(proba, y))
    named = prequential(Echo(), (proba, y), positive=2)
    assert named.scores == pytest.approx(of_one_class(proba, y, 2))


def test_a_window_without_positives_has_undefined_metrics():
    rows = [({0: 0.9, 1: 0.1}, 0)] * 100 + [({0: 0.2, 1: 0.8}, 0)] * 100
    rows += [({0: 0.2, 1: 0.8}, 1), ({0: 0.9, 1: 0.1}, 0)]
    frame = prequential(Echo(), rows, window=100).to_frame().drop(columns=["start", "stop"])
    quiet, false_alarms, perfect = (line for _, line in frame.iterrows())
    assert quiet.isna().all()
    assert false_alarms.dropna().to_dict() == {"precision": 0}
    assert (perfect == 1).all()


def test_an_unanswered_row_is_a_miss_but_no_alarm():
    rows = [({}, 1), ({}, 0), ({1: 1.0}, 1), ({0: 1.0}, 0), ({0: math.nan, 1: math.nan}, 0)]
    result = prequential(Echo(), rows)
    assert (result.n_rows, result.n_unanswered) == (5, 3)
    assert (result.scores["recall"], result.scores["precision"]) == (0.5, 1)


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
    assert binned.to_frame().equals(exact.to_frame())


def test_the_scorer_holds_a_bounded_number_of_rows_and_windows(monkeypatch):
    monkeypatch.setattr(scorer, "EXACT_SCORES", 2_000)
    monkeypatch.setattr(scorer, "MAX_WINDOWS", 40)
    proba, y = draw(4, 30_000, [0.8, 0.2])
    rows = scorer.Predictions(y, proba.argmax(axis=1), proba.T)
    tally = scorer.Scorer(window=50)
    for start in range(0, 30_000, 300):
        tally.add(rows.cut(start, start + 300))
        assert tally._n_held <= 1_000
    tally.finish()
    starts, stops, _ = zip(*tally.windows, strict=True)
    assert len(starts) <= 40
    assert (0, *stops) == (*starts, 30_000)
    assert tally.tallies()[:, 0].sum(axis=0).tolist() == np.bincount(y).tolist()

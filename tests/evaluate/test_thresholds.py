import numpy as np
import pytest
from river import base
from sklearn.metrics import f1_score, recall_score

from rbsrisea import RBSRISEA, streams
from rbsrisea.evaluate import prequential, thresholds


class Told(base.Classifier):
    """Answers with the probabilities that the row holds, times a factor for class 1."""

    def __init__(self, factor=1.0):
        self.factor = factor

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        proba = {int(name[1:]): value for name, value in x.items()}
        proba[1] *= self.factor
        return {label: value / sum(proba.values()) for label, value in proba.items()}


def rows(n_rows=2_000, shares=(20, 2)):
    rng = np.random.default_rng(0)
    proba = rng.dirichlet(np.array(shares) / 10, n_rows).clip(1e-6)
    labels = (proba.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1).tolist()
    return [
        ({f"p{at}": p for at, p in enumerate(line)}, y)
        for line, y in zip(proba.tolist(), labels, strict=True)
    ]


def decisions(stream, model=None, **options):
    return prequential(model or Told(), stream, keep_predictions=True, **options).predictions


def gmean(y, called):
    return recall_score(y, called, average=None).prod()


@pytest.mark.parametrize(("goal", "merit"), [("gmean", gmean), ("f1", f1_score)])
def test_no_threshold_beats_the_best(goal, merit):
    rng = np.random.default_rng(1)
    scores = rng.random(200).round(1)
    y = rng.random(200) < scores**3
    found = merit(y, scores > thresholds.best_threshold(scores, y, goal))
    assert found == pytest.approx(max(merit(y, scores >= cut) for cut in set(scores)))


def test_the_rule_removes_the_advantage_of_a_better_threshold():
    def scores(**options):
        return [prequential(Told(f), rows(), warm_up=100, **options).scores for f in (0.05, 10)]

    (timid, bold), (low, high) = scores(), scores(threshold_rule="gmean")
    assert bold["gmean"] > timid["gmean"] + 0.2
    assert low["gmean"] == pytest.approx(high["gmean"], abs=0.01)
    assert low["gmean"] > bold["gmean"] - 0.02
    assert (low["roc_auc"], low["log_loss"]) == (timid["roc_auc"], timid["log_loss"])


def test_a_threshold_is_fitted_to_the_latest_labels_that_had_come(monkeypatch):
    monkeypatch.setattr(thresholds, "N_LABELS", 300)
    monkeypatch.setattr(thresholds, "MOST_STEP", 10)
    found = decisions(rows(), threshold_rule="f1", positive=1, delay=400)
    scores, y = found.proba_1.to_numpy(), found.y_true.to_numpy() == 1
    for row in range(2_000):
        stop = max(row - 400, 0) // 10 * 10
        known = slice(max(stop - 300, 0), stop)
        threshold = thresholds.best_threshold(scores[known], y[known], "f1")
        assert found.y_pred[row] == (scores[row] > threshold), row


def test_labels_that_come_out_of_order_meet_their_own_rows_and_no_earlier_decision():
    waits = np.random.default_rng(2).exponential(150, 2_000).round()
    stream = [(x | {"wait": wait}, y) for (x, y), wait in zip(rows(), waits, strict=True)]
    flipped = [(x, y if at + x["wait"] < 1_200 else 1 - y) for at, (x, y) in enumerate(stream)]
    options = {"threshold_rule": "gmean", "delay": "wait", "positive": 1}
    before, after = decisions(stream, **options), decisions(flipped, **options)
    assert before.y_pred[:1_200].equals(after.y_pred[:1_200])
    assert not before.y_pred.equals(after.y_pred)
    late = before[1_000:]
    assert gmean(late.y_true, late.y_pred) > 0.95 * gmean(late.y_true, late.proba_1 > 0.09)


def test_a_number_is_a_threshold_on_the_calibrated_probability():
    found = decisions(streams.recipe("demo"), RBSRISEA(seed=1), threshold_rule=0.3, limit=1_500)
    assert (found.y_pred == (found.proba_1 > 0.3))[100:].all() and found.y_pred[100:].any()


def test_each_of_several_classes_gets_a_threshold():
    stream = rows(3_000, (30, 2, 4))
    own, shared = (prequential(Told(0.05), stream, threshold_rule=r) for r in (None, "gmean"))
    assert shared.scores["gmean"] > own.scores["gmean"] + 0.2
    assert "fits the threshold online to G-mean" in repr(shared)


@pytest.mark.parametrize("rule", ["balanced", 1, True, [0.5]])
def test_bad_rules_are_refused(rule):
    with pytest.raises(ValueError, match="threshold_rule"):
        prequential(Told(), rows(10), threshold_rule=rule)


def test_a_cooldown_is_refused():
    with pytest.raises(ValueError, match="cooldown"):
        prequential(Told(), rows(10), threshold_rule="f1", cooldown=5)

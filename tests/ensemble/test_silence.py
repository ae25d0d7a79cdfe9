"""Rows whose labels are overdue teach the model, where one class is slower."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from rbsrisea import RBSRISEA, streams
from rbsrisea._base.tuning import tuned
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.ensemble import _silence
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service


def rows(n=6_000, means=(30, 600), shares=(0.8, 0.2), seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    X = [{"at": row, "a": label + rng.normal()} for row, label in enumerate(y)]
    return X, y, np.arange(n) + 1 + rng.exponential(np.array(means)[y]).astype(int)


def live(X, y, due, saved_at=None):
    service, answers, order = Service(RBSRISEA(seed=1), time="at"), [], due.argsort(kind="stable")
    parts = np.split(order, due[order].searchsorted(np.arange(1, len(X) + 1)))
    for row, x in enumerate(X):
        for earlier in parts[row].tolist():
            service.label(earlier, int(y[earlier]))
        answers.append(service.predict(x, row).proba.get(1, 0))
        service = loads(dumps(service)) if row == saved_at else service
    return service, np.array(answers)


def table(service):
    state = service._model._ensemble.state
    ranks = [state.ranks[service._model._labels.codes[label]] for label in service._model.classes]
    return state.silence.survival[ranks]


@pytest.mark.parametrize("means", [(30, 600), (600, 30), (30, 600, 150)])
def test_the_life_table_finds_each_classes_chance_of_silence(means):
    shares = (0.8, 0.2) if len(means) == 2 else (0.7, 0.15, 0.15)
    service, _ = live(*rows(20_000, means, shares))
    patience = -np.log(1 - 0.7) * means[0]  # the age at which a row has its turn
    for age in (20, 300):
        expected = np.exp(-(patience + age) / np.array(means))
        assert table(service)[:, _silence.bin_of(age)] == pytest.approx(expected, abs=0.1)


def test_labels_that_never_come_say_nothing_of_their_class():
    X, y, due = rows(20_000, means=(30, 30))
    due[np.random.default_rng(1).random(len(y)) < 0.8] = 10**9
    service, answers = live(X, y, due)
    assert not service._model._ensemble.state.boosted.sample.silent[2_000:].any()
    assert answers[5_000:].mean() == pytest.approx(y.mean(), rel=0.15)


def test_health_estimates_the_positives_that_are_still_to_be_reported():
    X, y, due = rows()
    truth = ((y == 1) & (due >= len(y))).sum()
    assert live(X, y, due)[0].health()["n_unreported"] == pytest.approx(truth, rel=0.3)
    assert Service().health()["n_unreported"] is None


def test_no_answer_depends_on_a_label_that_has_yet_to_come_or_on_a_restart():
    X, y, due = rows(3_000)
    service, expected = live(X, y, due)
    assert service._model._ensemble.state.boosted.sample.has_silent
    assert (live(X, np.where(due >= len(y), 1 - y, y), due, saved_at=2_000)[1] == expected).all()


def test_silence_improves_the_answers_where_positives_are_slow():
    def precision(seed):
        stream = streams.Hidden("silence", seed=seed)
        y, clocks = stream.arrays()[1], {"time": "time", "label_time": "label_time"}
        result = prequential(RBSRISEA(seed=1), stream, keep_predictions=True, **clocks)
        own, true = result.predictions["proba_1"][8_000:], stream.probabilities[8_000:]
        return average_precision_score(y[8_000:], own) / average_precision_score(y[8_000:], true)

    found = np.mean([precision(31), precision(32)])
    with tuned(least_contrast=2):
        assert found > np.mean([precision(31), precision(32)]) + 0.02
    assert found > 0.65

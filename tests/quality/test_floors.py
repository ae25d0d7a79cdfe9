"""Seeded scores on generated streams, with floors about 0.01 below what the defaults reach."""

import functools

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score

from rbsrisea import RBSRISEA, streams
from rbsrisea._base.tuning import tuned
from rbsrisea.evaluate import prequential

RECURRING = [f"recurring_{name}" for name in ("hyperplane", "rbf", "tree", "agrawal")]
RECURRING_FLOOR = 0.884


@functools.cache
def stream(name, **changes):
    return streams.recipe(name, seed=31, **changes)


def precision(rows, model=None, **options):
    result = prequential(model or RBSRISEA(seed=1), rows, **options)
    return result.scores["average_precision"]


def recurring_precision(**options):
    return np.mean([precision(stream(name), **options) for name in RECURRING])


def test_recurring_streams():
    assert recurring_precision() > RECURRING_FLOOR


@pytest.mark.parametrize(
    "damage",
    [{"concept_ridge": 1e12, "output_ridge": 1e12, "intercept_ridge": 1e12}, {"n_trees": 8}],
    ids=["frozen calibration", "8 trees"],
)
def test_that_floor_notices_damage(damage):
    with tuned(**damage):
        assert recurring_precision() < RECURRING_FLOOR


def test_late_labels():
    assert recurring_precision(delay=200) > 0.607


def test_recurrences_are_recognised():
    found = [prequential(RBSRISEA(seed=1), stream(name)).recognition for name in RECURRING]
    assert np.mean([each["recognised"] for each in found]) > 0.93
    assert np.mean([each["false_alarms"] for each in found]) < 1


@pytest.mark.parametrize("name", ["cued_mean", "cued_spread"])
def test_inputs_recall_a_concept_before_its_labels(name):
    late, prompt = (precision(stream(name), delay=delay, warm_up=0.4) for delay in (1_000, 0))
    assert late > 0.93 * prompt


def test_a_false_cue_costs_nothing():
    voted = precision(stream("false_cue"), delay=1_000, warm_up=0.4)
    with tuned(trust_prior=1e18):
        assert voted > precision(stream("false_cue"), delay=1_000, warm_up=0.4) - 0.01


def test_raw_payments_and_their_campaign():
    payments = streams.Payments(seed=31)
    result = prequential(RBSRISEA(seed=1), payments, warm_up=0.2)
    assert result.scores["roc_auc"] > 0.935
    assert result.scores["average_precision"] > 0.49
    starts, concepts = payments.stretches
    held = [
        [e for e in result.events if e.row < start + 12_000][-1] for start in starts[concepts == 1]
    ]
    assert [event[1:] for event in held[1:]].count(("recurring", held[0].concept)) >= 3
    assert len(result.events) < 20


@pytest.mark.parametrize(
    ("signal", "floor"), [("pairs", 0.85), ("trends", 0.66), ("differences", 0.9)]
)
def test_signals_that_no_column_holds(signal, floor):
    hidden = streams.Hidden(signal, seed=31)
    best = average_precision_score(hidden.arrays()[1][8_000:], hidden.probabilities[8_000:])
    assert precision(hidden, delay=500, warm_up=0.2) > floor * best


def test_more_rows_make_a_better_model():
    shape = {"n_informative": 10, "n_clusters_per_class": 8, "weights": [0.96]}
    assert precision(make_classification(100_000, **shape, random_state=31), warm_up=0.5) > 0.455


def test_balanced_decisions_follow_the_class_shares():
    rng = np.random.default_rng(31)
    y = (rng.random(24_000) < np.where(np.arange(24_000) // 2_000 % 2, 0.9, 0.1)).astype(int)
    X = rng.normal(size=(len(y), 5)) + np.outer(y, [1.4, 1.4, 0, 0, 0])

    def by_window(chosen):
        hits, truth = (chosen == y).reshape(-1, 500), y.reshape(-1, 500)
        recalls = [hits.mean(axis=1, where=truth == label) for label in (0, 1)]
        return np.sqrt(recalls[0] * recalls[1]).mean()

    chosen = RBSRISEA(seed=1).test_then_train(X, y)[1]
    assert by_window(chosen) > by_window(X[:, :2].sum(axis=1) > 1.4) - 0.03

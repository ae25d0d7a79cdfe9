"""Trends, pairs and differences: they are found, named, computed without leaks, and erased."""

import functools
import re

import numpy as np
import pandas as pd
import pytest

from rbsrisea import RBSRISEA, streams
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.replay import replay
from rbsrisea.checkpoint import dumps, loads
from rbsrisea.cli.summary import columns_taken
from rbsrisea.ensemble import _derived
from rbsrisea.ensemble.members._sample import FIRST_ROW
from rbsrisea.ensemble.members.search import _feature
from rbsrisea.serving import Service

KINDS = {"pair", "trend", "difference"}
N_ROWS = 3_000


@functools.cache
def stream(kind, seed=0):
    """Rows whose label is told by one feature of this kind, which is soon found."""
    rng = np.random.default_rng(seed)
    shop, item = rng.integers(20, size=(2, N_ROWS))
    step, spent = rng.normal(size=(2, N_ROWS))
    before = rng.normal(0, 100, N_ROWS)
    frame = pd.DataFrame({"shop": shop, "item": item}).map("c{}".format)
    frame = frame.assign(heat=1_000 + step.cumsum(), before=before, after=before - spent)
    frame["heat"] += 200 * (np.arange(N_ROWS) // 50 % 2)
    y = {"pair": (shop + item) % 10 == 0, "trend": step > 1.2, "difference": spent > 1.2}[kind]
    return frame.to_dict("records"), y.astype(int)


def found(model):
    return {name: kind for name, kind in model.feature_kinds.items() if kind in KINDS}


def trained(kind):
    model = RBSRISEA(seed=1)
    model.learn_many(*stream(kind))
    return model


@pytest.mark.parametrize(
    ("kind", "name", "reason"),
    [
        ("pair", "item with shop", r"item c\d+: with shop c\d+, [\d.]+ times the usual share of 1"),
        ("trend", "last step of heat", r"heat [\d,.]+: up [\d.]+ on the row before"),
        ("difference", "after less before", r"after \S+: [\d.]+ less than before \S+"),
    ],
)
def test_a_feature_is_found_and_put_in_words(kind, name, reason):
    (rows, y), model = stream(kind), RBSRISEA(seed=1)
    last = np.flatnonzero(y)[-1]
    model.learn_many(rows[:last], y[:last])
    assert next(iter(found(model).items())) == (name, kind)
    assert name in columns_taken(model)[f"{kind.title()}s found"]
    assert re.fullmatch(reason, model.explain_one(rows[last]).top(1)[0])
    assert model.importances().keys() == rows[0].keys()


def test_nothing_is_found_in_noise_or_where_a_column_tells_all():
    rows, y = stream("pair")
    for labels in np.random.default_rng(0).permutation(y), [x["before"] > 100 for x in rows]:
        model = RBSRISEA(seed=1)
        model.learn_many(rows, labels)
        assert not found(model)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (_derived.STEP, [np.nan, 2, np.nan, 6]),
        (_derived.TREND, [0, 0, np.nan, 5.5 - 13 / 3]),
        (_derived.SWING, [0, 1, np.nan, 3.5 / (8 / 3)]),
    ],
)
def test_trends_by_hand(kind, expected):
    values, feature = np.zeros(4, np.float32), [_feature(kind, 0, 0, rate=0.5)]
    numbers = np.array([1, 3, np.nan, 9], np.float32)
    _derived.replay_trend(np.array(feature, _derived.DERIVED), numbers, values)
    assert values == pytest.approx(expected, nan_ok=True)


def test_a_replayed_pair_knows_only_the_labels_that_had_come():
    feature = np.array([_feature(_derived.PAIR, 0, 0, rate=0.5, label=1)], _derived.DERIVED)
    tallies, values = np.zeros((_derived.N_TALLIES, 2), np.float32), np.zeros(4, np.float32)
    ids = np.array([[7, 7, 7, 0], [9, 9, 9, 9]], np.uint32)
    labels, counts, n_heard = np.ones(4, np.uint8), np.ones(4, np.float32), np.array([0, 0, 1, 2])
    _derived.replay_pair(feature, tallies, *ids, labels, counts, n_heard, values)
    assert values == pytest.approx([1, 1, 2 / 1.5, np.nan], nan_ok=True)
    assert tallies.sum(axis=0).tolist() == [3, 3]


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_the_future_changes_no_earlier_answer(kind):
    (rows, y), cut = stream(kind), 2_800
    waits = np.random.default_rng(0).integers(100, size=N_ROWS)
    other_y = np.where(np.arange(N_ROWS) + waits >= cut, 1 - y, y)
    other_rows = rows[: cut + 1] + stream(kind, 1)[0][cut + 1 :]
    model = RBSRISEA(seed=1)
    ours = replay(Loop(model), rows, y, waits=waits).proba
    theirs = replay(Loop(RBSRISEA(seed=1)), other_rows, other_y, waits=waits).proba
    assert kind in found(model).values()
    np.testing.assert_array_equal(ours[: cut + 1], theirs[: cut + 1])
    assert (ours[cut + 1 :] != theirs[cut + 1 :]).any()


@pytest.mark.parametrize("kind", sorted(KINDS))
def test_rows_batches_a_service_and_a_checkpoint_agree(kind):
    rows, y = stream(kind)
    looped, batched, served = (RBSRISEA(seed=1) for _ in range(3))
    service = Service(served)
    for at, (x, label) in enumerate(zip(rows, y.tolist(), strict=True)):
        looped.predict_proba_one(x)
        looped.learn_one(x, label)
        service.predict(x, at)
        service.label(at, label)
    for start in range(0, N_ROWS, 430):
        batched.learn_many(pd.DataFrame(rows[start : start + 430]), y[start : start + 430])
        batched = loads(dumps(batched))
    assert kind in found(looped).values()
    for x in stream(kind, 1)[0][:20]:
        expected = looped.predict_proba_one(x)
        assert batched.predict_proba_one(x) == served.predict_proba_one(x) == expected


def test_forgetting_erases_pairs_and_last_values():
    model, (rows, _) = trained("pair"), stream("pair")
    tallies = model._ensemble.state.history.tallies
    n_pairs = np.count_nonzero(tallies[:, _derived.ALL])
    model.forget("shop", "c3")
    assert np.count_nonzero(tallies[:, _derived.ALL]) == n_pairs - 20
    assert tallies[:, _derived.ALL].sum() == sum(x["shop"] != "c3" for x in rows[FIRST_ROW:])

    model, last = trained("trend"), np.float64(rows[-1]["heat"])
    assert last in model._ensemble.state.history.derived["last"]
    model.forget("shop", rows[-1]["shop"])
    assert last not in model._ensemble.state.history.derived["last"]


def test_a_corrected_label_is_taken_back():
    model, x = trained("pair"), stream("pair")[0][0]
    service, tallies = Service(model), model._ensemble.state.history.tallies
    before = tallies.sum(axis=0)
    service.predict(x, "a")
    service.label("a", 1)
    assert tallies.sum(axis=0) - before == pytest.approx([1, 1], abs=0.01)
    service.label("a", 0)
    assert tallies.sum(axis=0) - before == pytest.approx([0, 1], abs=0.01)


def test_each_rare_class_gets_its_feature():
    (rows, paired), (_, spent) = stream("pair"), stream("difference")
    model = RBSRISEA(seed=1)
    model.learn_many(rows, np.where(spent, 2, paired))
    assert {"pair", "difference"} <= set(found(model).values())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_gaps_and_wild_numbers_hide_no_difference():
    X, y = streams.Hidden("differences", n_samples=10_000, seed=1).arrays()
    X = X.to_pandas().assign(same=1.0)
    X.loc[::7, "before"], X.loc[::501, "after"], X.loc[::501, "age"] = np.nan, 3e38, -3e38
    model = RBSRISEA(seed=1)
    model.learn_many(X, y)
    assert "after less before" in found(model)

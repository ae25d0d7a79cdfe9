"""However the rows come in, and wherever the model is saved, it gives the same bits."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

from rbsrisea import RBSRISEA
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.replay import replay
from rbsrisea._schema.values import time_in_seconds
from rbsrisea.baselines import UCB
from rbsrisea.checkpoint import dumps, loads

COPIES = [
    lambda it: loads(dumps(it), True),
    copy.deepcopy,
    lambda it: pickle.loads(pickle.dumps(it)),
]
MODELS = {
    "default": lambda: RBSRISEA(seed=1),
    "rate": lambda: RBSRISEA(
        seed=1, threshold="5%", positive="fraud", chunk_size=30, max_concepts=2
    ),
    "own": lambda: RBSRISEA(DecisionTreeClassifier(), n_models=3, seed=1),
    "published": lambda: UCB(seed=1),
}


def pieces(rng, size):
    return itertools.pairwise([0, 1, *np.sort(rng.integers(1, size, 14)).tolist(), size])


def named(model, proba):
    names = model._labels.names
    return [{c: p for c, p in zip(names, row, strict=True) if p} for row in proba.tolist()]


def positive(proba):
    return {label: p for label, p in proba.items() if p}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["default", "rate", "own"])
def test_prompt_labels_by_rows_batches_and_the_loop(events, name, seed):
    (rows, y), rng = events(seed=seed), np.random.default_rng(seed)
    looped, batched, served = (MODELS[name]() for _ in range(3))
    loop, expected, found = Loop(served), [], []
    for at, (x, label) in enumerate(zip(rows, y, strict=True)):
        expected.append(positive(looped.predict_proba_one(x, calibrated=True)))
        looped.learn_one(x, label)
        assert positive(loop.serve(x, at)[1]) == expected[-1], at
        assert loop.label(at, label)
    for start, stop in pieces(rng, len(y)):
        frame = [list, pd.DataFrame, lambda part: pl.from_pandas(pd.DataFrame(part))][start % 3]
        proba, _ = batched.test_then_train(frame(rows[start:stop]), y[start:stop], calibrated=True)
        found += [positive(dict(zip(batched.classes, row, strict=True))) for row in proba.tolist()]
        batched = COPIES[stop % 3](batched)
    assert found[1:] == expected[1:]
    assert batched.events == looped.events == served.events


@pytest.mark.parametrize("default", [{}, {"default_label": "ok", "default_after": 40_000.0}])
@pytest.mark.parametrize("name", MODELS)
def test_serving_rows_equals_replaying_tables(events, name, default):
    (rows, y), rng = events(), np.random.default_rng(0)
    times = np.array([time_in_seconds(x["at"]) for x in rows])
    dues = times + 0.5 + rng.integers(np.where(np.array(y) == "ok", 60_000, 9_000))
    dues[rng.random(len(y)) < 0.1] = np.nan
    served, replayed = MODELS[name](), MODELS[name]()
    loop, other, expected, found = Loop(served), Loop(replayed), [], []
    for each in (loop, other):
        each.configure("at", **default)
    coming = sorted((due, at) for at, due in enumerate(dues.tolist()) if due == due)[::-1]
    for at, x in enumerate(rows):
        while coming and coming[-1][0] <= times[at]:
            loop.label(coming[-1][1], y[coming.pop()[1]])
        label, proba = loop.serve(x, at)
        expected.append((label, positive(proba)))
    for start, stop in pieces(rng, len(y)):
        part = slice(start, stop)
        ids = range(start, stop)
        table = replay(other, rows[part], y[part], label_times=dues[part], ids=ids)
        labels = [other.labels.names[code] if code >= 0 else None for code in table.chosen]
        found += zip(labels, named(replayed, table.proba), strict=True)
        replayed, other = COPIES[stop % 3]((replayed, other))
    assert found == expected
    assert replayed.n_learned == served.n_learned > 500


@pytest.mark.parametrize("name", MODELS)
def test_saving_amid_late_labels_corrections_and_retries_changes_nothing(events, name):
    (rows, y), rng = events(), np.random.default_rng(1)
    steady, restarted = ((model, Loop(model)) for model in (MODELS[name](), MODELS[name]()))
    for _, loop in (steady, restarted):
        loop.configure("at", "ok", 30_000.0)
        loop.limit(300, 2**28)
    for at, x in enumerate(rows):
        calls = [("serve", x, at, 1.0 if name == "published" else 0.5 + at % 3)]
        if rng.random() < 0.05:
            calls.append(("serve", rows[max(at - 3, 0)], max(at - 3, 0)))
        for earlier in (at - rng.integers(200, size=rng.integers(3))).clip(0).tolist():
            calls.append(("label", earlier, y[earlier] if rng.random() < 0.8 else "fraud"))
        for method, *arguments in calls:
            ours, theirs = (getattr(loop, method)(*arguments) for _, loop in (steady, restarted))
            assert ours == theirs, at
            if rng.random() < 0.03:
                restarted = COPIES[at % 3](restarted)
    assert steady[1].queue.n_corrected > 10 and steady[1].queue.n_defaulted > 10


def test_a_subclass_and_its_loop_stay_joined_through_a_checkpoint(events):
    (rows, y), model = events(20), Subclass(seed=1)
    model, loop = loads(dumps((model, Loop(model))), trusted=True)
    replay(loop, rows, y)
    assert model.n_learned == 20


class Subclass(RBSRISEA):
    pass

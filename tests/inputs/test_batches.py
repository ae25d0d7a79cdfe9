import copy
import itertools
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rbsrisea import RBSRISEA
from rbsrisea._loop.loop import Loop


def random_stream(rng, size):
    """Rows of a random schema, with gaps, features that start late, and two to ten classes."""
    kinds = [
        lambda: rng.normal(size=size) * 10.0 ** rng.integers(-9, 9),
        lambda: 1_700_000_000 + rng.integers(50, size=size),
        lambda: rng.random(size) < 0.3,
        lambda: rng.integers(rng.choice([2, 6, 1_000]), size=size).astype(str),
    ]
    rows = [{} for _ in range(size)]
    for name in rng.permutation(12)[: rng.integers(1, 8)].tolist():
        values = kinds[rng.integers(4)]().tolist()
        present = rng.random(size) < rng.choice([1, 0.9, 0.2])
        present[: rng.choice([0, 0, size // 2])] = False
        for at in np.flatnonzero(present):
            rows[at][name if name % 2 else f"x{name}"] = values[at]
    names = [[True, False], ["a", "c10", "c2"], list(range(10))][rng.integers(3)]
    codes = np.minimum(rng.geometric(rng.uniform(0.3, 0.9), size), len(names)) - 1
    return rows, [names[code] for code in codes]


def by_label(model, proba):
    return [{c: p for c, p in zip(model.classes, row, strict=True) if p} for row in proba.tolist()]


@pytest.mark.parametrize("seed", range(18))
def test_any_batching_equals_the_row_loop(make, seed):
    rng = np.random.default_rng(seed)
    rows, y = random_stream(rng, 200)
    delay, chunk_size = [0, 1, 45][seed % 3], int(rng.integers(10, 40))
    looped, batched = make(chunk_size=chunk_size), make(chunk_size=chunk_size)
    expected, answers = [], []
    # RBSRISEA learns a late row as it was on arrival, so it must be served and not only predicted.
    loop = Loop(looped) if delay and isinstance(looped, RBSRISEA) else None
    for at, x in enumerate(rows):
        label, proba = looped.predict_one(x), looped.predict_proba_one(x)
        if loop:
            label, proba = loop.serve(x, at)
        expected.append({c: p for c, p in proba.items() if p})
        answers.append(label)
        if at >= delay and loop:
            loop.label(at - delay, y[at - delay])
        elif at >= delay:
            looped.learn_one(rows[at - delay], y[at - delay])
    found, labels = [], []
    cuts = [0, *np.sort(rng.integers(200, size=rng.choice([0, 5, 60]))), 200]
    for start, stop in itertools.pairwise(cuts):
        table = rows[start:stop] if rng.random() < 0.5 else pd.DataFrame(rows[start:stop])
        proba, chosen = batched.test_then_train(table, y[start:stop], delay, calibrated=bool(loop))
        found += by_label(batched, proba)
        labels += chosen.tolist()
        batched = pickle.loads(pickle.dumps(batched)) if rng.random() < 0.2 else batched
    assert found[delay + 1 :] == expected[delay + 1 :]
    assert labels[delay + 1 :] == answers[delay + 1 :]
    assert np.allclose([sum(proba.values()) for proba in found], 1)
    assert batched.n_learned == looped.n_learned == 200 - delay


@pytest.mark.parametrize("size", [1, 7, 100, 220])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_containers_and_batch_sizes_give_the_same_model(make, easy, frame, size):
    X, y = easy(220)
    expected, model = make(), make()
    expected.learn_many(X, y)
    table = frame({"x10": X[:, 2], "x1": X[:, 0], "x2": X[:, 1]})
    for start in range(0, 220, size):
        model.learn_many(table[start : start + size], y[start : start + size])
    assert np.array_equal(model.predict_proba_many(table), expected.predict_proba_many(X))


def test_a_frame_in_gives_that_kind_of_frame_out(make, easy):
    X, y = easy(80)
    frame = pd.DataFrame(X, index=np.arange(80)[::-1], columns=list("abc"))
    model = make()
    assert model.predict_many(frame).isna().all()
    model.learn_many(frame, np.where(y, "yes", "no"))
    proba, labels = model.predict_proba_many(frame), model.predict_many(frame)
    assert proba.index.equals(frame.index)
    assert labels.equals(proba.idxmax(axis=1))
    for table in (pl.from_pandas(frame), pa.table(frame.reset_index(drop=True))):
        answer = model.predict_proba_many(table)
        assert type(answer) is type(table)
        assert np.array_equal(answer["yes"], proba["yes"])
        assert list(np.asarray(model.predict_many(table))) == labels.tolist()
    assert model.predict_proba_many(frame[:0]).shape == (0, 2)


def test_predicting_changes_nothing(make, easy):
    X, y = easy(300)
    quiet, busy = make(), make()
    for start in range(0, 300, 30):
        for model in (quiet, busy):
            model.learn_many(X[start : start + 30], y[start : start + 30])
        busy.predict_many(X[-50:])
        for at in range(100):
            busy.predict_proba_one({0: at / 100, f"new {at}": 1.0, 1: "text"} if at % 2 else {})
    assert np.array_equal(busy.predict_proba_many(X), quiet.predict_proba_many(X))


def test_weights_are_refused_by_the_models_that_cannot_honour_them(make, easy):
    X, y = easy(10)
    if isinstance(model := make(), RBSRISEA):
        pytest.skip("it honours them")
    with pytest.raises(ValueError, match="weights"):
        model.learn_one({0: 1}, 1, w=2)
    with pytest.raises(ValueError, match="weights"):
        model.learn_many(X, y, w=X[:, 0])
    assert model.n_learned == 0


def test_the_callers_data_is_neither_changed_nor_kept(make, easy):
    X, y = easy(130)
    X[::3, 1] = np.nan
    model, given = make(), copy.deepcopy((X, y))
    model.test_then_train(*given, delay=10)
    assert pickle.dumps(given) == pickle.dumps((X, y))
    before = pickle.dumps(model)
    given[0][:], given[1][:] = 0, 0
    assert pickle.dumps(model) == before


def test_seeds_repeat_and_leave_global_state_alone(make, easy):
    X, y = easy(300)
    y[::9] = 1
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    first, again, other, _ = (make(seed=s).test_then_train(X, y)[0] for s in (1, 1, 2, None))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before


def test_flush_learns_held_labels_and_the_open_chunk(make, easy, g_mean):
    X, y = easy(45)
    model = make()
    model.flush()
    model.test_then_train(X, y, delay=100)
    model.flush()
    assert model.n_learned == 45
    assert g_mean(y, model.predict_many(X)) > 0.85


def test_a_trained_clone_goes_on_alone_and_may_take_another_seed(make, easy):
    (X, y), model = easy(430), make()
    y[::9] = 1
    model.learn_many(X[:130], y[:130])
    twins = [model.clone(new, include_attributes=True) for new in ({}, {"seed": 5}, {"seed": 5})]
    assert (twins[1].seed, twins[1].n_learned, model.seed) == (5, 130, 1)
    found = [each.test_then_train(X[130:], y[130:])[0] for each in (*twins, model)]
    assert np.array_equal(found[0], found[3]) and np.array_equal(found[1], found[2])

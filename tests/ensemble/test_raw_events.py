"""Ids, text, times, declared classes, weights and erasure."""

import datetime as dt
import gc
import tracemalloc

import envelopes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import feature_extraction
from sklearn.metrics import average_precision_score, roc_auc_score

from rbsrisea import RBSRISEA
from rbsrisea.checkpoint import dumps, loads


def auc(rows, y, **parameters):
    model, half = RBSRISEA(seed=1, **parameters), len(y) // 2
    proba, _ = model.test_then_train(rows, y, calibrated=True)
    return roc_auc_score(y[half:], proba[half:, 1]), model


@pytest.mark.parametrize(
    ("words", "gap"),
    [
        ("Prize today please call the office about your order now", " "),
        ("приз сегодня прошу звонить в офис по вашему заказу", " "),
        ("جائزة اليوم يرجى الاتصال بالمكتب بشأن طلبك الآن", " "),
        ("इनाम आज कृपया अपने आदेश के लिए फ़ोन करें", " "),
        ("中奖 今天 请您 联系 办公 关于 订单 现在", ""),
        ("รางวัล วันนี้ กรุณา โทร สำนักงาน เกี่ยวกับ คำสั่ง", ""),
    ],
    ids=["Latin", "Cyrillic", "Arabic", "Devanagari", "Han", "Thai"],
)
def test_a_telling_word_is_found_in_any_script(words, gap):
    (telling, *others), rng = words.split(), np.random.default_rng(0)
    y = rng.random(800) < 0.2
    notes = [rng.permutation([*rng.choice(others, 6), *[telling] * int(label)]) for label in y]
    score, model = auc([{"note": gap.join(note)} for note in notes], y)
    assert score > 0.97 and model.feature_kinds == {"note": "text"}


def test_text_overrides_the_guess():
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.2
    rows = [{"title": f"{'prize' if label else 'order'} {at}"} for at, label in enumerate(y)]
    assert auc(rows, y)[0] < 0.65 < 0.97 < auc(rows, y, text=["title"])[0]
    sentences = [{"title": "one of two sentences"}, {"title": "the other one of them"}] * 5
    assert auc(sentences, [0, 1] * 5, text=[])[1].feature_kinds == {"title": "category"}


@pytest.mark.parametrize(
    ("name", "spell", "parameters"),
    [("shop", str, {}), ("shop_id", int, {}), ("shop", int, {"entities": ["shop"]})],
)
def test_an_ids_labels_tell_of_its_next_rows(name, spell, parameters):
    rng = np.random.default_rng(0)
    shops = rng.integers(400, size=6_000)
    y = (rng.random(400) < 0.1)[shops] & (rng.random(6_000) < 0.9)
    rows = [{name: spell(2**62 + shop)} for shop in shops.tolist()]  # one float stands for all
    score, model = auc(rows, y, **parameters)
    assert score > 0.95 and model.feature_kinds == {name: "entity"}
    for frame in (pd.DataFrame(rows), pl.DataFrame(rows)):
        assert auc(frame, y, **parameters)[0] == score


def test_entities_may_be_turned_off():
    model = RBSRISEA(entities=[])
    model.learn_one({"shop_id": 3}, 0)
    assert model.feature_kinds == {"shop_id": "number"}
    with pytest.raises(ValueError, match="entities must be"):
        RBSRISEA(entities="shop")


def test_a_time_gives_its_hour():
    hours = np.cumsum(np.random.default_rng(0).random(3_000) * 30)
    rows = [{"at": dt.datetime(2026, 1, 1) + dt.timedelta(hours=hour)} for hour in hours]
    score, model = auc(rows, hours % 24 < 4)
    assert score > 0.97 and model.feature_kinds == {"at": "time"}


def test_declared_classes_refuse_a_stray_label():
    model = RBSRISEA(classes=["ok", "fraud", "unseen"], seed=1)
    model.learn_many([{"a": 1}, {"a": 2}], ["ok", "fraud"])
    for each in (model, model.clone(), loads(dumps(model))):
        with pytest.raises(ValueError, match="'Fraud' is not one of the classes"):
            each.learn_one({"a": 1}, "Fraud")
        with pytest.raises(ValueError, match="'Fraud' is not one of the classes"):
            each.learn_many([{"a": 1}] * 2, ["ok", "Fraud"])
    assert model.n_learned == 2
    assert list(model.predict_proba_one({"a": 1})) == model.classes == ["fraud", "ok", "unseen"]


def test_weights_are_the_same_by_row_and_by_batch_and_have_no_unit(seasons):
    (X, y), w = seasons([0], stretch=400), np.random.default_rng(0).integers(4, size=400)
    looped, batched, doubled = (RBSRISEA(seed=1) for _ in range(3))
    for row, label, weight in zip(X.tolist(), y, w, strict=True):
        looped.learn_one(dict(enumerate(row)), label, w=weight)
    batched.learn_many(X, y, w=pd.Series(w))
    doubled.learn_many(X, y, w=2 * w)
    assert np.array_equal(looped.predict_proba_many(X), batched.predict_proba_many(X))
    assert np.array_equal(doubled.predict_proba_many(X), batched.predict_proba_many(X))
    for bad in (-1, np.nan, np.inf, "1"):
        with pytest.raises(ValueError, match="w must be"):
            looped.learn_one({0: 1}, 1, w=bad)
        with pytest.raises(ValueError, match="w must be"):
            looped.learn_many(X[:1], y[:1], w=[bad])


@pytest.mark.parametrize("light", [0, 0.02])
def test_heavy_rows_decide(light):
    rng = np.random.default_rng(0)
    X, heavy, model = rng.random((4_000, 2)), rng.random(4_000) < 0.5, RBSRISEA(seed=1)
    model.learn_many(X, np.where(heavy, X[:, 0] > 0.8, X[:, 0] < 0.2), w=np.where(heavy, 1, light))
    proba = model.predict_proba_many(X, calibrated=True)[:, 1]
    assert proba[X[:, 0] > 0.85].mean() > 0.8 and proba[X[:, 0] < 0.15].mean() < 0.15


def unpacked(model):
    index, arrays, _ = envelopes.unseal(dumps(model))
    return repr(index).encode() + bytes(arrays)


@pytest.mark.parametrize("whose", [3, 150], ids=["with a column", "without one"])
@pytest.mark.parametrize("delay", [0, 400])
def test_forget_erases_one_customer_from_the_next_checkpoint(whose, delay):
    rng = np.random.default_rng(0)
    customers, amounts = np.arange(2_230) % 200, rng.random(2_230)
    pairs = zip(customers, amounts, strict=True)
    rows = [{"customer": f"name {who} x", "amount": amount} for who, amount in pairs]
    model, name = RBSRISEA(seed=1), f"name {whose} x"
    model.test_then_train(rows, (customers % 10 == 0) | (rng.random(2_230) < 0.05), delay)
    model._schema.read({"customer": name})
    key = model._schema.last_row().values[-1]

    def traces(who, saved):
        return sum(amount.tobytes() in saved for amount in amounts[customers == who])

    n_others, before = traces(whose + 1, unpacked(model)), unpacked(model)
    assert traces(whose, before) and np.int64(key).tobytes() in before
    assert model.forget("customer", name) >= traces(whose, before)
    after, sample = unpacked(model), model._ensemble.state.boosted.sample
    assert traces(whose, after) == 0 < traces(whose + 1, after) and n_others
    assert not np.isin(amounts[customers == whose].astype("f4"), sample.table).any()
    assert not any(
        part in after for part in (name.encode(), key.tobytes(), np.int64(key).tobytes())
    )
    x = {"amount": 0.5, "customer": name}
    assert model.predict_proba_one(x) == model.predict_proba_one(x | {"customer": "a stranger"})
    assert model.forget("customer", name) == 0
    loads(dumps(model)).learn_many(rows[:300], customers[:300] % 10 == 0)


def test_forget_names_what_it_cannot_look_for():
    model = RBSRISEA(text=["note"])
    model.learn_one({"note": "hello", "user": "a"}, 0)
    for feature, value in [("users", "a"), ("user", None), ("note", "hello")]:
        with pytest.raises(ValueError, match=r"(feature|value) must be"):
            model.forget(feature, value)


def test_a_model_of_100_rows_takes_at_most_80_kb(seasons):
    X, y = seasons([0], stretch=100, width=10)

    def trained():
        model = RBSRISEA(seed=1)
        model.learn_many(X, y)
        return model

    trained()
    tracemalloc.start()
    try:
        models = [trained() for _ in range(20)]
        gc.collect()
        size = tracemalloc.get_traced_memory()[0] / len(models)
    finally:
        tracemalloc.stop()
    assert size <= 80 * 1024


@pytest.mark.parametrize("step", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_a_text_pipeline_scores_a_batch_as_it_does_rows(step):
    rng, model = np.random.default_rng(0), step() | RBSRISEA(seed=1)
    y, words = rng.random(1_200) < 0.15, [f"w{at}" for at in range(150)]
    docs = [" ".join([*rng.choice(words, 6), *["prize"] * int(label)]) for label in y]
    for doc, label in zip(docs[:900], y.tolist(), strict=False):
        model.learn_one(doc, label)
    one = [model.predict_proba_one(doc)[True] for doc in docs[900:]]
    many = model.predict_proba_many(pd.Series(docs[900:]))[True]
    assert roc_auc_score(y[900:], many) >= roc_auc_score(y[900:], one) - 0.01 > 0.95


def test_a_run_of_positives_does_not_decide_a_large_batch():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.random(4_000) < 0.04, 5)
    X, model = rng.normal(size=(20_000, 4)) + y[:, None], RBSRISEA(seed=1)
    end = 9_000 + np.flatnonzero(y[9_000:])[0] + 5
    model.learn_many(X[:end], y[:end])
    next_rows = [model.predict_one(dict(enumerate(x))) for x in X[end : end + 50].tolist()]
    assert np.mean(next_rows) > model.predict_many(X[end:]).mean()
    ended = model.predict_many(X[end:]).mean()
    model.learn_many(X[end : end + 1], y[end : end + 1])
    assert ended == pytest.approx(model.predict_many(X[end:]).mean(), abs=0.02)


@pytest.mark.parametrize("harm", ["one huge value", "a larger unit", "a smaller unit"])
def test_a_feature_heals_from(harm):
    X = np.random.default_rng(0).normal(size=(12_000, 10))
    y, harmed = X @ np.r_[3, np.ones(9)] > 5.5, X.copy()
    if harm == "one huge value":
        X[:1_000, 0], harmed[:1_000, 0], harmed[1_000, 0] = 0, 0, 1e12
    else:
        harmed[:3_000, 0] *= 1e4 if harm == "a larger unit" else 1e-4

    def precision(X):
        proba, _ = RBSRISEA(seed=1).test_then_train(X, y, calibrated=True)
        return average_precision_score(y[8_000:], proba[8_000:, 1])

    assert precision(harmed) > precision(X) - 0.03


@pytest.mark.parametrize("kind", ["array", "frame", "mixed", "sparse"])
@pytest.mark.parametrize("calibrated", [False, True])
def test_batches_of_one_row_equal_a_whole_batch(kind, calibrated):
    X = np.random.default_rng(0).integers(4, size=(400, 3)) / 2
    X[::7, 2], y = np.nan, np.where(X[:, 0] > 1, "rare", "common")
    frame = pd.DataFrame(X, columns=list("cab"))
    sparse, mixed = frame.astype(pd.SparseDtype(float, 0)), frame.assign(user_id=2**60 + 1)
    X = {"array": X, "frame": frame, "mixed": mixed, "sparse": sparse}[kind]
    whole, model = RBSRISEA(seed=1), RBSRISEA(seed=1)
    for each in (whole, model):
        each.learn_many(X[:50], y[:50])
    expected = whole.test_then_train(X, y, calibrated=calibrated)
    found = [model.test_then_train(X[at:][:1], y[at:][:1], 0, calibrated) for at in range(400)]
    for parts, all_rows in zip(zip(*found, strict=True), expected, strict=True):
        assert np.array_equal(np.concatenate(parts), all_rows)


def test_repr_shows_the_parameters_and_not_what_was_learned():
    model, X = RBSRISEA(), np.random.default_rng(0).random((300, 2))
    before = repr(model)
    model.test_then_train(X, X[:, 0] > 0.8, delay=20)
    assert model.label_delay == 20 and repr(model) == before and "classes=None" in before
    assert "classes=['b', 'a']" in repr(RBSRISEA(classes=["b", "a"]))


def test_forgetting_a_zero_spares_the_rows_from_before_its_feature(seasons):
    (X, y), model = seasons([0], stretch=3_500), RBSRISEA(seed=1)
    rows = [dict(enumerate(x)) for x in X.tolist()]
    model.learn_many(rows[:3_000], y[:3_000])
    model.learn_many([x | {"till": at % 50} for at, x in enumerate(rows[3_000:])], y[3_000:])
    assert 0 < model.forget("till", 0) <= 2 * 10  # in the long memory, and in a concept's

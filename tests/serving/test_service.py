import copy
import json
import logging
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from rbsrisea import RBSRISEA, OriginalRBSRISEA, checkpoint
from rbsrisea.baselines import UCB
from rbsrisea.serving import Service


def serve(service, rows, delay, start=0, stop=None):
    answers = []
    for at in range(start, stop or len(rows)):
        answers.append(service.predict(rows[at][0], id=at))
        if at >= delay:
            assert service.label(at - delay, rows[at - delay][1])
    return answers


def test_late_labels_give_what_the_batch_loop_gives(rows):
    answers = serve(Service(RBSRISEA(label_delay=40, seed=1)), rows, 40)
    X, y = zip(*rows, strict=True)
    proba, labels = RBSRISEA(label_delay=40, seed=1).test_then_train(X, y, 40, calibrated=True)
    assert answers[:41] == [(None, {})] * 41
    assert [answer.label for answer in answers[41:]] == labels[41:].tolist()
    assert [answer.proba.get(True, 0) for answer in answers[41:]] == proba[41:, 1].tolist()


def test_labels_find_their_rows_in_any_order(rows):
    service, x = Service(RBSRISEA(label_delay=0, seed=1)), {}
    for at in range(300):
        x.update(rows[at][0])  # the caller reuses one dict
        service.predict(x, id=f"order-{at}")
    for at in np.random.default_rng(0).permutation(300):
        assert service.label(f"order-{at}", rows[at][1])
    service.advance()
    with service.hold() as model:
        model.flush()
        learned = [concept.state.memory.read() for concept in model._ensemble.pool.concepts]
        names = model._ensemble.state.codes.tolist(), model._labels.names
    pairs = [
        (a, names[1][names[0][rank]])
        for cells, ranks in learned
        for a, rank in zip(cells.dense(3)[:, 0].tolist(), ranks.tolist(), strict=True)
    ]
    assert model._ensemble.state.tracker.n_rows == 300  # of which the concepts remember most
    assert len(pairs) > 250 and all(y == (a > 0.85) for a, y in pairs)


def test_labels_that_come_together_are_learned_in_the_order_of_their_rows(rows):
    def shares(order):
        service = Service(RBSRISEA(seed=1))
        for day in range(0, 1_000, 100):
            for at in range(day, day + 100):
                service.predict(rows[at][0], at)
            for at in sorted(range(day, day + 100), key=order):
                service.label(at, rows[at][1])
        return np.mean([service.predict(x).proba[True] for x, _ in rows[:100]])

    orders = (lambda at: at, lambda at: rows[at][1], lambda at: not rows[at][1])
    true_share = np.mean([y for _, y in rows[:100]])
    assert [shares(order) for order in orders] == pytest.approx([true_share] * 3, abs=0.03)


def test_the_store_is_bounded_and_a_label_counts_once(caplog):
    service = Service(max_waiting=30)
    for id in range(100):
        service.predict({"a": id}, id)
    n_waiting = service.health()["n_waiting"]
    assert 15 < n_waiting <= 30 and service.health()["n_expired"] == 100 - n_waiting
    taken = [id for id in range(100) if service.label(id, True)]
    assert len(taken) == n_waiting and not any(service.label(id, True) for id in taken)
    assert caplog.text.count("keeps a sample") == 1


def test_bad_input_loses_nothing():
    service = Service()
    service.predict({"a": 1}, "kept")
    with pytest.raises(ValueError, match="'a'"):
        service.predict({"a": [1]}, "kept")
    with pytest.raises(ValueError, match="id must be"):
        service.predict({"a": 1}, 1.5)
    with pytest.raises(ValueError, match="label"):
        service.label("kept", np.nan)
    assert service.label("kept", True)


@pytest.mark.parametrize("bad", [{"model": "RBSRISEA"}, {"max_waiting": 0}, {"on_drift": 3}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Service(**bad)


def test_label_delay_follows_the_delays_unless_the_user_set_it(rows):
    service = Service(RBSRISEA(seed=1))
    serve(service, rows, 70, stop=500)
    assert service.health()["label_delay"] == 70
    serve(service, rows[500:], 0, stop=1_000)
    assert service.health()["label_delay"] is None
    with service.hold() as model:
        model.label_delay = 5
    serve(service, rows[1_500:], 30)
    assert (service.health()["label_delay"], service.health()["observed_delay"]) == (5, 30)


@pytest.mark.parametrize("how", ["file", "pickle", "deepcopy"])
def test_a_restart_loses_nothing(rows, tmp_path, how):
    steady, events = Service(RBSRISEA(seed=1)), []
    serve(steady, rows, 30, stop=1_555)
    steady.predict({"a": pd.NA, "b": np.float32("nan"), "c": pd.Timestamp(0)}, ("odd", 1))
    if how == "file":
        steady.save(tmp_path / "service")
        restarted = Service.open(tmp_path / "service", on_drift=events.append)
    else:
        restarted = pickle.loads(pickle.dumps(steady)) if how == "pickle" else copy.deepcopy(steady)
        restarted.on_drift = events.append
    assert restarted.label(("odd", 1), True) and steady.label(("odd", 1), True)
    assert serve(restarted, rows, 30, 1_555) == serve(steady, rows, 30, 1_555)
    own = {"memory_bytes": 0, "log": None, "warnings": []}
    assert restarted.health() | own == steady.health() | own
    assert events and min(event.row for event in events) > 1_525
    serve(restarted, rows, 10, stop=1_000)  # the delay still isn't taken for the user's own
    assert restarted.health()["label_delay"] == 10


def test_a_slow_save_does_not_replace_a_later_one(rows, tmp_path, monkeypatch):
    def overtaken(copy, path):
        monkeypatch.undo()
        service.learn(*rows[0])
        later.start()
        later.join(0.2)
        checkpoint.save(copy, path)

    service = Service()
    later = threading.Thread(target=service.save, args=[tmp_path / "service"])
    monkeypatch.setattr(checkpoint, "save", overtaken)
    service.save(tmp_path / "service")
    later.join()
    assert Service.open(tmp_path / "service").health()["n_learned"] == 1


def test_open_starts_anew_only_where_there_is_no_file(rows, tmp_path):
    model = RBSRISEA(seed=1)
    model.learn_one(*rows[0])
    assert Service.open(tmp_path / "model", model).health()["n_learned"] == 1
    checkpoint.save(model, tmp_path / "model")
    assert Service.open(tmp_path / "model", RBSRISEA()).health()["n_learned"] == 1
    (tmp_path / "model").write_bytes(b"")
    with pytest.raises(checkpoint.CheckpointError, match="truncated"):
        Service.open(tmp_path / "model", RBSRISEA())


@pytest.mark.parametrize("labelled", ["all", "alerts and a few", "none"])
@pytest.mark.parametrize("rate", [1, 30])
def test_an_alert_rate_holds_on_the_rows_served(rows, rate, labelled):
    service, alerts = Service(RBSRISEA(threshold=f"{rate}%", positive=True, seed=1)), []
    service.learn_many(*zip(*rows[:1_500], strict=True))
    for at, (x, y) in enumerate(rows * 3):
        alerts.append(service.predict(x, at).label)
        if labelled == "all" or (labelled != "none" and (alerts[-1] or at % 10 == 0)):
            service.label(at, y)
    assert 100 * np.mean(alerts) == pytest.approx(rate, rel=0.2)
    hits = np.array([y for _, y in rows * 3])[alerts]
    assert hits.mean() > 0.25  # by chance, 0.15

    with service.hold() as model:
        model.threshold = "balanced"
    X = [x for x, _ in rows[:200]]
    assert [answer.label for answer in service.predict_many(X)] == model.predict_many(X).tolist()


def test_events_reach_the_log_and_a_callback_that_may_fail(rows, caplog):
    def on_drift(event):
        heard.append((event, service.health()["concept"]))
        raise RuntimeError("the pager is down")

    heard, model = [], RBSRISEA(seed=1)
    service = Service(model, on_drift=on_drift, name="shop")
    with caplog.at_level(logging.INFO, "rbsrisea.serving"):
        serve(service, rows, 0)
    assert heard == [(event, event.concept) for event in model.events]
    assert [r.event for r in caplog.records if r.levelname == "INFO"] == model.events
    assert "recurring concept 0 at row" in caplog.text and "'shop'" in caplog.text
    assert "the pager is down" in caplog.text


def test_recent_scores_are_those_of_the_predictions_served(rows):
    service = Service(RBSRISEA(seed=1))
    answers = serve(service, rows, 10)[-1_010:-10]
    truth, chosen = [y for _, y in rows[-1_010:-10]], [answer.label for answer in answers]
    health, scores = service.health(), [answer.proba[True] for answer in answers]
    assert (health["positive"], health["n_scored"]) == (True, 1_000)
    assert health["scores"]["f1"] == pytest.approx(metrics.f1_score(truth, chosen))
    assert health["scores"]["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert health["class_shares"][True] == pytest.approx(0.15, abs=0.02)


def test_the_memory_figure_is_what_the_model_allocates(rows):
    model = RBSRISEA(seed=1)
    model.learn_many(*zip(*rows, strict=True))
    tracemalloc.start()
    twin = copy.deepcopy(model)
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert Service(twin).health()["memory_bytes"] == pytest.approx(allocated, rel=0.1)


@pytest.mark.parametrize("kind", [RBSRISEA, OriginalRBSRISEA, UCB])
def test_batches_equal_rows_and_health_is_plain(rows, kind):
    by_row, by_batch = Service(kind(seed=1)), Service(kind(seed=1))
    X, y = pd.DataFrame([x for x, _ in rows[:450]]), [np.int64(y) for _, y in rows[:450]]
    assert by_batch.predict_many(X[:2] + 1) == [(None, {})] * 2
    assert [by_row.predict(x) for x in (X[:2] + 1).to_dict("records")] == [(None, {})] * 2
    json.dumps(by_batch.health(), allow_nan=False)
    by_batch.learn_many(X, y)
    for (x, _), label in zip(rows, y, strict=False):
        by_row.learn(x, label)
    assert by_batch.predict_many(X[:20]) == [by_row.predict(x) for x, _ in rows[:20]]
    assert by_batch.health()["scores"] == by_row.health()["scores"]
    assert json.loads(json.dumps(by_batch.health(), allow_nan=False))["n_learned"] == 450


@pytest.mark.parametrize("kind", [RBSRISEA, OriginalRBSRISEA])
def test_four_threads_predict_while_two_learn(rows, kind, tmp_path):
    """Each answer must be what the same calls give on one thread, in the order that they ran."""
    rows, probe = rows[:2_400], {"a": 0.9, "b": 0.5, "c": 0.5}
    model, done, calls, events = kind(seed=1), threading.Event(), [], []
    service = Service(model, on_drift=events.append)

    def recorded(name):
        def call(*arguments):
            calls.append((name, arguments, result := original(*arguments)))
            return result

        original = getattr(service._loop, name)
        return call

    def learn(start):
        for at in range(start, len(rows), 2):
            service.predict(rows[at][0], id=at)
            assert service.label(at, rows[at][1])

    def predict():
        answers = []
        while not done.wait(1e-4):
            answers.append(service.predict(probe))
        return answers

    interval, spies = sys.getswitchinterval(), {name: recorded(name) for name in ("serve", "label")}
    sys.setswitchinterval(1e-5)
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(6) as pool:
        for name, spy in spies.items():
            patch.setattr(type(service._loop), name, staticmethod(spy))
        readers = [pool.submit(predict) for _ in range(4)]
        try:
            writers = [pool.submit(learn, start) for start in range(2)]
            while not all(writer.done() for writer in writers):
                service.save(tmp_path / "service")
                assert Service.open(tmp_path / "service").health()["n_waiting"] <= 2
                done.wait(0.05)
        finally:
            done.set()
            sys.setswitchinterval(interval)
            seen = [answer for reader in readers for answer in reader.result()]
    assert [writer.result() for writer in writers] == [None, None]

    twin = kind(seed=1)
    alone = Service(twin)
    again = [
        (alone.predict if name == "serve" else alone.label)(*given) for name, given, _ in calls
    ]
    assert again == [result for *_, result in calls]
    assert len({str(answer) for answer in seen}) > 5
    assert all(again[int(answer.version.split("-")[1]) - 1] == answer for answer in seen)
    assert (service.health()["n_learned"], events) == (len(rows), list(twin.events))


def test_a_batch_may_give_its_labels_only_once(rows):
    service = Service(RBSRISEA(seed=1))
    service.learn_many([x for x, _ in rows[:50]], (y for _, y in rows[:50]))
    assert service.health()["n_scored"] == 49

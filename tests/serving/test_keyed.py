import collections
import datetime as dt
import gc
import hashlib
import os
import tracemalloc
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from river.naive_bayes import GaussianNB

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea.serving import KeyedService, Service


def test_keys_on_disk_go_on_as_if_they_had_stayed_in_memory(rows, tmp_path):
    def open_folder():
        on_drift = lambda key, event: events.append((key, event))  # noqa: E731
        return KeyedService(tmp_path, RBSRISEA(seed=1), max_in_memory=2, on_drift=on_drift)

    events, alone = [], {key: Service(RBSRISEA(seed=1)) for key in "abcd"}
    keys = np.random.default_rng(0).choice(list(alone), 60).repeat(25).tolist()
    for session in (range(700), range(700, 1_500)):
        with open_folder() as keyed:
            for at in session:
                key, (x, _) = keys[at], rows[at]
                assert keyed.predict(key, x, at) == alone[key].predict(x, at)
                if (due := at - 30) >= 0:
                    assert keyed.label(keys[due], due, rows[due][1])
                    alone[keys[due]].label(due, rows[due][1])
                assert len(keyed.in_memory) <= 2
    for key, service in alone.items():
        with service.hold() as model:
            assert [event for whose, event in events if whose == key] == model.events != []


def test_threads_lose_no_row_while_keys_come_and_go(rows, tmp_path):
    keyed = KeyedService(tmp_path, RBSRISEA(memory=50, seed=1), max_in_memory=2)

    def work(thread):
        for at in range(40):
            key = (thread + at // 2) % 5
            keyed.predict(key, rows[at][0], (thread, at))
            assert keyed.label(key, (thread, at), rows[at][1])
        keyed.save()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    reopened = KeyedService(tmp_path)
    assert [reopened.health(key)["n_learned"] for key in range(5)] == [48] * 5


def test_any_key_gets_its_own_file_inside_the_folder(tmp_path):
    keys = ["../up", "a/b", "A/B", "", "\0", "é" * 999, "1", 1, (1,), ("1", 2), uuid.UUID(int=1)]
    with KeyedService(tmp_path / "models") as keyed:
        for key in keys:
            keyed.learn(key, {"a": 1}, repr(key))
    assert os.listdir(tmp_path) == ["models"]
    assert len(os.listdir(keyed.folder)) == len(keys)
    reopened = KeyedService(keyed.folder)
    assert [reopened.predict(key, {"a": 1}).label for key in keys] == list(map(repr, keys))
    assert keyed.path(np.int64(1)) == keyed.path(1)
    with pytest.raises(ValueError, match="key must be"):
        keyed.predict(None, {})


def test_new_keys_start_from_the_model_and_looking_writes_nothing(tmp_path):
    model = RBSRISEA(seed=1)
    model.learn_one({"a": 1}, "known")
    with KeyedService(tmp_path, model, max_in_memory=1) as keyed:
        assert [keyed.predict(key, {"a": 1}).label for key in range(3)] == ["known"] * 3
    assert not os.listdir(tmp_path)


def test_forget_removes_a_key_everywhere(tmp_path):
    with KeyedService(tmp_path) as keyed:
        keyed.learn("ann", {"a": 1}, True)
        keyed.save()
        keyed.forget("ann")
        assert keyed.in_memory == []
        assert keyed.health("ann")["n_learned"] == 0
    assert not os.listdir(tmp_path)


def test_a_full_disk_fails_the_call_and_loses_nothing(tmp_path, monkeypatch):
    def disk_full(handle):
        raise OSError(28, "No space left on device")

    keyed = KeyedService(tmp_path, max_in_memory=1)
    keyed.learn("a", {"x": 1}, True)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", disk_full)
        keyed.learn("b", {"x": 1}, True)
    assert [keyed.health(key)["n_learned"] for key in "ba"] == [0, 1]


def test_a_damaged_file_stops_only_its_own_key(tmp_path):
    keyed = KeyedService(tmp_path)
    keyed.path("a").write_bytes(b"damaged")
    with pytest.raises(checkpoint.CheckpointError):
        keyed.learn("a", {"x": 1}, True)
    keyed.learn("b", {"x": 1}, True)
    keyed.save()
    assert (keyed.in_memory, keyed.path("a").read_bytes()) == (["b"], b"damaged")


def test_a_model_that_needs_pickle_needs_trust_from_the_start(tmp_path):
    with pytest.raises(checkpoint.CheckpointError, match="trusted=True"):
        KeyedService(tmp_path, RBSRISEA(GaussianNB()))
    keyed = KeyedService(tmp_path, RBSRISEA(GaussianNB()), max_in_memory=1, trusted=True)
    for key in "aba":
        keyed.learn(key, {"x": 1}, True)
    assert keyed.health("a")["n_learned"] == 2


def test_a_drivers_own_types_never_make_a_key_unreadable(tmp_path):
    text, number, time, token = (type("Own", (k,), {}) for k in (str, int, dt.datetime, uuid.UUID))
    key = collections.namedtuple("Key", "shop till")(text("a"), number(1))
    x = {text("word"): text("b"), "count": number(2), "at": time(2020, 1, 1), "gap": np.nan}
    keyed, plain = KeyedService(tmp_path, RBSRISEA(seed=1), max_in_memory=1), RBSRISEA(seed=1)
    keyed.learn(key, {"count": 5}, text("no"))
    keyed.predict(key, x, token(int=7))
    keyed.predict("other", x)
    assert keyed.in_memory == ["other"]
    assert keyed.label(("a", 1), uuid.UUID(int=7), "yes")
    plain.learn_many([{"count": 5}, x], ["no", "yes"])
    assert keyed.predict(key, x).proba == plain.predict_proba_one(x, calibrated=True)


def test_a_keys_file_name_never_changes(tmp_path):
    name = hashlib.sha256(b'["a", 1, {"uuid": "%032x"}]' % 7).hexdigest()
    assert KeyedService(tmp_path).path(("a", np.int8(1), uuid.UUID(int=7))).stem == name


@pytest.mark.parametrize(("by_id", "kilobytes"), [(False, 100), (True, 140)])
def test_the_memory_of_a_key_that_has_seen_100_rows(by_id, kilobytes, tmp_path):
    """Rows that came with an id are also kept whole, for a correction."""
    keyed, X = KeyedService(tmp_path, RBSRISEA(seed=1)), np.random.default_rng(0).random((100, 10))

    def teach(key):
        for at, x in enumerate(dict(enumerate(row)) for row in X.tolist()):
            if by_id:
                keyed.predict(key, x, at)
                keyed.label(key, at, x[0] > 0.8)
            else:
                keyed.learn(key, x, x[0] > 0.8)

    teach("first")
    tracemalloc.start()
    try:
        for key in range(20):
            teach(key)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] / 20 <= kilobytes * 1024
    finally:
        tracemalloc.stop()


def test_a_busy_key_is_saved_before_its_log_grows_long(rows, tmp_path, monkeypatch):
    monkeypatch.setattr("rbsrisea.serving.keyed.SAVE_BYTES", 5_000)
    keyed = KeyedService(tmp_path, RBSRISEA(seed=1))
    for x, y in rows[:500]:
        keyed.learn("busy", x, y)
        keyed.predict("only looked at", x)
    n_saved = checkpoint.load(keyed.path("busy")).health()["n_learned"]
    assert 400 < n_saved == 500 - len(keyed._journal.read(keyed.path("busy"), 0))
    assert len(keyed._journal.read(keyed.path("only looked at"), 0)) < 100


def test_what_is_done_to_a_borrowed_service_is_as_safe_as_any_call(rows, tmp_path):
    with KeyedService(tmp_path, RBSRISEA(seed=1)).use("a") as service:
        service.learn_many(*zip(*rows[:300], strict=True))
        with service.hold() as model:
            model.threshold = "5%"
        service.predict(rows[0][0], 1)
        before = service.health()
    after = KeyedService(tmp_path).health("a")  # the first was never closed
    assert after["threshold"] == "5%" and after["n_waiting"] == 1
    assert after["scores"] == before["scores"]


def test_without_a_log_only_checkpoints_are_written(tmp_path):
    with KeyedService(tmp_path, log=None) as keyed:
        keyed.learn("a", {"x": 1}, True)
        assert not list(tmp_path.glob("[!.]*"))
    assert checkpoint.load(keyed.path("a")).health()["n_learned"] == 1


def test_prometheus_gets_the_keys_in_memory(tmp_path):
    registry = pytest.importorskip("prometheus_client").CollectorRegistry()
    from rbsrisea.serving.prometheus import Collector

    keyed = KeyedService(tmp_path / "shops", max_in_memory=2)
    registry.register(Collector(keyed))
    for key in "abbc":
        keyed.learn(key, {"x": 1}, True)
    sample = registry.get_sample_value
    n_rows = [sample("rbsrisea_rows_total", {"service": f"shops/{key}"}) for key in "abc"]
    assert n_rows == [None, 2, 1] and keyed.in_memory == ["b", "c"]
    assert sample("rbsrisea_call_seconds_count", {"service": "shops", "call": "learn"}) == 4

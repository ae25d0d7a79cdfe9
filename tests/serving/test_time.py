"""Clocks, implied labels, corrections and replays."""

import datetime as dt
import heapq
import time
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea.baselines import UCB
from rbsrisea.serving import KeyedService, Service

TIMING = {"time": "at", "default_label": False, "default_after": "4h"}
FEATURES = ["at", "amount", "user_id"]
NOON = dt.datetime(2024, 3, 1, 12)
kinds = pytest.mark.parametrize("kind", [RBSRISEA, UCB])


def live(service, events, reports):
    answers = []
    for row in events.to_dict("records"):
        while reports and reports[0][0] <= row["at"]:
            assert service.label(heapq.heappop(reports)[1], True)
        answers.append(service.predict({name: row[name] for name in FEATURES}, row["id"]))
        if row["fraud"]:
            heapq.heappush(reports, (row["known"], row["id"]))
    return answers


def counts(service, *names):
    return [service.health()[f"n_{name}"] for name in names]


@pytest.fixture
def clock(monkeypatch):
    now = [1.7e9]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        (RBSRISEA, pd.DataFrame),
        (RBSRISEA, lambda frame: frame.to_dict("records")),
        (RBSRISEA, pl.from_pandas),
        (UCB, pd.DataFrame),
    ],
)
def test_a_replay_ends_as_if_the_service_had_lived_through_it(events, kind, form):
    lived, replayed, reports = Service(kind(seed=1), **TIMING), Service(kind(seed=1), **TIMING), []
    live(lived, events[:2_000], reports)
    replayed.replay(form(events[:2_000]), "fraud", label_time="known", id="id")
    assert replayed.health() | {"memory_bytes": 0} == lived.health() | {"memory_bytes": 0}
    assert min(counts(lived, "defaulted", "corrected", "waiting")) > 0 and reports
    # The replay keeps the labels that were still to come, and gives them at their times.
    assert live(replayed, events[2_000:], []) == live(lived, events[2_000:], reports)


def test_a_replay_takes_columns_too_and_refuses_what_it_cannot_place(events):
    by_name, by_column = Service(RBSRISEA(seed=1), **TIMING), Service(RBSRISEA(seed=1), **TIMING)
    for bad, message in [({"id": "user_id"}, "different ids"), ({"w": "size"}, "column 'size'")]:
        with pytest.raises(ValueError, match=message):
            by_name.replay(events, "fraud", **bad)
    with pytest.raises(ValueError, match="time="):
        Service().replay(events, "fraud", label_time="known")
    by_name.replay(events.drop(columns="id"), "fraud", label_time="known")
    by_column.replay(events[FEATURES], events.fraud, label_time=events.known)
    assert by_name.health()["scores"] == by_column.health()["scores"]
    assert by_name.health()["scores"]["roc_auc"] > 0.9


def test_an_old_id_never_labels_a_replayed_row():
    service = Service(max_waiting=2)
    for id in range(4):
        service.predict({"a": id}, id)
    service.replay([{"a": 9}] * 500, [None] * 500)
    n_kept = sum(service._loop.slot_of(id) > 0 for id in range(4))
    assert sum(service.label(id, True) for id in range(4)) == n_kept < 2


@kinds
@pytest.mark.parametrize("after", ["1h", dt.timedelta(hours=1), 3_600])
def test_silence_becomes_a_label_which_a_report_corrects_once(kind, after):
    service = Service(kind(), time="at", default_label="ok", default_after=after)
    for id in "ab":
        service.predict({"at": NOON, "amount": 1}, id)
    service.advance(NOON + dt.timedelta(minutes=59))
    assert counts(service, "waiting", "defaulted") == [2, 0]
    service.advance("2024-03-01T13:00")
    assert counts(service, "waiting", "defaulted", "learned") == [0, 2, 2]
    assert [service.label(*pair) for pair in [("a", "bad"), ("a", "bad"), ("b", "ok")]] == [1, 0, 0]
    assert counts(service, "corrected") == [1]


@kinds
def test_a_retry_gets_the_same_answer_and_is_no_new_event(events, kind):
    service, x = Service(kind(seed=1), **TIMING), {"at": events["at"][600], "amount": 0.99}
    live(service, events[:600], [])
    first = service.predict(x, "a")
    before = counts(service, "seen", "learned")
    assert service.predict(x, "a") == first and service.label("a", True)
    assert service.predict(x, "a") == first and not service.label("a", True)
    assert counts(service, "seen", "learned") == [before[0], before[1] + 1]


def test_without_a_clock_a_number_counts_rows_and_a_duration_goes_by_the_machine(clock):
    by_rows, by_machine = (Service(default_label=0, default_after=after) for after in (3, "1m"))
    for id in range(10):
        by_rows.predict({"a": id}, id)
        by_machine.predict({"a": id}, id)
    assert counts(by_rows, "waiting") + counts(by_machine, "waiting") == [3, 10]
    clock[0] += 60
    by_machine.advance()
    assert counts(by_machine, "defaulted") == [10]


def test_a_budget_without_a_clock_goes_by_the_machines_days(rows, clock):
    service, daily = Service(RBSRISEA(seed=1)), []
    service.learn_many(*zip(*rows[:900], strict=True))
    with service.hold() as model:
        model.threshold = "10/day"
    clock[0] = 20_000 * 86_400.0
    for _ in range(3):
        daily.append(0)
        for x, _ in rows[:400]:
            daily[-1] += service.predict(x).label
            clock[0] += 216
    assert all(8 <= n <= 10 for n in daily)


def test_open_keeps_the_saved_settings_and_a_new_clock_starts_the_waits_again(tmp_path):
    path, service = tmp_path / "service", Service()
    service.predict({"amount": 1}, "old")
    service.save(path)
    service = Service.open(path, **TIMING)
    service.predict({"at": NOON, "amount": 2}, "new")
    assert counts(service, "waiting") == [2]
    service.save()
    service = Service.open(path)
    service.advance(NOON + dt.timedelta(hours=4))
    assert counts(service, "defaulted") == [2]


def test_keys_have_their_own_clocks(tmp_path):
    keyed = KeyedService(tmp_path, max_in_memory=1, **TIMING)
    for key, hours in [("a", 0), ("b", 0), ("a", 5)]:
        keyed.predict(key, {"at": NOON + dt.timedelta(hours=hours), "x": 1}, hours)
    assert [keyed.health(key)["n_defaulted"] for key in "ab"] == [1, 0]


@kinds
@pytest.mark.parametrize("at", [None, "soon", dt.datetime(9999, 12, 31), 1.7e12])
def test_a_bad_time_is_refused_and_leaves_the_clock_alone(kind, at):
    service = Service(kind(), **TIMING)
    service.predict({"at": NOON, "amount": 1}, "a")
    x = {"at": at, "amount": 1}
    calls = [(service.predict, x), (service.learn, x, True), (service.learn_many, [x], [True])]
    for call, *arguments in [*calls, (service.predict_many, [x]), (service.advance, at)]:
        with pytest.raises(ValueError, match=r"'at'|time"):
            call(*arguments)
    assert counts(service, "seen", "waiting", "learned") == [1, 1, 0]


def test_a_clock_may_count_anything():
    for start, step in [(1.7e18, 1e9), (1.7e12, 1e3), (0, 2e8)]:
        service = Service(time="at", default_label=0, default_after=10 * step)
        for id in range(40):
            service.predict({"at": start + id * step, "a": id}, id)
        assert counts(service, "waiting") == [10]


def test_long_ids_and_values_take_no_more_room():
    service, long = Service(max_waiting_bytes=2**16), "x" * 100_000
    ids = [*(f"{long}{n}" for n in range(20)), 10**100, -1, uuid.UUID(int=1), (long, 1)]
    for id in ids:
        service.predict({"a": 1, "note": f"{id}"}, id)
    assert len(checkpoint.dumps(service)) < 50_000
    assert service.health()["memory_bytes"] < 1_000_000
    service = checkpoint.loads(checkpoint.dumps(service))
    assert all(service.label(id, True) for id in ids) and not service.label(long, True)
    for id in range(5_000):
        service.predict({"a": id}, id)
    assert 2**15 < service.health()["waiting_bytes"] <= 2**16


def test_weights_count_the_same_by_every_way_in(rows):
    served, taught, batched, plain = (Service(RBSRISEA(seed=1)) for _ in range(4))
    X, y = zip(*rows[:600], strict=True)
    w = np.where(y, 5, 1)
    for at in range(600):
        served.predict(X[at], at, w=w[at])
        served.label(at, y[at])
        taught.learn(X[at], y[at], w=w[at])
    batched.learn_many(X, y, w)
    plain.learn_many(X, y)
    assert served.predict(X[0]) == taught.predict(X[0]) == batched.predict(X[0])
    assert served.health()["class_shares"][True] > 2 * plain.health()["class_shares"][True]
    with pytest.raises(ValueError, match="w must"):
        served.predict(X[0], "a", w=-1)


def test_an_explanation_is_no_event(events):
    asked, quiet = (Service(RBSRISEA(seed=1), **TIMING) for _ in range(2))
    for service in (asked, quiet):
        live(service, events[:1_500], [])
    x = {"at": events["at"][1_499], "amount": 0.99, "user_id": "u1x"}
    why = asked.explain(x)
    assert next(iter(why.contributions)) == "amount"
    assert why.probability == asked.predict(x).proba[True] == quiet.predict(x).proba[True]
    asked.explain(x | {"at": events["at"][2_999]})
    assert live(asked, events[1_500:1_800], []) == live(quiet, events[1_500:1_800], [])


@pytest.mark.parametrize(
    "bad",
    [
        {"default_label": False},
        {"default_after": "soon", "default_label": False},
        {"default_after": 0, "default_label": False},
        {"time": ["at"]},
        {"max_waiting_bytes": 10},
    ],
)
def test_bad_settings_are_named_at_once(bad, tmp_path):
    for make in (Service, lambda **settings: KeyedService(tmp_path, **settings)):
        with pytest.raises(ValueError, match=next(iter(bad))):
            make(**bad)

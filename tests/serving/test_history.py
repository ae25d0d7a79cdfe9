"""Answers given again, labels dropped, and erasure from every byte."""

import copy
import datetime as dt
import shutil

import envelopes
import numpy as np
import pytest

from rbsrisea import RBSRISEA
from rbsrisea.checkpoint import envelope
from rbsrisea.checkpoint.files import draft_of
from rbsrisea.serving import KeyedService, Service

TIMING = {"time": "at", "default_label": False, "default_after": "4h"}


def live(service, rows, span, label=lambda y: y):
    answers = []
    for at in span:
        answers.append(service.predict(rows[at][0], at))
        if at >= 20 and label:
            service.label(at - 20, label(rows[at - 20][1]))
    return answers


def test_a_version_gives_its_answer_and_reasons_again(replica, rows):
    service, given = replica(RBSRISEA(seed=1), keep=5), []
    for first in range(0, 1_200, 200):
        live(service, rows, range(first, first + 199))
        answer = service.predict(x := rows[first + 199][0], first + 199)
        given.append((x, first + 199, answer, service.explain(x)))
        if first == 200:
            service.save()
        if first == 400:
            with service.hold() as model:
                model.learn_many(*zip(*rows[:50], strict=True))
        if first == 800:
            service.rollback(since=given[-2][2].version)
    batch = service.predict_many(X := [x for x, _ in rows[:9]])
    auditor = replica()
    assert [auditor.reproduce(each[2].version) for each in given] == given
    assert auditor.reproduce(batch[7].version, 7)[:3] == (X[7], None, batch[7])
    service.label(0, True)
    for version, fault in [(service.version, "'label'"), ("0" * 8 + "-5", "this service's log")]:
        with pytest.raises(ValueError, match=fault):
            auditor.reproduce(version)
    for _ in range(5):
        service.save()
    with pytest.raises(ValueError, match="no longer reaches"):
        auditor.reproduce(given[0][2].version)


@pytest.mark.parametrize("by_time", [False, True])
def test_dropping_spans_of_labels_gives_the_model_that_never_had_them(replica, rows, by_time):
    def now():
        return dt.datetime.now(dt.UTC) if by_time else service.version

    service, other, clean = replica(RBSRISEA(seed=1), keep=9), replica(), Service(RBSRISEA(seed=1))
    spans = []
    for first in range(0, 1_000, 200):
        is_bad, since = first in (200, 600), now()
        live(service, rows, range(first, first + 200), lambda y, is_bad=is_bad: y != is_bad)
        live(clean, rows, range(first, first + 200), None if is_bad else bool)
        if is_bad:
            service.learn_many([x for x, _ in rows[:50]], [True] * 50)
            spans.append((since, now()))
        service.save()
    for since, until in spans[::-1] if by_time else spans:
        other.rollback(since=since, until=until)
    assert live(service, rows, range(1_000, 1_200)) == live(clean, rows, range(1_000, 1_200))
    assert replica().health()["n_learned"] == clean.health()["n_learned"]
    assert other.label(300, rows[300][1])  # the right label can still be sent


def test_a_span_that_the_log_cannot_undo_is_refused(replica, rows):
    service = replica(RBSRISEA(seed=1), keep=2)
    start = service.version
    live(service, rows, range(50))
    service.rollback(service.snapshots[0])
    with pytest.raises(ValueError, match="the model was replaced"):
        service.rollback(since=start)
    for _ in range(3):
        service.save()
    for options, fault in [
        ({"since": start}, "reaches back only"),
        ({"since": service.version, "until": start}, "before until"),
        ({"since": "yesterday"}, "must be a version"),
        ({}, "either a snapshot or since"),
    ]:
        with pytest.raises(ValueError, match=fault):
            service.rollback(**options)
    with pytest.raises(ValueError, match="needs the log"):
        Service().rollback(since=start)


@pytest.mark.parametrize("log", ["sqlite", "redis", None], indirect=True)
def test_false_reports_that_wait_their_turn_are_gone_after_a_rollback(replica, events):
    service = replica(RBSRISEA(threshold="20/day", positive=True, seed=1), **TIMING)
    service.replay(events[:2_000], "fraud", label_time="known", id="id")
    service.save()
    good, clean = service.snapshots[-1], copy.deepcopy(service)
    for id in range(1_800, 2_000):
        service.label(id, True)
    service.save()
    service.rollback(good)
    for each in (service, clean):
        each.replay(events[2_000:], "fraud", label_time="known", id="id")
    x = {"at": events["at"].max(), "amount": 0.5, "user_id": "u3x"}
    assert service.predict(x) == clean.predict(x)
    assert service.health()["class_shares"] == clean.health()["class_shares"]


def test_a_rollback_leaves_the_budget_spent(replica, events):
    service = replica(RBSRISEA(threshold="5/day", positive=True, seed=1), **TIMING)
    start = service.version
    service.replay(events[:2_800], "fraud", label_time="known", id="id")
    spent = service._model._ensemble.state.alerts.spent
    service.rollback(since=start)
    assert service.health()["class_shares"].get(True, 0) == 0
    assert replica()._model._ensemble.state.alerts.spent == spent > 0


AMOUNT = np.float64(0.123456789)  # sought as an entry has it, since a tree may split at this value
MARKS = [b"secret-name", b"secret-order", b"secret@mail", b"\xcb" + AMOUNT.tobytes()[::-1]]


def traces(data):
    """What a file tells of the person, whether it is a checkpoint or not."""
    if data.startswith(envelope.MAGIC):
        index, *parts = envelopes.unseal(data)
        data = b"".join([str(index).encode(), *map(bytes, parts)])
    return {mark for mark in MARKS if mark in data}


def traces_in(folder):
    found = {}
    for path in folder.rglob("*"):
        try:
            found[path] = traces(path.read_bytes()) if path.is_file() else set()
        except FileNotFoundError:  # it has just been replaced
            return {path: {b"unknown"}}
    return {name: marks for name, marks in found.items() if marks}


def visit(service, first, *key):
    for at in range(first, first + 400):
        own = at % 9 == 0
        x = {"user_id": "secret-name" if own else f"u{at % 40}x", "amount": AMOUNT if own else at}
        id = f"secret-order-{at}" if own else at
        service.predict(*key, x | {"mail": "secret@mail" if own else f"m{at % 5}"}, id)
        if at % 2:
            service.label(*key, id, at % 7 == 0)


@pytest.mark.parametrize("log", ["sqlite", "redis", None], indirect=True)
def test_forget_leaves_no_trace_in_any_file(replica, log, tmp_path, request, wait_for):
    service = replica(RBSRISEA(seed=1))
    other = replica() if log else service
    home = service._archive.home if log else service._files.home
    visit(service, 0)
    service.save()
    shutil.copy(home, draft_of(home))  # as a killed save leaves them
    if log in ("sqlite", None):
        shutil.copy(home, draft_of(service.snapshots[0]))
    with other.hold() as model:
        model.flush()
    visit(other, 400)
    before = traces_in(tmp_path)
    assert home in before and (log != "sqlite" or tmp_path / "model.sqlite-wal" in before)

    def stored():
        server = request.getfixturevalue("redis_server")
        client = server.client
        lists = [key for key in client.scan_iter() if client.type(key) == b"list"]
        values = [
            *map(client.dump, client.keys()),
            *(b"".join(client.lrange(k, 0, -1)) for k in lists),
        ]
        return set().union(*map(traces, values), *traces_in(server.folder).values())

    assert log in ("sqlite", None) or stored() == set(MARKS)
    assert service.forget("user_id", "secret-name") > 80
    if log not in ("sqlite", None):  # other machines, and Redis's own file, follow in a moment
        wait_for(lambda: not (traces_in(tmp_path) or stored()))
    assert not traces_in(tmp_path)
    assert other.forget("user_id", "secret-name") == 0 and other.label(2, True)
    other.rollback(other.snapshots[0])
    other.close()
    assert not traces_in(tmp_path)


@pytest.mark.parametrize("whole_key", [False, True])
def test_forget_leaves_no_trace_in_a_folder_of_keys(tmp_path, whole_key):
    keyed = KeyedService(tmp_path, RBSRISEA(seed=1))
    visit(keyed, 0, "shop")
    keyed.save()
    shutil.copy(keyed.path("shop"), draft_of(keyed.path("shop")))
    visit(keyed, 400, "shop")
    keyed.predict("other", {"a": 1}, 1)
    assert len(traces_in(tmp_path)) >= 3
    if whole_key:
        keyed.forget("shop")
    else:
        with keyed.use("shop") as service:
            service.forget("user_id", "secret-name")
    assert not traces_in(tmp_path) and keyed.label("other", 1, True)

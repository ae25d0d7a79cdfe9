"""Locks, timers, snapshots, rollback and erasure."""

import contextlib
import functools
import glob
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import envelopes
import numpy as np
import pytest

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea.baselines import UCB
from rbsrisea.checkpoint import CheckpointError, envelope
from rbsrisea.serving import KeyedService, Service

TIMING = {"time": "at", "default_label": False, "default_after": "4h"}
LEARN = ["-m", "rbsrisea.cli", "learn", "rows.csv", "--target", "y", "-c"]
alone = functools.partial(Service.open, log=None)
either = pytest.mark.parametrize("log", [None, "sqlite"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("a,y\n1,yes\n2,no\n")


@contextlib.contextmanager
def owner(code):
    """Another process, which is killed at the end."""
    code = f"from rbsrisea.serving import *; it = {code}; print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        assert process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


def learn_command(path):
    return subprocess.run([sys.executable, *LEARN, path], capture_output=True, text=True)


@either
def test_a_writer_that_shares_no_log_is_refused_until_the_owner_dies(log):
    with owner(f"Service.open('model', log={log!r}, keep=0); it.save()"):
        writers = [alone, Service().save, lambda path: checkpoint.save(RBSRISEA(), path)]
        for write in writers + [Service.open] * (log is None):
            with pytest.raises(CheckpointError, match="another process"):
                write("model")
        assert checkpoint.load("model").health()["n_learned"] == 0
    with alone("model", keep=0) as service:
        service.save()
    assert not glob.glob("**/.rbsrisea*", recursive=True) and not glob.glob("*.sqlite*")


@either
def test_closing_saves_what_changed_and_only_that(log):
    with Service.open("model", log=log) as service:
        service.learn({"a": 1}, True)
    with pytest.raises(KeyboardInterrupt), Service.open("model", log=log) as service:
        service.predict({"a": 2}, "waits")
        raise KeyboardInterrupt
    saved = os.stat("model")
    with Service.open("model", log=log) as service:
        health = service.health()
    assert (health["n_learned"], health["n_waiting"]) == (1, 1)
    assert (os.stat("model").st_ino, os.stat("model").st_mtime) == (saved.st_ino, saved.st_mtime)


def test_a_folder_has_one_owner():
    with KeyedService("models") as keyed:
        path = keyed.path("a")
    with owner("KeyedService('models')"):
        for write in (
            lambda: KeyedService("models"),
            lambda: keyed.learn("a", {"x": 1}, 1),
            lambda: Service().save(path),
        ):
            with pytest.raises(CheckpointError, match="another process"):
                write()
    keyed.learn("a", {"x": 1}, 1)


def test_the_learn_command_respects_a_live_service():
    service = Service()
    service.save("model")
    refused = learn_command("model")
    assert refused.returncode and "another process" in refused.stderr
    service.close()
    assert learn_command("model").returncode == 0
    with pytest.raises(CheckpointError, match="has been written since"):
        service.save("model")
    assert checkpoint.load("model").health()["n_learned"] == 2


def test_one_process_may_reopen_a_file_but_not_save_over_newer_rows():
    old = alone("model")
    old.save()
    new = alone("model")
    new.learn({"a": 1}, True)
    new.save()
    with pytest.raises(CheckpointError, match="has been written since"):
        old.save()
    old.save("elsewhere")


def test_a_key_that_fails_to_save_loses_no_other():
    keyed = KeyedService("models")
    for key in "abc":
        keyed.learn(key, {"x": 1}, True)
    keyed.path("a").mkdir()
    with pytest.raises(CheckpointError, match=r"weren't saved: \['a'\]"):
        keyed.save()
    assert [checkpoint.load(keyed.path(key)).health()["n_learned"] for key in "bc"] == [1, 1]
    keyed.path("a").rmdir()
    keyed.save()
    assert checkpoint.load(keyed.path("a")).health()["n_learned"] == 1


def test_requests_are_answered_while_a_save_encodes_and_writes(monkeypatch):
    def seal(*parts):
        worker = threading.Thread(target=service.predict, args=({"a": 2}, "during"))
        worker.start()
        worker.join(30)
        assert not worker.is_alive()
        return original(*parts)

    service, original = Service(), envelope.write
    service.predict({"a": 1}, "before")
    monkeypatch.setattr(envelope, "write", seal)
    service.save("model")
    saved = checkpoint.load("model")
    assert saved.label("before", True) and not saved.label("during", True)


@either
def test_a_timer_saves_changes_outlives_a_failure_and_keeps_the_last_few(
    monkeypatch, caplog, wait_for, log
):
    def n_saved(path):
        return checkpoint.load(path).health()["n_learned"]

    with Service.open("model", log=log, save_every=0.01, keep=3) as service:
        if log is None:
            with pytest.raises(CheckpointError, match="close it first"):
                alone("model", save_every=1)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", None)
            service.learn({"a": 1}, True)
            wait_for(lambda: "a timed save failed" in caplog.text)
        for _ in range(4):
            service.learn({"a": 1}, True)
            wait_for(lambda: any(path.stem.endswith(service.version) for path in service.snapshots))
        time.sleep(0.05)  # nothing has changed, so no snapshot is pushed out
        service.learn({"a": 1}, True)
    assert [*map(n_saved, [*service.snapshots, "model"])] == [4, 5, 6, 6]
    with KeyedService("models", save_every=0.01) as keyed:
        keyed.learn("a", {"x": 1}, True)
        wait_for(keyed.path("a").exists)


@either
@pytest.mark.parametrize("kind", [RBSRISEA, UCB])
def test_a_rollback_restores_the_model_and_keeps_the_waiting_rows(rows, kind, log):
    service = Service.open("model", model := kind(seed=1), log=log, keep=2)
    X = [x for x, _ in rows[:100]]
    service.learn_many(*zip(*rows[:900], strict=True))
    service.predict(X[0], "old")
    service.save()
    good = model.predict_proba_many(X, calibrated=True)
    for at, (x, y) in enumerate(rows[:900]):  # a broken job, with a new class and new features
        service.learn(x | {"extra": f"v{at % 5}", "user_id": f"u{at}"}, 2 if at % 9 == 0 else not y)
    for at, (x, _) in enumerate(rows[:400]):
        service.predict(x | {"extra": "v1", "user_id": f"u{at}"}, at)
    assert np.abs(model.predict_proba_many(X, calibrated=True)[:, 1] - good[:, 1]).mean() > 0.3
    service.rollback(service.snapshots[-1])
    assert model.predict_proba_many(X, calibrated=True)[:, :2] == pytest.approx(good, abs=0.02)
    assert (service.health()["n_learned"], service.health()["n_waiting"]) == (900, 401)
    service.save()
    service = Service.open("model", log=log)
    assert service.label("old", rows[0][1]) and all(
        service.label(at, rows[at][1]) for at in range(400)
    )
    right = [service.predict(x).label == y for x, y in rows[400:900]]
    assert service.health()["n_learned"] == 1_301 and np.mean(right) > 0.85
    service.predict(X[0], "new")
    assert service.label("new", 2) and len(service.predict(X[0]).proba) == 3


def test_a_rollback_drops_later_labels_and_keeps_the_budget_that_is_spent(events):
    model = RBSRISEA(threshold="5/day", positive=True, seed=1)
    service = Service.open("model", model, keep=1, **TIMING)
    service.replay(events[:1_000], "fraud", label_time="known", id="id")
    service.save()
    service.replay(events[1_000:2_800], "fraud", label_time="known", id="id")
    before, spent = service.health(), model._ensemble.state.alerts.spent
    service.rollback(service.snapshots[0])
    after = service.health()
    assert (after["n_waiting"], after["n_held"]) == (before["n_waiting"] + before["n_held"], 0)
    assert before["n_held"] > 0 and model._ensemble.state.alerts.spent == spent > 0
    assert not service.label(2_000, True)  # which the restored model never learned
    service.replay(events[2_800:], "fraud", label_time="known", id="id")
    assert service.health()["class_shares"][True] == pytest.approx(
        events.fraud.count() / 3_000, abs=0.02
    )


def test_a_rollback_refuses_another_models_checkpoint():
    ours, theirs = Service(), Service()
    ours.learn({"a": 1}, True)
    theirs.learn({"b": 1}, True)
    theirs.save("theirs")
    with pytest.raises(ValueError, match="no earlier state"):
        ours.rollback("theirs")


def test_what_is_forgotten_is_in_no_checkpoint_and_no_rollback_brings_it_back(events):
    def traces(path):
        body = b"".join(map(bytes, envelopes.unseal(path.read_bytes())[1:]))
        body += str(envelopes.unseal(path.read_bytes())[0]).encode()
        marks = [b"secret-name", b"secret-order", amount.tobytes()]
        marks += [digest.tobytes(), np.int64(digest).tobytes()]
        return [mark in body for mark in marks]

    events, amount = events.astype({"id": str}), np.float64(0.123456789)
    own = events.user_id == "u7x"
    events.loc[own, ["user_id", "amount"]] = "secret-name", amount
    events.loc[own, "id"] = "secret-order-" + events.id[own]
    service = Service.open("model", RBSRISEA(seed=1), keep=2, **TIMING)
    for part in (events[:1_500], events[1_500:]):
        service.replay(part, "fraud", label_time="known", id="id")
        service.save()
    service.save("backup")
    first, schema = service.snapshots[-1], service._loop.schema
    schema.read({"user_id": "secret-name"})
    digest = schema.last_row().values[-1]  # by which its rows and its history are found
    assert traces(first)[1:] == [False] + [True] * 3  # ids are stored as hashes
    assert service.forget("user_id", "secret-name") >= own.sum()
    assert not any(service.label(id, False) for id in events.id[own])
    assert service.label(events.id[~own].iloc[-1], True)
    for path in [Path("model"), *service.snapshots]:
        assert not any(traces(path))
    with pytest.raises(ValueError, match="forget has erased"):
        service.rollback("backup")
    service.rollback(first)
    assert service.forget("user_id", "secret-name") == 0
    service.save()
    assert not any(traces(Path("model")))

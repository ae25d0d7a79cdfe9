"""Replicas in one process, on both logs."""

import copy
import os
import pickle
import shutil
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from river.naive_bayes import GaussianNB
from scipy import sparse

from rbsrisea import RBSRISEA, checkpoint, load, save
from rbsrisea.baselines import UCB
from rbsrisea.checkpoint import CheckpointError
from rbsrisea.serving import LogError, Service, archive, logged, state
from rbsrisea.serving import replica as replicas
from rbsrisea.serving.key import Key

TIMING = {"time": "at", "default_label": False, "default_after": "4h"}
COUNTS = ("n_seen", "n_learned", "n_waiting", "n_held", "n_events", "answers", "scores")


def counts(service):
    health = service.health()
    return {key: health[key] for key in COUNTS}


def live(services, rows, first=0):
    """Each call goes to the next service. Labels come 20 rows late."""
    answers = []
    for at, (x, _) in enumerate(rows, first):
        answers.append(services[at % len(services)].predict(x, at))
        if at - first >= 20:
            services[at // 3 % len(services)].label(at - 20, rows[at - first - 20][1])
    return answers


@pytest.mark.parametrize("kind", [RBSRISEA, UCB])
def test_replicas_answer_as_one_service_and_announce_each_drift_once(replica, rows, kind):
    told, told_alone = [], []
    alone = Service(kind(seed=1), on_drift=told_alone.append)
    services = [replica(kind(seed=1), on_drift=told.append) for _ in range(2)]
    assert live(services, rows[:1_100]) == live([alone], rows[:1_100])
    services[0].save()
    services.append(replica(on_drift=told.append))
    assert live(services, rows[1_100:2_400], 1_100) == live([alone], rows[1_100:2_400], 1_100)
    assert told == told_alone and (len(told) > 1 or kind is UCB)
    assert [*map(counts, services)] == [counts(alone)] * 3
    assert len({each.version for each in services}) == 1


def test_a_model_without_a_seed_and_the_machines_clock_are_the_same_for_all(replica, rows):
    first = replica(RBSRISEA(), default_label=False, default_after="0.05s")
    for at, (x, y) in enumerate(rows[:600]):
        first.predict(x, at)
        if y:
            first.label(at, y)
        time.sleep(0.06 * (at % 200 == 0))
    late = replica(RBSRISEA())
    assert counts(late) == counts(first) and late.health()["n_defaulted"] > 0
    assert late.explain(rows[-1][0]) == first.explain(rows[-1][0])


def test_a_budget_holds_across_replicas_and_threads(replica, events):
    model = RBSRISEA(threshold="10/day", positive=True, seed=1)
    services = [replica(model, **TIMING), replica(), replica()]
    services[0].replay(events[:1_440], "fraud", label_time="known", id="id")
    day = events[1_440:2_880].drop(columns=["id", "fraud", "known"]).to_dict("records")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda at: services[at % 3].predict(day[at]), range(len(day))))
    assert 5 <= sum(answer.label for answer in answers) <= 10
    assert len({answer.version for answer in answers}) == len(day)


@pytest.mark.parametrize("is_large", [False, True])
def test_tables_of_any_kind_reach_every_replica(replica, events, is_large, monkeypatch):
    polars = pytest.importorskip("polars")
    monkeypatch.setattr(logged, "MAX_CELLS", 10 if is_large else logged.MAX_CELLS)
    first, second = replica(RBSRISEA(seed=1), **TIMING), replica()
    events = events.assign(shop=(events.id % 7).astype("category"), count=events.id % 5)
    events["local"] = events["at"].dt.tz_localize("Asia/Kolkata")
    X, y = events.drop(columns=["id", "fraud", "known"]), events.fraud.notna()

    def use(one, other):
        one.replay(events[:1_500], "fraud", label_time="known", id="id")
        other.learn_many(X[1_500:1_800], y[1_500:1_800], w=np.arange(300) % 3 + 1)
        one.learn_many(
            polars.from_pandas(X[1_800:2_000].drop(columns="shop")), y[1_800:2_000].values
        )
        other.advance(events["at"][2_100])
        return other.predict_many(X[2_100:2_200]), one.label(1_499, True), counts(one)

    alone = Service(RBSRISEA(seed=1), **TIMING)
    assert use(first, second) == use(alone, alone)


def test_sparse_tables_reach_every_replica(replica):
    X = sparse.random_array((600, 5), density=0.5, format="csr", rng=0)
    y, frame = X.toarray()[:, 0] > 0.6, pd.DataFrame.sparse.from_spmatrix(X).fillna(0)

    def use(one, other):
        one.learn_many(X.toarray()[:200], y[:200])
        one.learn_many(X[200:400], y[200:400])
        one.learn_many(frame[400:].astype(pd.SparseDtype(float, 0)), y[400:])
        return other.predict_many(X[:20])

    alone = Service(RBSRISEA(seed=1))
    assert use(replica(RBSRISEA(seed=1)), replica()) == use(alone, alone)


def test_a_bad_call_fails_for_its_caller_and_stops_nobody(replica):
    first, second = replica(RBSRISEA(classes=[0, 1])), replica()
    first.learn({"a": 1}, 1)
    for bad in [({"a": [1]}, 1), ({"a": object()}, 1), ({"a": 1}, 2), ({"a": 1e200}, 1)]:
        with pytest.raises(ValueError):
            first.learn(*bad)
    with pytest.raises(TypeError, match="must be a dict"):
        first.predict([1])
    second.learn({"a": 2}, 0)
    assert [each.health()["n_learned"] for each in (first, second, replica())] == [2, 2, 2]


def test_a_call_that_is_interrupted_is_made_good(replica, monkeypatch):
    def interrupted(service, *arguments):
        raise KeyboardInterrupt

    service = replica()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), service._upkeep:
        patch.setitem(state.CALLS, "learn", interrupted)
        try:
            service.learn({"a": 1}, True)
        finally:
            patch.undo()
    assert service.health()["n_learned"] == replica().health()["n_learned"] == 1


def test_a_signals_handler_may_close_the_service_in_the_middle_of_a_call(replica, monkeypatch):
    def signalled(inner, *arguments):
        monkeypatch.undo()
        inner.learn(*arguments)
        service.close()
        raise SystemExit

    service = replica()
    service._timer.stop()  # or its thread could take the call for another replica's
    monkeypatch.setitem(state.CALLS, "learn", signalled)
    with pytest.raises(SystemExit):
        service.learn({"a": 1}, True)
    assert load(service._archive.home).health()["n_learned"] == 1


def test_a_river_model_is_shared_too(replica, rows):
    services = [replica(GaussianNB(), trusted=True) for _ in range(2)]
    assert live(services, rows[:200]) == live([Service(GaussianNB())], rows[:200])


def test_settings_reach_every_replica_without_a_new_state(replica, rows):
    first = replica(RBSRISEA(threshold="1%", seed=1))
    first.learn_many(*zip(*rows[:1_900], strict=True))
    second = replica(RBSRISEA(threshold="5%", seed=1), max_waiting=7)
    assert first.health()["threshold"] == "5%" and first._settings.max_waiting == 7
    with first.hold() as model:
        model.threshold = "20%"
        model.name_concept(model.concept, "winter")
        model.pin_concept(0)
        second.predict(rows[0][0], "meanwhile")
    version = second.version
    with second.hold() as model:
        assert model.threshold == "20%" and model.global_pool[0].pinned
        model.importances()
    assert second.health()["concept_name"] == "winter" and second.version == version
    assert not [name for name in first._log.shelf.names() if name.endswith(".state")]
    assert first.explain(rows[1][0]) == second.explain(rows[1][0])
    with pytest.raises(ValueError, match="memory"):
        replica(RBSRISEA(memory=5, seed=1))


def test_any_other_change_by_hand_reaches_them_too_unless_it_fails(replica, rows):
    first, second = replica(RBSRISEA(seed=1)), replica()
    with first.hold() as model:
        model.learn_many(*zip(*rows[:500], strict=True))
        second.learn(*rows[500])
    with pytest.raises(ZeroDivisionError), second.hold() as model:
        model.learn_one(*rows[501])
        model.threshold = 1 / 0
    services = first, second, replica()
    assert [each.health()["n_learned"] for each in services] == [501] * 3
    assert len({str(each.explain(rows[0][0])) for each in services}) == 1


def test_no_request_fails_or_is_lost_while_operators_work(replica, rows):
    services = [replica(RBSRISEA(seed=1), keep=1), *(replica(keep=1) for _ in range(3))]
    services[0].learn({"a": 0.5, "user_id": "u"}, True)

    def serve(n):
        for at in range(n, 1_500, 3):
            assert services[n].predict(rows[at][0], at).version
            assert services[(n + 1) % 3].label(at, rows[at][1])

    with ThreadPoolExecutor(3) as pool:
        workers, n_rounds = [pool.submit(serve, n) for n in range(3)], 0
        while n_rounds < 50 and not all(each.done() for each in workers):
            operator, n_rounds = services[n_rounds % 4], n_rounds + 1
            operator.forget("user_id", "nobody")
            version = operator.version
            operator.rollback(since=version, until=version)
            with operator.hold() as model:
                model.threshold = f"{n_rounds}%"
            with operator.hold() as model:
                model.learn_one(*rows[n_rounds])
    assert [each.result() for each in workers] == [None] * 3
    assert [*map(counts, services)] == [counts(replica())] * 4
    assert counts(services[0])["n_learned"] == 1 + 1_500 + n_rounds
    assert len({str(each.explain(rows[-1][0])) for each in services}) == 1


def test_an_idle_replica_follows_and_one_left_behind_loads_a_snapshot(replica, rows, wait_for):
    busy, idle = replica(RBSRISEA(seed=1), keep=1), replica()
    live([busy], rows[:100])
    wait_for(lambda: idle._state.position == busy._state.position)
    with idle._upkeep:  # as if its process were stopped
        before = idle._state
        for first in (100, 200, 300):
            live([busy], rows[first : first + 100], first)
            busy.save()
        assert idle.label(399, True) and idle._state is not before
    assert counts(idle) == counts(busy)


def test_the_log_stays_bounded_by_itself(replica, rows, monkeypatch, wait_for):
    monkeypatch.setattr(replicas, "SAVE_BYTES", 10_000)
    monkeypatch.setattr(archive, "MAX_LOG_BYTES", 50_000)
    service = replica(RBSRISEA(seed=1))
    for first in range(0, 4_000, 200):
        live([service], rows[first : first + 200], first)
        wait_for(lambda: not service._is_due())
    with service._upkeep:
        assert service._log.size() < 200_000 and len(service.snapshots) <= 4
    assert counts(replica()) == counts(service)


def test_a_copy_is_a_service_in_memory(replica, rows, tmp_path):
    service = replica(RBSRISEA(seed=1))
    live([service], rows[:200])
    service.save(tmp_path / "backup")
    copies = [
        load(tmp_path / "backup"),
        copy.deepcopy(service),
        pickle.loads(pickle.dumps(service)),
    ]
    assert [(type(each), counts(each)) for each in copies] == [(Service, counts(service))] * 3
    service.close()
    assert counts(load(service._archive.home)) == counts(service)


@pytest.mark.parametrize("kind", [replicas.Replica, Key])
def test_no_method_of_a_service_gets_round_the_log(kind):
    inherited = {name for name in vars(Service) if getattr(kind, name) is getattr(Service, name)}
    reading = {"version", "snapshots", "reproduce"} if kind is Key else set()
    assert {name for name in inherited if not name.startswith("_")} == reading


def test_only_the_owner_can_read_the_files(tmp_path):
    with Service.open(tmp_path / "model") as service:
        service.predict({"a": 1}, 1)
        files = [each for each in tmp_path.rglob("*") if each.is_file() and each.stat().st_size]
        assert len(files) == 5
        assert os.name != "posix" or {stat.S_IMODE(each.stat().st_mode) for each in files} == {
            0o600
        }


class TestTheCheckpointBesideTheLog:
    @pytest.fixture
    def path(self, tmp_path, rows):
        with Service.open(tmp_path / "model", RBSRISEA(seed=1)) as service:
            service.learn_many(*zip(*rows[:100], strict=True))
        return tmp_path / "model"

    def test_deleting_it_starts_afresh(self, path):
        path.unlink()
        with Service.open(path, UCB()) as service:
            assert (service.health()["model"], service.health()["n_learned"]) == ("UCB", 0)

    def test_a_backup_that_is_put_back_is_served(self, path, rows):
        shutil.copy(path, f"{path}.backup")
        with Service.open(path) as service:
            service.learn(*rows[0])
        shutil.copy(f"{path}.backup", path)
        assert Service.open(path).health()["n_learned"] == 100

    def test_one_that_is_trained_after_a_kill_gets_the_unsaved_calls(self, path, rows):
        killed = Service.open(path)
        killed.learn(*rows[0])
        killed._stop()
        (trained := load(path)).learn_many(*zip(*rows[:10], strict=True))
        save(trained, path)
        assert [Service.open(path).health()["n_learned"] for _ in range(2)] == [111, 111]

    def test_one_that_is_replaced_under_a_service_is_not_saved_over(self, path, rows):
        old = Service.open(path)
        old.learn(*rows[0])
        path.write_bytes(checkpoint.dumps(UCB()))
        with pytest.raises(CheckpointError, match="has been written since"):
            old.save()
        assert Service.open(path).health()["model"] == old.health()["model"] == "UCB"

    @pytest.mark.parametrize("lost", ["model.snapshots", "model.sqlite"])
    def test_it_is_enough_without_the_other_files(self, path, lost):
        (path.parent / lost).rename(path.parent / "elsewhere")
        assert Service.open(path).health()["n_learned"] == 100

    def test_turning_the_log_off_keeps_its_calls(self, path, rows):
        killed = Service.open(path)
        killed.learn(*rows[0])
        with pytest.raises(CheckpointError, match="another process"):
            Service.open(path, log=None)
        killed._stop()
        assert Service.open(path, log=None).health()["n_learned"] == 101
        assert not list(path.parent.glob("*.sqlite*"))


def test_a_place_that_cannot_hold_a_log_is_refused_at_once(tmp_path):
    with pytest.raises(OSError, match="absent"):
        Service.open(tmp_path / "absent" / "model")
    with pytest.raises(ValueError, match="log must be"):
        Service.open(tmp_path / "model", log="postgres://user:secret@host")


@pytest.mark.parametrize("log", ["redis"], indirect=True)
class TestRedis:
    def test_an_outage_refuses_labels_and_shares_the_budget(
        self, replica, redis_server, events, wait_for
    ):
        model = RBSRISEA(threshold="12/day", positive=True, seed=1)
        services = [replica(model, **TIMING), replica(), replica()]
        services[0].replay(events[:1_440], "fraud", label_time="known", id="id")
        for each in services:
            each._tend()
        redis_server.kill()
        X = [{"at": at, "amount": 0.999, "user_id": "u7x"} for at in events["at"][2_790:2_880]]
        answers, x = [services[at % 3].predict(x, f"new-{at}") for at, x in enumerate(X)], X[-1]
        assert [sum(each.label for each in answers[n::3]) for n in range(3)] == [4, 4, 4]
        assert {each.version for each in answers} == {None} and services[0].explain(x).top()
        with pytest.raises(LogError):
            services[0].label("new-0", True)
        health = services[0].health()
        assert not health["log"]["available"] and "labels are refused" in health["warnings"][-1]
        redis_server.start()
        wait_for(lambda: all(each.health()["log"]["available"] for each in services))
        assert all(services[0].label(f"new-{at}", True) for at in range(90))
        assert not services[1].predict(x).label and services[2].health()["log"]["available"]
        assert replica().health()["n_seen"] == 1_440 + 91

    def test_a_server_that_hangs_is_not_asked_at_each_call(
        self, replica, redis_server, monkeypatch, wait_for
    ):
        monkeypatch.setattr("rbsrisea.serving.log.redis.TIMEOUT", 0.5)
        service, attempts = replica(), []
        service.learn({"a": 1}, True)
        append = service._log.append
        service._log.append = lambda *arguments: attempts.append(1) or append(*arguments)
        redis_server.process.send_signal(signal.SIGSTOP)
        assert all(service.predict({"a": 1}, id).label for id in range(50)) and len(attempts) <= 1
        redis_server.process.send_signal(signal.SIGCONT)
        wait_for(lambda: service.health()["log"]["available"])
        assert all(service.label(id, True) for id in range(50))
        assert service.health()["n_seen"] == 51

    def test_replicas_fill_a_server_that_has_lost_all(self, replica, redis_server, rows, wait_for):
        services = [replica(RBSRISEA(seed=1)), replica()]
        live(services, rows[:300])
        before = [*map(counts, services)]
        redis_server.kill()
        redis_server.start(empty=True)
        wait_for(lambda: all(each.health()["log"]["available"] for each in services))
        assert [*map(counts, services)] == before == [counts(replica())] * 2
        assert services[0].label(299, True) and not services[1].label(299, True)

    def test_a_replica_that_is_ahead_of_a_failover_joins_the_others(self, replica, redis_server):
        ahead, other = replica(), replica()
        with ahead._upkeep, other._upkeep:
            key = ahead._log.key("entries")
            earlier = redis_server.client.dump(key)
            ahead.learn({"a": 1}, "lost")
            redis_server.client.restore(key, 0, earlier, replace=True)
            other.learn({"a": 1}, "kept")
            assert ahead.predict({"a": 1}).proba == {"kept": 1}

    def test_moving_to_redis_after_a_kill_keeps_the_calls(self, log, tmp_path):
        killed = Service.open(tmp_path / "model")
        killed.learn({"a": 1}, True)
        killed._stop()
        with Service.open(tmp_path / "model", log=log) as service:
            assert service.health()["n_learned"] == 1 and not list(tmp_path.glob("*.sqlite"))

    def test_a_name_in_the_url_makes_another_log(self, replica, log, tmp_path):
        replica().learn({"a": 1}, True)
        with Service.open(tmp_path / "other", log=f"{log}#other") as other:
            assert other.health()["n_learned"] == 0

    def test_a_server_that_would_lose_calls_is_named(self, replica, redis_server):
        service = replica()
        assert not any("Redis" in each for each in service.health()["warnings"])
        redis_server.client.config_set("appendonly", "no")
        assert "append-only" in service.health()["warnings"][-1]

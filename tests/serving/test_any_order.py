"""Whatever a service is asked, in whatever order, each label finds its own row."""

import contextlib
import copy

import numpy as np
import pytest

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea._loop import slots
from rbsrisea.serving import Service

ACTIONS = {"predict": 60, "label": 50, "learn": 5, "replay": 2, "advance": 2}
ACTIONS |= {"save": 0.4, "rollback": 0.4, "forget": 0.4, "restart": 0.3}


def check(service, sent):
    loop, rows = service._loop, service._loop.queue.store
    table, health = rows.slots.table(), service.health()
    states = table["state"]
    assert health["n_waiting"] == np.isin(states, [slots.WAITING, slots.OVERDUE]).sum() <= 60
    assert health["n_held"] == (states == slots.HELD).sum()
    held = {id: slot for id in sent if (slot := loop.slot_of(id))}
    assert len(held) == ((table["key"] != 0) & (table["list"] <= slots.CLOSED)).sum()
    cells = rows.read(np.array(list(held.values()), np.int64))
    column = loop.schema.columns["a", None]
    assert cells.values[cells.columns == column].tolist() == [sent[id] for id in held]


@pytest.mark.parametrize("seed", range(6))
def test_the_store_stays_whole(seed, tmp_path):
    rng, now, sent = np.random.default_rng(seed), 0.0, {}
    timing = [{"time": "at", "default_label": 0, "default_after": 80}, {"time": "at"}, {}][seed % 3]
    model = RBSRISEA(chunk_size=20, threshold="10%", positive=1, seed=seed)
    service = Service.open(tmp_path / "model", model, keep=3, max_waiting=60, **timing)

    def row():
        extra = {f"f{rng.integers(1 + step // 300)}": 1.5}
        return {"at": now, "a": rng.random(), "user_id": f"u{rng.integers(50)}"} | extra

    def label():
        return int(rng.integers(2 + step // 1_000)) * (rng.random() < 0.4)

    weights, step = np.array(list(ACTIONS.values())), 0
    service.learn(row(), 0)
    service.learn(row(), 1)  # with one class alone it may give no answer
    for step, action in enumerate(rng.choice(list(ACTIONS), 3_000, p=weights / weights.sum())):
        now += rng.exponential()
        id = int(step // 3 - rng.integers(40))
        if action == "predict":
            proba = service.predict(x := row(), id).proba
            assert sum(proba.values()) == pytest.approx(1)
            sent[id] = x["a"]
        elif action == "label":
            service.label(id, label())
        elif action == "learn":
            service.learn(row(), label())
        elif action == "replay":
            X, ids = [row() for _ in range(30)], range(id, id + 30) if step % 2 else None
            times = now + rng.exponential(50, 30) if timing else None
            service.replay(X, [label() for _ in X], label_time=times, id=ids)
            sent |= {id: x["a"] for id, x in zip(ids or (), X, strict=False)}
        elif action == "advance":
            service.advance(now if timing else None)
        elif action == "forget":
            service.forget("user_id", f"u{rng.integers(50)}")
        elif action == "rollback" and service.snapshots[1:]:  # the first may have no answers yet
            service.rollback(service.snapshots[rng.integers(1, len(service.snapshots))])
        else:
            service.save()
            service = Service.open(tmp_path / "model", keep=3) if action == "restart" else service
        if action not in ("predict", "label") or step % 20 == 0:
            check(service, sent)
    check(checkpoint.loads(checkpoint.dumps(service)), sent)


@pytest.mark.parametrize("seed", range(4))
def test_replicas_stay_alike_whoever_reads_saves_or_restarts(seed, tmp_path):
    rng, now, recent = np.random.default_rng(seed), 0.0, [{"at": 0.0, "a": 0.5, "user_id": "u0"}]
    timing = [{"time": "at", "default_label": 0, "default_after": 80}, {}][seed % 2]
    model = RBSRISEA(chunk_size=20, threshold="10%", positive=1)
    path = tmp_path / "model"
    services = [Service.open(path, model, max_waiting=60, **timing), Service.open(path)]
    services[0].learn_many(recent * 2, [0, 1])
    actions = ACTIONS | {"explain": 10, "health": 2, "hold": 0.5, "undo": 0.2, "restart": 1}
    weights, since = np.array(list(actions.values())), services[0].version
    for step, action in enumerate(rng.choice(list(actions), 1_500, p=weights / weights.sum())):
        service, now = services[at := rng.integers(2)], now + rng.exponential()
        x = {"at": now, "a": rng.random(), "user_id": f"u{rng.integers(50)}"}
        id, y = int(step // 3 - rng.integers(-3, 40)), int(rng.random() < 0.3)
        if action == "predict":
            service.predict(x, id if step % 4 else None)
            recent.append(x)
        elif action == "label":
            service.label(id, y if step % 20 else None)
        elif action == "learn":
            service.learn(recent[-1 - step % 3 % len(recent)], y)
        elif action == "replay":
            service.replay([x] * 5, [y] * 5, label_time=now + np.arange(5) * 9 if timing else None)
        elif action == "advance":
            service.advance(now if timing else None)
        elif action == "explain":
            with contextlib.suppress(ValueError):  # a rollback may leave fewer than two classes
                service.explain(recent[-1] if step % 2 else x | {"a": "odd", "new": 1})
        elif action == "hold":
            with service.hold() as model:
                model.threshold = f"{1 + step % 20}%" if step % 2 else model.threshold
        elif action == "undo":
            service.rollback(since=since)
        elif action == "restart":
            service._stop()
            services[at] = Service.open(path)
        elif action in ("health", "save"):
            getattr(service, action)()
        else:
            if action == "forget":
                service.forget("user_id", x["user_id"])
            else:
                service.rollback(service.snapshots[-1])
            since = service.version
        if step % 50 == 0:
            one, other = (copy.deepcopy(each) for each in services)
            assert one.predict(x) == other.predict(x)
    one, other = (each.health() for each in services)
    assert {key for key in one if one[key] != other[key]} <= {"memory_bytes", "log"}

"""Whatever a service is asked, in whatever order, each label finds its own row."""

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
        elif action == "rollback" and service.snapshots:
            service.rollback(service.snapshots[rng.integers(len(service.snapshots))])
        else:
            service.save()
            service = Service.open(tmp_path / "model", keep=3) if action == "restart" else service
        if action not in ("predict", "label") or step % 20 == 0:
            check(service, sent)
    check(checkpoint.loads(checkpoint.dumps(service)), sent)

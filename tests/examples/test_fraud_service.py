"""The FastAPI example, served by uvicorn on loopback."""

import contextlib
import datetime as dt
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from rbsrisea import RBSRISEA, save
from rbsrisea.serving import Service

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
pytest.importorskip("prometheus_client")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="hands a socket to a child process")
EXAMPLES = Path(__file__).parents[2] / "examples"


@contextlib.contextmanager
def server(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        fd, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--app-dir", EXAMPLES, "--fd", str(fd), "--no-access-log"]
        command = [sys.executable, "-m", "uvicorn", "fraud_service:app", *options]
        env = os.environ | {"CHECKPOINT": "fraud.ckpt"}
        process = subprocess.Popen(command, cwd=folder, pass_fds=[fd], env=env)
    try:
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
            client.process = process
            yield client
    finally:
        process.terminate()
        process.wait(60)


def payments(n_rows):
    """Twenty minutes apart, so that a week holds 504."""
    rng, start = np.random.default_rng(0), dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    for at, (amount, risk, luck) in enumerate(rng.random((n_rows, 3)).tolist()):
        x = {"amount": amount, "risk": risk, "country": "NL" if risk > 0.5 else None}
        yield x | {"time": start + dt.timedelta(minutes=20 * at)}, luck < amount**20


def send(client, id, x):
    features = {name: value for name, value in x.items() if name != "time"}
    body = {"id": str(id), "time": x["time"].isoformat(), "features": features}
    return client.post("/predict", json=body)


def report(client, id):
    return client.post("/label", json={"id": str(id), "fraud": True}).status_code


def new_service():
    model = RBSRISEA(threshold="10/day", positive=True, classes=[False, True], seed=1)
    return Service(model, time="time", default_label=False, default_after="7d")


def test_a_restart_changes_no_answer(tmp_path):
    rows, twin = list(payments(900)), new_service()
    for session in (range(633), range(633, 900)):
        with server(tmp_path) as client:
            for at in session:
                reply = send(client, at, rows[at][0]).json()
                label, proba = twin.predict(rows[at][0], at)
                assert (reply["alert"], reply["probability"]) == (label is True, proba.get(True))
                if (due := at - 25) >= 0 and rows[due][1]:
                    assert report(client, due) == 204 and twin.label(due, True)
            health = client.get("/health").json()
    assert health["n_defaulted"] == sum(not y for _, y in rows[: 900 - 504])
    assert (health["threshold"], health["scores"]) == ("10/day", twin.health()["scores"])


def test_a_kill_under_load_loses_nothing(tmp_path):
    rows, service, path = list(payments(9_000)), new_service(), tmp_path / "fraud.ckpt"
    service.replay(*zip(*rows[:3_000], strict=True))
    service.save(path)
    service.close()

    def work(client, ids):
        with contextlib.suppress(httpx.TransportError):
            for at in ids:
                replies[at] = send(client, at, rows[at][0]).raise_for_status().json()
                if at % 50 == 0:
                    client.get("/metrics").raise_for_status()

    replies = {}
    with server(tmp_path) as client, server(tmp_path) as second, ThreadPoolExecutor(8) as pool:
        both = [client, second] * 4
        assert all(each.get("/ready").is_success for each in both)
        workers = [pool.submit(work, both[n], range(3_000 + n, 9_000, 8)) for n in range(8)]
        while len(replies) < 600 and not any(each.done() for each in workers):
            time.sleep(0.05)
        client.process.kill()
        second.process.kill()
    assert [worker.result() for worker in workers] == [None] * 8
    assert len({reply["version"] for reply in replies.values()}) == len(replies) >= 600
    alerts = [at for at in replies if replies[at]["alert"]]
    assert alerts
    early = [at for at in alerts if at < 3_500]  # later, it has learned that nobody reports them
    large = [str(replies[at]["reasons"]) for at in early if rows[at][0]["amount"] > 0.95]
    assert np.mean(["amount" in reasons for reasons in large]) > 0.5
    with server(tmp_path) as client:
        assert {report(client, at) for at in replies} == {204}
        assert (
            f'rbsrisea_call_seconds_count{{call="label",service=""}} {len(replies)}.0'
            in client.get("/metrics").text
        )


def test_a_bare_model_is_served_and_bad_requests_are_refused(tmp_path):
    model = RBSRISEA(threshold="1%", positive=True, seed=1)
    model.learn_many([{"amount": n % 10} for n in range(500)], [n % 10 == 9 for n in range(500)])
    save(model, tmp_path / "fraud.ckpt")
    with server(tmp_path) as client:
        reply = client.post("/predict", json={"id": "1", "features": {"amount": 9}})
        assert reply.json()["probability"] > 0.5
        assert [report(client, id) for id in (1, 1, 2)] == [204, 404, 404]
        for bad, word in [({"amount": [1]}, "'amount'"), ({"Amount": 1}, "letter case")]:
            reply = client.post("/predict", json={"id": "3", "features": bad})
            assert (reply.status_code, word in reply.json()["detail"]) == (422, True)

"""The FastAPI example, served by uvicorn on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rbsrisea import RBSRISEA, save
from rbsrisea.serving import Service

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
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
            yield client
    finally:
        process.terminate()
        process.wait(60)


def payments(n_rows):
    rng = np.random.default_rng(0)
    for amount, hour, luck in rng.random((n_rows, 3)).tolist():
        x = {"amount": amount, "hour": hour, "country": "NL" if hour > 0.5 else None}
        yield x, luck < amount**20


def test_a_restart_changes_no_answer(tmp_path):
    rows, twin = list(payments(600)), Service(RBSRISEA(threshold="1%", positive=True, seed=1))
    for session in (range(333), range(333, 600)):
        with server(tmp_path) as client:
            for at in session:
                reply = client.post("/predict", json={"id": str(at), "features": rows[at][0]})
                label, proba = twin.predict(rows[at][0], at)
                assert reply.json() == {"alert": label is True, "probability": proba.get(True)}
                if (due := at - 25) >= 0:
                    reply = client.post("/label", json={"id": str(due), "fraud": rows[due][1]})
                    assert reply.status_code == 204
                    twin.label(due, rows[due][1])
            health = client.get("/health").json()
    assert (health["n_learned"], health["n_waiting"], health["label_delay"]) == (575, 25, 25)
    assert (health["threshold"], health["scores"]) == ("1%", twin.health()["scores"])


def test_a_trained_model_alerts_near_its_rate_and_bad_requests_are_refused(tmp_path):
    rows, model = list(payments(6_000)), RBSRISEA(threshold="1%", positive=True, seed=1)
    model.learn_many(*zip(*rows[:5_000], strict=True))
    save(model, tmp_path / "fraud.ckpt")
    with server(tmp_path) as client:
        replies = [
            client.post("/predict", json={"id": "1", "features": x}) for x, _ in rows[5_000:]
        ]
        assert 4 <= sum(reply.json()["alert"] for reply in replies) <= 25  # 5% are frauds
        assert client.post("/label", json={"id": "2", "fraud": True}).status_code == 404
        reply = client.post("/predict", json={"id": "3", "features": {"amount": [1]}})
        assert (reply.status_code, "'amount'" in reply.json()["detail"]) == (422, True)

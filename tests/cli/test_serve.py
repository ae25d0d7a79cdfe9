import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rbsrisea import RBSRISEA, load, save
from rbsrisea.cli.serve import check_token

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
pytest.importorskip("prometheus_client")
SECRET = "a-long-enough-secret"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_host_but_loopback_needs_a_token(host):
    with pytest.raises(ValueError, match="set a secret in RBSRISEA_TOKEN"):
        check_token(host, None)
    with pytest.raises(ValueError, match="at least 16"):
        check_token(host, "")
    check_token(host, SECRET)
    for loopback in ("127.0.0.1", "::1", "localhost"):
        check_token(loopback, None)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while True:
        with contextlib.suppress(httpx.TransportError):
            if condition():
                return
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def server(folder, *options, **env):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "rbsrisea.cli", "serve", "model", "--port", str(port)]
    env = os.environ | {"RBSRISEA_LOG": "sqlite"} | env
    with open(folder / "stderr", "w") as stderr:
        process = subprocess.Popen([*command, *options], cwd=folder, env=env, stderr=stderr)
    limits = httpx.Limits(max_keepalive_connections=0)  # so that requests reach every worker
    url = f"http://127.0.0.1:{port}"
    try:
        with httpx.Client(base_url=url, timeout=300, trust_env=False, limits=limits) as client:
            wait_for(lambda: process.poll() is not None or client.get("/ready").is_success)
            yield client, process
    finally:
        process.terminate()
        process.wait(120)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_workers_serve_one_model_through_a_kill_and_a_restart(tmp_path):
    def started():
        return re.findall(r"Started server process \[(\d+)\]", (tmp_path / "stderr").read_text())

    def send(id):
        client.post("/predict", json={"id": id, "features": {"a": id % 10}}).raise_for_status()
        return client.post("/label", json={"id": id, "label": id % 10 == 9}).json()["status"]

    def send_until(condition):
        with ThreadPoolExecutor(4) as pool:
            while not condition():
                assert len(statuses) < 50_000
                statuses.extend(pool.map(send, range(len(statuses), len(statuses) + 8)))
                time.sleep(0.05)

    save(RBSRISEA(seed=1), tmp_path / "model")
    statuses = []
    with server(tmp_path, "--workers", "2", "--threshold", "10%") as (client, process):
        send_until(lambda: len(started()) == 2 and len(statuses) > 200)
        os.kill(int(started()[0]), signal.SIGKILL)
        send_until(lambda: len(started()) == 3)
        process.send_signal(signal.SIGHUP)
        send_until(lambda: (tmp_path / "stderr").read_text().count("Finished server") == 2)
        for _ in range(6):
            text = client.get("/metrics").text
            assert f'rbsrisea_rows_total{{service=""}} {len(statuses)}.0' in text
            assert f'seconds_count{{call="label",service=""}} {len(statuses)}.0' in text
        assert client.get("/health", headers={"host": "site.example"}).status_code == 400
    health = load(tmp_path / "model").health()
    assert (set(statuses), health["n_learned"]) == ({"taken"}, len(statuses))
    assert (process.returncode, health["threshold"]) == (0, "10%")


def test_a_new_service_takes_its_settings_and_its_token(tmp_path):
    options = ["--time", "at", "--default-label", "false", "--default-after", "1h"]
    with server(tmp_path, *options, RBSRISEA_TOKEN=SECRET) as (client, _):
        assert client.get("/health").status_code == 401
        client.headers["authorization"] = f"Bearer {SECRET}"
        for hour in range(4):
            x = {"at": f"2024-03-01T0{2 * hour}:00:00Z", "a": 1}
            reply = client.post("/predict", json={"id": hour, "features": x}).json()
        assert reply["label"] is False and client.get("/health").json()["n_defaulted"] == 3
    assert "has learned nothing yet" in (tmp_path / "stderr").read_text()


def test_a_clock_of_plain_numbers_takes_its_unit(tmp_path):
    options = ["--time", "at", "--time-unit", "h", "--default-label", "0", "--default-after", "90m"]
    with server(tmp_path, *options) as (client, _):
        for hour in range(4):
            client.post("/predict", json={"id": hour, "features": {"at": hour}}).raise_for_status()
        assert client.get("/health").json()["n_defaulted"] == 2

import shutil
import socket
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

from rbsrisea.serving import Service


@pytest.fixture(scope="session")
def rows():
    """4,000 pairs `(x, y)` of two concepts that take turns."""
    X = np.random.default_rng(0).random((4_000, 3)).tolist()
    return [(dict(zip("abc", x, strict=True)), x[n // 1_000 % 2] > 0.85) for n, x in enumerate(X)]


@pytest.fixture(scope="session")
def events():
    """3,000 payments, a minute apart. Only frauds have a label, which is up to 5 hours late."""
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(3_000), "min")
    amount, user = rng.random(3_000), rng.integers(60, size=3_000)
    fraud = (amount > 0.93) | (user == 7)
    known = (at + pd.to_timedelta(rng.integers(1, 300, 3_000), "min")).where(fraud)
    table = {
        "id": np.arange(3_000),
        "at": at,
        "amount": amount,
        "user_id": [f"u{n}x" for n in user],
    }
    return pd.DataFrame(table | {"fraud": np.where(fraud, True, None), "known": known})


def _wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


@pytest.fixture(scope="session")
def wait_for():
    return _wait_for


class RedisServer:
    """A server of the test's own, on loopback, which it may kill and start again."""

    def __init__(self, program, folder):
        self.redis, self.folder = pytest.importorskip("redis"), folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client = self.redis.Redis.from_url(self.url, protocol=2)
        options = {"bind": "127.0.0.1", "port": port, "dir": folder, "save": ""}
        options |= {"appendonly": "yes", "rdbcompression": "no", "logfile": "server.txt"}
        self.command = [program, *(str(part) for o in options for part in (f"--{o}", options[o]))]

    def start(self, empty=False):
        if empty:
            shutil.rmtree(self.folder)
            self.folder.mkdir()
        self.process = subprocess.Popen(self.command)
        _wait_for(self._is_up)

    def _is_up(self):
        assert self.process.poll() is None
        try:
            return self.client.info()["process_id"] == self.process.pid and self.client.ping()
        except self.redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def redis_server(tmp_path_factory):
    if not (program := shutil.which("redis-server") or shutil.which("valkey-server")):
        pytest.skip("needs redis-server or valkey-server")
    server = RedisServer(program, tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.kill()


@pytest.fixture(params=["sqlite", "redis"])
def log(request):
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return request.param


@pytest.fixture
def replica(log, tmp_path):
    """Opens one more replica. On Redis each has a folder of its own, as on another machine."""

    def open_one(model=None, **options):
        folder = tmp_path if log in ("sqlite", None) else tmp_path / f"machine-{len(opened)}"
        folder.mkdir(exist_ok=True)
        opened.append(Service.open(folder / "model", model, log=log, **options))
        return opened[-1]

    opened = []
    yield open_one
    for each in opened if log else ():
        each._stop()

"""Real processes, which are killed, forked, and left without a disk or their Redis."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from rbsrisea import load
from rbsrisea.serving import KeyedService, Service
from rbsrisea.serving.log.entries import decode

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

# Workers are forked on request, since importing the package takes longer than they live. Each is a
# queue's consumer: it writes down every call that has returned, and starts after the last of those.
WORKERS = """
import json, os, random, resource, signal, sys, time
from rbsrisea import RBSRISEA
from rbsrisea.serving import LogError, Service, warm_up

def work(name, path, log, threshold):
    done, stopping = open(f"{name}.jsonl", "a+", buffering=1), []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    done.seek(0)
    calls = [each for each in map(json.loads, done) if each[0] != "refused"]
    model = RBSRISEA(threshold=threshold, positive=True, seed=1)
    with Service.open(path, model, log=log, save_every=0.5, keep=1_000) as service:
        for step in range(len(calls), 20_000):
            if stopping:
                break
            id, rng = f"{name}-{step // 2}", random.Random(f"{name}-{step // 2}")
            x = {"a": rng.random(), "b": rng.random()}
            while True:
                try:
                    if step % 2:
                        service.label(id, x["a"] > 0.9)
                        call = ["label", id]
                    else:
                        answer = service.predict(x, id)
                        call = ["predict", id, answer.version, answer.label, answer.proba.get(True)]
                    if step % 2 or answer.version:
                        break
                except LogError:
                    pass
                print(json.dumps(["refused", id]), file=done)
                time.sleep(0.05)
            print(json.dumps(call), file=done)
            time.sleep(0.001)

warm_up()
for line in sys.stdin:
    command, *arguments = json.loads(line)
    if command == "wait":
        print(os.waitstatus_to_exitcode(os.waitpid(*arguments, 0)[1]), flush=True)
    elif child := os.fork():
        print(child, flush=True)
    else:
        work(*arguments)
        os._exit(0)
"""


class Workers:
    def __init__(self, folder, log, wait_for):
        self.folder, self.log, self.wait_for, self.pids = folder, log, wait_for, {}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.parent = subprocess.Popen([sys.executable, "-c", WORKERS], cwd=folder, **pipes)

    def ask(self, *command):
        print(json.dumps(command), file=self.parent.stdin, flush=True)
        return int(self.parent.stdout.readline())

    def start(self, name, threshold="5%"):
        """On Redis each start is on an empty disk."""
        path = "model" if self.log == "sqlite" else f"model-{time.time_ns()}"
        self.pids[name] = self.ask("start", name, path, self.log, threshold)
        self.go_on([name])

    def stop(self, name, how):
        os.kill(pid := self.pids.pop(name), how)
        return self.ask("wait", pid)

    def calls(self, name, *kinds):
        path = self.folder / f"{name}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [call for call in map(json.loads, lines) if call[0] in kinds]

    def go_on(self, names=None, kind="label", n_calls=30):
        for name in names or self.pids:
            goal = len(self.calls(name, kind)) + n_calls
            self.wait_for(lambda name=name, goal=goal: len(self.calls(name, kind)) >= goal)


@pytest.fixture
def workers(tmp_path, log, wait_for):
    workers = Workers(tmp_path, log, wait_for)
    yield workers
    for name in list(workers.pids):
        workers.stop(name, signal.SIGKILL)
    workers.parent.communicate()


def fill_the_disk(workers, request):
    """For each worker no file may grow, or Redis has no memory left."""
    import resource

    def limit(is_full):
        if workers.log != "sqlite":
            request.getfixturevalue("redis_server").client.config_set("maxmemory", int(is_full))
        for pid in workers.pids.values() if workers.log == "sqlite" else ():
            size = max(each.stat().st_size for each in workers.folder.glob("*.jsonl")) + 30_000
            limits = size if is_full else resource.RLIM_INFINITY, resource.RLIM_INFINITY
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)

    if hasattr(resource, "prlimit"):
        limit(True)
        workers.go_on(kind="refused", n_calls=3)
        limit(False)


def test_nothing_is_lost_or_learned_twice_whatever_happens(workers, log, request):
    names, rng = ["ann", "bob", "eve"], random.Random(0)
    for name in names:
        workers.start(name)
    for _ in range(8):
        time.sleep(rng.uniform(0, 0.3))
        workers.stop(name := rng.choice(names), signal.SIGKILL)
        workers.start(name)
    assert not any(workers.calls(name, "refused") for name in names)
    fill_the_disk(workers, request)
    workers.go_on()
    if log != "sqlite":
        (server := request.getfixturevalue("redis_server")).kill()
        workers.go_on(kind="refused", n_calls=3)
        server.start()
        workers.go_on()
    refused = [workers.calls(name, "refused") for name in names]
    for name in names:  # a deploy, worker by worker
        assert workers.stop(name, signal.SIGTERM) == 0
        workers.start(name, threshold="20%")
    assert refused == [workers.calls(name, "refused") for name in names]
    assert [workers.stop(name, signal.SIGTERM) for name in names] == [0] * 3

    answers = [call for name in names for call in workers.calls(name, "predict")]
    labels = [id for name in names for _, id in workers.calls(name, "label")]
    with Service.open(workers.folder / "model", log=log, keep=1_000) as service:
        health = service.health()
        assert (health["n_seen"], health["n_learned"]) == (len(answers), len(labels))
        assert health["threshold"] == "20%" and health["n_corrected"] == 0
        state, replayed = service._archive.load(service.snapshots[0].name), {}
        while entries := service._log.read(state.position, b"", 1):
            if (entry := decode(entries[0]))[1] == "predict":
                answer = state.apply(state.position + 1, entry)
                state.passing(entries[0], entry)
                replayed[answer.version] = [entry[3], answer.label, answer.proba.get(True)]
            else:
                state.follow(state.position + 1)
        assert all(replayed[version] == [id, *answer] for _, id, version, *answer in answers)


def run(code, folder):
    prelude = "import os, signal, threading\nfrom rbsrisea.serving import *\n"
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, timeout=600)


FORKS = """
service, stop = {}, threading.Event()

def serve():
    while not stop.is_set():
        service.predict(*key, dict(a=1))

key = ["shop"] * isinstance(service, KeyedService)
(thread := threading.Thread(target=serve)).start()
for child in range(8):
    if not (pid := os.fork()):
        signal.alarm(60)
        try:
            for at in range(50):
                service.predict(*key, dict(a=at % 9), (child, at))
                service.label(*key, (child, at), at % 9 == 0)
            print("served", flush=True)
        except ValueError as error:
            print("refused" if "forked" in str(error) else error, flush=True)
        if child % 2:
            service.close()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
stop.set()
thread.join()
print(service.health(*key)["n_learned"])
service.close()
"""


def test_workers_that_are_forked_from_a_busy_service_share_it(tmp_path, log):
    done = run(FORKS.format(f"Service.open('model', log={log!r}, save_every=0.05)"), tmp_path)
    assert (done.returncode, done.stdout.split()) == (0, ["served"] * 8 + ["400"])
    assert load(tmp_path / "model").health()["n_learned"] == 400


@pytest.mark.parametrize(
    ("opening", "fate"),
    [
        ("Service()", "served"),
        ("Service.open('model', log=None, save_every=0.05)", "refused"),
        ("KeyedService('models')", "refused"),
    ],
)
def test_a_fork_of_any_other_service_works_alone_or_is_refused(tmp_path, opening, fate):
    done = run(FORKS.format(opening), tmp_path)
    assert (done.returncode, done.stdout.split()) == (0, [fate] * 8 + ["0"])


KEYS = """
import itertools, sys
from rbsrisea import RBSRISEA
warm_up()
for life in range(6):
    if not (pid := os.fork()):
        keyed = KeyedService("models", RBSRISEA(seed=1), max_in_memory=2)
        threading.Timer(0.05 + life / 30, os.kill, [os.getpid(), signal.SIGKILL]).start()
        for at in range(10_000):
            keyed.predict(key := at // 20 % 3, dict(a=at % 9), (life, at))
            keyed.label(key, (life, at), at % 9 == 0)
            os.write(1, f"{key} {life} {at}\\n".encode())
    os.waitpid(pid, 0)
"""


def test_a_folder_of_keys_loses_nothing_in_a_kill(tmp_path):
    done = [[*map(int, line.split())] for line in run(KEYS, tmp_path).stdout.splitlines()]
    with KeyedService(tmp_path / "models") as keyed:
        n_learned = sum(load(keyed.path(key)).health()["n_learned"] for key in range(3))
        assert 60 < len(done) <= n_learned <= len(done) + 6  # a call may have been cut short
        assert {keyed.label(key, (life, at), at % 9 == 0).status for key, life, at in done} == {
            "repeated"
        }
    assert not list(keyed.folder.glob("log.*"))

"""Time a service on each log: alone, with four processes, through HTTP, and after a kill.

    python scripts/serving_speed.py [--rows 10000] [--parts rate http recovery]

It needs the `serve` and `redis` extras, and starts `redis-server` on loopback if that is on PATH.
"""

import argparse
import contextlib
import datetime as dt
import http.client
import json
import multiprocessing
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rbsrisea import RBSRISEA, streams
from rbsrisea.serving import Service, warm_up
from rbsrisea.serving.log import open_log
from rbsrisea.serving.log.entries import encode
from rbsrisea.serving.replica import SAVE_BYTES

WARM = 10_000  # rows that the model has learned before the clock starts
ROUNDS = 3
NAMES = iter(range(10**9))


def payments(n_rows):
    table, y = streams.Payments(n_samples=n_rows, seed=1).frame()
    rows = table.drop(columns="label_time").to_dict("records")
    return [
        (x | {"time": x["time"].to_pydatetime()}, bool(label))
        for x, label in zip(rows, y, strict=True)
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def running(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as process:
        try:
            while True:
                if process.poll() is not None:
                    sys.exit(f"{command} has stopped")
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


def fresh(folder, log):
    """The path and the log of a service that doesn't exist yet."""
    name = str(next(NAMES))
    return folder / name, log if log in ("sqlite", None) else f"{log}#{name}"


def trained(path, log, rows):
    model = RBSRISEA(threshold="100/day", positive=True, seed=1)
    with Service.open(path, model, log=log, time="time") as service:
        service.learn_many(*zip(*rows[:WARM], strict=True))
    return path, log


def entries_of(rows, first=0):
    for id, (x, y) in enumerate(rows, first):
        yield encode([time.time(), "predict", x, id, 1.0])
        yield encode([time.time(), "label", id, y])


def serve(path, log, rows, share, barrier, results):
    service, seconds, clock = Service.open(path, log=log), [], time.perf_counter
    barrier.wait()
    began, cpu = clock(), time.process_time()
    for id in share:
        before = clock()
        service.predict(rows[id][0], id)
        seconds.append(clock() - before)
        service.label(id, rows[id][1])
    results.put((began, clock(), time.process_time() - cpu, seconds))


def together(path, log, rows, n_processes):
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(n_processes), context.Queue()
    shares = [range(WARM + n, len(rows), n_processes) for n in range(n_processes)]
    processes = [
        context.Process(target=serve, args=(path, log, rows, share, barrier, results))
        for share in shares
    ]
    for each in processes:
        each.start()
    began, ended, cpu, seconds = zip(*(results.get() for _ in processes), strict=True)
    for each in processes:
        each.join()
    return max(ended) - min(began), sum(cpu), *np.percentile(np.concatenate(seconds), [50, 99])


def bare(path, log, rows):
    """The same entries, already encoded, by the client library's plainest call."""
    entries, opened = list(entries_of(rows[WARM:])), open_log(log, path)
    began, cpu = time.perf_counter(), time.process_time()
    if log == "sqlite":
        cursor = opened.database._connect()
        for entry in entries:
            cursor.execute("INSERT INTO entries (entry) VALUES (?)", (entry,))
    else:
        for entry in entries:
            opened._client.xadd(path.name, {"": entry})
    return time.perf_counter() - began, time.process_time() - cpu


def rates(folder, logs, rows):
    print("| Log | Processes | Rows a second | Ratio | CPU for a row | Median / 99th percentile |")
    print("|---|---|---|---|---|---|")
    for name, log in ({"None": None} | logs).items():
        runs = {}
        for _ in range(ROUNDS):  # in turns, so that other load falls on all alike
            for count in ("Bare", 1, 4) if log else (1,):
                place = fresh(folder, log)
                run = bare(*place, rows) if count == "Bare" else None
                run = run or together(*trained(*place, rows), rows, count)
                runs.setdefault(count, []).append(run)
        n_rows, before = len(rows) - WARM, None
        for count, measured in runs.items():
            seconds, cpu, *latency = np.median(measured, axis=0)
            ratio = f"{before / seconds:.2f}" if before else ""
            shown = " / ".join(f"{1e6 * each:,.0f}" for each in latency) + " µs" * bool(latency)
            cells = name, count, f"{n_rows / seconds:,.0f}", ratio, f"{1e6 * cpu / n_rows:.0f} µs"
            print("|", " | ".join(map(str, [*cells, shown])), "|", flush=True)
            before = seconds


def idle_app():
    """An endpoint that parses the same request, and does nothing."""
    from fastapi import FastAPI

    from rbsrisea.serving.http import Row

    app = FastAPI()

    @app.post("/predict")
    async def predict(row: Row):
        return {}

    return app


def through_http(folder, logs, rows):
    def body(id):
        return json.dumps(
            {"id": id, "features": rows[id][0]}, default=dt.datetime.isoformat
        ).encode()

    commands = {"Nothing": ["uvicorn", "serving_speed:idle_app", "--factory", "--no-access-log"]}
    for name, log in logs.items():
        path, log = trained(*fresh(folder, log), rows)
        commands[name] = ["rbsrisea.cli", "serve", path, "--log", log]
    env = {name: value for name, value in os.environ.items() if name != "RBSRISEA_TOKEN"}
    with contextlib.ExitStack() as stack:
        connections, seconds = {}, {name: [] for name in commands}
        for name, command in commands.items():
            command = [sys.executable, "-m", *command, "--port", port := free_port()]
            stack.enter_context(running(command, port, cwd=Path(__file__).parent, env=env))
            connections[name] = http.client.HTTPConnection("127.0.0.1", port)
        for first in range(WARM, min(len(rows), WARM + 6_000), 200):
            for name, connection in connections.items():
                for data in map(body, range(first, min(first + 200, len(rows)))):
                    began = time.perf_counter()
                    connection.request(
                        "POST", "/predict", data, {"content-type": "application/json"}
                    )
                    (reply := connection.getresponse()).read()
                    seconds[name].append(time.perf_counter() - began)
                    assert reply.status == 200
    print(
        "| Behind the endpoint | Median / 99th percentile | Ratio of the medians |\n|---|---|---|"
    )
    for name, each in seconds.items():
        median, high = 1e6 * np.percentile(each, [50, 99])
        ratio = statistics.median(each) / statistics.median(seconds["Nothing"])
        print(f"| {name} | {median:,.0f} / {high:,.0f} µs | {ratio:.2f} |", flush=True)


def later(rows):
    """The same payments again and again, on a clock that goes on."""
    span = rows[-1][0]["time"] - rows[0][0]["time"]
    for lap in range(1, 10**6):
        again = [(x | {"time": x["time"] + lap * span}, y) for x, y in rows]
        yield list(entries_of(again, lap * len(rows)))


def recovery(folder, logs, rows):
    print("| Log | Unsaved entries | Their size | Time to open |\n|---|---|---|---|")
    for name, log in logs.items():
        for times in (1, 10):
            path, where = trained(*fresh(folder, log), rows)
            opened, laps, n_bytes, n_entries = open_log(where, path), later(rows), 0, 0
            position = opened.append(encode([time.time(), "mark"]), 0, b"")[0]
            while n_bytes < times * SAVE_BYTES:
                put(opened, lap := next(laps), position + n_entries + 1)
                n_bytes, n_entries = n_bytes + sum(map(len, lap)), n_entries + len(lap)
            began = time.perf_counter()
            service = Service.open(path, log=where)
            seconds = time.perf_counter() - began
            assert service.health()["n_learned"] == WARM + n_entries // 2
            service._stop()
            print(f"| {name} | {n_entries:,} | {n_bytes / 2**20:.0f} MiB | {seconds:.1f} s |")


def put(log, entries, first):
    if log.is_local:
        cursor = log.database._cursor
        cursor.execute("BEGIN")
        cursor.executemany("INSERT INTO entries (entry) VALUES (?)", zip(entries))
        cursor.execute("COMMIT")
    else:
        add = "redis.call('XADD', KEYS[1], (ARGV[1] + n - 2) .. '-0', '', ARGV[n])"
        script = f"for n = 2, #ARGV do {add} end"
        for at in range(0, len(entries), 5_000):
            log.send("EVAL", script, 1, log.key("entries"), first + at, *entries[at : at + 5_000])


def main():
    parts = {"rate": rates, "http": through_http, "recovery": recovery}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--no-redis", action="store_true")
    given = parser.parse_args()
    warm_up()
    rows, logs = payments(WARM + given.rows), {"SQLite": "sqlite"}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        if not given.no_redis and (program := shutil.which("redis-server")):
            options = ["--bind", "127.0.0.1", "--port", port := free_port(), "--dir", folder]
            stack.enter_context(
                running([program, *options, "--save", "", "--appendonly", "yes"], port)
            )
            logs["Redis"] = f"redis://127.0.0.1:{port}/0"
        for name in given.parts:
            parts[name](Path(folder), logs, rows)
            print()


if __name__ == "__main__":
    main()

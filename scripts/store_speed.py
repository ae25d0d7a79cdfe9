"""A service at 200,000 payments a day, whose labels take 30 days: its speed, memory and saves.

    python scripts/store_speed.py

It needs about 8 GB of memory.
"""

import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from suites import print_table

from rbsrisea import RBSRISEA, streams
from rbsrisea.serving import Service

PER_DAY, DAYS = 200_000, 35


class Traffic:
    """One made-up day of payments, again and again. Frauds are reported after a day."""

    def __init__(self) -> None:
        X, y = streams.Payments(n_samples=PER_DAY, seed=1).frame()
        self.rows, self.y = X.drop(columns=["time", "label_time"]).to_dict("records"), y.tolist()
        model = RBSRISEA(threshold="100/day", positive=1, seed=1)
        self.service, self.n_rows = (
            Service(model, time="time", default_label=0, default_after="30d"),
            0,
        )
        self.service.learn_many([x | {"time": 1.7e9} for x in self.rows[:50_000]], self.y[:50_000])

    def serve(self) -> float:
        """Return the seconds that the next row took."""
        id, at = self.n_rows, self.n_rows % PER_DAY
        x = self.rows[at] | {"time": 1.7e9 + id * 86_400 / PER_DAY}
        began = time.perf_counter()
        self.service.predict(x, id)
        if self.y[at] and id >= PER_DAY:
            self.service.label(id - PER_DAY, 1)
        self.n_rows += 1
        return time.perf_counter() - began


def days(traffic: Traffic) -> Iterator[list[Any]]:
    for day in range(5, DAYS + 1, 5):
        times = np.fromiter((traffic.serve() for _ in range(5 * PER_DAY)), float)
        health, store = traffic.service.health(), traffic.service._loop.queue.store
        parts = (*store.slots.shelves, *store.pages.blocks)
        n_bytes = sum(
            each.nbytes for part in parts for each in vars(part).values() if hasattr(each, "nbytes")
        )
        cells = f"{times.mean() * 1e6:.1f}", f"{times.max() * 1e3:.0f}", f"{n_bytes / 1e9:.2f}"
        yield [day, f"{health['n_waiting']:,}", health["n_expired"], *cells]


def save(traffic: Traffic) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        saver = threading.Thread(target=traffic.service.save, args=[f"{folder}/service"])
        began, times = time.perf_counter(), []
        saver.start()
        while saver.is_alive():  # a thousand requests a second, each timed from when it is due
            due = time.perf_counter() + 0.001
            time.sleep(0.001)
            traffic.serve()
            times.append(time.perf_counter() - due)
        waits = np.quantile(times, [0.5, 0.999, 1]) * 1e3
        yield [f"{time.perf_counter() - began:.0f}", *(f"{wait:.1f}" for wait in waits)]


def main() -> None:
    traffic = Traffic()
    print_table(
        ["Day", "Waiting", "Dropped", "µs a row", "Slowest, ms", "Store, GB"], days(traffic)
    )
    print_table(["A save, s", "Median request, ms", "99.9%, ms", "Slowest, ms"], save(traffic))


if __name__ == "__main__":
    main()

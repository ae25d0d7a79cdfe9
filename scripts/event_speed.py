"""Predict plus learn on raw events, on one core, beside Vowpal Wabbit and a retrained LightGBM.

    python scripts/event_speed.py DATA

It needs the `bench` extra.
"""

import gc
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from event_peers import label_schedule, lightgbm, vowpal_wabbit, vw_lines
from speed import seconds
from suites import (
    data_folder,
    event_names,
    event_rows,
    live_through,
    load_events,
    print_table,
    run_events,
)

from rbsrisea import RBSRISEA
from rbsrisea.serving import Service, warm_up
from rbsrisea.serving.health import memory_bytes


def by_rows(rows: list[dict[str, Any]], schedule: Any) -> list[float]:
    """It keeps a probability for each row, as Vowpal Wabbit's loop does."""
    answers = live_through(Service(RBSRISEA(seed=1), time="time"), rows, schedule)
    return [answer.proba.get(1, 0.0) for answer in answers]


def suite(data: Path) -> Iterator[list[Any]]:
    ratios = []
    for name in event_names(data):
        frame = load_events(data, name)
        schedule = label_schedule(frame)
        jobs = (
            partial(by_rows, event_rows(frame), schedule),
            partial(vowpal_wabbit, vw_lines(frame), schedule),
            partial(run_events, frame),
            partial(lightgbm, frame),
        )
        gc.freeze()  # so that neither side pays for walking the prepared rows
        service, wabbit, replay, boosting = (seconds(job, 1) / len(frame) * 1e6 for job in jobs)
        ratios.append([wabbit / service, boosting / replay])
        cells = service, wabbit, ratios[-1][0], replay, boosting, ratios[-1][1]
        yield [f"`{name}`", *(f"{cell:.{2 if cell < 3 else 1}f}" for cell in cells)]
    by_row, by_frame = np.median(ratios, axis=0)
    yield ["**Median**", "", "", f"{by_row:.2f}", "", "", f"{by_frame:.1f}"]


class Timed:
    """A service that notes how long each call takes."""

    def __init__(self) -> None:
        self.service, self.times = Service(RBSRISEA(seed=1), time="time"), []
        self.predict, self.label = map(self._timed, (self.service.predict, self.service.label))

    def _timed(self, method: Any) -> Any:
        def call(*args: Any) -> None:
            start = time.perf_counter()
            method(*args)
            self.times.append(time.perf_counter() - start)

        return call


def latency(data: Path) -> Iterator[list[Any]]:
    frame, timed = load_events(data, "cards"), Timed()
    rows = event_rows(frame)
    gc.freeze()
    list(live_through(timed, rows, label_schedule(frame)))
    yield [f"{len(timed.times):,}", *np.quantile(timed.times, [0.5, 0.999, 1]) * 1e3]


def many_ids() -> Iterator[list[Any]]:
    rng, model, size = np.random.default_rng(1), RBSRISEA(seed=1), 100_000
    ids, spent = np.array([f"c{at}" for at in range(1_000_000)], object), 0.0
    for batch in range(1, 101):
        X = pd.DataFrame(rng.normal(size=(size, 5))).assign(customer=rng.choice(ids, size))
        y = X[0] + X[1] * X[2] + rng.normal(size=size) > 4
        spent += seconds(partial(model.test_then_train, X, y, 1_000), 1)
        if batch in (10, 50, 100):
            yield [
                f"{batch * size:,}",
                f"{spent / (10 * size) * 1e6:.1f}",
                f"{memory_bytes(model) / 1e6:.0f}",
            ]
        spent *= batch % 10 > 0


def main() -> None:
    data = data_folder(__doc__)
    warm_up()
    run_events(load_events(data, "bitcoin_otc"))
    header = [
        "µs a row",
        "`Service`",
        "Vowpal Wabbit",
        "Ratio",
        "`prequential`",
        "LightGBM",
        "Ratio",
    ]
    print_table(header, suite(data))
    print_table(["Calls on `cards`", "Median, ms", "99.9%, ms", "Slowest, ms"], latency(data))
    print_table(["Rows of a million ids", "µs a row, last million", "Model, MB"], many_ids())


if __name__ == "__main__":
    main()

"""Predict plus learn on one core: how many times RBSRISEA is as fast as River's ARFClassifier().

python scripts/speed.py DATA
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import forest
from suites import SUITES, as_dicts, data_folder, load, print_table

from rbsrisea import RBSRISEA, streams

FIRST_USE = """
import time, numpy as np, rbsrisea
start = time.perf_counter()
X = np.random.default_rng(1).random((2000, 2))
model = rbsrisea.RBSRISEA(seed=1)
model.test_then_train(X, np.r_[X[:1000, 0], X[1000:, 1]] > 0.8)
model.predict_one({0: 0.5, 1: 0.5})
print(time.perf_counter() - start)
"""


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def by_rows(make: Callable[[], Any], rows: list[dict[Any, Any]], y: np.ndarray) -> None:
    model = make()
    for x, label in zip(rows, y.tolist(), strict=True):
        model.predict_proba_one(x)
        model.learn_one(x, label)


def by_batches(batches: list[tuple[Any, np.ndarray]]) -> None:
    model = RBSRISEA(seed=1)
    for X, y in batches:
        model.test_then_train(X, y)


def rivers(rows: list[dict[Any, Any]], y: np.ndarray, **options: Any) -> float:
    return seconds(partial(by_rows, partial(forest.ARFClassifier, seed=1, **options), rows, y), 1)


def ours(rows: list[dict[Any, Any]], y: np.ndarray, **options: Any) -> float:
    return seconds(partial(by_rows, partial(RBSRISEA, seed=1, **options), rows, y))


def ours_batched(X: Any, y: np.ndarray, size: int | None = None) -> float:
    starts = range(0, len(y), size := size or len(y))
    return seconds(partial(by_batches, [(X[at : at + size], y[at : at + size]) for at in starts]))


def suites(data: Path) -> Iterator[list[Any]]:
    names = [name for names in SUITES.values() for name in names]
    for name in sorted(names, key=lambda name: load(data, name)[0].shape[1]):
        X, y = load(data, name)
        rows = as_dicts(X)
        peer = rivers(rows, y)
        times = ours(rows, y), ours_batched(X, y), ours_batched(pd.DataFrame(rows), y)
        yield [f"`{name}`", X.shape[1], f"{peer / len(y) * 1e6:.0f}", *ratios(peer, *times)]


def ratios(peer: float, *times: float) -> list[str]:
    return [f"{peer / each:.1f}" for each in times]


def other_inputs(data: Path) -> Iterator[list[Any]]:
    X, y = streams.recipe("recurring_rbf", seed=5).arrays()
    rows = as_dicts(X)
    peer, frame = rivers(rows, y), pd.DataFrame(rows)
    for size in (1, 100, 10_000):
        yield [f"Arrays of {size:,} rows", *ratios(peer, ours_batched(X, y, size))]
        yield [f"pandas frames of {size:,} rows", *ratios(peer, ours_batched(frame, y, size))]
    yield ["Dicts, `label_delay=200`", *ratios(peer, ours(rows, y, label_delay=200))]

    X, y = load(data, "rec_agrawal")
    codes = ["x3", "x4", "x5"]
    rows = [x | {name: f"c{x[name]:.0f}" for name in codes} for x in as_dicts(X)]
    peer = rivers(rows, y, nominal_attributes=codes)
    yield ["Dicts with 3 strings in 9 features", *ratios(peer, ours(rows, y))]
    yield ["The same as a frame", *ratios(peer, ours_batched(pd.DataFrame(rows), y))]

    X, y = load(data, "spam6213")
    rows = [{word: value for word, value in x.items() if value} for x in as_dicts(X)]
    yield ["Sparse dicts (`spam6213`)", *ratios(rivers(rows, y), ours(rows, y))]

    X, y = streams.recipe("five_classes", seed=5).arrays()
    peer = rivers(as_dicts(X), y)
    yield ["Five classes, dicts", *ratios(peer, ours(as_dicts(X), y))]
    yield ["Five classes, arrays", *ratios(peer, ours_batched(X, y))]


def pools() -> Iterator[list[Any]]:
    for n_concepts in (4, 20, 100):
        X, y = streams.recipe("recurring_rbf", 5, n_concepts=n_concepts, n_samples=300_000).arrays()
        model = RBSRISEA(seed=1)
        model.learn_many(X[:200_000], y[:200_000])
        X, y = X[200_000:], y[200_000:]
        own = seconds(partial(model.test_then_train, X, y), 1) / len(y)
        peer = rivers(as_dicts(X[:20_000]), y[:20_000]) / 20_000
        yield [n_concepts, len(model.global_pool), f"{own * 1e6:.2f}", *ratios(peer, own)]


def first_use() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as cache:
        for title in ("Compiling", "From the cache"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, "-c", FIRST_USE], env=environment)
            yield [title, f"{float(printed):.1f}"]


def main() -> None:
    data = data_folder(__doc__)
    print_table(["Stream", "Features", "River, µs a row", "Dicts", "Array", "Frame"], suites(data))
    print_table(["Input", "Times River's speed"], other_inputs(data))
    print_table(["True concepts", "In the pool", "µs a row", "Times River's speed"], pools())
    print_table(["First use", "Seconds"], first_use())


if __name__ == "__main__":
    main()

"""Recall before the labels come, and decisions that follow the class shares.

python scripts/recall.py DATA
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import event_peers
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from suites import SEEDS, SUITES, data_folder, load, our_scores, print_table

from rbsrisea import RBSRISEA, streams
from rbsrisea._base.tuning import tuned
from rbsrisea.baselines import OOB, LearnNIE
from rbsrisea.evaluate import prequential

CUED = ["cued_tree", "cued_rbf", "cued_hyperplane", "false_cue_tree"]
WINDOW = 500
FIRST_DAYS = np.timedelta64(3, "D")


def cued_precision(stream: Any, delay: int) -> float:
    runs = (prequential(RBSRISEA(seed=seed), stream, delay=delay, warm_up=0.4) for seed in SEEDS)
    return float(np.mean([run.scores["average_precision"] for run in runs]))


def cues(data: Path) -> Iterator[list[Any]]:
    tables = {name: pd.read_csv(data / "cued" / f"{name}.csv.gz") for name in CUED}
    found = {
        name: (table.iloc[:, :-1], table["label"].to_numpy()) for name, table in tables.items()
    }
    found |= {
        name: streams.recipe(name, seed=77).arrays()
        for name in ("cued_mean", "cued_spread", "false_cue")
    }
    for name, stream in found.items():
        with tuned(trust_prior=1e18):
            unvoted = cued_precision(stream, 1_000)
        yield [f"`{name}`", cued_precision(stream, 0), cued_precision(stream, 1_000), unvoted]


def contexts(data: Path) -> Iterator[list[Any]]:
    """Real rows whose context returns. No model is told the context."""
    for path, delay in itertools.product(sorted(data.glob("contexts/*.csv.gz")), (0, 200)):
        frame = pd.read_csv(path).drop(columns="context")
        stream = frame.drop(columns="label"), frame["label"].to_numpy()
        ours = [
            our_scores(stream, parameters, delay=delay, warm_up=0.2)["average_precision"]
            for parameters in ({}, {"max_concepts": 1})
        ]
        frame = frame.assign(time=frame.index, label_time=frame.index + delay)
        peer = event_peers.measure(frame, "LightGBM")["ap"]
        yield [f"`{path.name.removesuffix('.csv.gz')}`", delay, *ours, peer]


def campaign(seed: int, **parameters: Any) -> list[float]:
    stream = streams.Payments(seed=seed)
    result = prequential(RBSRISEA(seed=1, **parameters), stream, keep_predictions=True)
    (X, y), scores = stream.frame(), result.predictions["proba_1"].to_numpy()
    times, (starts, concepts) = X["time"].to_numpy(), stream.stretches
    returns, early = starts[concepts == 1][1:], np.zeros(len(y), bool)
    for start in returns:
        early |= (times >= times[start]) & (times < times[start] + FIRST_DAYS)
    caught = early & (stream.causes == "campaign")
    compared = caught | (early & (y == 0))
    # A return counts if it is announced before the season's last labels have come.
    recalled = [event.row for event in result.events if event.kind == "recurring"]
    reach = np.timedelta64(int(stream.season + stream.genuine_wait), "D")
    ends = times.searchsorted(times[returns] + reach)
    announced = [
        any(start < row < end for row in recalled) for start, end in zip(returns, ends, strict=True)
    ]
    first = average_precision_score(y[compared], scores[compared])
    return [np.mean(announced), result.scores["average_precision"], first, scores[caught].mean()]


def campaigns() -> Iterator[list[Any]]:
    for title, parameters in {"`RBSRISEA()`": {}, "`max_concepts=1`": {"max_concepts": 1}}.items():
        announced, *rest = np.mean([campaign(seed, **parameters) for seed in range(21, 26)], axis=0)
        yield [title, f"{announced:.0%}", *rest]


def swapping(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two normal classes, whose shares swap between 10% and 90% every 2,000 rows."""
    rng = np.random.default_rng(seed)
    y = (rng.random(24_000) < np.where(np.arange(24_000) // 2_000 % 2, 0.9, 0.1)).astype(int)
    return rng.normal(size=(len(y), 5)) + np.outer(y, [1.4, 1.4, 0, 0, 0]), y


def windowed_gmean(y: np.ndarray, chosen: np.ndarray) -> float:
    rows = pd.DataFrame({"window": np.arange(len(y)) // WINDOW, "y": y, "hit": chosen == y})
    recalls = rows.groupby(["window", "y"])["hit"].mean().unstack().dropna()
    return float(np.sqrt(recalls.prod(axis=1)).mean())


def windows(data: Path) -> Iterator[list[Any]]:
    groups = {"Swapping shares": [swapping(seed) for seed in SEEDS]}
    groups["The real suite"] = [load(data, name) for name in SUITES["real"]]
    for title, found in groups.items():
        cells = []
        for kind in (RBSRISEA, OOB, LearnNIE):
            runs = [(prequential(kind(seed=1), s, keep_predictions=True), s[1]) for s in found]
            by_window = [windowed_gmean(y, run.predictions["y_pred"].to_numpy()) for run, y in runs]
            pooled = [run.scores["gmean"] for run, _ in runs]
            cells.append(f"{np.mean(by_window):.3f} / {np.mean(pooled):.3f}")
        truth = [windowed_gmean(y, X[:, :2].sum(axis=1) > 1.4) for X, y in found]
        yield [title, *cells, np.mean(truth) if title.startswith("Swap") else "–"]


def main() -> None:
    data = data_folder(__doc__)
    print_table(["AP", "Delay", "RBSRISEA", "Without reuse", "LightGBM"], contexts(data))
    print_table(["AP", "Prompt labels", "1,000 rows late", "Late, without votes"], cues(data))
    header = ["Payments", "Returns announced", "AP", "First 3 days: AP", "Mean probability"]
    print_table(header, campaigns())
    header = ["G-mean by window / pooled", "RBSRISEA", "OOB", "Learn++.NIE", "True boundary"]
    print_table(header, windows(data))


if __name__ == "__main__":
    main()

"""RBSRISEA beside River's models: several classes, categories and gaps, and streams set aside.

The streams set aside are for reporting only. Don't tune on them.

python scripts/against_river.py DATA
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from river import compose, ensemble, forest, preprocessing, stats
from suites import (
    METRICS,
    as_dicts,
    data_folder,
    load,
    our_scores,
    oversampled,
    oversampled_forest,
    oversampled_logistic,
    print_table,
    scores,
)

from rbsrisea import streams


def several_classes(data: Path) -> Iterator[list[Any]]:
    five = streams.recipe("five_classes", seed=77).arrays()
    insects = load(data, "insects_gradual_balanced")
    for name, stream in {"insects_gradual_balanced": insects, "five_classes": five}.items():
        peers = forest.ARFClassifier(seed=1), ensemble.SRPClassifier(seed=1)
        theirs = joblib.Parallel(-1)(joblib.delayed(scores)(peer, stream) for peer in peers)
        yield [f"`{name}`", *(each["gmean"] for each in (our_scores(stream), *theirs))]


def blanked_agrawal(data: Path) -> list[tuple[dict[str, Any], Any]]:
    X, y = load(data, "rec_agrawal")
    codes, kept = ("x3", "x4", "x5"), np.random.default_rng(1).random(X.shape) >= 0.1
    rows = [
        {
            k: f"c{v:.0f}" if k in codes else v
            for (k, v), on in zip(x.items(), mask, strict=True)
            if on
        }
        for x, mask in zip(as_dicts(X), kept, strict=True)
    ]
    return list(zip(rows, y.tolist(), strict=True))


def prepared_forests(rows: list[tuple[dict[str, Any], Any]]) -> Iterator[pd.Series]:
    """River's forest with categories native or one-hot, and gaps left out or imputed."""
    kinds = {name: type(value) for x, _ in rows for name, value in x.items()}
    words = [name for name, kind in kinds.items() if kind is str]
    classes = sorted({y for _, y in rows})
    filled = [(dict.fromkeys(kinds) | x, y) for x, y in rows]
    for one_hot, impute in product([False, True], repeat=2):
        steps: list[Any] = []
        if impute:
            rules = [(name, "missing" if name in words else stats.Mean()) for name in kinds]
            steps.append(preprocessing.StatImputer(*rules))
        if one_hot:
            encoder = compose.SelectType(str) | preprocessing.OneHotEncoder()
            steps.append(encoder + compose.SelectType(float, int))
        trees = forest.ARFClassifier(seed=1, nominal_attributes=None if one_hot else words)
        model = compose.Pipeline(*steps, oversampled(trees, classes))
        yield scores(model, filled if impute else rows)


def messy(data: Path) -> Iterator[list[Any]]:
    sets = {
        f"`{name}`": streams.read(data / "formats" / name) for name in ("sick.arff", "vote.arff")
    }
    for name, stream in {**sets, "`rec_agrawal`, strings and gaps": blanked_agrawal(data)}.items():
        rows = [({k: v for k, v in x.items() if not pd.isna(v)}, y) for x, y in stream]
        ours, best = our_scores(rows), pd.DataFrame(prepared_forests(rows)).max()
        yield [name, *(f"{ours[metric]:.3f} / {best[metric]:.3f}" for metric in METRICS)]


def set_aside() -> Iterator[list[Any]]:
    shapes = [
        ("recurring_hyperplane", {"n_features": 6}),
        ("recurring_rbf", {"n_features": 16}),
        ("recurring_tree", {"n_features": 30}),
        ("recurring_agrawal", {}),
    ]
    stretches = {"short": [300, 700], "long": [2_500, 4_000]}
    seeds = iter(range(9_000, 10_000))

    def measure(stream: Any) -> tuple[pd.Series, pd.Series]:
        peers = [scores(peer, stream) for peer in (oversampled_forest(), oversampled_logistic())]
        return our_scores(stream), pd.DataFrame(peers).max()

    for share, (length, stretch) in product([0.01, 0.04, 0.2], stretches.items()):
        group = [
            streams.recipe(name, next(seeds), shares=share, stretch=stretch, **changes)
            for name, changes in shapes
        ]
        runs = joblib.Parallel(-1)(joblib.delayed(measure)(stream) for stream in group)
        ours, best = (pd.DataFrame(side)[list(METRICS)] for side in zip(*runs, strict=True))
        cells = [f"{ours[m].mean():.3f} / {best[m].mean():.3f}" for m in METRICS]
        yield [f"{share:.0%}, {length}", *cells, f"{(ours > best).sum().sum()} of {ours.size}"]


def main() -> None:
    data = data_folder(__doc__)
    print_table(["G-mean", "RBSRISEA", "ARF", "SRP"], several_classes(data))
    print_table(["Categories and gaps", *METRICS.values()], messy(data))
    print_table(["Positives, stretches", *METRICS.values(), "Scores won"], set_aside())


if __name__ == "__main__":
    main()

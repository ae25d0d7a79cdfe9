"""What the benchmarks of RBSRISEA share: the suites, their scores, and River's peers."""

import argparse
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import forest, imblearn, linear_model, optim, preprocessing

from rbsrisea import RBSRISEA
from rbsrisea.evaluate import prequential

GENERATED = ["rec_sea", "rec_hyperplane", "rec_rbf", "rec_tree", "rec_agrawal", "rec_usps"]
SUITES = {
    "recurring": [*GENERATED, "elist", "usenet1"],
    "real": ["weather", "elec2", "ozone", "occupancy", "jit_broadleaf", "spam6213", "smtp"],
}
SEEDS = (1, 2, 3)
METRICS = {"gmean": "G-mean", "roc_auc": "AUC", "average_precision": "AP"}


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds streams/ and peers.csv")
    return parser.parse_args().data


@functools.cache
def load(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(data / "streams" / f"{name}.csv.gz")
    return np.ascontiguousarray(table.iloc[:, :-1], float), table["label"].to_numpy()


def as_dicts(X: np.ndarray) -> list[dict[str, float]]:
    return pd.DataFrame(X).add_prefix("x").to_dict("records")


def scores(model: Any, stream: Any, **options: Any) -> pd.Series:
    return pd.Series(prequential(model, stream, **options).scores)


def our_scores(stream: Any, **parameters: Any) -> pd.Series:
    """The mean over the seeds."""
    return pd.DataFrame(scores(RBSRISEA(seed=seed, **parameters), stream) for seed in SEEDS).mean()


def oversampled(model: Any, classes: Sequence[Any] = (0, 1)) -> Any:
    return imblearn.RandomOverSampler(model, dict.fromkeys(classes, 1 / len(classes)), seed=1)


def oversampled_forest(classes: Sequence[Any] = (0, 1)) -> Any:
    return oversampled(forest.ARFClassifier(seed=1), classes)


def oversampled_logistic() -> Any:
    logistic = linear_model.LogisticRegression(optim.SGD(0.05))
    return preprocessing.StandardScaler() | oversampled(logistic)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print Markdown, row by row as they are measured."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)

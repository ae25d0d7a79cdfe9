"""What the benchmarks of RBSRISEA share: the suites, their scores, and River's peers."""

import argparse
import functools
from collections.abc import Iterable, Iterator, Sequence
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


def our_scores(stream: Any, parameters: dict[str, Any] | None = None, **options: Any) -> pd.Series:
    """The mean over the seeds."""
    models = (RBSRISEA(seed=seed, **parameters or {}) for seed in SEEDS)
    return pd.DataFrame(scores(model, stream, **options) for model in models).mean()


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


def event_names(data: Path, suite: str = "events") -> list[str]:
    return sorted(path.stem for path in (data / suite).glob("*.parquet"))


@functools.cache
def load_events(data: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(next(data.glob(f"*events/{name}.parquet")))


def run_events(frame: pd.DataFrame, seed: int = 1, **parameters: Any) -> Any:
    """A prequential run on raw events, scored after the first fifth."""
    stream = frame.drop(columns="label"), frame["label"].to_numpy()
    clocks = {"time": "time", "label_time": "label_time"}
    return prequential(RBSRISEA(seed=seed, **parameters), stream, warm_up=0.2, **clocks)


def areas(result: Any) -> np.ndarray:
    return np.array([result.scores["roc_auc"], result.scores["average_precision"]])


def event_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.drop(columns=["label", "label_time"]).to_dict("records")


def live_through(service: Any, rows: list[dict[str, Any]], schedule: Any) -> Iterator[Any]:
    """Serve rows one by one, and give each label before the row at which it is due."""
    labelled, dues, labels = (column.tolist() for column in schedule)
    dues.append(len(rows))
    at = 0
    for row, x in enumerate(rows):
        while dues[at] <= row:
            service.label(labelled[at], labels[at])
            at += 1
        yield service.predict(x, row)

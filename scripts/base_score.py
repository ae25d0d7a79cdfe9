"""What `base_score` gains over the score itself, which is that of a LightGBM fitted once.

python scripts/base_score.py DATA
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score
from suites import SEEDS, data_folder, event_names, load_events, print_table

from rbsrisea import RBSRISEA
from rbsrisea.evaluate import prequential

PARTS = {"First 2%": (0, 0.02), "First tenth": (0, 0.1), "All": (0, 1), "Second half": (0.5, 1)}


def with_old_score(frame: pd.DataFrame) -> pd.DataFrame | None:
    """The rows after the first 35%, scored by a model of those. None if it has no feature."""
    n_old, X = int(0.35 * len(frame)), frame.drop(columns=["label", "time", "label_time"])
    strings = X.select_dtypes(exclude=["number", "bool", "datetime"])
    categories = strings.loc[:, strings.nunique() < 3000].astype("category")
    X = X.select_dtypes(["number", "bool"]).join(categories)
    if X.columns.empty:
        return None
    X.columns = range(X.shape[1])
    old = LGBMClassifier(
        n_estimators=150, learning_rate=0.04, num_leaves=15, reg_lambda=5, verbose=-1, n_jobs=1
    ).fit(X[:n_old], frame["label"][:n_old])
    return frame[n_old:].assign(old=old.predict_proba(X[n_old:])[:, 1])


def gains(frame: pd.DataFrame, model: RBSRISEA) -> list[float]:
    y, clocks = frame["label"].to_numpy(), {"time": "time", "label_time": "label_time"}
    result = prequential(model, (frame.drop(columns="label"), y), keep_predictions=True, **clocks)
    scores = result.predictions["proba_1"].fillna(0).to_numpy(), frame["old"].to_numpy()
    parts = [slice(int(start * len(y)), int(stop * len(y))) for start, stop in PARTS.values()]
    return [
        np.subtract(*(average_precision_score(y[part], each[part]) for each in scores))
        if y[part].sum() >= 10
        else np.nan
        for part in parts
    ]


def table(data: Path) -> Iterator[list[Any]]:
    names = event_names(data) + event_names(data, "more_events")
    frames = {name: with_old_score(load_events(data, name)) for name in names}
    for title, base_score in {"As a plain feature": None, "As `base_score`": "old"}.items():
        models = [RBSRISEA(base_score=base_score, positive=1, seed=seed) for seed in SEEDS]
        found = pd.DataFrame(
            {
                name: np.mean([gains(frame, model) for model in models], axis=0)
                for name, frame in frames.items()
                if frame is not None
            }
        ).T
        yield [f"{title}: mean", *(f"{gain:+.3f}" for gain in found.mean())]
        counts = zip((found < -0.01).sum(), found.count(), strict=True)
        yield ["… streams over 0.01 behind", *(f"{n} of {total}" for n, total in counts)]
        worst = zip(found.min(), found.idxmin(), strict=True)
        yield ["… the worst", *(f"{gain:+.3f} `{name}`" for gain, name in worst)]


if __name__ == "__main__":
    print_table(["AP, less the score's own", *PARTS], table(data_folder(__doc__)))

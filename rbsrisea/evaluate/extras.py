"""What a run follows only on request: River's metrics, and the predictions themselves."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._base.params import require
from rbsrisea.evaluate.classes import Classes
from rbsrisea.evaluate.measures import MEASURES
from rbsrisea.evaluate.names import by_name
from rbsrisea.evaluate.scorer import Predictions


def read_metrics(metrics: Any) -> dict[str, Any]:
    """Name fresh copies of River metrics."""
    if not isinstance(metrics, Mapping):
        several = metrics if isinstance(metrics, Iterable) else [metrics] * (metrics is not None)
        metrics = by_name((type(metric).__name__, metric) for metric in several)
    for name, metric in metrics.items():
        usable = hasattr(metric, "requires_labels") and not isinstance(metric, type)
        require("metrics", metric, usable, "River classification metrics, such as Accuracy()")
        require("a metric's name", name, name not in MEASURES, "other than a built-in measure's")
    # River's rolling wrapper would hand `clone` on to the metric inside it.
    return {
        str(name): metric.clone() if hasattr(type(metric), "clone") else copy.deepcopy(metric)
        for name, metric in metrics.items()
    }


def update_metrics(metrics: dict[str, Any], rows: Predictions, classes: Classes) -> None:
    """Feed them the scored rows that have an answer, as River's own evaluator does."""
    labels = classes.spelled()
    kept = (rows.truth != NO_CLASS) & (rows.chosen != NO_CLASS)
    truth, chosen = ([labels[code] for code in codes[kept].tolist()] for codes in rows[:2])
    proba = [dict(zip(labels, line, strict=False)) for line in rows.scores.T[kept].tolist()]
    for name, metric in metrics.items():
        positive = getattr(metric, "pos_val", None)
        if (
            truth
            and positive is not None
            and isinstance(positive, str) != isinstance(truth[0], str)
        ):
            raise ValueError(f"{name} looks for the class {positive!r}: set its pos_val to a label")
        for y, answer in zip(truth, chosen if metric.requires_labels else proba, strict=True):
            metric.update(y, answer)


def metric_values(metrics: dict[str, Any]) -> dict[str, float]:
    """Those that are one number. A confusion matrix or a report is read from its object."""
    values = {}
    for name, metric in metrics.items():
        try:
            values[name] = float(metric.get())
        except NotImplementedError, TypeError:
            continue
    return values


def prediction_frame(parts: list[tuple[Predictions, np.ndarray | None]], classes: Classes) -> Any:
    """A line for each scored row, indexed by its place in the stream."""
    blocks, times = zip(*parts, strict=True)
    truth, chosen, scores = zip(*blocks, strict=True)
    labels = np.fromiter([*classes.spelled(), None], object)  # NO_CLASS picks the last
    lines = np.hstack([np.pad(part, [(0, len(classes) - len(part)), (0, 0)]) for part in scores])
    columns = {"y_true": labels[np.concatenate(truth)], "y_pred": labels[np.concatenate(chosen)]}
    columns |= {f"proba_{label}": line for label, line in zip(labels[:-1], lines, strict=True)}
    if times[0] is not None:
        columns["time"] = np.concatenate(times)
    frame = pd.DataFrame(columns).rename_axis("row")
    return frame[np.concatenate(truth) != NO_CLASS].infer_objects()

"""The labels that a sampler is given, as codes, and back in the container that they came in."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from imblearn.utils import check_target_type

from rbsrisea.sampling._smote import Plan
from rbsrisea.sampling.tables.frames import resampled_index
from rbsrisea.schema.labels import Labels, read_labels


def read_target(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes in order of appearance, and each row's place among them."""
    values = read_labels(_one_column(y))
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(values):,} labels")
    labels = Labels()
    labels.add(labels.find_new(values))
    for label in labels.classes:
        if isinstance(label, float | np.floating) and label % 1:
            raise ValueError(f"Unknown label type: continuous. y holds {label!r}, not a class")
    if len(labels) < 2:
        raise ValueError(f"y needs more than 1 class; every label is {values[0]!r}")
    return labels.decode(np.arange(len(labels))), labels.encode(values)


def _one_column(y: Any) -> Any:
    if len(getattr(y, "shape", ())) != 2:
        return y
    if y.shape[1] == 1:
        return np.asarray(y, dtype=object).ravel()
    return check_target_type(np.asarray(y))


def restore_target(y: Any, plan: Plan, X: Any) -> Any:
    """Take the labels of the resampled rows `X`."""
    if isinstance(y, pd.Series | pd.DataFrame):
        index = X.index if isinstance(X, pd.DataFrame) else resampled_index(y.index, plan)
        return y.take(plan.sources).set_axis(index)
    if hasattr(y, "take"):
        return y[plan.sources] if isinstance(y, np.ndarray) else y.take(plan.sources)
    native = nw.from_native(y, allow_series=True, pass_through=True)
    if isinstance(native, nw.Series | nw.DataFrame):
        return native[plan.sources].to_native()
    return [y[row] for row in plan.sources]

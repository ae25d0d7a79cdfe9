"""Score a table on the executors, with a model that learns nothing there."""

import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy from pyspark.sql import functions as F

from rbsrisea import checkpoint
from rbsrisea._base.params import require
from rbsrisea._schema.tables import read_table
from rbsrisea.serving import Service
from rbsrisea.serving.prediction import as_predictions, check_served
from rbsrisea.spark import columns
from rbsrisea.spark.answers import Answer

ADDED = ("prediction", "probabilities", "error")
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double", "U": "string"}


def predict(rows: Any, model: Any, *, trusted: bool = False) -> Any:
    """Add `prediction`, calibrated `probabilities` and `error` to a DataFrame, without learning.

    The answers are those of `predict_proba_many` on a large table, however it is partitioned.

    Parameters
    ----------
    rows
        A DataFrame, streaming or not. The model reads the columns that it has learned.
    model
        A trained model, a `Service`, or the path of either's checkpoint on the driver.
    trusted
        Whether the checkpoint at that path may hold pickles.
    """
    if isinstance(model, str | os.PathLike):
        model = checkpoint.load(model, trusted)
    model = model._model if isinstance(model, Service) else model
    check_served(model)
    with model._lock:
        data, known, classes = checkpoint.dumps(model), [*model._schema.kinds()], model.classes
    label_type = _LABEL_TYPES.get(np.array(classes).dtype.kind)
    if not (model.n_learned and label_type):
        raise ValueError("model must have learned labels that are bools, numbers or strings")
    features = [name for name in rows.columns if name in known]
    require("rows", rows.columns, bool(features), f"a table with the model's features {known[:6]}")
    if lacking := [name for name in known if name not in features]:
        warnings.warn(f"rows lacks the features {lacking[:6]}, taken as missing", stacklevel=2)
    kinds = columns.check_columns(rows.schema, rows.columns, features, ADDED)

    def score(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        own = checkpoint.loads(data, trusted=True)  # written just above
        for frame in frames:
            pairs = zip(features, frame.items(), strict=True)
            X = pd.DataFrame({name: columns.read(each, kinds[name]) for name, (_, each) in pairs})
            yield pd.DataFrame(_answer(own, X), columns=ADDED, dtype=object)

    output = f"prediction {label_type}, probabilities map<{label_type}, double>, error string"
    inputs = [columns.to_read(columns.quoted(name), kinds[name]) for name in features]
    cells = F.struct(*(column.alias(f"c{at}") for at, column in enumerate(inputs)))
    with columns.any_pandas():
        scored = rows.withColumn("error", F.pandas_udf(score, output)(cells))  # type: ignore[call-overload]
    return scored.select(*map(columns.quoted, rows.columns), "error.*")


def _answer(model: Any, X: pd.DataFrame) -> list[Answer]:
    try:
        rows = model._schema.encode(read_table(X))
    except ValueError as error:
        if len(X) == 1:
            return [(None, None, str(error))]
        return _answer(model, X[: len(X) // 2]) + _answer(model, X[len(X) // 2 :])
    found = model._predict(rows, True)
    return [(*answer, None) for answer in as_predictions(model._labels, *found)]

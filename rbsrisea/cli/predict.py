"""`rbsrisea predict`"""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from rbsrisea._schema.batches import dicts
from rbsrisea.cli import options
from rbsrisea.cli.groups import Settings
from rbsrisea.cli.saved import Features, Trusted, open_checkpoint
from rbsrisea.cli.terminal import err, printable, progress_bar
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.serving.health import plain

MAX_REASONS = 100


def predict(
    file: options.File,
    path: Annotated[Path, typer.Option("--checkpoint", "-c", help="The model to predict with.")],
    reading: Settings,
    output: Annotated[str, typer.Option("--output", "-o", help=options.OUTPUT_HELP)] = "-",
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy, such as an id. Repeat it for more.")
    ] = None,
    threshold: options.Threshold = None,
    explain: Annotated[
        int, typer.Option(min=0, max=MAX_REASONS, metavar="N", help="Add each row's top N reasons.")
    ] = 0,
    trusted: Trusted = False,
) -> None:
    """Give each row a prediction and calibrated probabilities. The checkpoint isn't changed."""
    from rbsrisea import streams

    if (
        os.path.realpath(output) in (os.path.realpath(path), os.path.realpath(file))
        and output != "-"
    ):
        raise ValueError(f"writing to {output} would replace one of the inputs")
    _, model = open_checkpoint(path, trusted)
    if not model.n_learned:
        raise ValueError(f"the model in {path} hasn't learned anything yet")
    if threshold is not None:
        if not hasattr(model, "threshold"):
            raise ValueError(f"--threshold doesn't apply to {type(model).__name__}")
        options.check_budget(threshold, model._schema.clock)
        model.threshold = options.parse_threshold(threshold)
    if "/" in str(rule := getattr(model, "threshold", "")):
        err.print(f"{rule} is the model's last cut here, not a quota: a Service holds to one.")
    if explain and not isinstance(model, RBSRISEA):
        raise ValueError(f"{type(model).__name__} gives no reasons; only RBSRISEA does")
    features = Features(model)
    own = {name.casefold() for name in features.names}
    as_text = [name for name in keep or () if name.casefold() not in own]  # 007 stays 007
    reading["categories"] = [*reading.get("categories", ()), *as_text]
    if reading.get("target", "").casefold() in map(str.casefold, keep or ()):
        del reading["target"]
    source = streams.read(file, labelled=False, types=features.types, **reading)
    kept = [source.column(name) for name in keep or ()]
    n_rows = streams.write(_score(model, features, source, kept, explain), output)
    features.report(source)
    if output != "-":
        err.print(printable(f"Wrote {n_rows:,} predictions to {output}"))


def _score(
    model: Any, features: Features, source: Any, keep: list[str], n_reasons: int
) -> Iterator[Any]:
    import pyarrow as pa

    names = ["prediction", *(f"p_{plain(label)}" for label in model.classes)]
    names += [f"reason_{rank + 1}" for rank in range(n_reasons)]
    for name in set(keep) & set(names):
        raise ValueError(f"can't keep the column {name!r}: the output has its own of that name")
    labels = pa.array([plain(label) for label in model._labels.names])
    n_rows = 0
    with progress_bar(source.name) as update:
        for X, _ in source.batches():
            if not n_rows:
                features.check(X, source.name)
            rows = features.respell(X)
            proba, chosen = _answer(model, rows)
            reasons = [pa.array(line, pa.string()) for line in _reasons(model, rows, n_reasons)]
            answers = dict(zip(names, [labels.take(chosen), *proba.T, *reasons], strict=True))
            yield pa.table({name: _column(X, name) for name in keep} | answers), None
            n_rows += len(X)
            update(n_rows, source.progress)


def _answer(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Calibrated probabilities by class, and the chosen codes, whatever the batch's size."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `check` names the gaps
        rows = model._encode_features(X)
    proba, chosen = model._predict(rows, True)
    return proba[:, model._labels.order], chosen


def _reasons(model: Any, X: Any, n: int) -> list[list[str | None]]:
    """A column for each rank. It is empty where fewer features speak for the class."""
    tops = [model.explain_one(x).top(n) for x in dicts(X)] if n else []
    return [[top[rank] if rank < len(top) else None for top in tops] for rank in range(n)]


def _column(X: Any, name: str) -> Any:
    return [x.get(name) for x in X] if isinstance(X, list) else X[name]

"""`rbsrisea predict`"""

import os
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
lazy import pyarrow as pa

from rbsrisea._loop import bounds
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.replay import Context, replay
from rbsrisea._schema.batches import cut, dicts
from rbsrisea.cli import options
from rbsrisea.cli.groups import Settings
from rbsrisea.cli.saved import Features, Trusted, open_checkpoint
from rbsrisea.cli.terminal import err, printable, progress_bar
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.ensemble.output.threshold import budget
from rbsrisea.ensemble.reasons import explain as explain_row
from rbsrisea.serving import Service
from rbsrisea.serving.health import plain
lazy from rbsrisea import streams

MAX_REASONS = 100
Answers = tuple[np.ndarray, np.ndarray, list[list[str]]]  # by code, with each row's top reasons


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
    if (
        os.path.realpath(output) in (os.path.realpath(path), os.path.realpath(file))
        and output != "-"
    ):
        raise ValueError(f"writing to {output} would replace one of the inputs")
    saved, model = open_checkpoint(path, trusted)
    if not model.n_learned:
        raise ValueError(f"the model in {path} hasn't learned anything yet")
    if threshold is not None:
        if not hasattr(model, "threshold"):
            raise ValueError(f"--threshold doesn't apply to {type(model).__name__}")
        options.check_budget(threshold, model._schema.clock)
        model.threshold = options.parse_threshold(threshold)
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
    n_rows = streams.write(
        _score(model, _answerer(saved, model), features, source, kept, explain), output
    )
    features.report(source)
    if output != "-":
        err.print(printable(f"Wrote {n_rows:,} predictions to {output}"))


def _score(
    model: Any, answer: Any, features: Features, source: Any, keep: list[str], n_reasons: int
) -> Iterator[Any]:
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
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # see `check`
                proba, chosen, tops = answer(features.respell(X), n_reasons)
            # A column for each rank. It is empty where fewer features speak for the class.
            lines = ([[*top, None][min(at, len(top))] for top in tops] for at in range(n_reasons))
            reasons = [pa.array(line, pa.string()) for line in lines]
            columns = labels.take(chosen), *proba[:, model._labels.order].T, *reasons
            answers = dict(zip(names, columns, strict=True))
            yield pa.table({name: _column(X, name) for name in keep} | answers), None
            n_rows += len(X)
            update(n_rows, source.progress)


def _answer(model: Any, X: Any, n_reasons: int) -> Answers:
    tops = [model.explain_one(x).top(n_reasons) for x in dicts(X)] if n_reasons else []
    proba, chosen = model._predict(model._encode_features(X), True)
    return proba, chosen, tops


def _answerer(saved: Any, model: Any) -> Any:
    quiet = {}
    # The machine's clock says nothing of a file's rows.
    if isinstance(saved, Service) and saved._loop.cooldown.length and not saved._loop.wall_clock:
        quiet = {name: getattr(saved._settings, name) for name in ("cooldown", "cooldown_by")}
    has_budget = budget(getattr(model, "threshold", None)).alerts > 0
    return _InTurn(model, quiet) if has_budget or quiet else partial(_answer, model)


class _InTurn:
    """A budget or a cooldown depends on earlier rows, so predict in order, as a service does."""

    def __init__(self, model: Any, cooldown: dict[str, Any]) -> None:
        self._model, self._loop, self._context = model, Loop(model), Context()
        self._loop.configure(model._schema.clock, **cooldown)

    def __call__(self, X: Any, n_reasons: int) -> Answers:
        tables, tops = [], []
        for start in range(0, len(X), size := bounds.FEW_ANONYMOUS if n_reasons else len(X) or 1):
            part = cut(X, start, start + size)
            tables.append(table := replay(self._loop, part, None, context=self._context))
            self._context = Context(self._context.n_before + len(part), table.steady[-1])
            for x in dicts(part) if n_reasons else ():
                why = explain_row(self._model._ensemble, x, None, self._loop.fetch(x))
                tops.append(why.top(n_reasons))
        return np.vstack([t.proba for t in tables]), np.hstack([t.chosen for t in tables]), tops


def _column(X: Any, name: str) -> Any:
    return [x.get(name) for x in X] if isinstance(X, list) else X[name]

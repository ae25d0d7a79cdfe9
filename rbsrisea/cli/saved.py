"""What `learn` and `predict` share: opening a checkpoint, and fitting a file to its model."""

import contextlib
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import pyarrow as pa

from rbsrisea import checkpoint
from rbsrisea._base.learner import ChunkLearner
from rbsrisea.cli.summary import listed
from rbsrisea.cli.terminal import err, printable
from rbsrisea.serving import Service

Trusted = Annotated[
    bool, typer.Option("--trusted", help="Allow pickles in the checkpoint. They can run any code.")
]


def open_checkpoint(path: Path, trusted: bool) -> tuple[Any, Any]:
    """Return what was saved, which may be a whole service, and the model in it."""
    saved = checkpoint.load(path, trusted)
    if isinstance(saved, Service):
        with saved.hold() as model:
            return saved, model
    if not isinstance(saved, ChunkLearner):
        raise ValueError(f"{path} holds a {type(saved).__name__}, not one of rbsrisea's models")
    return saved, saved


def feature_kinds(model: ChunkLearner) -> dict[Any, str]:
    """Map each feature that a model has learned to "number", "category", "time" or "clock"."""
    read_as = {"number": "number", "time": "time", "clock": "clock"}
    return {name: read_as.get(kind, "category") for name, kind in model._schema.kinds().items()}


def known_categories(model: ChunkLearner) -> list[tuple[Any, str]]:
    """Each category that a model has learned, after the name of its feature."""
    return [(name, text) for name, text in model._schema.columns if isinstance(text, str)]


class Features:
    """The features that a model has learned from, which decide how a file is read."""

    def __init__(self, model: ChunkLearner) -> None:
        kinds = feature_kinds(model)
        self.names = {str(name): name for name in kinds}
        # A clock may hold dates or numbers, so the file decides.
        self.types = {str(name): kind for name, kind in kinds.items() if kind != "clock"}
        # A category that looks like a value is found by that value too: 7 finds "007".
        self._spellings: dict[str, dict[Any, str]] = {}
        for name, text in known_categories(model):
            if kinds.get(name) == "category" and (value := _value(text)) is not None:
                self._spellings.setdefault(str(name), {})[text] = text
                self._spellings[str(name)].setdefault(value, text)

    def check(self, X: Any, source: str) -> None:
        """Refuse a table with none of the features, and name those that it lacks."""
        if not self.names:
            return
        if isinstance(X, list):  # sparse rows leave features out by design
            if all(map(self.names.keys().isdisjoint, X)):
                err.print(printable(f"The first rows of {source} have no feature of the model's."))
            return
        present = set(X.column_names)
        lacking = [name for name in self.names if name not in present]
        if len(lacking) == len(self.names):
            raise ValueError(f"{source} has none of the model's features: {listed(lacking)}")
        if lacking:
            err.print(printable(f"Not in {source}, so taken as missing: {listed(lacking)}"))

    def respell(self, X: Any) -> Any:
        """Give names and categories as the model learned them."""
        if not isinstance(X, list) and all(type(name) is str for name in self.names.values()):
            for at, name in enumerate(X.column_names):
                if name in self._spellings:
                    texts = X[name].combine_chunks().dictionary_encode()
                    known = [self._spell(name, text) for text in texts.dictionary.to_pylist()]
                    X = X.set_column(at, name, pa.array(known, pa.string()).take(texts.indices))
            return X
        rows = X if isinstance(X, list) else X.to_pylist()
        return [{self.names.get(n, n): self._spell(n, x[n]) for n in x} for x in rows]

    def report(self, source: Any) -> None:
        """Say how many cells of each feature weren't of the kind that the model knows."""
        for name, count in source.summary.unfit.items():
            cells = f"{count:,} of {source.summary.rows:,} cells in {name!r}"
            err.print(printable(f"Not a {self.types[name]}, so taken as missing: {cells}"))

    def _spell(self, name: str, text: Any) -> Any:
        known = self._spellings.get(name)
        if not known or not isinstance(text, str) or text in known:
            return text
        return known.get(_value(text), text)


def _value(text: str) -> Any:
    """The flag, number or time that a category looks like, if any."""
    if text.lower() in ("true", "false"):
        return ("flag", text.lower())
    with contextlib.suppress(ArithmeticError):
        return number if (number := Decimal(text)).is_finite() else None
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    return None

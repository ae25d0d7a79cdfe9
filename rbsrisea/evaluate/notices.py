"""Point out scores that would mislead."""

import itertools
import sys
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np

from rbsrisea._base.metrics import NO_CLASS
from rbsrisea._schema import batches
from rbsrisea._schema.values import read_cell, seconds
from rbsrisea.evaluate.classes import Classes
from rbsrisea.evaluate.concepts import read_stretches, recurs
from rbsrisea.evaluate.feed import Batch
from rbsrisea.evaluate.result import Result

RUNS_KAPPA = 0.5  # the no-change baseline's, past which labels come in runs
CLOSE = 0.05  # a lead in G-mean over that baseline that says little
HIGH_AUC = 0.9  # a leak is looked for only where it could explain the score
GIVEN_AWAY = 0.95  # every class's F1 from one column
LEAST_ROWS = 5  # of a class, for its F1 to count
MAX_CELLS = 100_000
MAX_COLUMNS = 500


def find_notices(result: Result, head: list[Batch], clocks: Collection[Hashable]) -> list[str]:
    """`head` has the stream's first rows, in which the columns `clocks` aren't features."""
    notices, naive = [], result.no_change
    if naive["kappa"] > RUNS_KAPPA and naive["gmean"] > result.scores["gmean"] - CLOSE:
        notices.append(
            f"Repeating the last label scores G-mean {naive['gmean']:.2f}, as labels come in runs. "
            "These scores don't show that the features help. Are the rows sorted by label?"
        )
    missed = [
        f"{label!r} ({count:,} row{'s' * (count > 1)})"
        for (label, recall), count in zip(result.recalls.items(), result.class_counts, strict=True)
        if not recall
    ]
    if missed and result.positive is None and result.scores["gmean"] == 0:
        notices.append(f"G-mean is 0 because no row was found of the class {', '.join(missed)}.")
    if result.scores["roc_auc"] > HIGH_AUC:
        notices += [
            f"The column {name!r} alone gives the label away. If it isn't known when a row is "
            "predicted, drop it."
            for name in leaks(head, clocks)
        ]
    return notices


def cut_short(concepts: Any, n_rows: int) -> list[str]:
    """Say so if the true concepts first recur after the run's last row."""
    if concepts is None:
        return []
    stretches = read_stretches(concepts, sys.maxsize if isinstance(concepts, Mapping) else None)
    first = next(itertools.compress(stretches, recurs(stretches)), None)
    if first is None or first.start < n_rows:
        return []
    return [
        f"No concept recurs in these {n_rows:,} rows: the first does at row {first.start:,}. "
        "Raise the limit to study recurrence."
    ]


def strays(n_rows: int, clock: Hashable) -> list[str]:
    rows = f"{n_rows:,} rows have" if n_rows > 1 else "1 row has"
    return [f"{rows} a time in {clock!r} far from its neighbours', which the clock ignored."] * (
        n_rows > 0
    )


def leaks(head: list[Batch], skipped: Collection[Hashable]) -> list[Hashable]:
    """The columns by which the first half of the rows tell the labels of the second."""
    head = [(list(batches.dicts(X)) if hasattr(X, "tocsr") else X, y) for X, y in head]
    codes, (first, labels) = Classes(), head[0]
    truth = np.concatenate([codes.encode(y) for _, y in head]).astype(int)
    names = [name for name in batches.names(first) if name not in skipped]
    width = sum(map(len, first)) / len(labels) if isinstance(first, list) else len(names)
    rows = np.flatnonzero(truth != NO_CLASS)[: int(MAX_CELLS / max(width, 1))]
    truth, half = truth[rows], len(rows) // 2
    counts = np.bincount(truth[half:], minlength=len(codes))
    if (judged := counts >= LEAST_ROWS).sum() < 2:
        return []
    found = []
    for name in names[:MAX_COLUMNS]:
        values = np.concatenate([batches.column(X, name) for X, _ in head])[rows]
        guesses = _guess(*_column(values), truth[:half])
        hits = np.bincount(guesses[guesses == truth[half:]], minlength=len(codes))
        claimed = np.bincount(guesses, minlength=len(codes))
        if (2 * hits >= GIVEN_AWAY * (counts + claimed))[judged].all():
            found.append(name)
    return found


def _column(values: np.ndarray) -> tuple[np.ndarray, bool]:
    """Numbers for a column's values, and whether they are ordered. A gap is a value too."""
    values = seconds(values) if values.dtype.kind in "Mm" else values
    kinds = {float} if values.dtype.kind in "fiub" else set(map(type, values))
    if kinds <= {float, int, bool, type(None)}:
        return np.nan_to_num(np.array(values, float), nan=-1e200), True
    seen: dict[Any, int] = {}
    if kinds <= {str, type(None)}:
        return np.array([seen.setdefault(text, len(seen)) for text in values], float), False
    try:
        cells = [read_cell("", value) or (("", ""), 0.0) for value in values]
    except ValueError:  # only the user's own model can read it
        return np.zeros(len(values)), False
    if not any(category for (_, category), _ in cells):
        return np.array([-1e200 if key[1] == "" else number for key, number in cells]), True
    return np.array([seen.setdefault(cell, len(seen)) for cell in cells], float), False


def _guess(values: np.ndarray, ordered: bool, known: np.ndarray) -> np.ndarray:
    """For the rows after the `known` ones: the commonest label of the same or the nearest value."""
    distinct, places = np.unique(values[: len(known)], return_inverse=True)
    votes = np.zeros((len(distinct), known.max() + 1), int)
    np.add.at(votes, (places, known), 1)
    later = values[len(known) :]
    nearest = (distinct[:-1] / 2 + distinct[1:] / 2).searchsorted(later)
    guesses = votes.argmax(axis=1)[nearest]
    return np.where(ordered | (distinct[nearest] == later), guesses, votes.sum(axis=0).argmax())

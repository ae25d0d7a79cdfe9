"""How well the latest predictions did, as far as their labels can tell."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from rbsrisea._base import against, metrics
from rbsrisea._base.stakes import at_stake, value_scores

WINDOW = 1_000  # the fewest labelled rows that are scored
RARE = 100  # more rows are scored until they hold this many of the rare class
KEPT = 2**17  # labelled rows
NEARLY_ALL = 0.9
UNEVEN = 1.25  # how many times likelier than another an answer may be to get its label


def recent_scores(
    rows: np.ndarray,
    proba: np.ndarray,
    n_seen: int,
    positive: int | None,
    stakes: np.ndarray | None = None,
) -> dict[str, Any]:
    """Score `Outcomes`: the code `positive` against the rest, or else all classes."""
    if not len(rows):
        return {"n_scored": 0, "labelled_share": None, "scores": dict.fromkeys(metrics.METRICS)}
    ages = np.uint32(n_seen % 2**32) - rows["serial"]
    order = np.argsort(ages, kind="stable")
    order = order[: _window(rows["truth"][order], positive)]
    return score_rows(
        rows[order], proba[order], positive, None if stakes is None else stakes[order]
    )


def score_rows(
    rows: np.ndarray, proba: np.ndarray, positive: int | None, stakes: np.ndarray | None = None
) -> dict[str, Any]:
    """Score all of some rows, which are given with the latest first."""
    span = (int(rows["serial"][0]) - int(rows["serial"][-1])) % 2**32 + 1
    truth, chosen = rows["truth"].astype(np.intp), rows["chosen"]
    scores: dict[str, Any] = metrics.measure(
        metrics.tally_rows(truth, chosen, proba.T.astype(float)), positive
    )
    if (
        stakes is not None
        and positive is not None
        and not np.isnan(values := stakes["value"]).all()
    ):
        gains = at_stake(values) * (truth == positive)
        scores |= value_scores(gains[chosen == positive].sum(), gains.sum())
    supported = set(scores)
    if any(_is_uneven(rows, code, span) for code in np.unique(chosen)):
        supported = {"precision"} if _tells_precision(rows[chosen == positive]) else set()
    known = {name for name in supported if not math.isnan(scores[name])}
    return {
        "n_scored": len(rows),
        "labelled_share": len(rows) / span,
        "scores": {name: float(score) if name in known else None for name, score in scores.items()},
    }


def against_base(
    rows: np.ndarray,
    proba: np.ndarray,
    stakes: np.ndarray,
    n_seen: int,
    positive: int,
    name: Hashable,
    threshold: Any,
) -> dict[str, Any]:
    """Compare the answers with their base scores, on all the `Outcomes` that are kept."""
    ages = np.uint32(n_seen % 2**32) - rows["serial"]
    order = np.argsort(ages, kind="stable")
    rows, span = rows[order], int(np.ptp(ages)) + 1 if len(rows) else 0
    is_uneven = any(_is_uneven(rows, code, span) for code in np.unique(rows["chosen"]))
    ours = proba[order, positive] if len(rows) else np.zeros(0)
    columns = (
        rows["truth"] == positive,
        ours,
        *(stakes[n][order] for n in ("base_score", "time", "value")),
    )
    paired = against.Paired(*(each[:0] if is_uneven else each[::-1] for each in columns))
    found = against.judge(paired, name, against.budget_of(threshold))
    why = "Some answers get labels more often than others, so a comparison would mislead."
    return found | {"summary": why} if is_uneven else found


def _window(truth: np.ndarray, positive: int | None) -> int:
    """How many of these labels, the latest first, to take."""
    counts = np.bincount(truth)
    rare = np.where(counts, counts, np.inf).argmin() if positive is None else positive
    places = np.flatnonzero(truth == rare)
    return max(WINDOW, places[RARE - 1] + 1) if len(places) >= RARE else len(truth)


def _n_answers(rows: np.ndarray) -> int:
    """How many rows got the same answer as these, from the earliest of them to the latest."""
    return (int(rows["nth"][0]) - int(rows["nth"][-1])) % 2**32 + 1


def _is_uneven(rows: np.ndarray, code: int, span: int) -> bool:
    """Whether rows with this answer were labelled more or less often than the others."""
    own = rows[rows["chosen"] == code]
    expected = len(rows) * _n_answers(own) / span
    pairs = (len(own), expected), (len(rows) - len(own), len(rows) - expected)
    return any(
        max(pair) > UNEVEN * min(pair) and max(pair) - min(pair) > 4 * math.sqrt(max(pair))
        for pair in pairs
    )


def _tells_precision(alerts: np.ndarray) -> bool:
    """Where many alerts lack a label, it may be that only the true ones are reported."""
    return len(alerts) > 0 and len(alerts) >= NEARLY_ALL * _n_answers(alerts)

"""Compare a model's scores with an existing score, on the same rows.

Rows that are close in time are alike, so the intervals come from a jackknife over blocks of time.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from rbsrisea._base.spans import alert_rate, parse_budget
from rbsrisea._base.stakes import at_stake, catch, expected_values, period_starts

N_BLOCKS = 20
FEWEST_BLOCKS = 5  # that hold a positive row; fewer give no interval
CONFIDENCE = 0.95
USUAL_BUDGET = "1%"
TITLES = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "budget_recall": "recall in budget",
    "budget_value_recall": "value in budget",
}


class Paired(NamedTuple):
    """Labelled rows in order of time, with both scores for the positive class."""

    is_positive: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray  # NaN where there is none
    times: np.ndarray  # in seconds; only a budget for each period needs them
    values: np.ndarray  # all NaN where nothing says what is at stake


def budget_of(threshold: Any) -> str:
    """The model's own rate or budget, if it has one."""
    return threshold if "/" in str(threshold) or alert_rate(threshold) else USUAL_BUDGET


def judge(rows: Paired, name: Hashable, budget: str) -> dict[str, Any]:
    """Each measure for both scores, the difference with its interval, and a verdict."""
    has_both = ~np.isnan(rows.theirs)
    rows = Paired(*(column[has_both] for column in rows))
    n_positives, measures = int(rows.is_positive.sum()), {}
    if 0 < n_positives < len(rows.ours):
        measures = _areas(rows) | _catches(rows, budget)
    verdict, summary = _verdict(measures, name)
    return {
        "name": name if isinstance(name, str | int) else str(name),
        "n_rows": len(rows.ours),
        "n_positives": n_positives,
        "n_missing": int((~has_both).sum()),
        "budget": budget,
        "measures": measures,
        "verdict": verdict,
        "summary": summary,
    }


def _blocks(size: int) -> np.ndarray:
    """Split consecutive items into blocks, and give each item's block number."""
    return np.arange(size) * min(N_BLOCKS, size) // size


def _areas(rows: Paired) -> dict[str, Any]:
    blocks = _blocks(len(rows.ours))
    ours, theirs = (_left_out_areas(each, rows.is_positive, blocks) for each in rows[1:3])
    n_telling = len(np.unique(blocks[rows.is_positive]))
    names = "roc_auc", "average_precision"
    return {name: _compare(ours[at], theirs[at], n_telling) for at, name in enumerate(names)}


def _left_out_areas(scores: np.ndarray, is_positive: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """A line each for ROC AUC and average precision: of all rows, and then without each block."""
    levels = np.unique(scores[is_positive])
    # A row at the nth level has the place 2n + 1. Those between levels have even places.
    places = levels.searchsorted(scores, "left") + levels.searchsorted(scores, "right")

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(places[chosen], minlength=2 * len(levels) + 1)

    all_hits, all_others, areas = count(is_positive), count(~is_positive), []
    for block in range(-1, blocks[-1] + 1):
        own = blocks == block
        hits, others = all_hits - count(own & is_positive), all_others - count(own & ~is_positive)
        found, flagged = hits[::-1].cumsum()[::-1], (hits + others)[::-1].cumsum()[::-1]
        auc = (hits * (others.cumsum() - others / 2)).sum() / (others.sum() or math.nan)
        ap = (hits * found / flagged.clip(1)).sum()
        areas.append(np.array([auc, ap]) / (hits.sum() or math.nan))
    return np.array(areas).T


def _catches(rows: Paired, budget: str) -> dict[str, Any]:
    """Each score gets the same alerts in each period. A rate's periods are the blocks."""
    if rate := alert_rate(budget):
        periods = _blocks(len(rows.ours))
    else:
        periods = period_starts(rows.times, parse_budget(budget).seconds)
    order = periods.argsort(kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(periods[order])) + 1)
    sizes, blocks = np.array([*map(len, parts)]), _blocks(len(parts))
    alerts = np.ceil(rate * sizes) if rate else np.minimum(parse_budget(budget).alerts, sizes)
    name, gains, scores = "budget_recall", rows.is_positive.astype(float), rows[1:3]
    if not np.isnan(rows.values).all():
        name, gains = "budget_value_recall", gains * at_stake(rows.values)
        scores = expected_values(rows.ours, rows.values), expected_values(rows.theirs, rows.values)

    def left_out(by_period: list[float]) -> np.ndarray:
        return sum(by_period) - np.append(0, np.bincount(blocks, by_period))

    there = left_out([gains[part].sum() for part in parts])
    ours, theirs = (
        left_out([catch(each[p], gains[p], int(n)) for p, n in zip(parts, alerts, strict=True)])
        / np.where(there > 0, there, np.nan)
        for each in scores
    )
    n_telling = int((there[1:] < there[0]).sum())
    return {name: _compare(ours, theirs, n_telling)} if there[0] else {}


def _compare(ours: np.ndarray, theirs: np.ndarray, n_telling: int) -> dict[str, float | None]:
    """From a measure of all rows, followed by its values without each block."""
    difference, others = float(ours[0] - theirs[0]), (ours - theirs)[1:]
    found = {"model": float(ours[0]), "other": float(theirs[0]), "difference": difference}
    if n_telling < FEWEST_BLOCKS or np.isnan(others).any():
        return {**found, "low": None, "high": None}
    error = math.sqrt((len(others) - 1) * others.var())
    reach = float(stdtrit(n_telling - 1, (1 + CONFIDENCE) / 2)) * error
    return {**found, "low": difference - reach, "high": difference + reach}


def _verdict(measures: dict[str, Any], name: Hashable) -> tuple[str, str]:
    sure = {TITLES[key]: each for key, each in measures.items() if each["low"] is not None}
    ahead = _listed([title for title, each in sure.items() if each["low"] > 0])
    behind = _listed([title for title, each in sure.items() if each["high"] < 0])
    if ahead and behind:
        return "mixed", f"The model is better than {name} in {ahead}, but worse in {behind}."
    if ahead or behind:
        verdict = "better" if ahead else "worse"
        return verdict, f"The model is {verdict} than {name} in {ahead or behind}."
    if sure:
        return "unclear", f"These rows show no clear difference between the model and {name}."
    return "unclear", f"There are too few labelled rows to compare the model with {name}."


def _listed(titles: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(titles[:-1]), *titles[-1:]]))

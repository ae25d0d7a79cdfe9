"""The kinds of column: what a new row may hold in each, and how each counts in distances."""

import enum

import numpy as np

from rbsrisea.sampling._neighbours import centred
from rbsrisea.sampling._smote import Plan, apply

MAX_CATEGORIES = 32  # of a column, in distances; the rarer ones count as one


class Kind(enum.IntEnum):
    REAL = 0  # interpolated
    WHOLE = 1  # interpolated, then rounded at random
    COPIED = 2  # ordered, but copied from one of the two rows: bools, times, decimals
    CATEGORY = 3  # copied, and only equal or not


def number_kinds(X: np.ndarray) -> np.ndarray:
    """Tell the columns that hold only whole numbers from the rest."""
    whole = np.arange(X.shape[1])
    for rows in (X[:16], X):  # the first rows rule out most real columns cheaply
        candidates = rows[:, whole]
        whole = whole[~(candidates > np.floor(candidates)).any(axis=0)]
    kinds = np.full(X.shape[1], Kind.REAL)
    kinds[whole] = Kind.WHOLE
    return kinds


def synthesise(
    X: np.ndarray, kinds: np.ndarray, plan: Plan, rng: np.random.Generator
) -> np.ndarray:
    """Carry out a plan. Rounding and copying keep the interpolated value as their expectation."""
    steps = plan.draw_steps(X.shape[1], rng)
    out = apply(X, plan, steps)
    new, steps = out[len(plan.kept) :], np.broadcast_to(steps, (len(steps), X.shape[1]))
    coins = rng.random(len(new))  # one a row, so that columns that agree go on agreeing
    for column in np.flatnonzero(kinds != Kind.REAL):
        bases, partners = X[plan.bases, column], X[plan.partners, column]
        gaps = np.nan_to_num(partners.astype(np.float64) - bases)
        if kinds[column] == Kind.WHOLE:
            moves = np.floor(steps[:, column] * np.abs(gaps) + (1 - coins))
            new[:, column] = bases + np.sign(gaps) * np.minimum(moves, np.abs(gaps))
        else:
            new[:, column] = np.where((coins < steps[:, column]) & (gaps != 0), partners, bases)
    return out


def embed(X: np.ndarray, kinds: np.ndarray, standardize: bool) -> np.ndarray:
    """Place rows in Euclidean space. Columns without a unit get the numbers' typical spread."""
    numbers = kinds <= Kind.WHOLE
    if numbers.all() and not standardize:
        return X
    ordered = kinds != Kind.CATEGORY
    points, numbers = centred(X[:, ordered].astype(np.float64)), numbers[ordered]
    spreads = np.ma.masked_invalid(points).std(axis=0).filled(0)
    measured = spreads[numbers & (spreads > 0)]
    typical = 1.0 if standardize or not len(measured) else float(np.median(measured))
    rescaled = (spreads > 0) & (standardize | ~numbers)
    points[:, rescaled] *= typical / spreads[rescaled]
    flags = (_one_hot(column) * (typical / 2**0.5) for column in X[:, ~ordered].T)
    return np.hstack([points, *flags])


def _one_hot(column: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(column, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    return column[:, None] == codes[common]


def filled(points: np.ndarray) -> np.ndarray:
    """Centre points and put their gaps at the column's mean, for tools that can't take gaps."""
    points = centred(np.asarray(points, dtype=np.float64))
    gaps = np.isnan(points)
    if not gaps.any():
        return points
    return np.where(gaps, np.ma.array(points, mask=gaps).mean(axis=0).filled(0), points)

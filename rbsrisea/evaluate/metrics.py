"""The metrics, computed from tallies that can be added up.

A tally has a column per class code, and the lines named below. The areas under the curves can't be
added, so it holds them times a weight: a sum of tallies gives their weighted mean.
"""

import numpy as np

METRICS = {
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "gmean": "G-mean",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "kappa": "Kappa",
}
TRUE, CHOSEN, HITS, WEIGHT, AUC, AP = range(6)
NO_CLASS = -1  # the truth of an unlabelled row, and the decision on an unanswered one


def count(truth: np.ndarray, chosen: np.ndarray, n_classes: int) -> np.ndarray:
    """Tally the decisions on labelled rows."""
    pairs = (truth.astype(np.intp) + 1) * (n_classes + 1) + chosen + 1
    confusion = np.bincount(pairs, minlength=(n_classes + 1) ** 2).reshape(n_classes + 1, -1)[1:]
    tally = np.zeros((6, n_classes))
    tally[TRUE] = confusion.sum(axis=1)
    tally[CHOSEN] = confusion[:, 1:].sum(axis=0)
    tally[HITS] = confusion.diagonal(1)
    return tally


def tally_rows(truth: np.ndarray, chosen: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Tally decisions and scores exactly. `scores` has a line per class."""
    tally = count(truth, chosen, len(scores))
    labelled = truth != NO_CLASS
    for code in rankable(tally):
        own = truth == code
        values, hits = np.unique(scores[code].compress(own), return_counts=True)
        others = np.sort(scores[code].compress(labelled ^ own))
        below, upto = others.searchsorted(values, "left"), others.searchsorted(values, "right")
        set_areas(tally, code, hits, below, upto)
    return tally


def rankable(tally: np.ndarray) -> np.ndarray:
    """The classes that have rows, and rows of other classes to be ranked against."""
    return np.flatnonzero((tally[TRUE] > 0) & (tally[TRUE] < tally[TRUE].sum()))


def set_areas(
    tally: np.ndarray, code: int, hits: np.ndarray, below: np.ndarray, upto: np.ndarray
) -> None:
    """Enter a class's ROC AUC and average precision against the rest.

    For each distinct score of the class's rows, rising: `hits` of them have it, `below` rows of
    other classes score less, and `upto` score no more.
    """
    n_own = tally[TRUE, code]
    n_others = tally[TRUE].sum() - n_own
    found = n_own - np.cumsum(hits) + hits
    tally[WEIGHT, code] = n_own
    tally[AUC, code] = (hits * (below + upto) / (2 * n_others)).sum()
    tally[AP, code] = (hits * found / (found + n_others - below)).sum()


def widen(tally: np.ndarray, n_classes: int) -> np.ndarray:
    """Add empty columns for the classes that appeared after a tally was made."""
    missing = n_classes - tally.shape[1]
    return np.hstack([tally, np.zeros((len(tally), missing))]) if missing else tally


def measure(tallies: np.ndarray, positive: int | None) -> dict[str, np.ndarray]:
    """Give each metric for a stack of tallies: of one class against the rest, or over all."""
    lines = np.moveaxis(tallies, -2, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = _over_classes(lines) if positive is None else _of_one_class(lines, positive)
    return dict(zip(METRICS, values, strict=True))


def _of_one_class(lines: np.ndarray, code: int) -> tuple[np.ndarray, ...]:
    rows = lines[TRUE].sum(axis=-1)
    true, chosen, hits, weight, auc, ap = lines[..., code]
    recall = hits / true
    specificity = 1 - (chosen - hits) / (rows - true)
    f1 = np.where(true > 0, 2 * hits / (true + chosen), np.nan)
    kappa = 2 * (hits * rows - true * chosen) / (true * (rows - chosen) + chosen * (rows - true))
    kappa = np.where((true > 0) & (true < rows), kappa, np.nan)
    gmean = np.sqrt(recall * specificity)
    return recall, hits / chosen, f1, gmean, auc / weight, ap / weight, kappa


def _over_classes(lines: np.ndarray) -> tuple[np.ndarray, ...]:
    true, chosen, hits, weight, auc, ap = lines
    present, rows = true > 0, true.sum(axis=-1)
    several = np.where(present.sum(axis=-1) > 1, 1, np.nan)

    def mean(values: np.ndarray, where: np.ndarray = present) -> np.ndarray:
        return np.where(where, values, 0).sum(axis=-1) / where.sum(axis=-1)

    by_chance = (true * chosen).sum(axis=-1) / rows
    return (
        mean(hits / true),
        mean(hits / np.maximum(chosen, 1)),
        mean(2 * hits / (true + chosen)),
        np.exp(mean(np.log(hits / true))) * several,
        mean(auc / weight, weight > 0),
        mean(ap / weight, weight > 0),
        (hits.sum(axis=-1) - by_chance) / (rows - by_chance) * several,
    )

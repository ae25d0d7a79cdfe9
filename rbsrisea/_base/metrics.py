"""The metrics, computed from tallies that can be added up.

A tally has a column per class code, and the lines named below. The areas under the curves can't be
added, so it holds them times a weight: a sum of tallies gives their weighted mean.

An unanswered row counts as a separate decision, which is wrong for every class.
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
FURTHER = {"mcc": "MCC", "kappa_t": "Kappa-temporal", "kappa_m": "Kappa-M", "log_loss": "Log loss"}
AREAS = ("roc_auc", "average_precision")
# The last three lines are the log loss, and the hits of the no-change and majority baselines.
TRUE, CHOSEN, HITS, UNANSWERED, WEIGHT, AUC, AP, LOSS, NO_CHANGE, MAJORITY = range(N_LINES := 10)
LEAST_PROBABILITY = 1e-15  # keeps the log loss finite, as in River
NO_CLASS = -1  # the truth of an unlabelled row, and the decision on an unanswered one


def confuse(
    truth: np.ndarray, chosen: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Count labelled rows by true class, and by decision: none, and then each class."""
    pairs = (truth.astype(np.intp) + 1) * (n_classes + 1) + chosen + 1
    return np.bincount(pairs, weights, (n_classes + 1) ** 2).reshape(n_classes + 1, -1)[1:]


def count(
    truth: np.ndarray, chosen: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Tally the decisions on labelled rows."""
    confusion = confuse(truth, chosen, n_classes, weights)
    tally = np.zeros((N_LINES, n_classes))
    tally[TRUE] = confusion.sum(axis=1)
    tally[CHOSEN] = confusion[:, 1:].sum(axis=0)
    tally[HITS] = confusion.diagonal(1)
    tally[UNANSWERED] = confusion[:, 0]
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


def further_lines(
    truth: np.ndarray, chosen: np.ndarray, scores: np.ndarray, naive: np.ndarray
) -> np.ndarray:
    """What each row adds to the lines from `LOSS` on. `naive` has the two baselines' decisions."""
    own = np.take_along_axis(scores, truth.clip(0)[None].astype(np.intp), axis=0)[0]
    losses = -np.log(own.clip(LEAST_PROBABILITY, 1)) * (chosen != NO_CLASS)
    return np.vstack([losses, naive == truth])


def add_further(tally: np.ndarray, truth: np.ndarray, lines: np.ndarray) -> np.ndarray:
    places = truth.astype(np.intp) + 1
    tally[LOSS:] = [np.bincount(places, line, tally.shape[1] + 1)[1:] for line in lines]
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


def tally_decisions(tally: np.ndarray) -> np.ndarray:
    """Add the areas of a model that is ranked by its decisions, as scores of 0 and 1."""
    tally = tally.copy()
    for code in rankable(tally):
        true, chosen, hits = tally[[TRUE, CHOSEN, HITS], code]
        others = tally[TRUE].sum() - true
        quiet = others - (chosen - hits)
        lines = np.array([[true - hits, hits], [0, quiet], [quiet, others]])
        set_areas(tally, code, *lines[:, lines[0] > 0])
    return tally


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


def measure_all(tallies: np.ndarray, positive: int | None, n_classes: int) -> dict[str, np.ndarray]:
    """`measure`, and the further metrics. An unanswered row has a uniform guess's loss."""
    lines = np.moveaxis(tallies, -2, 0)
    rows, answered, hits, loss, no_change, majority = lines[
        [TRUE, CHOSEN, HITS, LOSS, NO_CHANGE, MAJORITY]
    ].sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = (
            _correlation(lines, positive),
            np.where(no_change < rows, (hits - no_change) / (rows - no_change), np.nan),
            np.where(majority < rows, (hits - majority) / (rows - majority), np.nan),
            (loss + (rows - answered) * np.log(max(n_classes, 2))) / rows,
        )
    return measure(tallies, positive) | dict(zip(FURTHER, values, strict=True))


def _correlation(lines: np.ndarray, code: int | None) -> np.ndarray:
    """Matthews' coefficient. It is 0 for constant decisions, and undefined for a single class."""
    true, chosen, hits = lines[: HITS + 1] if code is None else _against_rest(lines, code)
    rows = true.sum(axis=-1)
    covariance = hits.sum(axis=-1) * rows - (true * chosen).sum(axis=-1)
    of_truth = rows**2 - (true**2).sum(axis=-1)
    of_chosen = rows**2 - (chosen**2).sum(axis=-1) - (rows - chosen.sum(axis=-1)) ** 2
    found = np.where(of_chosen > 0, covariance / np.sqrt(of_truth * of_chosen), 0)
    return np.where(of_truth > 0, found, np.nan)


def _against_rest(lines: np.ndarray, code: int) -> np.ndarray:
    """The first three lines for two classes: this one, and all the others as one."""
    own = lines[: UNANSWERED + 1, ..., code]
    true, chosen, _, unanswered = lines[: UNANSWERED + 1].sum(axis=-1) - own
    hits = np.maximum(true - unanswered - (own[CHOSEN] - own[HITS]), 0)  # faded counts are rounded
    return np.stack([own[:UNANSWERED], [true, chosen, hits]], axis=-1)


def _kappa(true: np.ndarray, chosen: np.ndarray, hits: np.ndarray) -> np.ndarray:
    rows = true.sum(axis=-1)
    by_chance = (true * chosen).sum(axis=-1) / rows
    kappa = (hits.sum(axis=-1) - by_chance) / (rows - by_chance)
    return np.where((true > 0).sum(axis=-1) > 1, kappa, np.nan)


def _of_one_class(lines: np.ndarray, code: int) -> tuple[np.ndarray, ...]:
    true, chosen, hits, _, weight, auc, ap = lines[:LOSS, ..., code]
    two = _against_rest(lines, code)
    f1 = np.where(true > 0, 2 * hits / (true + chosen), np.nan)
    gmean = np.sqrt((two[HITS] / two[TRUE]).prod(axis=-1))
    return hits / true, hits / chosen, f1, gmean, auc / weight, ap / weight, _kappa(*two)


def _over_classes(lines: np.ndarray) -> tuple[np.ndarray, ...]:
    true, chosen, hits, _, weight, auc, ap = lines[:LOSS]
    present = true > 0
    several = np.where(present.sum(axis=-1) > 1, 1, np.nan)

    def mean(values: np.ndarray, where: np.ndarray = present) -> np.ndarray:
        return np.where(where, values, 0).sum(axis=-1) / where.sum(axis=-1)

    return (
        mean(hits / true),
        mean(hits / np.maximum(chosen, 1)),
        mean(2 * hits / (true + chosen)),
        np.exp(mean(np.log(hits / true))) * several,
        mean(auc / weight, weight > 0),
        mean(ap / weight, weight > 0),
        _kappa(true, chosen, hits),
    )

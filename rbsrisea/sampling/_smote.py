"""SMOTE and Random Balance on float arrays with NaN gaps, free of scikit-learn."""

from typing import NamedTuple

import numpy as np

from rbsrisea._balance import SMALLEST_CLASS, draw_sizes, find_neighbours, interpolate
from rbsrisea._jit import kernel
from rbsrisea._random import new_state

ROWS_FOR_MEDIAN = 32
# A k-d tree beats a scan only where rows far outnumber the 2ᵈ orthants of their space.
ROWS_FOR_TREE = 20_000
ROWS_PER_ORTHANT = 200


class Plan(NamedTuple):
    """A resampling, as row numbers: the rows that stay, and a pair of rows for each new one."""

    kept: np.ndarray
    bases: np.ndarray
    partners: np.ndarray
    independent_steps: bool = False  # whether each feature draws its own step to the partner

    @property
    def sources(self) -> np.ndarray:
        """For each row of the result, the row that it is or starts from."""
        return np.concatenate([self.kept, self.bases])

    def draw_steps(self, width: int, rng: np.random.Generator) -> np.ndarray:
        return rng.random((len(self.bases), width if self.independent_steps else 1))


def smote(X: np.ndarray, n_new: int, rng: np.random.Generator, k: int = 5) -> np.ndarray:
    """Make `n_new` rows from the rows `X` of one class."""
    plan = plan_smote(X, [np.arange(len(X))], [n_new], np.arange(0), rng, k)
    return apply(X, plan, plan.draw_steps(X.shape[1], rng))


def random_balance(
    X: np.ndarray, y: np.ndarray, rng: np.random.Generator, k: int = 5
) -> tuple[np.ndarray, np.ndarray]:
    """Give the classes, coded in `y`, random sizes with the same total. New rows come last."""
    plan = plan_random_balance(X, y, rng, k)
    return apply(X, plan, plan.draw_steps(X.shape[1], rng)), y[plan.sources]


def plan_random_balance(X: np.ndarray, y: np.ndarray, rng: np.random.Generator, k: int) -> Plan:
    classes = [np.flatnonzero(y == code) for code in np.flatnonzero(np.bincount(y))]
    sizes = np.array([len(rows) for rows in classes])
    if classes and len(y) >= SMALLEST_CLASS * len(classes):
        _draw_sizes(len(y), sizes, new_state(rng))
    stays = np.ones(len(y), dtype=bool)
    for rows, size in zip(classes, sizes, strict=True):
        if size < len(rows):
            stays[rng.choice(rows, len(rows) - size, replace=False, shuffle=False)] = False
    quotas = [max(size - len(rows), 0) for rows, size in zip(classes, sizes, strict=True)]
    return plan_smote(X, classes, quotas, np.flatnonzero(stays), rng, k)


def plan_smote(
    X: np.ndarray,
    groups: list[np.ndarray],
    quotas: list[int],
    kept: np.ndarray,
    rng: np.random.Generator,
    k: int,
) -> Plan:
    """Plan each group's quota of new rows, between neighbours inside that group."""
    pairs = [np.empty((2, 0), dtype=np.intp)]
    for rows, quota in zip(groups, quotas, strict=True):
        if quota:
            bases = np.sort(rng.integers(len(rows), size=quota))
            partners = _draw_partners(X[rows], bases, min(k, len(rows) - 1), rng)
            pairs.append(rows[np.stack([bases, partners])])
    bases, partners = np.concatenate(pairs, axis=1)
    return Plan(kept, bases, partners)


def apply(X: np.ndarray, plan: Plan, steps: np.ndarray) -> np.ndarray:
    """Return the kept rows and then the new ones."""
    X = np.ascontiguousarray(X, dtype=X.dtype if X.dtype == np.float32 else np.float64)
    out = np.empty((len(plan.kept) + len(plan.bases), X.shape[1]), dtype=X.dtype)
    X.take(plan.kept, axis=0, out=out[: len(plan.kept)], mode="clip")  # "raise" would buffer
    _blend(X, plan.bases, plan.partners, steps, out[len(plan.kept) :])
    return out


def centred(X: np.ndarray) -> np.ndarray:
    """Subtract a middling value from each column, so that large numbers keep their small gaps."""
    sample = np.sort(X[:: len(X) // ROWS_FOR_MEDIAN + 1], axis=0)
    middle = sample[np.count_nonzero(sample == sample, axis=0) // 2, np.arange(X.shape[1])]
    unseen = np.isnan(middle)
    middle[unseen] = np.fmax.reduce(X[:, unseen], axis=0)
    return X - middle


def _draw_partners(
    X: np.ndarray, bases: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw one of the `k` nearest rows for each of the sorted `bases`."""
    if k == 0:
        return bases
    ranks = rng.integers(k, size=len(bases))
    if len(X) > max(ROWS_FOR_TREE, ROWS_PER_ORTHANT << X.shape[1]) and np.isfinite(X).all():
        return _partners_by_tree(X, bases, k, ranks)
    partners = np.empty_like(bases)
    _partners_by_scan(_search_table(X), bases, k, ranks, partners)
    return partners


def _partners_by_tree(X: np.ndarray, bases: np.ndarray, k: int, ranks: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    distinct, places = np.unique(bases, return_inverse=True)
    # The first row found is the base, or a copy of it that may as well swap places with it.
    return KDTree(X).query(X[distinct], k + 1)[1][places, ranks + 1]


def _search_table(X: np.ndarray) -> np.ndarray:
    """Lay rows out for `find_neighbours`, in one unit that makes a gap as far as a far value."""
    X = centred(np.asarray(X, dtype=np.float64))
    X /= max(np.fmax.reduce(X, None, initial=0), -np.fmin.reduce(X, None, initial=0)) or 1
    return np.ascontiguousarray(X.astype(np.float32).T)


@kernel
def _draw_sizes(total: int, sizes: np.ndarray, state: np.ndarray) -> None:
    draw_sizes(total, sizes, state)


@kernel
def _partners_by_scan(
    table: np.ndarray, bases: np.ndarray, k: int, ranks: np.ndarray, partners: np.ndarray
) -> None:
    columns = np.empty(len(table), np.intp)
    distances = np.empty(table.shape[1], np.float32)
    found = np.zeros(k, np.intp)
    for at in range(len(bases)):
        base = bases[at]
        if at == 0 or base != bases[at - 1]:
            present = 0
            for column in range(len(table)):
                columns[present] = column
                present += table[column, base] == table[column, base]
            find_neighbours(table, columns[:present], base, 0, distances, found)
        partners[at] = found[ranks[at]]


@kernel
def _blend(
    X: np.ndarray, bases: np.ndarray, partners: np.ndarray, steps: np.ndarray, out: np.ndarray
) -> None:
    shared = steps.shape[1] == 1
    for at in range(len(bases)):
        base, partner = X[bases[at]], X[partners[at]]
        for column in range(len(base)):
            step = steps[at, 0] if shared else steps[at, column]
            out[at, column] = interpolate(base[column], partner[column], step)

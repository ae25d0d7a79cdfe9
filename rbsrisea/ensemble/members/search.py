"""Try candidate features on the long memory's sample, and keep one that explains its errors.

A candidate is judged as a tree judges a split. It must gain in both the earlier and the later half
of the sample, so that one burst proves nothing, and gain more than any source that the trees have.
"""

import itertools
import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._native.entry import entry
from rbsrisea._native.jit import inner
from rbsrisea._schema import Schema
from rbsrisea._schema.rows import CLOCK
from rbsrisea.ensemble import _derived
from rbsrisea.ensemble._derived import DERIVED, DIFFERENCE, N_TALLIES, PAIR, STEP, SWING, TREND
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.members._boosted import COLUMN
from rbsrisea.ensemble.members._sample import BINS, MAX_ROWS, bin_of

MAX_PAIRED = 16  # categories and ids
MAX_DRAWN = 4_096  # rows that candidates are judged on
TRENDS = {STEP: [1], TREND: [1, 2, 4, 8, 16], SWING: [4, 16]}  # the rows in a fast mean


class Past:
    """The sample's rows in the stream's order, on which a feature can be worked out afterwards."""

    def __init__(self, state: State) -> None:
        self.state, sample = state, state.boosted.sample
        rows = np.flatnonzero(((sample.weights > 0) & (sample.silent == 0))[: sample.size])
        ages = (np.uint32(state.n_seen % 2**32) - sample.serials[rows]).astype(np.int64)
        order = np.argsort(-ages, kind="stable")
        self.rows, serials = rows[order], -ages[order]
        self.labels = sample.labels[self.rows]
        self.n_heard = serials.searchsorted(serials - state.tracker.delay)
        # How many of the stream's rows each stands for, and what they weigh.
        bar = math.exp(sample.bar - sample.n_offered / TUNING.sample_span)
        self.weights = np.maximum(sample.weights[self.rows], bar * sample.rarities[self.rows])
        self.counts = self.weights / sample.weights[self.rows]
        self.ids = np.ascontiguousarray(sample.ids.take(self.rows, 0).T)
        sources = enumerate(state.boosted.sources.tolist())
        self.sources = {at: source for source, (at, kind) in sources if kind == COLUMN}
        self.read: dict[int, np.ndarray] = {}

    def numbers(self, column: int) -> np.ndarray:
        if column not in self.read:
            self.read[column] = self.state.boosted.sample.table[:, self.sources[column]][self.rows]
        return self.read[column]

    def has_memory(self, column: int) -> bool:
        """Whether a number's rank, or its distance from the middle, follows the row before."""
        ranks = self.state.boosted.sample.bins[self.sources[column]][self.rows].astype(np.float32)
        return _follows_itself(ranks) or _follows_itself(abs(ranks - ranks.mean()))

    def replay(self, feature: np.ndarray, tallies: np.ndarray | None = None) -> np.ndarray:
        """Give each row the value that it would have had, from earlier rows only."""
        kind, first, second = (feature[name].item() for name in ("kind", "first", "second"))
        if kind == DIFFERENCE:
            return self.numbers(first) - self.numbers(second)
        values = np.empty(len(self.rows), np.float32)
        if kind == PAIR:
            tallies = np.zeros((N_TALLIES, 2), np.float32) if tallies is None else tallies
            ids = self.ids[first - CLOCK], self.ids[second - CLOCK]
            _derived.replay_pair(
                feature, tallies, *ids, self.labels, self.counts, self.n_heard, values
            )
        else:
            _derived.replay_trend(feature.copy(), self.numbers(first), values)
        return values


def search(past: Past, schema: Schema, label: int) -> np.ndarray | None:
    """The feature that best explains the trees' errors on a class, if one does."""
    known = {*map(_identity, past.state.history.derived)}
    candidates = [each for each in _candidates(past, schema, label) if _identity(each) not in known]
    if not candidates:
        return None
    drawn, errors = _draw_errors(past, label)
    features = np.array(candidates, DERIVED)[:, None]
    gains = _gains(np.array([past.replay(each)[drawn] for each in features]), errors)
    if gains.max() <= TUNING.least_gain:
        return None
    boosted = past.state.boosted
    rivals = boosted.sample.table[past.rows[drawn], : len(boosted.sources)].T
    is_new = gains.max() > _gains(np.ascontiguousarray(rivals), errors).max()
    return features[gains.argmax()] if is_new else None


def recount(state: State) -> None:
    """Keep nothing of rows that have left the sample. This follows an erasure."""
    history, past = state.history, Past(state)
    history.tallies[:] = history.derived[["n_rows", "last", "fast", "slow"]] = 0
    for feature in history.derived[history.derived["kind"] == PAIR][:, None]:
        past.replay(feature, history.tallies)


def warm_up() -> None:
    """Load the kernels that a search needs."""
    features, numbers = np.array([_feature(STEP, 0, 0)], DERIVED), np.zeros(1, np.float32)
    ids, tallies = np.zeros(1, np.uint32), np.zeros((N_TALLIES, 2), np.float32)
    _derived.replay_trend(features, numbers, numbers)
    labels, n_heard = np.zeros(1, np.uint8), np.zeros(1, np.int64)
    _derived.replay_pair(features, tallies, ids, ids, labels, numbers, n_heard, numbers)
    _gains(numbers[None], np.ones((2, 1)))


def _feature(kind: int, first: int, second: int, rate: float = 0, label: int = 0) -> tuple:
    return 0, 0, 0, 0, rate, first, second, 0, kind, label


def _identity(feature: tuple) -> tuple:
    *_, rate, first, second, _, kind, label = feature
    return kind, first, second, label if kind == PAIR else rate


def _candidates(past: Past, schema: Schema, label: int) -> list[tuple]:
    ids = (CLOCK + np.flatnonzero(past.state.history.n_values > 1)[:MAX_PAIRED]).tolist()
    share = np.average(past.labels == label, weights=past.counts)
    found = [_feature(PAIR, *pair, share, label) for pair in itertools.combinations(ids, 2)]
    keys = list(schema.columns)
    numbers = [at for at in past.sources if keys[at][1] is None]
    found += [_feature(DIFFERENCE, *pair) for pair in _moving_together(past, numbers)]
    if past.state.boosted.sample.size < MAX_ROWS:  # later it has gaps, which hide trends
        for at, kind in itertools.product(filter(past.has_memory, numbers), TRENDS):
            found += [_feature(kind, at, at, 1 / rows) for rows in TRENDS[kind]]
    return found


def _follows_itself(values: np.ndarray) -> bool:
    """Whether neighbours are correlated, by more than four standard errors."""
    centred = values - values.mean()
    return abs((centred[1:] * centred[:-1]).sum()) * math.sqrt(len(values)) > 4 * (centred**2).sum()


def _moving_together(past: Past, columns: list[int]) -> list[tuple[int, int]]:
    """The pairs whose difference varies less than either does: the closest, one for each number."""
    if len(columns) < 2:
        return []
    rows, sources = past.rows[:: len(past.rows) // BINS + 1], [past.sources[at] for at in columns]
    table = past.state.boosted.sample.table[rows].T[sources]
    gaps = table[:, None] - table
    gaps[np.diag_indices(len(table))] = table
    # The range between quartiles, which neither wild values nor missing ones upset.
    gaps.sort()
    n_present = (gaps == gaps).sum(axis=2, keepdims=True)
    spreads = np.diff(np.take_along_axis(gaps, n_present * [1, 3] // 4, 2))[..., 0]
    closeness = spreads / np.minimum.outer(spreads.diagonal(), spreads.diagonal())
    pairs = np.argwhere(np.triu(closeness < 1, 1))
    closest = pairs[closeness[tuple(pairs.T)].argsort(kind="stable")[: len(columns)]]
    return [(columns[first], columns[second]) for first, second in closest]


def _draw_errors(past: Past, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn by the size of their errors, and each one's gradient and curvature."""
    tracker, sample = past.state.tracker, past.state.boosted.sample
    logits = sample.margins[: tracker.n_classes].take(past.rows, 1).astype(float)
    logits += tracker.shares.log_shares[: tracker.n_classes, None]
    odds = np.exp(logits - logits.max(axis=0))
    proba = odds[label] / odds.sum(axis=0)
    errors = past.weights * np.array([(past.labels == label) - proba, proba * (1 - proba)])
    sizes = abs(errors).sum(axis=0) + 1e-12
    chances = np.minimum(sizes * MAX_DRAWN / sizes.sum(), 1)
    drawn = np.flatnonzero(np.diff(chances.cumsum() // 1, prepend=0))
    return drawn, errors.take(drawn, 1) / chances[drawn]


def _gains(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """For each line of values, the most that one cut gains in each half of the rows."""
    edges = np.full((len(values), BINS), np.inf, np.float32)
    edges[:, 1:-1] = values[:, np.arange(BINS - 2) * values.shape[1] // (BINS - 2)]
    edges[:, 0] = -np.inf
    gains = np.zeros(len(values))
    _cut(values, edges, errors, np.zeros((2, 2, BINS)), gains)
    return gains


@entry
def _cut(
    values: np.ndarray, edges: np.ndarray, errors: np.ndarray, sums: np.ndarray, gains: np.ndarray
) -> None:
    n_rows = values.shape[1]
    for line in range(len(values)):
        for half in range(2):
            gradients, curvatures = sums[half, 0], sums[half, 1]
            for at in range(BINS):
                gradients[at] = curvatures[at] = 0
            for row in range(half * n_rows // 2, (half + 1) * n_rows // 2):
                at = bin_of(edges[line], values[line, row])
                gradients[at] += errors[0, row]
                curvatures[at] += errors[1, row]
            for at in range(1, BINS):
                gradients[at] += gradients[at - 1]
                curvatures[at] += curvatures[at - 1]
        for at in range(BINS - 1):
            earlier, later = _signed_gain(sums[0], at), _signed_gain(sums[1], at)
            gains[line] = max(gains[line], min(earlier, later), min(-earlier, -later))


@inner
def _signed_gain(sums: np.ndarray, at: int) -> float:
    """The gain of a cut after this bin. It is negative if the class is rarer above the cut."""
    gradient, curvature = sums[0, BINS - 1], sums[1, BINS - 1] + TUNING.l2_regularization
    left, right = sums[0, at], gradient - sums[0, at]
    low, high = left / (sums[1, at] + TUNING.l2_regularization), right / (curvature - sums[1, at])
    return math.copysign(max(low * left + high * right - gradient**2 / curvature, 0), high - low)

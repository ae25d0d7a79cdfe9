"""The long memory: boosted trees on the stream's numbers, its history and the wide score."""

import math

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._schema import Schema
from rbsrisea.ensemble import _workspace
from rbsrisea.ensemble._derived import N_TALLIES, PAIR
from rbsrisea.ensemble._history import MAX_SIGNALS
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.members._boosted import (
    COLUMN,
    DEPTH,
    FIRST_TREES,
    N_TREES,
    SIGNAL,
    SOURCE,
    WIDE_LOGIT,
    Boosted,
)
from rbsrisea.ensemble.members._boosting import MAX_SOURCES, boost, rebin
from rbsrisea.ensemble.members._sample import BINS, FIRST_ROW, GROUP, MAX_ROWS, Sample
from rbsrisea.ensemble.members.family import FIRST_SIGNAL, Family
from rbsrisea.ensemble.members.linear import Wide
from rbsrisea.ensemble.members.search import Past, search
from rbsrisea.ensemble.output._output import BOOSTED

MAX_COLUMNS = 80  # later ones reach it through the wide model's score
MAX_WIDE_LOGITS = 16
EDGE_ROWS = 512  # that bins are drawn from, shared evenly by the classes
MAX_PASSES = 150_000  # rows of the sample, over all the trees of one call, so that none stalls
LONGEST_WAIT = 65_536  # labels between searches for features
MAX_DERIVED = 12
MAX_SEARCHED = 3  # classes, the rarest first


class LongMemory(Family):
    input = "boosted"

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def enable(self, state: State) -> None:
        state.boosted.enabled = 1

    def train(self, state: State, concept: Concept, at_once: bool) -> int:
        boosted, tracker, sample = state.boosted, state.tracker, state.boosted.sample
        n_classes, size, n_new = (
            tracker.n_classes,
            sample.size,
            sample.n_offered - boosted.counted_at,
        )
        if tracker.n_rows + tracker.chunk.due > FIRST_ROW:
            self._add_sources(state)
        if size < TUNING.boosted_start or n_classes < 2 or not len(boosted.sources):
            return 0
        # Each label pays for passes over some rows: the more, the more these trees count.
        blend = state.output.blend
        weight = max(blend.coefficients.item(BOOSTED), blend.anchors.item(BOOSTED))
        interval = max(size / TUNING.rows_per_label, TUNING.least_interval)
        interval /= min(max(weight / TUNING.full_weight, TUNING.least_pace), 1)
        credit = boosted.credit + n_new / (interval * math.sqrt(n_classes - 1))
        boosted.credit, boosted.counted_at = credit % 1, sample.n_offered
        if credit < 1:
            return 0
        if len(boosted.splits) < (n_trees := N_TREES if size == MAX_ROWS else FIRST_TREES):
            state.room = -1  # until all the arrays agree
            boosted.grow(_ring(n_trees)).n_grown = boosted.size
        self._refresh_bins(boosted)
        if sample.n_offered >= max(boosted.search_at, TUNING.first_search):
            self._find_features(state)
        booster, offsets = _workspace.booster(len(sample.margins)), tracker.shares.log_shares
        for _ in range(min(int(credit), MAX_PASSES // (size * (n_classes - 1)) + 1)):
            boost(boosted, booster, state.silence, offsets, n_classes, tracker.random)
        return 0

    @np.errstate(all="ignore")  # numbers may be constant, or so large that a difference overflows
    def _find_features(self, state: State) -> None:
        """Search each time that the labels have doubled, and sooner after a find."""
        boosted, history, past = state.boosted, state.history, Past(state)
        wait = min(boosted.sample.n_offered, LONGEST_WAIT)
        counts = np.bincount(past.labels)
        rarest = [label for label in counts.argsort(kind="stable")[:-1] if counts[label]]
        for label in rarest[:MAX_SEARCHED]:
            has_room = len(history.derived) < MAX_DERIVED and history.n_signals < MAX_SIGNALS
            if has_room and (feature := search(past, self.schema, label)) is not None:
                self._adopt(state, past, feature)
                wait = boosted.sample.size // 4
        boosted.search_at = boosted.sample.n_offered + wait
        history.tallies[:] *= math.exp(-wait / TUNING.long_span)  # so that old labels fade

    def _adopt(self, state: State, past: Past, feature: np.ndarray) -> None:
        """Make it a signal, and give it to the rows of the sample too."""
        boosted, history = state.boosted, state.history
        if feature["kind"] == PAIR:
            history.grow({"tallies": N_TALLIES})
        values = past.replay(feature, history.tallies)
        feature["place"] = place = history.n_signals
        history.update(derived=np.append(history.derived, feature), n_signals=place + 1)
        self._add_sources(state)
        boosted.sample.table[past.rows, boosted.sources.tolist().index((place, SIGNAL))] = values
        self._refresh_bins(boosted)

    def _add_sources(self, state: State) -> None:
        """Take each new signal, and each column that has begun to vary."""
        boosted, scaler = state.boosted, state.tracker.scaler
        counts = [scaler.n_varying, state.history.n_signals, state.tracker.n_classes]
        if counts == boosted.n_offered.tolist():
            return
        offered = {
            WIDE_LOGIT: range(1, min(counts[WIDE_LOGIT], MAX_WIDE_LOGITS + 1)),
            SIGNAL: range(counts[SIGNAL]),
            COLUMN: np.flatnonzero(scaler.columns["scale"]).tolist(),
        }
        sources = boosted.sources.tolist()
        for kind, places in offered.items():
            known = {at for at, other in sources if other == kind}
            room = MAX_COLUMNS - len(known) if kind == COLUMN else MAX_SOURCES
            sources += [(at, kind) for at in places if at not in known][:room]
        if len(sources) > len(boosted.sources):
            state.room = -1  # until all the arrays agree
            # Earlier rows have gaps in the new sources. A fill of NaN would slow each growth.
            sample = boosted.sample.grow({"width": _width(len(sources))})
            sample.table[: sample.size, len(boosted.sources) :] = np.nan
            boosted.sources = np.array(sources, SOURCE)
            boosted.grow(sizes(boosted)).rebin_at = 0
        boosted.n_offered[:] = counts

    def _refresh_bins(self, boosted: Boosted) -> None:
        """Draw new edges as the stream grows. The trees don't depend on them."""
        sample = boosted.sample
        if sample.n_offered >= boosted.rebin_at:
            rebin(sample, _edges(sample))
            boosted.rebin_at = sample.n_offered + sample.size

    def explain(self, state: State, concept: Concept | None) -> tuple[np.ndarray, np.ndarray]:
        """Each split is credited with the change in the node's value."""
        boosted, n_classes = state.boosted, state.example.n_classes
        if not boosted.size:
            return super().explain(state, concept)
        trees = np.arange(boosted.size)
        path = boosted.nodes[: boosted.size] >> np.arange(DEPTH, -1, -1)[:, None]
        steps = np.diff(boosted.values[:n_classes, trees, path], axis=1).reshape(n_classes, -1)
        used = boosted.splits[trees, path[:-1]].ravel()
        parts = np.array([np.bincount(used, own, len(boosted.sources)) for own in steps]).T
        at, kind = boosted.sources["at"].astype(int), boosted.sources["kind"]
        sources, direct = at + FIRST_SIGNAL * (kind == SIGNAL), kind != WIDE_LOGIT
        # What the wide model's score did is shared among its terms, as far as they made it.
        terms, logits = Wide().explain(state, None)
        passed = np.zeros_like(logits, float)
        for place in np.flatnonzero(~direct & (at < n_classes)):
            own = logits[:, at[place]]
            total = own.sum()
            passed += np.outer(own * total / (total**2 + (own**2).sum() / 10 + 1e-9), parts[place])
        return np.concatenate([sources[direct], terms]), np.concatenate([parts[direct], passed])


def sizes(boosted: Boosted) -> dict[str, int]:
    n_sources = len(boosted.sources)
    return {"sources": n_sources, "width": _width(n_sources)} | _ring(len(boosted.splits))


def _width(n_sources: int) -> int:
    return 16 * math.ceil(n_sources / 16)


def _ring(n_trees: int) -> dict[str, int]:
    return {"ring": n_trees, "groups": n_trees // GROUP}


def _edges(sample: Sample) -> np.ndarray:
    """Quantiles of rows in which all classes are equally common, so that rare ones get bins too."""
    labels = sample.labels[: sample.size]
    classes = [
        rows for label in range(len(sample.margins)) if len(rows := np.flatnonzero(labels == label))
    ]
    each = max(EDGE_ROWS // len(classes), 8)
    picked = np.concatenate([rows[np.arange(each) * len(rows) // each] for rows in classes])
    values = np.sort(np.ascontiguousarray(sample.table[picked, : len(sample.bins)].T))
    n_present = (values == values).sum(axis=1, keepdims=True)
    edges = np.full((len(values), BINS), np.inf, np.float32)
    edges[:, 1:-1] = np.take_along_axis(values, np.arange(BINS - 2) * n_present // (BINS - 2), 1)
    edges[:, 0] = -np.inf
    return np.where(edges == edges, edges, np.inf)

"""Copy the records of format 1 into the kernels' structs."""

from collections import Counter
from typing import Any

import numpy as np

from rbsrisea._schema import Rows
from rbsrisea.ensemble._scaler import CLIP
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts._fingerprint import settle
from rbsrisea.ensemble.concepts._memory import Memory
from rbsrisea.ensemble.concepts._state import ConceptState, Tracker
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.ensemble import Ensemble
from rbsrisea.ensemble.members._forest import MAX_NODES, Forest
from rbsrisea.ensemble.output._blend import Blend
from rbsrisea.ensemble.output._output import INPUTS

# The old output's inputs, by today's names where they still exist.
OLD_INPUTS = "leader other recent slow oddness last_label run error error error prior"
OLD_NODES = 151  # in a tree
OLD_RESTART = 150  # values after which a column's moments started afresh


def _copy(target: np.ndarray, source: np.ndarray) -> None:
    """Copy as much as both have room for."""
    common = tuple(map(slice, map(min, target.shape, source.shape, strict=False)))
    target[common] = source[common]


def fill_tracker(tracker: Tracker, old: Any) -> None:
    tracker.update(n_rows=old.n_rows, n_classes=old.n_classes, random=old.random)
    _copy(tracker.recent, old.fresh)
    for name, value in (vars(old.shares) | {"gains": old.decision.gains}).items():
        if name in tracker.shares.fields and np.ndim(value):
            _copy(getattr(tracker.shares, name), value)
        elif name in tracker.shares.fields:
            setattr(tracker.shares, name, value)
    _fill_scaler(tracker, old.scaler)
    _fill_chunk(tracker, old.chunk)


def _fill_scaler(tracker: Tracker, old: Any) -> None:
    counts, reach = old.counts, CLIP * np.sqrt(old.variances)
    moments = {"mean": old.means, "variance": old.variances, "scale": old.scales}
    moments |= {"count": counts, "age": counts - OLD_RESTART * (counts > OLD_RESTART)}
    moments |= {"presence": old.presences, "low": old.means - reach, "high": old.means + reach}
    for name, values in moments.items():
        _copy(tracker.scaler.columns[name], values)
    tracker.scaler.update(n_rows=old.n_rows, n_varying=np.count_nonzero(old.scales))


def _fill_chunk(tracker: Tracker, old: Any) -> None:
    chunk, size = tracker.chunk, old.size
    used = np.arange(old.values.shape[1]) < old.lengths[:size, None]
    chunk.update(size=size, columns=old.columns[:size][used], values=old.values[:size][used])
    chunk.starts[1 : size + 1] = old.lengths[:size].cumsum()
    rows = chunk.rows[:size]
    rows["serial"], rows["label"] = tracker.n_rows - size + np.arange(size), old.labels[:size]
    rows["weight"], rows["leader"], rows["vote"] = 1, -1, -1
    chunk.rest[:size] = tracker.shares.log_shares


def fill_output(state: State, old: Any) -> None:
    output, n_classes = state.output, old.n_classes
    kept = {at: INPUTS.index(name) for at, name in enumerate(OLD_INPUTS.split()) if name in INPUTS}
    _fill_blend(output.blend, old.output, kept, n_classes, old.chunk.size)
    _copy(output.averages[0], old.echoes[:2])
    # The latest answers, which thresholds are fitted on.
    decision, length = old.decision, len(old.decision.labels)
    order = np.arange(max(old.n_rows - length, 0), old.n_rows) % length
    proba = decision.history[order, :n_classes]
    if len(order):
        chosen = np.where(proba.any(axis=1), (proba * decision.gains[:n_classes]).argmax(1), -1)
        state.outcomes.extend(old.n_rows, decision.labels[order], chosen, proba)


def _fill_blend(blend: Blend, old: Any, kept: dict[int, int], n_classes: int, size: int) -> None:
    """`kept` maps the places of the old inputs to the new.

    A dropped input's weight goes to the inputs that it correlated with, by the old Hessian.
    """
    before = [*kept, *range(old.n_inputs, old.n_inputs + n_classes)]
    after = [*kept.values(), *range(blend.n_inputs, blend.n_inputs + n_classes)]
    gone = [at for at in range(old.n_inputs) if at not in kept]
    curvature = np.tril(old.curvature) + np.tril(old.curvature, -1).T  # only that half was kept
    system = curvature[np.ix_(before, before)]
    pull = curvature[before][:, gone] @ old.knobs[gone]
    step = np.linalg.solve(system + old.ridge * np.eye(len(before)), pull)
    blend.coefficients[after] = old.knobs[before] + step
    blend.curvature[np.ix_(after, after)] = system
    blend.gradients[after, :size] = old.slopes[before, :size]


def add_concept(ensemble: Ensemble, old: Any) -> Concept:
    concept, tracker = ensemble.pool.found(), ensemble.state.tracker
    for name in ("id", "n_rows", "last_row", "credit"):
        setattr(concept, name, getattr(old, name))
    concept.kinds, concept.estimators = dict(Counter(old.kinds)), old.own_members
    state, saved = concept.state, old.state
    kept = {at: at for at in range(saved.candidate.blend.n_inputs)}
    _fill_blend(state.blend, saved.candidate.blend, kept, tracker.n_classes, tracker.chunk.size)
    _copy(state.linear, saved.linear)
    _copy(state.counts, saved.counts)
    if saved.forest.size:
        _fill_forest(state.forest, saved.forest, len(tracker.nodes))
    rows, labels = _remembered(saved.memory)
    state.memory = Memory.of(rows, labels, len(state.counts), state.memory.capacity)
    _fill_fingerprint(tracker, state, rows.pick(np.flatnonzero(labels == state.counts.argmax())))
    return concept


def _fill_forest(forest: Forest, old: Any, n_trees: int) -> None:
    """The old trees lay end to end, and numbered their nodes throughout."""
    forest.grow({"trees": n_trees, "nodes": max(MAX_NODES, OLD_NODES)})
    nodes = {"column": old.columns, "threshold": old.thresholds, "child": old.children % OLD_NODES}
    for name, values in nodes.items():
        _copy(forest.nodes[name], values.reshape(-1, OLD_NODES))
    _copy(forest.votes, old.votes.reshape(-1, OLD_NODES, old.votes.shape[1]))
    size = min(old.size, n_trees)
    forest.update(size=size, n_grown=size if size < n_trees else old.n_grown)


def _remembered(memory: Any) -> tuple[Rows, np.ndarray]:
    pairs = zip(memory.slots, memory.counts, strict=True)
    slots = np.concatenate([own[:count] for own, count in pairs])
    lengths = memory.lengths[slots]
    starts = np.concatenate([[0], lengths.cumsum()])
    cells = np.repeat(memory.starts[slots] - starts[:-1], lengths) + np.arange(starts[-1])
    rows = Rows(starts, memory.columns[cells].astype(np.int32), memory.values[cells])
    return rows, np.repeat(np.arange(len(memory.counts)), memory.counts)


def _fill_fingerprint(tracker: Tracker, concept: ConceptState, rows: Rows) -> None:
    """From the commonest class's rows, as a memory holds too many of the others."""
    table = np.ma.masked_invalid(rows.dense(len(concept.fingerprint)))
    if rows.size:
        concept.fingerprint["count"] = table.count(axis=0)
        concept.fingerprint["mean"] = table.mean(axis=0).filled(0)
        concept.fingerprint["variance"] = table.var(axis=0).filled(0)
    settle(tracker, concept)


def fill_weights(tracker: Tracker, old: Any) -> None:
    """Which concepts are active, and how far each candidate is believed."""
    for candidate, saved in zip(tracker.candidates, old.candidates, strict=True):
        candidate.update(weight=saved.weight, path=saved.path, seen=saved.seen)
        _copy(candidate.likelihoods, saved.likelihoods)
    tracker.update(active=old.seats, n_active=old.n_seated, next_scan=old.next_scan)
    tracker.update(scans=old.scans, current=old.past.current, previous=old.past.previous)
    tracker.vote = old.past.current

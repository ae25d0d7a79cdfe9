"""The long memory: a ring of boosted trees on a sample of the whole stream."""

import numpy as np

from rbsrisea._loop.example import Example
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, link, record, scalar, scratch
from rbsrisea.ensemble.members._sample import GROUP, Sample, find_place, store

FIRST_TREES, N_TREES = 64, 96  # until the sample is full, and from then on
DEPTH = 5
LEAVES = 2**DEPTH
# Where a source's values come from: a column, a signal of the history, or the wide model's logits.
COLUMN, SIGNAL, WIDE_LOGIT = range(3)
SOURCE = record(at="u2", kind="u2")


class Boosted(Struct):
    """Trees are complete. Node `n` has the children `2n` and `2n + 1`, and the root is node 1.

    A row above a node's threshold goes right. A node that doesn't split has an infinite one.
    """

    enabled: int = scalar()
    sample: Sample = link(Sample)
    sources: np.ndarray = array(SOURCE, "sources")
    gains: np.ndarray = array("f4", "sources", 100.0)  # that splits on each have lately given
    n_offered: np.ndarray = array("i8", "3")  # how many of each kind of source have been looked at
    rebin_at: int = scalar()  # the rows offered to the sample, at which new edges are due
    search_at: int = scalar()  # likewise, for a search for features
    credit: float = scalar(0.0)  # trees that are due
    counted_at: int = scalar()  # the rows offered to the sample, that have been credited
    size: int = scalar(limit="ring")
    n_grown: int = scalar(limit="count")
    splits: np.ndarray = array("u1", f"ring {LEAVES}", below="sources")
    thresholds: np.ndarray = array("f4", f"ring {LEAVES}", np.inf)
    values: np.ndarray = array("f4", f"classes ring {2 * LEAVES}")
    row: np.ndarray = scratch("f4", "sources")
    nodes: np.ndarray = scratch("u1", "ring")


@inner
def gather(boosted: Boosted, example: Example, dense: np.ndarray, wide: np.ndarray) -> None:
    """Fill in `row`."""
    for place in range(len(boosted.sources)):
        kind, at = boosted.sources[place]["kind"], boosted.sources[place]["at"]
        if kind == COLUMN:
            boosted.row[place] = dense[at]
        elif kind == SIGNAL:
            boosted.row[place] = example.signals[at] if at < example.n_signals else np.nan
        else:
            boosted.row[place] = wide[at] if at < example.n_classes else np.nan


@inner
def _descend(boosted: Boosted, tree: int, node: int) -> None:
    above = boosted.row[boosted.splits[tree, node]] > boosted.thresholds[tree, node]
    boosted.nodes[tree] = node + node + above


@inner
def boosted_logits(boosted: Boosted, logits: np.ndarray, n_classes: int) -> None:
    """Score `row`. The trees step together, so that their loads overlap."""
    nodes, size = boosted.nodes, boosted.size
    for tree in range(len(nodes)):
        _descend(boosted, tree, 1)
    for _ in range(DEPTH - 1):
        for tree in range(0, size, 4):
            _descend(boosted, tree, nodes[tree])
            _descend(boosted, tree + 1, nodes[tree + 1])
            _descend(boosted, tree + 2, nodes[tree + 2])
            _descend(boosted, tree + 3, nodes[tree + 3])
    logits[0] = 0
    for label in range(n_classes <= 2, n_classes):
        values, even, odd = boosted.values[label], np.float32(0), np.float32(0)
        for tree in range(0, size, 2):  # a tree that is yet to be grown adds 0
            even, odd = even + values[tree, nodes[tree]], odd + values[tree + 1, nodes[tree + 1]]
        logits[label] = even + odd


@inner
def offer(
    boosted: Boosted,
    example: Example,
    label: int,
    importance: float,
    random: np.ndarray,
) -> int:
    """Let the sample take an example. The caller then `keep`s it in the place returned, if any."""
    sample = boosted.sample
    place = find_place(sample, importance * example.weight, random)
    if place >= 0:
        sample.labels[place], sample.rarities[place] = label, 1 / importance
    return place


@inner
def keep(
    boosted: Boosted, place: int, example: Example, logits: np.ndarray, n_classes: int
) -> None:
    """Store the row that was last scored."""
    store(boosted.sample, place, boosted.row, example)
    for group in range(len(boosted.sample.leaves)):
        for at in range(GROUP):
            boosted.sample.leaves[group, place, at] = boosted.nodes[GROUP * group + at] % LEAVES
    for label in range(len(boosted.sample.margins)):
        boosted.sample.margins[label, place] = logits[label] if label < n_classes else 0

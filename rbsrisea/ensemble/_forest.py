"""A concept's trees, as flat arrays, and the walk through them."""

import numpy as np

from rbsrisea._jit import inner
from rbsrisea._struct import Struct, array, scalar, scratch

MAX_NODES = 256  # so that a byte names a node
MAX_DEPTH = 12


class Forest(Struct):
    """A row above a node's threshold goes to `child + 1`; others, gaps too, go to `child`.

    A leaf is its own child and has an infinite threshold, so a walk needs no branches.
    """

    size: int = scalar(limit="trees")
    n_grown: int = scalar()
    columns: np.ndarray = array("u2", "trees nodes", below="columns")
    thresholds: np.ndarray = array("f8", "trees nodes")
    children: np.ndarray = array("u1", "trees nodes")
    votes: np.ndarray = array("f4", "trees nodes classes")
    places: np.ndarray = scratch("u1", "trees")


@inner
def forest_votes(forest: Forest, row: np.ndarray, votes: np.ndarray, n_classes: int) -> None:
    """Average the trees' votes on a dense row. They step together, so their loads overlap."""
    places, size = forest.places, forest.size
    for tree in range(size):
        places[tree] = 0
    for _ in range(MAX_DEPTH):
        moved = 0
        for tree in range(size):
            node = places[tree]
            above = row[forest.columns[tree, node]] > forest.thresholds[tree, node]
            places[tree] = forest.children[tree, node] + above
            moved |= places[tree] ^ node
        if not moved:
            break
    for label in range(n_classes):
        total = np.float32(0)
        for tree in range(size):
            total += forest.votes[tree, places[tree], label]
        votes[label] = total / max(size, 1)

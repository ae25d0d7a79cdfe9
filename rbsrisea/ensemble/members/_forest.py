"""A concept's trees, as flat arrays, and the walk through them."""

import numpy as np

from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, record, scalar

MAX_NODES = 151  # in a tree; at a power of two, all the roots would share a cache set
MAX_DEPTH = 8
NODE = record(threshold="f8", column="u2", child="u1")


class Forest(Struct):
    """Each tree has its root at node 0.

    A row above a node's threshold goes to `child + 1`; others, gaps too, go to `child`. A leaf
    is its own child and has an infinite threshold, so a walk needs no branches.
    """

    size: int = scalar(limit="trees")
    n_grown: int = scalar(limit="count")
    nodes: np.ndarray = array(NODE, "trees nodes", below={"column": "columns", "child": "nodes"})
    votes: np.ndarray = array("f4", "trees nodes classes")


@inner
def forest_votes(
    forest: Forest, row: np.ndarray, nodes: np.ndarray, votes: np.ndarray, n_classes: int
) -> None:
    """Average the trees' votes on a dense row. They step together, so their loads overlap."""
    size = forest.size
    for tree in range(size):
        nodes[tree] = 0
    for _ in range(MAX_DEPTH):
        for tree in range(size):
            node = forest.nodes[tree, nodes[tree]]
            nodes[tree] = node["child"] + (row[node["column"]] > node["threshold"])
    for label in range(n_classes):
        total = np.float32(0)
        for tree in range(size):
            total += forest.votes[tree, nodes[tree], label]
        votes[label] = total / max(size, 1)

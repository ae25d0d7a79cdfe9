"""A concept's randomised trees, each grown on its own Random Balance draw."""

from typing import Any

import numpy as np

from rbsrisea._base.tuning import TUNING
from rbsrisea._estimators import resample
from rbsrisea._native.entry import entry
from rbsrisea._schema import Rows
from rbsrisea.ensemble import _workspace
from rbsrisea.ensemble._state import State
from rbsrisea.ensemble.concepts._memory import Memory
from rbsrisea.ensemble.concepts._state import Tracker
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.members._draw import lay_out, random_balance, synthesise, take_all
from rbsrisea.ensemble.members._forest import MAX_DEPTH, MAX_NODES, Forest
from rbsrisea.ensemble.members._grower import Grower, grow
from rbsrisea.ensemble.members.family import Family

SMALL_MEMORY, SMALL_TREE = 128, 15  # rows, and the nodes that a tree may have on so few


@entry
def grow_trees(
    tracker: Tracker, grower: Grower, forest: Forest, rows: Memory, n_trees: int, drawn: bool
) -> None:
    """Grow trees on `rows`: the memory, or what a user's sampler has already `drawn` from it."""
    lay_out(grower.draw, rows, tracker.scaler, tracker.n_classes, tracker.random)
    if not drawn:
        synthesise(grower.draw, tracker.random)
    for _ in range(n_trees):
        if drawn:
            take_all(grower.draw)
        else:
            random_balance(grower.draw, tracker.random)
        grow(grower, forest, tracker.random)


def rebalanced(
    memory: Memory, sampler: Any, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    rows, labels = memory.read()
    return resample(sampler, rows.dense(max(rows.width, 1)), labels, rng)


class Trees(Family):
    input = "votes"

    def __init__(self, n_trees: int, sampler: Any, rng: np.random.Generator) -> None:
        self.n_trees, self.sampler, self.rng = n_trees, sampler, rng

    def train(self, state: State, concept: Concept, at_once: bool) -> int:
        batch = min(TUNING.tree_batch, self.n_trees)
        n_trees = min(max(int(concept.credit * self.n_trees), batch * at_once), self.n_trees)
        tracker, forest, rows = state.tracker, concept.state.forest, concept.state.memory
        if n_trees < batch or not rows.size:
            return 0
        n_classes, drawn = len(rows.counts), self.sampler is not None
        n_rows, n_nodes = (
            rows.capacity * (1 + drawn),
            MAX_NODES if rows.size > SMALL_MEMORY else SMALL_TREE,
        )
        if forest.nodes.shape[1] < n_nodes:
            forest.grow({"trees": self.n_trees, "nodes": n_nodes})
        if drawn:
            X, y = rebalanced(rows, self.sampler, self.rng)
            kept = self.rng.permutation(len(y))[:n_rows]
            rows = Memory.of(Rows.from_dense(X[kept]), y[kept], n_classes, n_rows)
        n_columns = 1 << (len(tracker.dense) - 1).bit_length()
        grow_trees(
            tracker, _workspace.grower(n_rows, n_columns, n_classes), forest, rows, n_trees, drawn
        )
        concept.credit = min(max(concept.credit - n_trees / self.n_trees, 0), 1 / self.n_trees)
        concept.kinds["tree"] = forest.size
        return n_trees

    def explain(self, state: State, concept: Concept | None) -> tuple[np.ndarray, np.ndarray]:
        """Each split is credited with the change in the vote, scaled to the change in its log."""
        assert concept is not None
        forest, tracker = concept.state.forest, state.tracker
        if not forest.size:
            return super().explain(state, concept)
        trees, path = np.arange(forest.size), np.zeros((MAX_DEPTH + 1, forest.size), int)
        nodes = forest.nodes[: forest.size]
        following = nodes["child"] + (tracker.dense[nodes["column"]] > nodes["threshold"])
        for depth in range(MAX_DEPTH):
            path[depth + 1] = following[trees, path[depth]]
        votes = forest.votes[trees, path, : tracker.n_classes] / forest.size
        root, leaf = (votes[depth].sum(axis=0) + tracker.shares.smoothing for depth in (0, -1))
        slope = np.where(
            abs(leaf - root) > 1e-6, np.log(leaf / root) / (leaf - root + 1e-30), 1 / root
        )
        steps = (np.diff(votes, axis=0) * slope).reshape(-1, tracker.n_classes)
        return nodes["column"][trees, path[:-1]].ravel().astype(int), steps

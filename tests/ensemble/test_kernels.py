"""Kernels against plain references."""

import itertools
import math

import numba
import numpy as np
import pytest

from rbsrisea import RBSRISEA
from rbsrisea._base.tuning import TUNING
from rbsrisea._schema import Rows
from rbsrisea.ensemble import _workspace
from rbsrisea.ensemble._scaler import CLIP
from rbsrisea.ensemble.concepts import _chunk
from rbsrisea.ensemble.concepts._memory import Memory
from rbsrisea.ensemble.concepts._state import FIRST_CONCEPT
from rbsrisea.ensemble.concepts.stretches import Stretches
from rbsrisea.ensemble.members._draw import random_balance
from rbsrisea.ensemble.members.trees import grow_trees
from rbsrisea.ensemble.output._blend import Blend, refit

TREES = TUNING.n_trees


@pytest.fixture
def model(seasons):
    X, y = seasons([0, 1], share=0.2)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    model = RBSRISEA(seed=1)
    model.learn_many(X, y)
    return model


def leaf(forest, tree, row):
    node = 0
    while (own := forest.nodes[tree, node])["child"] != node:
        node = own["child"] + (row[own["column"]] > own["threshold"])
    return tree, node


def grow_on(model, X, y, n_trees, drawn):
    """Grow the first concept's trees on a table, and give the working space."""
    grower, memory = _workspace.grower(len(y), 32, 2), Memory.of(Rows.from_dense(X), y, 2, len(y))
    tracker, forest = model._ensemble.state.tracker, model.global_pool[0].state.forest
    grow_trees(tracker, grower, forest, memory, n_trees, drawn)
    return grower


def test_a_concept_scores_as_its_trees_and_weights_say(model):
    tracker, concept = model._ensemble.state.tracker, model.global_pool[0]
    scaler, shares, state = tracker.scaler.columns, tracker.shares, concept.state
    rows, _ = state.memory.read(most=30)
    expected = []
    for row in rows.dense(len(scaler)):
        leaves = [state.forest.votes[leaf(state.forest, t, row)] for t in range(TREES)]
        scores = np.clip((row - scaler["mean"]) * scaler["scale"], -CLIP, CLIP)
        terms = np.r_[1, np.nan_to_num(np.c_[scores, scaler["presence"] + 0 * row]).ravel()]
        trees, linear, *intercepts = state.blend.coefficients
        logits = trees * np.log(np.mean(leaves, axis=0) + shares.smoothing)
        odds = np.exp(logits + linear * state.linear @ terms + intercepts + shares.log_priors)
        expected.append(shares.unfloored * odds / odds.sum() + shares.floors)
    assert np.allclose(model._ensemble.pool.proba(concept, rows), expected, atol=1e-5)


def test_a_tree_finds_a_planted_split_among_ties_gaps_and_large_offsets():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((400, 20)), 1.7e9 + rng.integers(2, size=400)]
    X[:100, 20] = np.nan
    y = (X[:, 20] > 1.7e9).astype(int)
    model = RBSRISEA(seed=1)
    model.learn_many(X[::-1], y[::-1])
    state, codes = model.global_pool[0].state, model._labels.encode(y.tolist())
    grow_on(model, X, codes, TREES, True)
    votes = [[state.forest.votes[leaf(state.forest, t, x)] for t in range(TREES)] for x in X]
    assert np.array_equal(np.mean(votes, axis=1).argmax(axis=1), codes)
    assert np.allclose(np.sum(votes, axis=2), 1, atol=1e-5)


def test_draws_vary_in_balance_and_smote_stays_inside_its_class(model):
    tracker = model._ensemble.state.tracker
    rng = np.random.default_rng(0)
    y = (np.arange(300) < 20).astype(int)
    X = rng.random((300, 6)) + 5 * y[:, None]
    draw, majority_sizes = grow_on(model, X, y, 1, False).draw, set()
    redraw = numba.njit(lambda draw, random: random_balance(draw, random))
    for _ in range(30):
        redraw(draw, tracker.random)
        n, p = draw.sizes
        rows = draw.rows[: n + p]
        values = draw.table[rows, :6] / draw.scales[:6] + draw.centres[:6]
        assert len(set(rows)) == n + p and p == 40
        assert values[:n].max() < 1.001 and values[n:].min() > 4.999 and values[n:].max() < 6.001
        majority_sizes.add(n)
    assert len(majority_sizes) > 8


def test_refit_takes_a_newton_step():
    blend = Blend({"chunk": 50}).start([1, 0.5], ridge=3, intercept_ridge=3, kept=1)
    blend.make_room(2)
    slopes = blend.gradients[:] = np.random.default_rng(0).normal(size=(4, 50)).astype("f4")
    numba.njit(lambda blend, system: refit(blend, 10, 50, 2, system))(blend, np.zeros((5, 4)))
    step = np.linalg.solve(slopes[:, 10:] @ slopes[:, 10:].T + 3 * np.eye(4), slopes[:, 10:].sum(1))
    assert np.allclose(blend.coefficients - [1, 0.5, 0, 0], step, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_the_owners_of_a_chunk_are_its_best_path(model, seed):
    tracker, size = model._ensemble.state.tracker, 6
    likelihoods = np.random.default_rng(seed).choice([1e-4, 0.02, 0.5, 1], (4, size))
    likelihoods *= np.random.default_rng(seed).uniform(0.9, 1, (4, size))
    likelihoods[:FIRST_CONCEPT] = 1e-8  # so that only the two concepts compete
    for candidate, own in zip(tracker.candidates, likelihoods, strict=True):
        candidate.likelihoods[:size], candidate.seen, candidate.path = own, 1, 0.0
    tracker.chunk.size = size
    start = _chunk.take_stock(tracker, model._ensemble.state.output.blend, _workspace.system(2), 0)

    def score(path):
        switches = np.count_nonzero(np.diff([0, *path]))
        fit = np.log(likelihoods[FIRST_CONCEPT + np.array(path), np.arange(size)]).sum()
        return fit - TUNING.switch_cost * switches

    best = max(itertools.product([0, 1], repeat=size), key=score)
    assert tuple(tracker.chunk.owners[:size]) == best
    assert len(set(best[start:])) == 1 and (start == 0 or best[start - 1] != best[start])


def test_weights_stay_a_distribution_over_the_active(model, seasons):
    X, y = seasons([0, 1, 2, 0], stretch=300, share=0.2, seed=1)
    tracker = model._ensemble.state.tracker
    for at in range(len(y)):
        model.learn_many(X[at : at + 1], y[at : at + 1])
        weights = np.array([candidate.weight for candidate in tracker.candidates])
        assert math.isclose(weights.sum(), 1, abs_tol=0.005)  # less what the dormant had
        active = set(np.flatnonzero(weights[FIRST_CONCEPT:]))
        assert active == set(tracker.active[: tracker.n_active])


def test_a_stretch_is_expected_to_end_at_its_usual_length():
    stretches = Stretches()
    for row in range(0, 10_001, 1000):
        stretches.begin(row, counts=row > 0)
    assert min(stretches.forecast(10_100, delay=300)) > 0.95
    assert stretches.forecast(10_950, delay=300)[0] < 0.3

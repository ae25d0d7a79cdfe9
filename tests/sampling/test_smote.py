import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

from rbsrisea.sampling import _neighbours
from rbsrisea.sampling._smote import plan_smote, random_balance, smote


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("rows_for_tree", [0, 10**6])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_partners_are_the_five_nearest_equally_often(rng, monkeypatch, rows_for_tree, offset):
    monkeypatch.setattr(_neighbours, "ROWS_FOR_TREE", rows_for_tree)
    monkeypatch.setattr(_neighbours, "ROWS_PER_ORTHANT", 1)
    X = rng.normal(size=(200, 6)) + offset
    X[0] = 0  # a placeholder far from all the rest
    plan = plan_smote(X, [np.arange(200)], [5000], np.arange(0), rng, 5)
    ranks = cdist(X, X).argsort(axis=1).argsort(axis=1)[plan.bases, plan.partners]
    ranks = ranks[plan.bases > 0]
    assert set(ranks) == {1, 2, 3, 4, 5}
    assert stats.chisquare(np.bincount(ranks)[1:]).pvalue > 0.001


@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_a_scan_of_several_tiles_finds_the_nearest_rows(rng, share_missing):
    X = rng.uniform(-1, 1, (1700, 9))
    X[rng.random(X.shape) < share_missing] = np.nan
    rows = rng.choice(len(X), 10, replace=False)
    far = np.nanmax(np.abs(_neighbours.centred(X))) ** 2
    for row, found in zip(rows, _neighbours.nearest_rows(X, rows, 5), strict=True):
        squares = np.nan_to_num((X - X[row]) ** 2, nan=far)[:, ~np.isnan(X[row])]
        assert_array_equal(found, squares.sum(axis=1).argsort()[1:6])


@pytest.mark.parametrize("n_rows", [6, 64, 131, 1700])
def test_measuring_each_pair_once_finds_the_same_rows_and_breaks_ties_alike(rng, n_rows):
    X, rows = rng.integers(4, size=(n_rows, 7)).astype(float), np.arange(n_rows)
    halves = [_neighbours.nearest_rows(X, half, 5) for half in np.array_split(rows, 2)]
    found = _neighbours.nearest_rows(X, rows, 5)
    assert_array_equal(found, np.vstack(halves))
    squares = cdist(X, X, "sqeuclidean")
    assert_array_equal(np.take_along_axis(squares, found, 1), np.sort(squares)[:, 1:6])


def test_new_rows_are_uniform_on_the_segment(rng):
    new = smote(np.array([[0.0, 10], [1, 12]]), 2000, rng)
    assert_allclose(new[:, 1], 10 + 2 * new[:, 0])
    assert stats.kstest(new[:, 0], "uniform").pvalue > 0.001


def test_a_lone_row_is_copied_and_no_rows_can_be_asked_for(rng):
    assert_array_equal(smote(np.array([[1, np.nan]]), 3, rng), [[1, np.nan]] * 3)
    assert smote(np.empty((0, 2)), 0, rng).shape == (0, 2)


def test_a_gap_makes_no_row_look_near(rng):
    X = np.array([[0, 1000], [1, 1001], [0, np.nan], [500, 0]])
    plan = plan_smote(X, [np.arange(4)], [100], np.arange(0), rng, 1)
    assert set(plan.partners[plan.bases == 0]) == {1}


def test_rows_survive_with_the_published_probabilities(rng):
    X, y, draws = rng.random((100, 1)), np.repeat([0, 1], [95, 5]), 4000
    survivals = sum(np.isin(X[:, 0], random_balance(X, y, rng)[0]) for _ in range(draws)) / draws
    assert survivals[:95].mean() == pytest.approx(0.525665, abs=0.012)
    assert survivals[95:].mean() == pytest.approx(0.987629, abs=0.004)
    assert survivals[:95].std() < 0.012  # no row is favoured


@pytest.mark.parametrize("seed", range(20))
def test_a_class_either_shrinks_without_repeats_or_keeps_every_row(seed):
    rng = np.random.default_rng(seed)
    y = np.repeat([0, 2, 7], [30, 8, 3])
    X = rng.random((41, 1)) + y[:, None]
    out, labels = random_balance(X, y, rng)
    assert len(np.unique(out)) == 41
    assert_array_equal(np.floor(out[:, 0]), labels)
    for label in (0, 2, 7):
        before, after = X[y == label], out[labels == label]
        assert len(after) >= 2
        assert np.isin(after, before).sum() == min(len(before), len(after))


def test_too_few_rows_for_two_a_class_are_left_as_they_are(rng):
    out, labels = random_balance(np.eye(3), np.array([0, 1, 0]), rng)
    assert_array_equal(out, np.eye(3))
    assert labels.tolist() == [0, 1, 0]

from math import log

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from rbsrisea.baselines import LearnCDS, LearnNIE, LearnNSE
from rbsrisea.baselines.nse import row_weights, vote_weights

X = np.arange(10.0)[:, None]


def test_row_weights():
    assert row_weights(np.array([True, True, True, False])) == pytest.approx([1 / 7] * 3 + [4 / 7])
    assert row_weights(np.ones(4, bool)).tolist() == [0.25] * 4
    assert row_weights(np.zeros(4, bool)).tolist() == [0.25] * 4


def test_vote_weights():
    # With a slope of log 3 and a horizon of 1, ages 0, 1 and 2 weigh 0.9, 0.75 and 0.5.
    odds = np.array([[1, 0.2, 0], [0.5, 0, np.nan], [0, np.nan, np.nan], [1, 1, 1]])
    expected = [log(2.15 / 1.05), log(1.65 / 0.45), log(100), 0]
    assert vote_weights(odds, log(3), 1) == pytest.approx(expected)


def test_nse_over_two_chunks():
    model = LearnNSE(chunk_size=10, slope=log(3), horizon=1)
    model.learn_many(X, X[:, 0] >= 7)
    model.learn_many(X, X[:, 0] >= 8)
    # The first member now misses one row, of weight 1 beside nine of 0.1: e / (1 − e) is clipped.
    assert model.weights == pytest.approx([log(1.65 / 0.9), log(100)])
    assert model.predict_proba_one({0: 7})[True] == pytest.approx(0.11631, abs=1e-5)


@pytest.mark.parametrize("error, odds", [("wavg", 1 / 7), ("gm", 2 / 3**0.5 - 1), ("fm", 1 / 6)])
def test_nie_weighs_by_its_error_measure(error, odds):
    model = LearnNIE(chunk_size=10, error=error, slope=log(3), horizon=1, seed=0)
    rows = np.array([0, 0, 0, 0, 0, 0, 0, 9, 9, 9])[:, None]
    model.learn_many(rows, rows[:, 0] == 9)
    model.learn_many(rows, np.arange(10) >= 6)  # the first sub-ensemble finds 3 of these 4
    assert model.weights[0] == pytest.approx(log(1.65 / (0.9 * odds)))


def test_a_bad_member_is_retrained_once_and_the_newest_answers_when_all_weights_are_zero():
    model = LearnNSE(DummyClassifier(), chunk_size=10)
    model.learn_many(X, [0, 0, 0, 0, 1, 1, 1, 2, 2, 2])
    model.learn_many(X, [0, 0, 0, 0, 1, 1, 1, 2, 2, 2])
    assert (model.n_trained, model.n_members, model.weights.tolist()) == (4, 2, [0, 0])
    assert model.predict_proba_one({0: 1}) == {0: 1, 1: 0, 2: 0}


def test_a_bounded_pool_drops_its_lightest_member():
    model = LearnNSE(chunk_size=10, n_models=2)
    model.learn_many(np.vstack([X, X]), np.append(X >= 7, X < 3))
    first = model.members[0]
    model.learn_many(X, X[:, 0] >= 7)
    model.learn_many(X, X[:, 0] >= 7)
    assert model.n_members == 2
    assert not any(member.proba(X[:1], 2)[0, 1] for member in model.members)
    assert all(member is not first for member in model.members)


def test_the_history_of_errors_is_bounded():
    model = LearnNSE(chunk_size=10, n_models=2)
    model.learn_many(np.tile(X, (120, 1)), np.tile(X[:, 0] >= 7, 120))
    assert model._odds.shape == (2, 92)


def test_nie_bags_hold_the_minority_and_a_fifth_of_the_chunk(watch, numbered):
    model = LearnNIE(chunk_size=100, seed=0)
    bags = watch(model)
    model.learn_many(*numbered(100))
    assert [np.bincount(y).tolist() for _, y in bags] == [[20, 10]] * 5
    assert len({rows.tobytes() for rows, _ in bags}) == 5


@pytest.mark.parametrize("ratio, size", [(1, 90), (0.5, 45), (0.1, 10)])
def test_cds_fills_the_minority_by_smote(watch, numbered, ratio, size):
    model = LearnCDS(chunk_size=100, ratio=ratio, seed=0)
    seen = watch(model)
    model.learn_many(*numbered(100))
    rows, y = seen[0]
    assert np.bincount(y).tolist() == [90, size]
    assert len(np.unique(rows)) == 90 + size

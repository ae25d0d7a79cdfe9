from math import log

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler

from rbsrisea.original import OriginalRBSRISEA

X = np.arange(20.0)[:, None]
A, B = X[:, 0] >= 16, X[:, 0] < 4


def learned(*chunks, **params):
    """Copying rows keeps every member exact on its chunk, so errors can be worked out by hand."""
    model = OriginalRBSRISEA(sampler=RandomOverSampler(), chunk_size=20, seed=0, **params)
    for y in chunks:
        model.learn_many(X, y)
    return model


def test_a_full_pool_trains_nothing_while_a_member_fits():
    model = learned(*[A] * 8, n_models=3)
    assert (model.n_trained, model.concept, model.n_events) == (3, 0, 1)
    assert not model.drift_detected


def test_new_and_recurring_concepts():
    model = learned(A, A, B, n_models=1)
    assert model.drift_detected
    model = learned(A, A, B, B, A, A, n_models=1)
    assert list(model.events) == [(20, "new", 0), (60, "new", 1), (100, "recurring", 0)]
    assert [(member.row, member.concept) for member in model.global_pool] == [
        (20, 0),
        (60, 1),
        (100, 0),
    ]
    assert not model.drift_detected


def test_the_pool_is_rebuilt_from_the_new_member_and_the_lowest_errors():
    middle = (X[:, 0] >= 8) & (X[:, 0] < 12)
    model = learned(A, A, B, B, middle, middle, n_models=2)
    assert [member.id for member in model.active_pool] == [2, 3]
    model.learn_many(X, A)
    assert [member.id for member in model.active_pool] == [1, 4]
    assert model.events[-1] == (140, "recurring", 0)


@pytest.mark.parametrize("beta, n_trained", [(0.21, 1), (0.19, 2)])
def test_beta_is_compared_with_one_minus_f1(beta, n_trained):
    model = learned(A, X[:, 0] >= 14, n_models=1, beta=beta)  # F1 = 2 × 4 / (4 + 6)
    assert model.global_pool[0].error == pytest.approx(0.2)
    assert model.n_trained == n_trained


def test_votes_weigh_log_one_over_error_and_a_new_member_starts_at_beta():
    model = learned(A, X[:, 0] >= 14, n_models=2)
    assert model.predict_proba_one({0: 15})[True] == pytest.approx(log(0.3) / log(0.3 * 0.2))


def test_a_chunk_of_one_class_changes_nothing():
    before, after = learned(A, B), learned(A, B, np.zeros(20, bool))
    assert after.global_pool == before.global_pool
    assert after.events == before.events


def test_chunks_that_nothing_fits_are_one_new_concept():
    noise = np.random.default_rng(0).random((12, 20)) < 0.2
    model = learned(A, A, *noise, beta=0.05)
    assert (model.n_events, model.n_trained) == (2, 2 + noise.any(axis=1).sum())


def test_no_row_outlives_its_chunk():
    assert not learned(A, B)._buffer
    assert learned(A, B)._last_poll is None

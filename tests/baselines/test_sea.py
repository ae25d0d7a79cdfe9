import numpy as np
import pytest

from rbsrisea.baselines import SEA
from rbsrisea.baselines.sea import quality

X = np.arange(10.0)[:, None]


@pytest.mark.parametrize(
    "truth, answer, score",
    [(0, 0, 1 - (0.5 - 0.3)), (2, 2, 1 - (0.5 - 0.2)), (0, 2, -0.7), (2, 1, -0.9)],
    ids=["both right", "member right", "member wrong", "both wrong"],
)
def test_quality(truth, answer, score):
    found = quality(np.array([[answer]]), np.array([[0.5, 0.3, 0.2]]), np.array([truth]))
    assert found == pytest.approx([score])


def test_candidates_wait_a_chunk_and_break_a_unanimous_ensemble():
    model, shares = SEA(chunk_size=10, n_models=3), []
    for cut in [8, 8, 8, 5, 5, 5, 5]:
        model.learn_many(X, X[:, 0] >= cut)
        shares.append(model.predict_proba_one({0: 6})[True])
    assert shares == pytest.approx([0, 0, 0, 0, 1 / 3, 2 / 3, 1])

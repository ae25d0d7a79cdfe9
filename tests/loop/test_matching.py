"""A bare model in River's delayed evaluator."""

import numpy as np
import pytest
from river import compose, stream
from sklearn.metrics import average_precision_score

from rbsrisea import RBSRISEA
from rbsrisea.checkpoint import dumps

DELAY = 300


def events(n=12_000, seed=0):
    """The risk follows a shop's storms, which its latest labels give away unless they are late."""
    rng = np.random.default_rng(seed)
    a, shops = rng.normal(size=n), rng.integers(40, size=n)
    storms = rng.normal(size=(n // DELAY + 1, 40))[np.arange(n) // DELAY, shops]
    y = rng.random(n) < 1 / (1 + np.exp(4 - 1.5 * a - 3 * storms))
    return [{"a": own, "shop": f"s{shop}"} for own, shop in zip(a, shops, strict=True)], y


def delayed(model, X, y, delay=DELAY, between=None):
    scores = []
    for _, x, label in stream.simulate_qa(zip(X, y.tolist(), strict=True), None, delay):
        if label is None:
            scores.append(model.predict_proba_one(x, calibrated=True).get(True, 0))
        else:
            model.learn_one(x, label)
        if between:
            between(x)
    return np.array(scores)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_the_delay_is_measured_and_the_quality_is_that_of_the_loop(in_pipeline):
    (X, y), model = events(), RBSRISEA(seed=1)
    whole = compose.Select("a", "shop") | model if in_pipeline else model
    own, blind = delayed(whole, X, y), delayed(RBSRISEA(seed=1, label_delay=0), X, y)
    loop = RBSRISEA(seed=1).test_then_train(X, y, delay=DELAY, calibrated=True)[0][:, 1]
    own, blind, loop = (average_precision_score(y[3000:], s[3000:]) for s in (own, blind, loop))
    assert model.label_delay == pytest.approx(DELAY, rel=0.5)  # the last labels have no new rows
    assert own > loop - 0.02 and own > blind


def test_a_late_row_is_learned_with_the_history_that_it_was_predicted_with():
    (X, y), model, served, n_same = events(3000), RBSRISEA(seed=1), {}, 0
    example = model._ensemble.state.example
    for row, x, label in stream.simulate_qa(zip(X, y.tolist(), strict=True), None, 100):
        model.predict_one(x) if label is None else model.learn_one(x, label)
        signals = example.signals[: example.n_signals].tobytes()
        n_same += label is not None and row >= 1000 and served[row] == signals
        served[row] = signals
    assert n_same > 0.95 * 2000  # a later row may overwrite an earlier one's mark


def test_predictions_of_other_rows_change_no_answer():
    (X, y), model = events(2000), RBSRISEA(seed=1)
    expected = delayed(RBSRISEA(seed=1), X, y, 0)
    others = iter(X[::-1] * 2)
    found = delayed(model, X, y, 0, lambda _: model.predict_one(next(others)))
    assert (found == expected).all() and model.label_delay is None


def test_a_few_rows_that_were_predicted_earlier_change_nothing():
    X, y = events(2000)
    plain, probed = RBSRISEA(seed=1), RBSRISEA(seed=1)
    for row, x in enumerate(X):
        probed.predict_one(X[(row + 50) // 4 * 4 % len(X)])
        plain.learn_one(x, y[row])
        probed.learn_one(x, y[row])
    assert dumps(plain) == dumps(probed)


def test_new_classes_and_signals_widen_what_is_kept():
    X, _ = events(3000)
    y = np.arange(3000) % (2 + np.arange(3000) // 500)
    model = RBSRISEA(seed=1)
    delayed(model, X, y, 20)
    assert model.classes == [*range(7)] and 10 < model.label_delay <= 20

"""Answers to a table: in any batches, after a burst of labels, and under weights."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from rbsrisea import RBSRISEA
from rbsrisea.checkpoint import dumps, loads


def draw(rng, size, offset=4.5):
    """Rows, their labels and their true probabilities."""
    X = rng.normal(size=(size, 3))
    truth = 1 / (1 + np.exp(offset - 1.5 * X[:, 0]))
    return X, (rng.random(size) < truth).astype(int), truth


@pytest.mark.parametrize("seed", range(12))
def test_predictions_are_the_same_in_any_batches_and_order(seed):
    rng = np.random.default_rng(seed)
    options = [{}, {"label_delay": 200}, {"threshold": "5%"}, {"model": DecisionTreeClassifier()}]
    model, size = RBSRISEA(seed=seed, **options[seed % 4]), [30, 400, 2_500][seed % 3]
    (X, y, _), new = draw(rng, size, 2), draw(rng, 400)[0]
    y[-rng.integers(1, 12) :] = 1
    model.learn_many(X, y, w=rng.integers(1, 4, size) if seed % 2 else 1.0)
    order = rng.permutation(len(new))
    batches = np.split(order, [1, 3, *np.sort(rng.choice(range(4, 400), 5, replace=False))])
    for calibrated in (False, True):
        parts = [model.predict_proba_many(new[rows], calibrated) for rows in batches]
        assert np.array_equal(np.vstack(parts), model.predict_proba_many(new, calibrated)[order])
    parts = [model.predict_many(new[rows]) for rows in batches]
    assert np.array_equal(np.concatenate(parts), model.predict_many(new)[order])


@pytest.mark.parametrize(("size", "burst"), [(4_000, 10), (4_000, 30), (4_050, 30)])
@pytest.mark.parametrize("seed", range(4))
def test_a_burst_at_the_end_hardly_changes_a_table(seed, size, burst):
    rng = np.random.default_rng(seed)
    (X, y, _), new, model = draw(rng, size + 1), draw(rng, 2_000)[0], RBSRISEA(seed=1)
    y[size - burst :] = [1] * burst + [0]
    alerts = []
    for rows in np.split(np.arange(size + 1), [size - burst, size]):
        model.learn_many(X[rows], y[rows])
        alerts.append(model.predict_many(new).mean())
        assert loads(dumps(model)).predict_many(new).mean() == alerts[-1]
    before, ended, later = alerts
    assert later == pytest.approx(ended, abs=0.02)
    assert ended == pytest.approx(before, abs=0.15)


@pytest.mark.parametrize("class_weights", [(20, 1), (1_000, 1), (1, 500), (1e-9, 1e-6)])
def test_class_weights_shift_the_odds_and_nothing_else(class_weights):
    rng = np.random.default_rng(0)
    (X, y, _), new = draw(rng, 3_000), draw(rng, 200)[0]
    y[0] = 1
    plain, weighted = RBSRISEA(seed=1), RBSRISEA(seed=1)
    plain.learn_many(X, y)
    weighted.learn_many(X, y, w=np.take(class_weights, y))
    expected = plain.predict_proba_many(new, calibrated=True) * class_weights
    expected /= expected.sum(axis=1, keepdims=True)
    assert np.allclose(weighted.predict_proba_many(new, calibrated=True), expected, atol=0)
    assert np.array_equal(weighted.predict_many(new), plain.predict_many(new))
    shares = np.multiply([*plain.class_shares.values()], class_weights)
    assert [*weighted.class_shares.values()] == pytest.approx(shares / shares.sum())
    told = weighted.explain_one(dict(enumerate(new[0])), 1)
    assert 1 / (1 + np.exp(-told.log_odds)) == pytest.approx(told.probability)


@pytest.mark.parametrize(("by_feature", "error"), [(False, 0.3), (True, 0.35)])
def test_a_thinned_stream_with_weights_is_calibrated(by_feature, error):
    ratios = []
    for seed in range(5):
        rng, model = np.random.default_rng(seed), RBSRISEA(seed=1)
        X, y, truth = draw(rng, 150_000, 6.3)
        w = np.where(y, 1, np.where(X[:, 0] > 1, 4, 40) if by_feature else 20)
        kept = rng.random(len(y)) < 1 / w
        model.learn_many(X[kept], y[kept], w=w[kept])
        found = model.predict_proba_many(X[:20_000], calibrated=True)[:, 1]
        ratios.append(found.mean() / truth[:20_000].mean())
    assert ratios == pytest.approx([1] * 5, abs=error)
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)

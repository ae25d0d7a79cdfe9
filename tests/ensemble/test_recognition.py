import numpy as np
import pytest

from rbsrisea import RBSRISEA, streams
from rbsrisea._base.tuning import tuned
from rbsrisea.evaluate import recognition


def story(model):
    return [(event.kind, event.concept) for event in model.events]


def trained(X, y, **parameters):
    model = RBSRISEA(seed=1, **parameters)
    model.learn_many(X, y)
    return model


@pytest.mark.parametrize("beta", ["auto", 0.4])
def test_concepts_are_found_and_recalled_soon_after_they_begin(seasons, beta):
    model = trained(*seasons([0, 1, 0, 2, 1], share=0.2), beta=beta)
    assert story(model) == [("new", 0), ("new", 1), ("recurring", 0), ("new", 2), ("recurring", 1)]
    assert all(0 < event.row - 1000 * at <= 300 for at, event in enumerate(model.events))
    assert model.concept == 1


def test_a_recalled_concept_is_right_at_once_and_trains_little(seasons, gmean):
    X, y = seasons([0, 1, 0])
    model = trained(X[:1000], y[:1000])
    first_visit = model.n_trained
    model.learn_many(X[1000:2000], y[1000:2000])
    before = model.n_trained
    _, labels = model.test_then_train(X[2000:], y[2000:])
    _, forgetful = RBSRISEA(seed=1, max_concepts=1).test_then_train(X, y)
    assert gmean(y[2020:2100], labels[20:100]) > 0.9 > gmean(y[2020:2100], forgetful[2020:2100])
    assert model.n_trained - before < first_visit / 2


def test_drift_detected_holds_for_the_row_or_batch_that_announced(seasons):
    X, y = seasons([0, 1, 0])
    model, flagged = RBSRISEA(seed=1), []
    for row, label in zip(X.tolist(), y.tolist(), strict=True):
        model.learn_one(dict(enumerate(row)), label)
        flagged += [model.n_learned] * model.drift_detected
    assert flagged == [event.row for event in model.events[1:]] and len(flagged) == 2
    batched = trained(X[:2500], y[:2500])
    assert batched.drift_detected
    batched.learn_many(X[2500:], y[2500:])
    assert not batched.drift_detected


def test_beta_decides_reuse(seasons):
    X, y = seasons([0, 1])
    assert story(trained(X, y, beta=1.0)) == [("new", 0)]
    # No error is below 0, so every chunk after the first two founds a concept.
    assert [event.row for event in trained(X, y, beta=0).events] == [6, *range(300, 2001, 100)]


def test_rows_without_a_minority_label_leave_the_concept_under_beta(seasons):
    X, y = seasons([0])
    y[500:] = 0
    assert trained(X, y, beta=0).events[-1].row <= 500


@pytest.mark.parametrize("bound", [1, 2, 3])
def test_max_concepts_bounds_the_global_pool(seasons, bound):
    X, y = seasons([0, 1, 2, 3, 4, 0])
    model = RBSRISEA(seed=1, max_concepts=bound)
    for start in range(0, len(y), 100):
        model.learn_many(X[start : start + 100], y[start : start + 100])
        assert len(model.global_pool) <= bound
    assert len(model.global_pool) == bound
    assert model.events[-1].kind == "new"


def test_no_bound_forgets_nothing(seasons):
    model = trained(*seasons([*range(24), 0, 0], 600, 0.3, width=24), max_concepts=None)
    assert len(model.global_pool) == 24
    assert story(model)[-1] == ("recurring", 0)


def test_the_small_and_long_unused_concept_is_forgotten(seasons):
    model = trained(*seasons([0, 0, 0, 0, 0, 0, 1, 0, 2]), max_concepts=2)
    assert [concept.id for concept in model.global_pool] == [0, 2]


@pytest.mark.parametrize("memory", [0, 1600])
def test_look_alikes_merge_before_anything_is_forgotten(seasons, memory):
    X, y = seasons([1, 0, 0, 0], stretch=500, share=0.3)
    model = trained(X, y, beta=0, max_concepts=4, chunk_size=250, memory=memory)
    assert model.n_events > 4
    assert sum(concept.n_rows for concept in model.global_pool) == len(y)


@pytest.mark.parametrize("name", ["stationary", "drifting_shares"])
def test_no_drift_in_the_rule_raises_almost_no_events(name):
    model = trained(*streams.recipe(name, seed=3, n_concepts=1, n_samples=100_000).arrays())
    assert sum(event.row > 1000 for event in model.events) <= 1


def test_gradual_drift_does_not_flood_the_pool():
    pools = [trained(*streams.recipe("gradual", seed=s).arrays()).global_pool for s in range(1, 7)]
    assert np.mean([len(pool) for pool in pools]) <= 4 + 3


@pytest.mark.parametrize("name", ["recurring_tree", "recurring_rbf", "five_classes"])
def test_generated_recurrences_are_matched(name):
    stream = streams.recipe(name, seed=3)
    found = recognition(trained(*stream.arrays()).events, stream.concepts)
    assert found["recognised"] >= 0.9
    assert abs(found["announced_concepts"] - found["true_concepts"]) <= 1


def test_a_late_model_learns_that_seasons_end(seasons, gmean):
    X, y = seasons([0, 1] * 10, stretch=400, share=0.3)
    measured, misled = (
        RBSRISEA(seed=1, label_delay=delay).test_then_train(X, y, delay=200)[1][4000:]
        for delay in (None, 0)
    )
    assert gmean(y[4000:], measured) > gmean(y[4000:], misled) + 0.05


def test_bursts_are_followed_without_any_feature(gmean):
    y = (np.arange(4000) % 200 < 30).astype(int)
    _, labels = RBSRISEA(seed=1).test_then_train(np.zeros((4000, 1)), y)
    assert gmean(y[1000:], labels[1000:]) > 0.9


def test_trials_that_lead_to_nothing_grow_rarer():
    rng = np.random.default_rng(1)
    X, y = rng.random((30_000, 3)), np.repeat(rng.random(6_000) < 0.3, 5)  # nothing but bursts
    with tuned(wariness=0.0):
        unwary = trained(X, y)._ensemble.pool.n_founded
    assert trained(X, y)._ensemble.pool.n_founded < 0.7 * unwary

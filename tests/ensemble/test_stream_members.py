"""The history, the wide model, the long memory and the fingerprints, against plain references."""

import math

import numpy as np
import pytest

from rbsrisea import RBSRISEA
from rbsrisea._base.tuning import TUNING
from rbsrisea._loop.loop import Loop
from rbsrisea._native.entry import entry
from rbsrisea._native.random import uniform
from rbsrisea._schema.rows import CLOCK
from rbsrisea.ensemble import _history
from rbsrisea.ensemble.concepts import _fingerprint
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.concepts.trial import Stage, Trial
from rbsrisea.ensemble.members import _boosted, _sample
from rbsrisea.ensemble.output._output import INPUTS


@pytest.fixture(scope="module")
def shops():
    """A model that has learned rows of 50 shops, and those rows' shops, amounts and labels."""
    rng = np.random.default_rng(0)
    shops, amounts = rng.integers(50, size=3_000), rng.lognormal(size=3_000)
    y = (rng.random(3_000) < 0.05 + 0.5 * (shops < 5) + 0.3 * (amounts > 4)).astype(int)
    y[0], model = 0, RBSRISEA(seed=1)
    pairs = zip(shops, amounts, strict=True)
    model.learn_many([{"shop": f"s{shop}", "amount": amount} for shop, amount in pairs], y)
    return model, shops, amounts, y


@pytest.mark.parametrize("shop", [0, 17])
def test_the_history_of_an_id_is_its_fading_counts(shops, shop):
    model, shops, amounts, y = shops
    model.predict_proba_one({"shop": f"s{shop}", "amount": 9.0})
    history, signals = model._ensemble.state.history, model._ensemble.state.example.signals
    visits, labels = signals[history.places[1, :2]]
    own, ages = shops == shop, len(y) - np.arange(len(y))

    def count(rows, span, ages=ages - 1):  # a label arrives once its row has been seen
        return np.exp(-ages[rows] / span).sum()

    share = (count(y == 1, TUNING.long_span) + 1) / (count(y >= 0, TUNING.long_span) + 2)
    for at, span in enumerate((TUNING.short_span, TUNING.middle_span, TUNING.long_span)):
        prior = TUNING.rate_prior / share
        rare, rest = count(own & (y == 1), span) / share, count(own & (y == 0), span) / (1 - share)
        assert labels[at] == pytest.approx((rare + prior) / (rest + prior), rel=1e-3)
    assert visits[_history.HABIT] == pytest.approx(count(own, TUNING.habit_span, ages), rel=1e-3)
    assert visits[_history.BURST] == pytest.approx(count(own, TUNING.burst_span, ages), rel=0.02)
    assert visits[_history.SINCE_SEEN] == ages[own][-1]
    assert visits[_history.SINCE_RARE] == ages[own & (y == 1)][-1] - 1
    distance = signals[history.norm_places[1, 0]]
    assert distance == pytest.approx(np.log1p(9) - np.log1p(amounts[own]).mean(), abs=0.15)


def test_a_correction_takes_the_first_label_back_from_the_history():
    model = RBSRISEA(seed=1)
    loop = Loop(model)
    for at, label in enumerate([0, 1, 0, 0]):
        loop.serve({"shop": "s"}, at)
        loop.label(at, label)
    loop.label(3, 1)
    counts = model._ensemble.state.history.counts[:2, :2, _history.LONG]
    assert np.allclose(counts, 2, atol=1e-3) and model.n_learned == 4


def test_idle_ids_make_room_and_busy_ones_stay():
    size, model = _history.MAX_ENTITIES * 3 // 2, RBSRISEA(seed=1, memory=0, chunk_size=5_000)
    users = np.where(np.arange(size) % 50 == 0, np.arange(size) // 50 % 20, np.arange(size) + 20)
    users[-400:] = -1 - np.arange(400) % 10
    model.learn_many(model_rows := [{"user_id": user} for user in users.tolist()], users % 7 == 0)
    history = model._ensemble.state.history
    assert history.size == _history.MAX_ENTITIES

    def n_seen(x):
        model.predict_proba_one(x)
        return history.entities["n_rows"][history.found[0]] if history.found[0] > 0 else 0

    assert [n_seen({"user_id": user}) for user in (3, -1)] == [(users == 3).sum(), 40]
    assert np.mean([n_seen(x) for x in model_rows[1:10_000:50]]) < 0.5


def test_the_wide_score_is_the_sum_of_its_terms_and_follows_the_labels(shops):
    state, scores = shops[0]._ensemble.state, {}
    for shop, amount in [(0, 1.0), (17, 1.0), (17, 9.0)]:
        shops[0].predict_proba_one({"shop": f"s{shop}", "amount": amount})
        plain = state.wide.weights[state.wide.terms[: state.example.n_plain], 2].sum()
        scores[shop, amount] = state.example.inputs[INPUTS.index("wide"), 1]
        own = state.history.weights[state.history.found[0], 2]
        assert scores[shop, amount] == pytest.approx(plain + own, abs=1e-5)
    assert min(scores[0, 1.0], scores[17, 9.0]) > scores[17, 1.0] + 0.5


def walk(boosted, row):
    total = 0.0
    for tree in range(boosted.size):
        node = 1
        while node < _boosted.LEAVES:
            node = 2 * node + int(row[boosted.splits[tree, node]] > boosted.thresholds[tree, node])
        total += boosted.values[1, tree, node]
    return total


def test_the_boosted_score_and_the_samples_margins_are_the_sum_of_the_trees(shops):
    state = shops[0]._ensemble.state
    boosted, sample = state.boosted, state.boosted.sample
    shops[0].predict_proba_one({"shop": "s0", "amount": 9.0})
    score = state.example.inputs[INPUTS.index("boosted"), 1]
    assert boosted.n_grown > boosted.size  # so some have been replaced
    assert score == pytest.approx(walk(boosted, boosted.row), abs=1e-4)
    for place in range(0, sample.size, 47):
        expected = walk(boosted, sample.table[place])
        assert sample.margins[1, place] == pytest.approx(expected, abs=1e-3)
    margins, labels = sample.margins[1, : sample.size], sample.labels[: sample.size]
    assert margins[labels == 1].mean() > margins[labels == 0].mean() + 1


def test_a_full_sample_gets_more_trees_and_its_margins_stay_their_sum():
    X, model = np.random.default_rng(1).random((45_000, 3)), RBSRISEA(seed=1)
    y, boosted = X[:, 0] * X[:, 1] > 0.6, model._ensemble.state.boosted
    model.learn_many(X[:30_000], y[:30_000])
    assert boosted.size == _boosted.FIRST_TREES
    model.learn_many(X[30_000:], y[30_000:])
    assert boosted.size > _boosted.FIRST_TREES
    for place in range(0, boosted.sample.size, 997):
        expected = walk(boosted, boosted.sample.table[place])
        assert boosted.sample.margins[1, place] == pytest.approx(expected, abs=1e-3)


def test_the_sample_keeps_the_highest_priorities():
    sample, random = _sample.Sample({"rows": _sample.MAX_ROWS}), np.ones(1, np.uint64)
    find_place, plain, kept = entry(_sample.find_place), [], np.zeros(_sample.MAX_ROWS)
    draw = entry(uniform)
    for at in range(3 * _sample.MAX_ROWS):
        importance = 1.0 if at % 10 == 0 else 0.05
        odds = importance / (1 - draw(random.copy()))
        plain.append(np.log(odds) + (at + 1) / TUNING.sample_span)
        if (place := find_place(sample, importance, random)) >= 0:
            kept[place] = importance
    highest = sorted(plain)[-_sample.MAX_ROWS :]
    assert sorted(sample.heap["priority"]) == pytest.approx(highest, abs=1e-5)
    assert len(set(sample.heap["place"])) == _sample.MAX_ROWS and sample.bar <= highest[0] + 1e-5
    assert (kept == 1).sum() > 0.99 * 0.3 * _sample.MAX_ROWS


def test_votes_are_a_forward_filter_over_the_fingerprints(seasons):
    (X, y), model = seasons([0, 1], share=0.2), RBSRISEA(seed=1)
    X[1_000:, 5] += 1
    model.learn_many(X, y)
    tracker, example = model._ensemble.state.tracker, model._ensemble.state.example
    prints = np.array([concept.fingerprint[:6] for concept in tracker.concepts])
    assert prints["centre"][:, 5] == pytest.approx([0.5, 1.5], abs=0.1)
    beliefs, votes = np.array([concept.belief for concept in tracker.concepts]), []
    for row in X[980:1_020]:
        model.predict_proba_one(dict(enumerate(row)))
        assert example.columns[5] < CLOCK
        _fingerprint.cast_vote(tracker, example)
        distances = (row - prints["centre"]) ** 2 * prints["precision"]
        costs = (distances.clip(max=_fingerprint.FARTHEST) + prints["offset"]).sum(axis=1)
        fits = (-TUNING.cue_temper * (costs - costs.min()) / 2).clip(-5)
        beliefs = (beliefs + TUNING.cue_switch / 2) * np.exp(fits)
        beliefs /= beliefs.sum()
        assert [concept.belief for concept in tracker.concepts] == pytest.approx(beliefs, abs=1e-5)
        votes.append(tracker.vote)
    assert votes[10:20] + votes[30:] == [0] * 10 + [1] * 10


@pytest.mark.parametrize(
    ("leads", "n_rows", "stage"),
    [
        ([2, 1], 0, Stage.RACING),
        ([math.inf, 1], 0, Stage.RACING),
        ([math.inf, math.inf], 0, Stage.MATURING),
        ([math.inf, math.inf], 10**6, Stage.PROVEN),
        ([math.inf, -math.inf], 0, Stage.BEATEN),
        ([2, 1], 10**6, Stage.BEATEN),
    ],
)
def test_the_stages_of_a_trial(leads, n_rows, stage):
    concept, *stored = (Concept(None) for _ in range(3))
    concept.n_rows, trial = n_rows, Trial(concept, stored)
    fits = {concept: 0, stored[0]: -leads[0], stored[1]: -leads[1]}
    trial.race(fits.get, pace=1.0)
    trial.mature()
    assert trial.stage is stage
    assert not trial.rivals or trial.closest is stored[1]

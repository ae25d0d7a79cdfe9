import pickle
import random
import tracemalloc

import numpy as np
import pytest
from river.datasets import synth
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from rbsrisea.streams import (
    RBF,
    SEA,
    FromRiver,
    Hyperplane,
    RandomTree,
    Relabelled,
    Schedule,
    Topics,
)


def agrawal(schedule, **settings):
    return FromRiver(schedule, generators=[synth.Agrawal(0), synth.Agrawal(2)], **settings)


KINDS = [SEA, Hyperplane, RBF, RandomTree, Relabelled, Topics, agrawal]


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_of_taking_rows_gives_the_same(kind):
    schedule = Schedule(n_samples=2500, n_concepts=2, stretch=300, transition=50, shares=0.1)
    stream = kind(schedule, seed=3)
    X, y = stream.arrays()
    for size in (7, 1000, 10**6):
        batches = list(stream.batches(size))
        assert {len(labels) for _, labels in batches[:-1]} <= {size}
        assert np.array_equal(np.concatenate([np.asarray(rows) for rows, _ in batches]), X)
        assert np.array_equal(np.concatenate([labels for _, labels in batches]), y)
    assert [(list(x.values()), label) for x, label in stream] == list(
        zip(X.tolist(), y, strict=True)
    )
    assert np.array_equal(pickle.loads(pickle.dumps(stream)).arrays()[0], X)
    assert not np.array_equal(stream.with_seed(4).arrays()[0], X)
    assert "2,500" in repr(stream)


@pytest.mark.parametrize("share", [0.01, 0.2])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_concept_is_learnable_returns_and_differs_from_the_next(kind, share):
    stream = kind(Schedule(n_samples=12_000, n_concepts=2, stretch=4000, shares=share), seed=1)
    (first, other, again), (y, y_other, y_again) = (np.split(a, 3) for a in stream.arrays())
    model = ExtraTreesClassifier(20, min_samples_leaf=3, random_state=0).fit(first, y)
    assert y.mean() == pytest.approx(share, rel=0.4)
    assert roc_auc_score(y_again, model.predict_proba(again)[:, 1]) > 0.8
    assert roc_auc_score(y_other, model.predict_proba(other)[:, 1]) < 0.8


@pytest.mark.parametrize("shares", [None, 0.05])
def test_concepts_tell_which_rule_labelled_each_row(shares):
    schedule = Schedule(
        n_samples=40_000, order="random", stretch=(500, 900), transition=300, shares=shares
    )
    stream = SEA(schedule, seed=1)
    X, y = stream.arrays()
    assert np.array_equal(y, X[:, 0] + X[:, 1] <= np.array([8, 9, 7, 9.5])[stream.concepts])


@pytest.mark.parametrize("kind", [Hyperplane, RBF, RandomTree])
def test_several_classes_get_their_shares(kind):
    shares = [0.6, 0.2, 0.1, 0.06, 0.04]
    _, y = kind(Schedule(shares=shares), n_classes=5, seed=1).arrays()
    assert np.bincount(y) / len(y) == pytest.approx(shares, abs=0.015)


def test_shares_drift_in_a_line():
    _, y = RBF(Schedule(n_samples=80_000, shares=0.0, final_shares=0.8), seed=1).arrays()
    assert y.reshape(4, -1).mean(axis=1) == pytest.approx([0.1, 0.3, 0.5, 0.7], abs=0.015)


def test_noise_flips_its_share_of_labels():
    X, y = SEA(Schedule(n_samples=50_000, n_concepts=1, noise=0.1), seed=1).arrays()
    assert np.mean(y != (X[:, 0] + X[:, 1] <= 8)) == pytest.approx(0.1, abs=0.005)


def test_memory_does_not_follow_length():
    def peak(n_samples):
        schedule = Schedule(n_samples=n_samples, n_concepts=300, order="random", shares=0.08)
        tracemalloc.start()
        assert sum(len(y) for _, y in RBF(schedule, seed=1).batches()) == n_samples
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(600_000) < 1.5 * peak(60_000)


def test_an_unseeded_stream_repeats_and_leaves_global_state_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()
    stream = agrawal(Schedule(n_samples=50, n_concepts=2))
    assert list(stream) == list(stream)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_a_table_can_come_from_a_file(tmp_path):
    (tmp_path / "t.csv").write_text("a,kind\n1,x\n2,y\n")
    schedule = Schedule(n_samples=200, n_concepts=2, stretch=100)
    X, y = Relabelled(schedule, table=tmp_path / "t.csv", seed=1).arrays()
    assert set(X[:100][y[:100] == 1, 0]) ^ set(X[100:][y[100:] == 1, 0]) == {1, 2}


def test_shares_that_a_rule_cannot_meet_are_refused():
    with pytest.raises(ValueError, match="no row of class 1"):
        SEA(Schedule(n_concepts=1, shares=0.1), thresholds=[0], seed=1).arrays()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: RBF(n_features=0), "n_features"),
        (lambda: RBF(seed=-1), "seed"),
        (lambda: RBF(Schedule(shares=0.1), n_classes=3), "shares"),
        (lambda: RBF(1000), "schedule"),
        (lambda: RBF().batches(0), "size"),
        (lambda: SEA(Schedule(n_concepts=5)), "thresholds"),
        (lambda: RandomTree(depth=1, n_classes=3), "depth"),
        (lambda: Relabelled(Schedule(n_concepts=11)), "n_concepts"),
        (lambda: FromRiver(generators=[synth.Friedman()]), "generators"),
        (lambda: FromRiver(generators=[synth.SEA(), synth.Agrawal()]), "same features"),
    ],
)
def test_bad_parameters_are_refused_by_name(make, name):
    with pytest.raises(ValueError, match=name):
        make()

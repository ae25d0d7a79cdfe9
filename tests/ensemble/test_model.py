import copy
import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from river import linear_model, naive_bayes, preprocessing
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

import rbsrisea
from rbsrisea import RBSRISEA
from rbsrisea._loop.loop import Loop


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", "tree"),
        ("sampler", SMOTE),
        ("chunk_size", 0),
        ("chunk_size", 10.5),
        ("n_models", 0),
        ("beta", 1.5),
        ("beta", "high"),
        ("beta", float("nan")),
        ("max_concepts", 0),
        ("memory", -1),
        ("memory", 10**9),
        ("threshold", "f2"),
        ("threshold", 1),
        ("threshold", "150%"),
        ("positive", [1]),
        ("label_delay", -1),
        ("seed", "one"),
    ],
)
def test_bad_parameters_are_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        RBSRISEA(**{name: value})


@pytest.mark.parametrize("n_models", [1, 2, 5, 30])
@pytest.mark.parametrize("member", [None, DecisionTreeClassifier()])
@pytest.mark.parametrize("label_delay", [None, 50])
def test_n_models_bounds_the_active_pool(seasons, n_models, member, label_delay):
    X, y = seasons([0, 1, 2, 0, 1], stretch=500, share=0.3)
    model, sizes = RBSRISEA(member, n_models=n_models, label_delay=label_delay, seed=1), []
    for start in range(0, len(y), 10):
        model.learn_many(X[start : start + 10], y[start : start + 10])
        sizes.append(len(model.active_pool))
    assert n_models / 3 <= max(sizes) <= n_models
    assert ("recurring", 0) in [event[1:] for event in model.events]


@pytest.mark.parametrize("beta", ["auto", 0.3])
def test_no_memory_keeps_no_row_past_its_chunk(seasons, gmean, beta):
    X, y = seasons([0, 1], share=0.3)
    forgetful, usual = RBSRISEA(memory=0, beta=beta, seed=1), RBSRISEA(beta=beta, seed=1)
    _, labels = forgetful.test_then_train(X, y)
    usual.learn_many(X, y)

    def rows_kept(model):
        saved = pickle.dumps(model)
        return sum(row.tobytes() in saved for row in X[::10])

    assert rows_kept(forgetful) == 0 < rows_kept(usual)
    assert gmean(y[1500:], labels[1500:]) > 0.9


def test_memory_is_bounded_and_keeps_the_rare_rows(seasons):
    X, y = seasons([0], stretch=4000, share=0.01)
    model = RBSRISEA(memory=100, seed=1)
    model.learn_many(X, y)
    (concept,) = model.global_pool
    assert concept.n_remembered == 100
    assert concept.state.memory.counts[1] > 15  # the last 100 rows would hold one


@pytest.mark.parametrize(
    "parts",
    [
        {"model": LogisticRegression(C=100)},
        {"model": naive_bayes.GaussianNB()},
        {"model": preprocessing.StandardScaler() | linear_model.LogisticRegression()},
        {"sampler": SMOTE()},
        {"sampler": RandomUnderSampler(), "model": DecisionTreeClassifier()},
    ],
    ids=str,
)
def test_own_models_and_samplers_learn_and_recall(seasons, gmean, parts):
    X, y = seasons([0, 1, 0], stretch=600, share=0.25, width=3)
    model = RBSRISEA(seed=1, n_models=6, **parts)
    _, labels = model.test_then_train(X, y)
    assert gmean(y[1250:], labels[1250:]) > 0.85
    assert model.events[-1][1:] == ("recurring", 0)


def test_an_own_model_is_the_only_reader_of_features(seasons, gmean):
    X, y = seasons([0], share=0.3)
    assert gmean(y, RBSRISEA(DummyClassifier(), seed=1).test_then_train(X, y)[1]) < 0.6


def test_an_own_sampler_decides_what_the_members_see(seasons, gmean):

    X, y = seasons([0], stretch=300, share=0.3)
    model = RBSRISEA(sampler=FunctionSampler(func=lambda X, y: (X, 1 - y)), n_models=3, seed=1)
    model.learn_many(X, y)
    forest = model.global_pool[0].state.forest
    assert forest.nodes["column"][0, 0] == 0
    high = forest.votes[0, forest.nodes["child"][0, 0] + 1]
    assert high.argmax() != model._labels.codes[1]


@pytest.mark.parametrize("delay", [0, 7, 130])
@pytest.mark.parametrize(
    "parameters",
    [
        {"label_delay": 5},
        {"label_delay": 130, "threshold": "5%", "positive": 1},
        {"beta": 0.3, "memory": 0, "threshold": "f1"},
        {"max_concepts": 1, "chunk_size": 30},
        {"model": DecisionTreeClassifier(), "n_models": 3},
    ],
    ids=str,
)
def test_options_give_the_same_results_by_rows_batches_and_copies(seasons, parameters, delay):
    X, y = seasons([0, 1, 0], stretch=400, share=0.3)
    rows = [dict(enumerate(row)) for row in X.tolist()]
    looped, batched, expected = RBSRISEA(seed=1, **parameters), RBSRISEA(seed=1, **parameters), []
    loop = Loop(looped)
    for at, x in enumerate(rows):
        if not delay:
            expected.append(looped.predict_proba_one(x, calibrated=True).get(1, 0))
            looped.learn_one(x, y[at])
            continue
        expected.append(loop.serve(x, at)[1].get(1, 0))
        if at >= delay:
            loop.label(at - delay, y[at - delay])
    found = []
    for start in range(0, len(y), 77):
        part = slice(start, start + 77)
        proba, _ = batched.test_then_train(X[part], y[part], delay, calibrated=True)
        found += proba[:, 1].tolist()
        batched = copy.deepcopy(batched)
    assert found[delay + 1 :] == expected[delay + 1 :]
    assert batched.events == looped.events


def test_threads_that_predict_at_once_get_their_own_answers(seasons):
    X, y = seasons([0])
    rows = [dict(enumerate(row)) for row in X.tolist()]
    model = RBSRISEA(seed=1)
    for x, label in zip(rows, y, strict=True):
        model.learn_one(x, label)
    expected, found = [model.predict_proba_one(x) for x in rows] * 10, []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:

        def predict():
            found.append([model.predict_proba_one(x) for x in rows * 10])

        threads = [threading.Thread(target=predict) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert found == [expected] * 4


def test_a_state_that_would_lead_kernels_astray_is_refused(seasons):
    model = RBSRISEA(seed=1)
    model.learn_many(*seasons([0]))
    model.global_pool[0].state.forest.nodes["column"][0] = 60_000
    with pytest.raises(ValueError, match=r"Forest\.nodes"):
        copy.deepcopy(model)


@pytest.mark.parametrize("seed", range(4))
def test_every_concept_setting_gives_finite_probabilities(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        size, width, n_classes = 600, rng.integers(1, 40), rng.integers(1, 12)
        X = rng.standard_cauchy((size, width)) * 10.0 ** rng.integers(-100, 100, width)
        X[rng.random(X.shape) < rng.choice([0, 0.3, 0.98])] = np.nan
        y = (rng.geometric(0.4, size) + np.arange(size) // 150) % n_classes
        model = RBSRISEA(
            chunk_size=rng.choice([4, 10, 100]),
            memory=rng.choice([0, 1, 7, 1600]),
            n_models=rng.choice([1, 4, None]),
            beta=["auto", 0.3][rng.integers(2)],
            max_concepts=rng.choice([1, 2, 20]),
            label_delay=rng.choice([0, 3, 1000]),
            seed=seed,
        )
        proba, _ = copy.deepcopy(model).test_then_train(X, y)
        assert np.allclose(proba.sum(axis=1), 1) and proba.min() >= 0


def test_it_works_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "rbsrisea"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(rbsrisea.__file__).parent, package, ignore=ignored)
    # A file in a folder's place stops even root from writing there.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    blocked = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    script = (
        "import rbsrisea; model = rbsrisea.RBSRISEA(); model.learn_one({'a': 1}, 'yes');"
        "print(rbsrisea.__file__, model.predict_one({'a': 1}))"
    )
    environment = os.environ | blocked | {"NUMBA_CACHE_DIR": "", "NUMBA_OPT": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert printed.decode().split() == [str(package / "__init__.py"), "yes"]
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_trained_clone_may_take_another_seed(seasons):
    (X, y), model = seasons([0]), RBSRISEA(seed=1)
    model.learn_many(X[:500], y[:500])
    twins = [model.clone({"seed": seed}, include_attributes=True) for seed in (5, 5, 6)]
    assert (twins[0].seed, twins[0].n_learned, model.seed) == (5, 500, 1)
    first, again, other = (twin.test_then_train(X[500:], y[500:])[0] for twin in twins)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def learned_by_rows(rows, y, **parameters):
    model = RBSRISEA(seed=1, **parameters)
    for x, label in zip(rows, y, strict=True):
        model.learn_one(x, label)
    return model


def test_a_chunk_left_full_by_an_interrupt_is_closed_by_the_next_row(seasons, monkeypatch):
    X, y = seasons([0])
    rows = [dict(enumerate(row)) for row in X.tolist()]
    model, undisturbed = learned_by_rows(rows[:850], y[:850]), learned_by_rows(rows, y)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "rbsrisea.ensemble.ensemble.Ensemble.tend", mock.Mock(side_effect=KeyboardInterrupt)
        )
        model.learn_many(X[850:], y[850:])
    for at in range(model.n_learned, len(y)):
        model.learn_one(rows[at], y[at])
    assert model.predict_proba_one(rows[0]) == undisturbed.predict_proba_one(rows[0])


def test_held_labels_outlive_a_training_that_raises(seasons, monkeypatch):
    model = RBSRISEA(seed=1)
    model.test_then_train(*seasons([0], stretch=1010), delay=20)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("rbsrisea.ensemble.members.trees.Trees.train", mock.Mock(side_effect=OSError))
        model.flush()
    assert model.n_learned == 1000
    model.flush()
    assert model.n_learned == model._ensemble.state.tracker.n_rows == 1010


def test_an_early_outlier_does_not_cripple_its_feature():
    X = np.random.default_rng(0).normal(size=(6000, 10))
    y = X @ np.r_[3, np.ones(9)] > 5.5
    X[3, 0] = 1e9
    proba, _ = RBSRISEA(seed=1).test_then_train(X, y, calibrated=True)
    assert average_precision_score(y[3000:], proba[3000:, 1]) > 0.96


def test_one_wide_row_costs_little(seasons):
    model = RBSRISEA(seed=1)
    model.learn_many(*seasons([0, 1, 2, 3]))
    model.learn_one(dict.fromkeys(range(10_000), 1.0), 0)
    model.learn_many(*seasons([0, 1]))
    assert len(pickle.dumps(model)) < 20e6


def test_odd_values_in_the_usual_names_are_read_by_the_schema(seasons):
    X, y = seasons([0], width=2)
    model = learned_by_rows([dict(enumerate(row)) for row in X.tolist()], y)
    half_a_second = np.timedelta64(500_000_000, "ns")
    assert model.predict_proba_one({0: half_a_second, 1: 0}) == model.predict_proba_one(
        {0: 0.5, 1: 0}
    )
    for value in (np.complex128(1), 10**400, np.inf):
        with pytest.raises(ValueError, match="feature 0"):
            model.learn_one({0: value, 1: 0.5}, 1)
    assert model.n_learned == len(y)


@pytest.mark.parametrize("twin_of", [copy.copy, lambda model: model.clone(include_attributes=True)])
def test_copies_are_trained_and_independent(seasons, twin_of):
    X, y = seasons([0], width=2)
    model = learned_by_rows([dict(enumerate(row)) for row in X.tolist()], y)
    twin, expected = twin_of(model), model.predict_proba_one({0: 0.95, 1: 0.5})
    assert twin.predict_proba_one({0: 0.95, 1: 0.5}) == expected
    twin.learn_one({"new": 1.0}, 2)
    assert model.predict_proba_one({0: 0.95, 1: 0.5}) == expected

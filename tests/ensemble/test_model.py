import copy
import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from river import linear_model, naive_bayes, preprocessing
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import rbsrisea
from rbsrisea import RBSRISEA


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
def test_n_models_bounds_the_active_pool(seasons, n_models, member):
    X, y = seasons([0, 1, 2, 0, 1], stretch=500, share=0.3)
    model, sizes = RBSRISEA(member, n_models=n_models, seed=1), []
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
    assert forest.columns[0] == 0
    high = forest.votes[forest.children[0] + 1]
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
    for at, x in enumerate(rows):
        expected.append(looped.predict_proba_one(x).get(1, 0))
        if at >= delay:
            looped.learn_one(rows[at - delay], y[at - delay])
    found = []
    for start in range(0, len(y), 77):
        proba, _ = batched.test_then_train(X[start : start + 77], y[start : start + 77], delay)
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
    model.global_pool[0].state.forest.columns[0] = 60_000
    with pytest.raises(ValueError, match=r"Forest\.columns"):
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
    assert not list(tmp_path.rglob("*.nbi"))

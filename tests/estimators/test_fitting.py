import pickle

import numpy as np
import pytest
from river import forest, linear_model, naive_bayes, preprocessing, tree
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from rbsrisea._estimators import bayes, check_model, fit_member, trees
from rbsrisea._schema import Schema
from rbsrisea._schema.tables import read_table

MODELS = {
    "default": None,
    "stump": DecisionTreeClassifier(max_depth=3),
    "forest": RandomForestClassifier(5),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "no probabilities": LinearSVC(),
    "bayes": GaussianNB(),
    "river bayes": naive_bayes.GaussianNB(),
    "river forest": preprocessing.StandardScaler() | forest.ARFClassifier(2),
    "river binary": preprocessing.StandardScaler() | linear_model.LogisticRegression(),
}


def fit(model, X, y, seed=0):
    schema = Schema()
    X = schema.encode(read_table(X), learn=True).dense(len(schema))
    check_model(model)
    return fit_member(model, X, np.array(y), schema, np.random.default_rng(seed)), X


def blobs(codes=(0, 2, 3)):
    rng = np.random.default_rng(0)
    which = rng.integers(len(codes), size=150)
    X = rng.normal(size=(150, 6)) + 5 * np.tile(np.eye(3), 2)[which]
    X[1:][rng.random((149, 6)) < 0.1] = np.nan
    return X, np.array(codes)[which]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("codes", [(0, 2, 3), (1, 3)])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_members_learn_and_answer_alike_in_any_batch(model, codes):
    X, y = blobs(codes)
    before = pickle.dumps(model)
    member, X = fit(model, X, y)
    proba = member.proba(np.hstack([X, X]), 5)
    assert (proba.argmax(axis=1) == y).mean() > 0.85
    assert np.allclose(proba[:, codes].sum(axis=1), 1)
    assert np.array_equal(proba[:20], np.vstack([member.proba(x[None], 5) for x in X[:20]]))
    assert np.array_equal(proba, fit(model, X, y)[0].proba(X, 5))
    assert member.proba(X[:0], 5).shape == (0, 5)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_one_class_two_rows_and_no_features(model):
    member, X = fit(model, [[1.0], [2.0]], [1, 1])
    assert member.proba(X, 3).tolist() == [[0, 1, 0]] * 2
    member, X = fit(model, [{}] * 4, [0, 1, 1, 1])
    assert member.proba(X, 2)[0].tolist() == [0.25, 0.75]
    member, X = fit(model, [[1.0], [2.0]], [0, 1])
    assert np.allclose(member.proba(X, 2).sum(axis=1), 1)


@pytest.mark.parametrize("name", ["default", "stump", "forest", "logistic"])
@pytest.mark.parametrize("origin, step", [(1.7e9, 1), (9e149, 1e136), (0, 1e-20), (0, 1e140)])
def test_close_and_extreme_numbers_stay_distinct(name, origin, step):
    y = np.arange(40) >= 20
    member, X = fit(MODELS[name], origin + step * np.arange(40.0)[:, None], y.astype(int))
    assert (member.proba(X, 2).argmax(axis=1) == y).mean() >= 0.95
    assert np.isfinite(member.proba(np.array([[1e150], [-1e150], [np.nan]]), 2)).all()


@pytest.mark.parametrize("seed", range(10))
def test_trees_split_gaps(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random((200, 3)), np.ones(200)]
    X[rng.random(X.shape) < [0, 0.1, 0.5, 0.5]] = np.nan
    y = rng.integers(3, size=200)
    assert (trees.grow(None, X, y, seed).proba(X, 3).argmax(axis=1) == y).all()
    for y in (X[:, 2] > 0.5, X[:, 2] < 0.5, np.isnan(X[:, 2]), np.isnan(X[:, 3])):
        stump = trees.grow(DecisionTreeClassifier(max_depth=1), X, y.astype(int), seed)
        assert (stump.proba(X, 2)[:, 1] == y).all()


@pytest.mark.parametrize("seed", range(10))
def test_frozen_tree_equals_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 60, size=(600, 4)).astype(float)
    X[rng.random(X.shape) < [0, 0.1, 0.5, 0.9]] = np.nan
    X[::7][20:, 0] = np.nan  # gaps that training didn't see
    y = rng.integers(3, size=120)
    frozen = trees.grow(DecisionTreeClassifier(min_samples_leaf=2), X[:120], y, seed)
    plain = DecisionTreeClassifier(min_samples_leaf=2, random_state=seed).fit(X[:120], y)
    assert np.allclose(frozen.proba(X, 3), plain.predict_proba(X))


@pytest.mark.parametrize("settings", [{}, {"priors": [0.9, 0.1, 0], "var_smoothing": 0.1}])
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_frozen_bayes_equals_scikit_learns(settings):
    rng = np.random.default_rng(0)
    y = rng.choice([0, 2, 3], 100)
    X = rng.normal(y[:, None], 1 + y[:, None], (100, 4))
    member, _ = fit(GaussianNB(**settings), X, y)
    assert isinstance(member.estimator, bayes.Bayes)
    probes = np.vstack([X, 1e3 * X])
    expected = GaussianNB(**settings).fit(X, y).predict_proba(probes)
    assert np.allclose(member.proba(probes, 4)[:, [0, 2, 3]], expected, rtol=0, atol=1e-6)


def test_neighbouring_floats_are_told_apart():
    low = np.nextafter(1.0, 2)
    member, X = fit(None, [[low], [np.nextafter(low, 2)]], [0, 1])
    assert member.proba(X, 2).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("model", [None, LogisticRegression()])
def test_gaps_and_categories_are_evidence(model):
    for rows in ([{"a": 2.0}, {}, {"a": 4.0}, {}], [{"c": "x"}, {"c": "y"}] * 2):
        member, X = fit(model, rows * 10, [0, 1] * 20)
        assert member.proba(X[:4], 2).argmax(axis=1).tolist() == [0, 1, 0, 1]


def test_river_models_get_the_users_names_and_categories():
    model = tree.HoeffdingTreeClassifier(nominal_attributes=["colour"], grace_period=20)
    member, _ = fit(model, [{"colour": "red"}, {"colour": "blue"}] * 50, [0, 1] * 50)
    assert member.models[0].predict_one({"colour": "blue"}) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [forest.AMFClassifier(2), linear_model.LogisticRegression()])
def test_river_models_that_take_no_strings_still_use_categories(model):
    member, X = fit(model, [{"colour": "red"}, {"colour": "blue"}] * 150, [0, 1] * 150)
    assert member.proba(X[:2], 2).argmax(axis=1).tolist() == [0, 1]


def test_a_tree_stands_in_for_a_model_that_fails():
    with pytest.warns(RuntimeWarning, match="KNeighborsClassifier failed on a chunk"):
        member, X = fit(KNeighborsClassifier(), [[1.0], [2.0]], [0, 1])
    assert member.proba(X, 2).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "model",
    [
        "tree",
        GaussianNB,
        LinearRegression(),
        linear_model.LinearRegression(),
        DecisionTreeClassifier(max_depth=-1),
        LogisticRegression(class_weight={0: 1, 1: 9}),
    ],
)
def test_bad_models_are_refused_by_name(model):
    with pytest.raises(ValueError, match=r"^model"):
        check_model(model)

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from rbsrisea.baselines import SERA
from rbsrisea.compat import SKLearnClassifier
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.original import OriginalRBSRISEA

X, y = load_iris(return_X_y=True)


RANDOM = {
    f"check_sample_weight_equivalence_on_{kind}_data": "as for a random forest, the draws differ"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [SKLearnClassifier(), SKLearnClassifier(OriginalRBSRISEA())],
    expected_failed_checks=lambda estimator: RANDOM,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_table_sorted_by_class_is_not_drift():
    model = SERA(chunk_size=30, max_stored=1, seed=1)
    assert SKLearnClassifier(model).fit(X, y).score(X, y) > 0.85
    assert SKLearnClassifier(model, shuffle=False).fit(X, y).score(X, y) < 0.7
    pipeline = make_pipeline(StandardScaler(), SKLearnClassifier(random_state=1))
    assert cross_val_score(pipeline, X, y).mean() > 0.9


def test_fit_flushes_and_starts_afresh():
    adapter = SKLearnClassifier(OriginalRBSRISEA(seed=1)).fit(X, y).fit(X, y)
    assert (adapter.model_.n_learned, adapter.model_.n_trained) == (150, 1)
    assert adapter.model.n_learned == 0


def test_partial_fit_is_the_stream():
    order = np.random.default_rng(0).permutation(150)
    names = np.array(["c2", "c10", "a"])[y]
    adapter, model = SKLearnClassifier(RBSRISEA(seed=1)), RBSRISEA(seed=1)
    for rows in np.split(order, 6):
        adapter.partial_fit(X[rows], names[rows], classes=["a", "b", "c10", "c2"])
    model.learn_many(X[order], names[order])
    assert adapter.classes_.tolist() == ["a", "b", "c10", "c2"]
    assert np.array_equal(adapter.predict_proba(X)[:, [0, 3, 2]], model.predict_proba_many(X))
    assert np.array_equal(adapter.predict(X), model.predict_many(X))


def test_nested_parameters_in_a_search():
    given = OriginalRBSRISEA(DecisionTreeClassifier(max_depth=1), seed=1)
    grid = {"model__chunk_size": [50], "model__model__max_depth": [1, 3]}
    best = GridSearchCV(SKLearnClassifier(given), grid, cv=3).fit(X, y).best_estimator_
    assert (best.model_.chunk_size, best.get_params()["model__model__max_depth"]) == (50, 3)
    assert (given.chunk_size, given.model.max_depth) == (200, 1)
    assert clone(SKLearnClassifier().set_params(model__n_models=7)).model.n_models == 7


def test_bad_parameters_are_refused_by_name():
    with pytest.raises(ValueError, match="chunk_sise"):
        SKLearnClassifier().set_params(model__chunk_sise=5)
    with pytest.raises(ValueError, match="model must be"):
        SKLearnClassifier(LogisticRegression()).fit(X, y)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_and_gaps_and_the_same_rows_as_a_list(frame):
    rows = [[["a", "b", None][label], size] for label, size in zip(y, X[::-1, 1], strict=True)]
    table = frame({"kind": [row[0] for row in rows], "size": [row[1] for row in rows]})
    for fitted in (table, rows):
        adapter = SKLearnClassifier(OriginalRBSRISEA(seed=1)).fit(fitted, y)
        assert adapter.score(table, y) == adapter.score(rows, y) == 1


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_zeros_mean_the_same_sparse_or_dense(kind):
    table = np.where(X.mean(axis=0) < X, X, 0)
    adapter = SKLearnClassifier(OriginalRBSRISEA(seed=1)).fit(kind(table), y)
    assert np.array_equal(adapter.predict(table), adapter.predict(sparse.csr_array(table)))
    assert adapter.score(table, y) > 0.9


def test_stored_zeros_change_nothing():
    table = np.where(X.mean(axis=0) < X, X, 0)
    lean, padded = sparse.csr_array(table), sparse.csr_array(table + 1)
    padded.data -= 1
    padded.data[padded.data != 0] = lean.data
    assert padded.nnz > lean.nnz
    fits = [SKLearnClassifier(random_state=1).fit(each, y) for each in (lean, padded)]
    answers = [fit.predict_proba(each) for fit in fits for each in (lean, padded)]
    assert all(np.array_equal(each, answers[0]) for each in answers)


def test_partial_fit_starts_on_sorted_rows_only_if_told_that_they_are_in_order():
    with pytest.raises(ValueError, match="sorted by label"):
        SKLearnClassifier().partial_fit(X, y)
    assert SKLearnClassifier(shuffle=False).partial_fit(X, y).model_.n_learned == 150


def rare_rows(seed, size):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3))
    return X, (rng.random(size) < 1 / (1 + np.exp(4.5 - 1.5 * X[:, 0]))).astype(int)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_is_calibrated_and_answers_alike_in_any_batches(seed):
    (X, y), (new, _) = rare_rows(seed, 8_000), rare_rows(9, 3_000)
    fitted = SKLearnClassifier(random_state=seed).fit(X, y)
    assert fitted.predict_proba(new, calibrated=True)[:, 1].mean() == pytest.approx(y.mean(), 0.25)
    parts = [fitted.predict_proba(part) for part in np.split(new, [1, 50, 100, 1_000])]
    assert np.array_equal(np.vstack(parts), fitted.predict_proba(new))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sample_weights_undo_a_thinning_of_the_negatives(method):
    X, y = rare_rows(0, 60_000)
    kept = (y == 1) | (np.arange(len(y)) % 10 == 0)
    learn = getattr(SKLearnClassifier(random_state=1), method)
    fitted = learn(X[kept], y[kept], sample_weight=np.where(y[kept], 1, 10))
    assert fitted.predict_proba(X, calibrated=True)[:, 1].mean() == pytest.approx(y.mean(), 0.25)


@pytest.mark.parametrize("model", [RBSRISEA(seed=1), OriginalRBSRISEA(seed=1)], ids=str)
def test_rows_without_weight_teach_no_model(model):
    both, wrong, weights = np.vstack([X, X]), np.r_[y, (y + 1) % 3], np.repeat([1, 0], len(y))
    assert SKLearnClassifier(model).fit(both, wrong, weights).score(X, y) > 0.9
    plain, even = (SKLearnClassifier(model).fit(X, y, w) for w in (None, np.full(len(y), 4)))
    assert np.array_equal(plain.predict(X), even.predict(X))
    with pytest.raises(ValueError, match="Negative"):
        SKLearnClassifier(model).fit(X, y, -np.ones(len(y)))

"""A 0 means the same whether it is written out or left out."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rbsrisea import RBSRISEA


def matrix(width, density, size=300):
    X = sparse.random(size, width, density, random_state=0).toarray().round(1)
    X[np.random.default_rng(0).random(X.shape) < 0.002] = np.nan
    return X, np.nansum(X[:, : width // 2], axis=1) > 0.3 * width * density


def stored_zeros(X):
    lean = sparse.csr_array(np.where((X == 0) & (np.arange(X.shape[1]) % 3 == 0), 7, X))
    lean.data[lean.data == 7] = 0
    return lean


FORMS = [
    np.asarray,
    sparse.csr_array,
    sparse.csc_matrix,
    stored_zeros,
    lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    lambda X: pd.DataFrame(X).astype({1: pd.SparseDtype(float, 0), 2: pd.SparseDtype(float, 0)}),
    lambda X: [dict(enumerate(row)) for row in X.tolist()],
]


@pytest.mark.parametrize(("width", "density"), [(10, 0.3), (60, 0.05), (400, 0.02), (1_200, 0.01)])
def test_a_matrix_gives_one_model_in_any_form(make, width, density):
    X, y = matrix(width, density, size=70)
    expected, mixed = make(), make()
    proba = expected.test_then_train(X, y)[0]
    assert np.array_equal(make().test_then_train(sparse.csr_array(X), y)[0], proba)
    for nth, rows in enumerate(np.array_split(np.arange(70), len(FORMS))):
        mixed.test_then_train(FORMS[nth - 4](X[rows]), y[rows])
    for form in FORMS:
        found = np.asarray(mixed.predict_proba_many(form(X[:20])))
        assert np.array_equal(found, expected.predict_proba_many(X[:20]))


def test_a_vast_matrix_is_never_laid_out_and_earlier_zeros_stay():
    model, columns = RBSRISEA(seed=1), np.arange(50) * 2**24 + 5
    model.learn_many(np.array([[0, 1.0], [2, 0]]), [0, 1])
    X = sparse.csr_array((np.ones(50), columns, np.arange(51)), (50, 2**31 - 1))
    rows = model._encode(X, np.arange(50) % 2).rows
    assert model._schema.decode(rows.dense(52)) == [{0: 0, 1: 0, at: 1} for at in columns]


def dicts(X, omits):
    return [{at: v for at, v in enumerate(row) if v or not omits} for row in X.tolist()]


@pytest.mark.parametrize("omits", [False, True], ids=["learned written", "learned omitted"])
def test_dicts_are_read_as_the_learned_ones_were_written(make, omits):
    X, y = matrix(8, 0.4)
    X, model = np.nan_to_num(X), make()
    model.learn_many(dicts(X[:200], omits), y[:200])
    twin, (usual, other) = model.clone(include_attributes=True), (omits, not omits)
    expected = model.predict_proba_many(dicts(X[200:], usual))
    assert model.mistyped == {}
    assert np.array_equal(model.predict_proba_many(dicts(X[200:], other)), expected)
    assert set(model.mistyped) == set(range(8))
    found = twin.test_then_train(dicts(X[200:], other), y[200:])[0]
    assert np.array_equal(found, model.test_then_train(dicts(X[200:], usual), y[200:])[0])


@pytest.mark.parametrize("width", [1, 5])
def test_a_stream_with_both_tells_a_zero_from_a_gap(width, g_mean):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2], (900, width)).astype(float)
    X[100:][rng.random((800, width)) < 0.2] = np.nan  # at first it has only zeros
    y = np.isnan(X[:, 0])
    assert g_mean(y[600:], RBSRISEA(seed=1).test_then_train(X, y)[1][600:]) > 0.95


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_value_that_is_given_as_missing_is_never_read_as_zero(gap):
    X, y = matrix(8, 0.4)
    model, rest = RBSRISEA(seed=1), dict.fromkeys(range(1, 8), 1.0)
    model.learn_many(np.nan_to_num(X), y)
    model.predict_one({0: gap} | rest)
    model.predict_many(np.array([[np.nan, *rest.values()]]))
    assert model.mistyped == {}
    model.predict_one(rest)
    assert model.mistyped == {0: 1}

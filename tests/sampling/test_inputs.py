"""What users feed a sampler, for every sampler."""

import copy
import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from rbsrisea.sampling.tables import arrays

pytestmark = pytest.mark.filterwarnings("error")


def blobs(sizes=(70, 12), width=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), width)) + 3 * y[:, None], y


def columns(y, rng):
    """A column of every type. The values of its categories depend on the class."""
    n = len(y)
    small = rng.integers(3, size=n) + 2 * y
    words = [f"w{value}" for value in small]
    times = pd.to_datetime(1_700_000_000 + rng.integers(10**6, size=n), unit="s")
    return {
        "real": pd.Series(rng.normal(size=n) + y),
        "real32": pd.Series(rng.normal(size=n), dtype="Float32"),
        "int8": pd.Series(rng.integers(-128, 128, size=n), dtype="Int8"),
        "count": pd.Series(small),
        "nanoseconds": pd.Series(2**62 + 1 + rng.integers(50, size=n), dtype="Int64"),
        "hash": pd.Series(rng.integers(2**64, size=n, dtype=np.uint64), dtype="UInt64"),
        "flag": pd.Series(small > 1, dtype="boolean"),
        "word": pd.Series(words),
        "id": pd.Series([f"id{row}" for row in range(n)], dtype=object),
        "level": pd.Series(words, dtype="category"),
        "time": pd.Series(times.tz_localize("UTC").tz_convert("Europe/Paris")),
        "day": pd.Series(times.date),
        "clock": pd.Series(times.time),
        "wait": pd.Series(pd.to_timedelta(small, unit="h")),
        "price": pd.Series([Decimal(int(value)) / 4 for value in small]),
        "constant": pd.Series(np.ones(n)),
        "empty": pd.Series(np.full(n, np.nan)),
    }


INTERPOLATED = {"real", "real32", "int8", "count", "nanoseconds"}


def random_frame(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 10, 40], size=rng.integers(2, 5))
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    frame = pd.DataFrame(columns(y, rng)).sample(rng.integers(1, 9), axis=1, random_state=rng)
    return frame.mask(rng.random(frame.shape) < rng.choice([0, 0.1, 0.6])), y


@pytest.mark.parametrize("seed", range(30))
def test_random_schemas_give_legal_rows_and_a_true_account(make, seed):
    X, y = random_frame(seed)
    before, sampler = X.copy(), make(standardize=bool(seed % 2))
    out, labels = sampler.fit_resample(X, y)
    pd.testing.assert_frame_equal(X, before)
    assert out.dtypes.equals(X.dtypes)
    assert set(labels) == set(y)
    sources, new = sampler.sample_indices_, sampler.synthetic_
    assert_array_equal(labels, y[sources])
    pd.testing.assert_frame_equal(out[~new], X.drop(index=sampler.removed_indices_))
    assert_array_equal(out.isna(), X.isna().iloc[sources])
    for label in set(y):
        for name in X:
            seen, made = X[name][y == label].dropna(), out[name][labels == label].dropna()
            if name in INTERPOLATED:
                assert made.between(seen.min(), seen.max()).all(), name
            else:
                assert set(made) <= set(seen), name


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_arrow_and_polars_keep_their_types_and_agree_with_pandas(make, convert):
    y, rng = blobs()[1], np.random.default_rng(0)
    X = pd.DataFrame(columns(y, rng))
    X = X.mask(rng.random(X.shape) < 0.1)
    out, _ = make().fit_resample(convert(X), y)
    expected, _ = make().fit_resample(X, y)
    assert type(out) is type(convert(X))
    assert out.schema == convert(X).schema
    assert pl.DataFrame(out).equals(pl.from_pandas(expected))


def test_polars_enums_and_null_columns_survive(make):
    X, y = blobs()
    levels = pl.Series(["low", "high"], dtype=pl.Enum(["low", "mid", "high"]))[y]
    frame = pl.DataFrame({"x": X[:, 0], "level": levels, "nothing": [None] * len(y)})
    out, labels = make().fit_resample(frame, y)
    assert out.schema == frame.schema
    assert out["level"].to_list() == [["low", "high"][label] for label in labels]


@pytest.mark.parametrize(
    ("convert", "back"),
    [
        (np.asfortranarray, np.asarray),
        (lambda X: X.astype(object), np.asarray),
        (np.ndarray.tolist, np.asarray),
        (lambda X: pd.DataFrame(X).to_dict("records"), lambda X: pd.DataFrame(X)[[0, 1, 2]]),
        (pd.DataFrame, np.asarray),
        (pl.DataFrame, np.asarray),
        *[
            (kind, lambda X: X.toarray())
            for kind in (sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix)
        ],
    ],
)
def test_every_container_gives_the_same_rows_in_its_own_kind(make, convert, back):
    X, y = blobs()
    X[:, 0], X[::7, 1] = X[:, 0].round(), np.nan
    out, _ = make().fit_resample(convert(X), y)
    assert type(out) is type(convert(X))
    assert_array_equal(np.asarray(back(out), float), make().fit_resample(X, y)[0])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, "U3", "M8[s]"])
def test_arrays_keep_their_dtype(make, dtype):
    X, y = blobs()
    X = np.abs(X).astype(int).astype(dtype)
    out, _ = make().fit_resample(X, y)
    assert out.dtype == X.dtype
    assert np.isin(out, np.arange(8).astype(dtype)).all()


def test_bins_and_masked_cells_are_understood(make):
    X, y = blobs()
    bins = pd.DataFrame({"bin": pd.cut(X[:, 0], 4)})
    assert make().fit_resample(bins, y)[0].dtypes.equals(bins.dtypes)
    assert np.nanmax(make().fit_resample(np.ma.masked_greater(X, 3), y)[0]) <= 3


def test_a_wide_sparse_matrix_stays_sparse(make, monkeypatch):
    y = blobs((150, 30))[1]
    words = np.random.default_rng(0).integers(200, size=(len(y), 5)) + 500_000 * y[:, None]
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(len(y) + 1) * 5))
    monkeypatch.setattr(arrays, "DENSE_CELLS", 10_000)
    out, labels = make().fit_resample(X, y)
    rows, used = out.nonzero()
    assert_array_equal(used // 500_000, labels[rows])
    assert out.shape[1] == X.shape[1]
    assert out.nnz <= 10 * len(labels)


def test_kept_rows_keep_their_index_and_new_rows_count_on(make):
    X, y = blobs()
    sampler, index = make(), pd.Index(np.arange(len(y))[::-1] * 2, name="row")
    out, labels = sampler.fit_resample(pd.DataFrame(X, index), pd.Series(y, index, name="y"))
    assert out.index.is_unique and out.index.name == "row"
    assert out.index.equals(labels.index) and labels.name == "y"
    assert out.index[~sampler.synthetic_].equals(index.delete(sampler.removed_indices_))
    out, _ = sampler.fit_resample(pd.DataFrame(X, index.astype(str)), y)
    assert out.index.equals(index.astype(str)[sampler.sample_indices_])


def test_integers_and_flags_are_rounded_without_bias(make):
    X, y = blobs((1500, 300))
    X = np.column_stack([100 * X, np.random.default_rng(0).random((len(y), 2)) < [0.2, 0.7]])
    X[:, -1] = 4 * X[:, -1] - 7
    sampler = make()
    whole, _ = sampler.fit_resample(X, y)
    real, _ = make().fit_resample(X + 0.25, y)
    whole, real = whole[sampler.synthetic_, -2:], real[sampler.synthetic_, -2:] - 0.25
    assert set(whole[:, 0]) == {0, 1}
    assert set(whole[:, 1]) == {-7, -6, -5, -4, -3}
    assert_allclose(whole.mean(axis=0), real.mean(axis=0), atol=1.5 / len(whole) ** 0.5)


@pytest.mark.parametrize("features", [["code"], [1], [False, True], np.array([1])])
def test_codes_can_be_declared_categories(make, features):
    X, y = blobs()
    frame = pd.DataFrame({"x": 1000 * X[:, 0], "code": np.arange(len(y)) % 3 * 10})
    assert set(make().fit_resample(frame, y)[0]["code"]) > {0, 10, 20}
    assert set(make(categorical_features=features).fit_resample(frame, y)[0]["code"]) == {0, 10, 20}


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT, ""])
def test_every_kind_of_gap_is_missing(make, gap):
    X, y = blobs()
    X[::3, 0] = np.nan
    cells = X.astype(object)
    cells[::3, 0] = gap
    out, expected = make().fit_resample(cells, y)[0], make().fit_resample(X, y)[0]
    assert_array_equal(out[~np.isnan(expected)].astype(float), expected[~np.isnan(expected)])


@pytest.mark.parametrize("width", [2, 20])
def test_large_numbers_close_together_resample_like_small_ones(make, width):
    X, y = blobs(width=width)
    X = (X * 1024).round() / 1024
    out, _ = make().fit_resample(X + 1_700_000_000, y)
    assert_allclose(out - 1_700_000_000, make().fit_resample(X, y)[0], atol=1e-6)


def test_standardize_frees_the_result_from_units(make):
    X, y = blobs()
    units = np.array([1e-9, 1, 1e9])
    out, _ = make(standardize=True).fit_resample(X * units, y)
    assert_allclose(out / units, make(standardize=True).fit_resample(X, y)[0])


@pytest.mark.parametrize("unit", [2.0**-400, 2.0**400])
def test_a_common_unit_changes_nothing(make, unit):
    X, y = blobs()
    assert_allclose(make().fit_resample(X * unit, y)[0] / unit, make().fit_resample(X, y)[0])


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200, [1], {"a": 1}, 1j, object()])
def test_an_unusable_value_names_its_feature(make, value):
    X, y = blobs()
    rows = pd.DataFrame(X, columns=["a", "b", "c"]).to_dict("records")
    rows[5]["b"] = value
    for container in (list, pd.DataFrame):
        with pytest.raises(ValueError, match="feature 'b'"):
            make().fit_resample(container(rows), y)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csc_array])
def test_infinity_in_an_array_names_its_column(make, convert):
    X, y = blobs()
    X[5, 2] = -np.inf
    with pytest.raises(ValueError, match="feature 2 is -inf"):
        make().fit_resample(convert(X), y)


def test_a_list_column_of_polars_names_its_feature(make):
    with pytest.raises(ValueError, match="feature 'tags'"):
        make().fit_resample(pl.DataFrame({"tags": [[1], [2], [3]]}), [0, 0, 1])


@pytest.mark.parametrize("X", [[], [1, 2, 3], [[1], [2, 3], [4]], np.ones((3, 0)), None])
def test_what_is_no_table_is_refused(make, X):
    with pytest.raises(ValueError, match="X must be a table"):
        make().fit_resample(X, [0, 0, 1])


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y == 0,
        lambda y: y.astype(np.float32),
        lambda y: np.array(["z", "a"])[y],
        lambda y: [np.int8(-label) for label in y],
        lambda y: [dt.date(2020, 1, 1 + label) for label in y],
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pd.Series(y == 1, dtype="boolean"),
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["b", "a", "unused"])),
        lambda y: pd.Categorical(y),
        lambda y: pl.Series("y", y).cast(pl.String).cast(pl.Categorical),
        pa.array,
        lambda y: pa.chunked_array([y[:9], y[9:]]),
    ],
)
def test_every_kind_of_label_gives_the_same_rows_and_comes_back(make, convert):
    X, y = blobs()
    given, sampler = convert(y), make()
    out, labels = sampler.fit_resample(X, given)
    assert_array_equal(out, make().fit_resample(X, y)[0])
    assert type(labels) is type(given)
    assert getattr(labels, "dtype", None) == getattr(given, "dtype", None)
    assert list(labels) == [list(given)[row] for row in sampler.sample_indices_]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 0, 1, None], "label is None"),
        (np.array([0, 0, 1, np.nan]), "label is nan"),
        (pd.Series([0, 0, 1, pd.NA], dtype="Int64"), "label is <NA>"),
        ([0, 0, 1, "1"], "mix text"),
        ([0, 0, 1, 0.5], "continuous"),
        ([1, 1, 1, 1], "more than 1 class"),
        ([0, 0, 1], "4 rows, but y has 3"),
        (None, "one column"),
    ],
)
def test_bad_labels_are_refused(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit_resample(np.eye(4), y)


@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (30, 1), (30, 2), (30, 2, 1), (5, 5)])
@pytest.mark.parametrize("spread", [0, 1])
def test_tiny_classes_and_equal_rows_lose_no_class(make, sizes, spread):
    X, y = blobs(sizes)
    out, labels = make().fit_resample(X * spread, y)
    assert set(labels) == set(y)
    assert np.isfinite(out).all()


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_repeats_and_another_differs(make, seed):
    X, y = blobs()
    first, again, other = (make(random_state=seed(n)).fit_resample(X, y)[0] for n in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", [None, 1])
def test_inputs_and_global_random_state_are_untouched(make, seed):
    X, y = blobs()
    X.flags.writeable = y.flags.writeable = False
    state = copy.deepcopy(np.random.get_state())
    out, labels = make(random_state=seed).fit_resample(X, y)
    np.testing.assert_equal(np.random.get_state(), state)
    assert not np.shares_memory(out, X) and not np.shares_memory(labels, y)


def test_weights_are_refused(make):
    with pytest.raises(TypeError, match="sample_weight"):
        make().fit_resample(*blobs(), sample_weight=np.ones(82))


def test_every_bad_parameter_is_refused_by_name(make):
    for name in make().get_params():
        with pytest.raises(ValueError, match=name):
            make(**{name: -1}).fit_resample(*blobs())
    for features in (["nope"], [3], [True]):
        with pytest.raises(ValueError, match="categorical_features"):
            make(categorical_features=features).fit_resample(*blobs())


@pytest.mark.parametrize(
    "contain",
    [pa.table, pa.record_batch, lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)],
    ids=["table", "batch", "pandas"],
)
def test_string_views_give_what_strings_give(make, contain):
    X, y = blobs()
    words, labels = [f"w{row % 3}" if row % 7 else None for row in range(len(y))], y.astype(str)

    def resample(kind):
        table = contain({"real": X[:, 0], "word": pa.array(words, kind)})
        out, y_out = make().fit_resample(table, contain({"y": pa.array(labels, kind)})["y"])
        assert type(out) is type(table)
        return pa.table(out).select(["real", "word"]), pa.table({"y": y_out})["y"]

    (views, view_labels), (plain, plain_labels) = map(resample, [pa.string_view(), pa.string()])
    assert views["word"].type == view_labels.type == pa.string_view()
    assert views.to_pylist() == plain.to_pylist()
    assert view_labels.to_pylist() == plain_labels.to_pylist()

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from rbsrisea._schema import Schema
from rbsrisea._schema.tables import read_table

COLUMNS = {
    "float": [0.5, None, -2.0],
    "int": [2**40, 2, None],
    "bool": [True, None, False],
    "flag": [True, False, False],
    "text": ["a", None, ""],
    "empty": [None, None, None],
    "money": [Decimal("1.10"), None, Decimal("2.25")],
    "date": [dt.date(2024, 2, 29), None, dt.date(1960, 1, 1)],
    "naive": [dt.datetime(2024, 1, 1, 1, 2, 3, 456_789), None, dt.datetime(1900, 1, 1)],
    "zoned": [None, *[dt.datetime(2024, 6, 1, tzinfo=dt.timezone(dt.timedelta(hours=2)))] * 2],
    "clock": [dt.time(1, 2, 3), dt.time(0), None],
    "span": [dt.timedelta(seconds=-1.5), None, dt.timedelta(days=3)],
}
FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "categorical": lambda table: pd.DataFrame(table).apply(
        lambda column: column if column.name in ("float", "int") else column.astype("category")
    ),
    "pandas on arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "record batch": pa.record_batch,
}


def understood(X):
    schema = Schema()
    return schema.decode(schema.encode(read_table(X), learn=True).dense(len(schema)))


@pytest.mark.parametrize("repeats", [0, 1, 10], ids=["empty", "few rows", "many rows"])
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_frames_mean_what_their_rows_mean(frame, repeats):
    for names in [list(COLUMNS), *([name] for name in COLUMNS)]:
        table = {name: COLUMNS[name] * repeats for name in names}
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        assert understood(frame(table)) == understood(rows), names


@pytest.mark.parametrize("repeats", [1, 20])
def test_encoded_categories(repeats):
    values = ["b", None, "a"] * repeats
    for X in [
        pl.DataFrame({"c": values}, schema={"c": pl.Categorical}),
        pl.DataFrame({"c": values}, schema={"c": pl.Enum(["a", "b"])}),
        pa.table({"c": pa.array(values).dictionary_encode()}),
    ]:
        assert understood(X) == [{"c": "b"}, {}, {"c": "a"}] * repeats


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize(
    "kind",
    [
        list,
        lambda X: np.array(X, object),
        lambda X: np.array(X, np.float32, order="F"),
        lambda X: np.ma.masked_equal(np.nan_to_num(np.array(X, float)).astype(int), 0),
        lambda X: sparse.csc_array(np.array(X, float)),
    ],
)
def test_arrays_name_their_columns_by_number(kind, repeats):
    X = kind([[1, None, 3], [None, 5, None]] * repeats)
    assert understood(X) == [{0: 1, 2: 3}, {1: 5}] * repeats


@pytest.mark.parametrize(
    "X, message",
    [
        (np.zeros(3), "rows and columns"),
        ([[1, 2], [3]], "rows and columns"),
        ({"a": 1}, "not dict"),
        (pl.LazyFrame({"a": [1]}), "not LazyFrame"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' is in X twice"),
        (pl.DataFrame({"a": [[1]] * 20}), "feature 'a'"),
        (np.full((20, 2), 1j), "feature 0"),
        (sparse.csr_array([[0, np.inf]]), "feature 1"),
        (sparse.csr_array([[0, 1j]]), "real numbers"),
    ],
)
def test_unusable_tables(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        understood(X)


@pytest.mark.parametrize("repeats", [1, 20])
def test_polars_widest_integers(repeats):
    X = pl.DataFrame({"a": pl.Series([2**100, None, -3] * repeats, dtype=pl.Int128)})
    assert understood(X) == [{"a": 2.0**100}, {}, {"a": -3}] * repeats

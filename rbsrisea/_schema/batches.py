"""Cut up a batch of any kind: an array, a frame, a sparse matrix or a list of dicts."""

import collections
import functools
import itertools
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import narwhals as nw
import numpy as np
lazy import pandas as pd

_is_pandas = nw.dependencies.is_pandas_dataframe  # its own methods are several times quicker


def length(X: Any) -> int:
    if not hasattr(X, "__len__"):
        raise TypeError(f"X must be an array, a frame or a list of dicts, not {type(X).__name__}")
    return X.shape[0] if getattr(X, "shape", None) else len(X)


def cut(X: Any, start: int, stop: int) -> Any:
    return X.iloc[start:stop] if hasattr(X, "iloc") else X[start:stop]


def pick(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return nw.from_native(X)[rows].to_native() if _is_frame(X) else X[rows]


def dicts(X: Any) -> Iterable[dict[Any, Any]]:
    if isinstance(X, np.ndarray):
        return (dict(enumerate(row.tolist())) for row in X)
    if hasattr(X, "tocsr"):
        return (dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X)
    if _is_pandas(X) and X.shape[1]:
        lines = zip(*(values.tolist() for _, values in X.items()), strict=True)
        return map(dict, map(functools.partial(zip, names(X)), lines))
    return nw.from_native(X).iter_rows(named=True) if _is_frame(X) else X


def names(X: Any) -> list[Hashable]:
    """The columns; of dicts, the commonest first."""
    if isinstance(X, list | tuple):
        return [name for name, _ in collections.Counter(itertools.chain(*X)).most_common()]
    if _is_pandas(X):
        return X.columns.tolist()
    return list(nw.from_native(X).columns if _is_frame(X) else range(X.shape[1]))


def column(X: Any, name: Any) -> np.ndarray:
    """One that isn't there is all gaps."""
    if isinstance(X, list | tuple) or hasattr(X, "tocsr"):
        return np.fromiter((x.get(name) for x in dicts(X)), object)
    if name not in names(X):
        return np.full(len(X), np.nan)
    if _is_pandas(X) and isinstance((series := X[name]).dtype, np.dtype):
        return series.to_numpy()
    return nw.from_native(X).get_column(name).to_numpy() if _is_frame(X) else X[:, name]


def without(X: Any, unwanted: Collection[Any]) -> Any:
    """The other columns, which keep their names."""
    if not unwanted:
        return X
    if isinstance(X, list | tuple) or hasattr(X, "tocsr"):
        rows = [dict(x) for x in dicts(X)]
        for x, name in itertools.product(rows, unwanted):
            x.pop(name, None)
        return rows
    if isinstance(X, np.ndarray):
        X = named(X, names(X))
    if _is_pandas(X):
        return X.drop(columns=list(unwanted), errors="ignore")
    return nw.from_native(X).drop(*unwanted, strict=False).to_native()


def named(X: np.ndarray, columns: list[Any]) -> Any:
    return pd.DataFrame(X, columns=columns, copy=False)


def _is_frame(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)

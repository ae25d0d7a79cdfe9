"""Tables whose columns have types of their own. pandas stands in for every such container."""

from collections.abc import Callable, Hashable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rbsrisea._schema.values import out_of_range, read_cell, seconds
from rbsrisea.sampling._smote import Plan
from rbsrisea.sampling.tables.arrays import EXACT_INTEGERS, Table, find_unusable
from rbsrisea.sampling.tables.kinds import Kind, number_kinds

_VIEWS = pd.ArrowDtype(pa.string_view())  # as polars gives to Arrow; pandas can only hold them


class Column(NamedTuple):
    values: np.ndarray
    kind: int
    origin: Any = None  # for integers, what was subtracted to make them exact as floats


class FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, wrap: Callable[[pd.DataFrame], Any]) -> None:
        self.frame, self.wrap, self.names = frame, wrap, list(frame.columns)
        columns = [_read(name, indexable(series)) for name, series in frame.items()]
        self.values = np.column_stack([column.values for column in columns])
        self.kinds = np.array([column.kind for column in columns])
        self.origins = [column.origin for column in columns]

    def restore(self, values: np.ndarray, plan: Plan) -> Any:
        new = values[len(plan.kept) :]
        columns = {at: self._restore_column(at, new[:, at], plan) for at in range(new.shape[1])}
        frame = pd.DataFrame(columns, copy=False)
        frame.columns, frame.index = self.frame.columns, resampled_index(self.frame.index, plan)
        return self.wrap(frame)

    def _restore_column(self, at: int, new: np.ndarray, plan: Plan) -> pd.Series:
        series = self.frame.iloc[:, at]
        plain = indexable(series)
        cells, rows = plain.array, plan.sources
        changed = np.zeros(len(rows), dtype=bool)
        changed[len(plan.kept) :] = (new != self.values[plan.bases, at]) & ~np.isnan(new)
        moved = changed[len(plan.kept) :]
        if self.kinds[at] >= Kind.COPIED:
            rows[changed] = plan.partners[moved]
        cells = cells.take(rows)
        if self.kinds[at] < Kind.COPIED and moved.any():
            numbers, origin = new[moved], self.origins[at]
            numbers = numbers if origin is None else numbers.astype(origin.dtype) + origin
            cells[changed] = numbers.astype(getattr(cells.dtype, "numpy_dtype", numbers.dtype))
        return typed_like(pd.Series(cells, dtype=plain.dtype, copy=False), series)


def resampled_index(index: pd.Index, plan: Plan) -> pd.Index:
    """Kept rows keep their labels. New rows continue an integer index, or repeat a label."""
    if index.dtype.kind not in "iu" or index.hasnans:
        return index[plan.sources]
    first = int(index.max()) + 1
    return index[plan.kept].append(pd.RangeIndex(first, first + len(plan.bases), name=index.name))


def indexable(series: pd.Series) -> pd.Series:
    """The same values, in a type whose rows can be taken and set."""
    if series.dtype == _VIEWS:
        return _cast(series, pa.large_string())
    return series.sparse.to_dense() if isinstance(series.dtype, pd.SparseDtype) else series


def typed_like(series: pd.Series, given: pd.Series) -> pd.Series:
    """Undo `indexable`."""
    return _cast(series, pa.string_view()) if given.dtype == _VIEWS else series.astype(given.dtype)


def _cast(series: pd.Series, kind: pa.DataType) -> pd.Series:
    cells = pd.arrays.ArrowExtensionArray(pa.array(series.array).cast(kind))
    return pd.Series(cells, series.index, name=series.name)


def _read(name: Hashable, series: pd.Series) -> Column:
    if series.isna().all():
        return Column(np.full(len(series), np.nan), Kind.COPIED)
    if series.dtype.kind in "iu":
        return _read_integers(series)
    if series.dtype.kind in "Mm":
        return Column(seconds(pa.array(series).to_numpy(zero_copy_only=False)), Kind.COPIED)
    if series.dtype.kind != "f":
        return _read_objects(name, series)
    values = series.to_numpy(dtype=np.float64, na_value=np.nan)
    if (at := find_unusable(values)) is not None:
        raise out_of_range(name, float(values[at]))
    return Column(values, number_kinds(values[:, None])[0])


def _read_integers(series: pd.Series) -> Column:
    integers = series.fillna(series.min()).to_numpy(dtype=f"{series.dtype.kind}8")
    origin = integers.min()
    offsets = (integers - origin).view(np.uint64)  # right even where the difference wraps
    kind = Kind.WHOLE if offsets.max() < EXACT_INTEGERS else Kind.COPIED
    return Column(np.where(series.isna(), np.nan, offsets), kind, origin)


def _read_objects(name: Hashable, series: pd.Series) -> Column:
    """Read each distinct value as the models do."""
    objects = series.to_numpy(dtype=object)
    try:
        codes, distinct = pd.factorize(objects)
    except TypeError:  # lists and the like, which `read_cell` will name
        codes, distinct = np.arange(len(objects)), objects
    if _is_categorical(series.dtype):  # whose levels may be anything, such as intervals
        distinct = [str(value) for value in distinct]
    cells = [read_cell(name, value) for value in distinct]
    present = [value for value, cell in zip(distinct, cells, strict=True) if cell]
    if any(isinstance(value, str) for value in present):
        numbers = [code if cell else np.nan for code, cell in enumerate(cells)]
        return Column(np.append(numbers, np.nan)[codes], Kind.CATEGORY)
    values = np.append([cell[1] if cell else np.nan for cell in cells], np.nan)[codes]
    if not all(_is_plain_number(value) for value in present):
        return Column(values, Kind.COPIED)
    origin = np.int64(0) if all(isinstance(value, Integral) for value in present) else None
    return Column(values, number_kinds(values[:, None])[0], origin)


def _is_categorical(dtype: Any) -> bool:
    arrow_type = getattr(dtype, "pyarrow_dtype", None)
    return isinstance(dtype, pd.CategoricalDtype) or isinstance(arrow_type, pa.DictionaryType)


def _is_plain_number(value: Any) -> bool:
    if isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64):
        return abs(int(value)) < EXACT_INTEGERS
    return isinstance(value, float | np.floating)

"""Read any batch (array, frame, sparse matrix, list of dicts) into one form, and answer in kind."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from rbsrisea._native.objects import addresses
from rbsrisea._schema.cells import NUMBER, OBJECT, TIME
from rbsrisea._schema.values import seconds

_FEW_ROWS = 16  # up to here, going by rows is quicker than looking at each column's type
_EXACT = 2**53  # a float holds whole numbers up to here
NO_NAMES = np.zeros(0, np.int32)
_latest_names: tuple[Any, tuple[Any, ...]] = None, ()


class Table(NamedTuple):
    """Row `i` holds the cells `starts[i]` to `starts[i + 1]`."""

    names: Sequence[Hashable]
    starts: np.ndarray
    cell_names: np.ndarray  # places among `names`; empty where every row has them all
    cells: np.ndarray  # numbers, or the bits of an object's address
    kinds: np.ndarray  # of each name's cells
    row: Callable[[int], dict[Any, Any]]  # it keeps the objects alive, too
    sparse: bool = False  # whether absent names are usual


def n_rows(batch: Table | list[dict[Any, Any]]) -> int:
    return len(batch) if isinstance(batch, list) else len(batch.starts) - 1


def read_table(X: Any) -> Table | list[dict[Any, Any]]:
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas(X)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
        return _from_sparse(X)
    if isinstance(X, list | tuple):
        if all(type(x) is dict or isinstance(x, Mapping) for x in X):
            return [x if type(x) is dict else dict(x) for x in X]
        return _from_array(np.array(X, dtype=object))
    if (frame := _frame(X)) is None:
        raise TypeError(f"X must be an array, a frame or a list of dicts, not {type(X).__name__}")
    return _from_columns(frame.columns, [_array(s) for s in frame.iter_columns()], len(frame))


def lone_row(X: Any) -> dict[Any, Any] | None:
    """The only row of an array or a pandas frame, if it is plain numbers."""
    if type(X) is np.ndarray:
        is_lone = X.ndim == 2 and len(X) == 1 and X.dtype.kind == "f"
        return dict(enumerate(X.tolist()[0])) if is_lone else None
    if type(X) is not getattr(sys.modules.get("pandas"), "DataFrame", None) or len(X) != 1:
        return None
    if not _is_plain(values := X.values):
        return None
    x = dict(zip(_names(X), values.tolist()[0], strict=True))
    return x if len(x) == values.size else None


def frame_like(X: Any, table: np.ndarray, names: Sequence[Any]) -> Any:
    """Return `table` as the kind of frame that `X` is, with its index; otherwise as it is."""
    if nw.dependencies.is_pandas_dataframe(X):
        return type(X)(table, index=X.index, columns=list(names))
    if (frame := _frame(X)) is None:
        return table
    columns = {str(name): column.copy() for name, column in zip(names, table.T, strict=True)}
    return nw.from_dict(columns, backend=frame.implementation).to_native()


def series_like(X: Any, values: np.ndarray) -> Any:
    """Return `values` as a column of the kind that `X` has, with its index."""
    if nw.dependencies.is_pandas_dataframe(X):
        return sys.modules["pandas"].Series(values, index=X.index)
    if (frame := _frame(X)) is None:
        return values
    backend = frame.implementation
    return nw.new_series("prediction", values.tolist(), backend=backend).to_native()


def _frame(X: Any) -> nw.DataFrame | None:
    if isinstance(X, np.ndarray | list):
        return None
    if (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.RecordBatch):
        X = arrow.table(X)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _array(series: nw.Series) -> np.ndarray:
    dtype = series.dtype
    rounded = dtype.is_integer() and (series.null_count() or dtype in (nw.Int128, nw.UInt128))
    plain = dtype.is_numeric() or dtype in (nw.Boolean, nw.String, nw.Datetime, nw.Duration)
    if plain and not rounded:
        return series.to_numpy()
    return np.fromiter(series.to_list(), object, len(series))


def _from_pandas(X: Any) -> Table:
    names = _names(X)
    if len(set(names)) < len(names):
        raise ValueError(f"feature {X.columns[X.columns.duplicated()][0]!r} is in X twice")
    # Asking for the columns' types costs more than learning a row. Sparse ones may hide in zeros.
    if len(X) <= _FEW_ROWS and _is_plain(values := X.to_numpy()):
        return _from_array(values, names)
    types = set(X.dtypes)
    if all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in types):
        return _from_array(X.to_numpy(), names)
    if all(getattr(kind, "fill_value", None) == 0 for kind in types):
        return _from_sparse(X.sparse.to_coo(), names, drop_zeros=True)
    return _from_columns(names, [_pandas_array(column) for _, column in X.items()], len(X))


def _names(X: Any) -> Sequence[Any]:
    """Slices of a frame share the Arrow array of its names, which is slow to turn into strings."""
    global _latest_names
    if getattr(X.columns.dtype, "storage", None) != "pyarrow":
        return X.columns.tolist()
    (known, names), array = _latest_names, X.columns.array.__arrow_array__()
    if array is not known:
        _latest_names = array, (names := tuple(array.to_pylist()))
    return names


def _is_plain(values: np.ndarray) -> bool:
    """Whether a frame's values are floats that hide no sparse column and no rounded integer."""
    if values.dtype.kind != "f":
        return False
    if not values.flags.writeable and values.shape[1] > 1:  # a view, so pandas converted nothing
        return True
    return bool(values.all()) and not (abs(values) > _EXACT).any()


def _pandas_array(column: Any) -> np.ndarray:
    kind = column.dtype
    if isinstance(kind, np.dtype):
        return column.to_numpy()
    if getattr(kind, "fill_value", None) == 0:  # what a sparse column doesn't store is absent
        return np.where((values := column.to_numpy(float)) == 0, np.nan, values)
    if kind.kind == "M" and not hasattr(kind, "pyarrow_dtype"):
        return column.to_numpy("M8[us]")
    if kind.type is str and len(column) > _FEW_ROWS:  # make each string once, not once a row
        codes, strings = column.array.factorize()
        return np.append(strings.to_numpy(object), [None])[codes]  # type: ignore[list-item]
    return column.to_numpy(object, na_value=None)


def _from_array(X: np.ndarray, names: Sequence[Hashable] | None = None) -> Table:
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
    names = names or range(X.shape[1])
    if X.dtype.kind not in "fb":
        return _from_columns(names, list(X.T), len(X))
    values = np.ascontiguousarray(
        np.ma.filled(X, np.nan) if type(X) is not np.ndarray else X, float
    )
    kinds = np.zeros(len(names), np.uint8)
    return _grid(
        names, values, kinds, lambda at: dict(zip(names, values[at].tolist(), strict=True))
    )


def _from_columns(names: Sequence[Hashable], columns: list[np.ndarray], size: int) -> Table:
    # Each column is written in one piece, and all are then turned at once.
    cells, kinds = np.empty((size, len(names)), order="F"), np.full(len(names), NUMBER, np.uint8)
    for at, column in enumerate(columns):
        if np.ma.is_masked(column):
            column = columns[at] = np.where(column.mask, None, column.data)  # type: ignore[attr-defined,call-overload]
        kind = column.dtype.kind
        if kind in "Mm":
            cells[:, at], kinds[at] = seconds(column), TIME if kind == "M" else NUMBER
        elif kind in "fb" or (kind in "iu" and np.abs(column).max(initial=0) <= _EXACT):
            cells[:, at] = column
        else:
            columns[at] = column.astype(object, copy=False)
            cells[:, at].view(np.int64)[:], kinds[at] = addresses(columns[at]), OBJECT
    pairs = list(zip(names, columns, strict=True))
    return _grid(names, cells, kinds, lambda at: {name: column[at] for name, column in pairs})


def _from_sparse(X: Any, names: Sequence[Hashable] = (), drop_zeros: bool = False) -> Table:
    if X.ndim != 2 or X.dtype.kind == "c":
        raise ValueError(f"X must have rows and columns of real numbers, not {X!r}")
    X = X.tocsr(copy=True)
    X.sum_duplicates()
    if drop_zeros:
        X.eliminate_zeros()
    used, places = np.unique(X.indices, return_inverse=True)
    names = [names[at] for at in used] if names else used.tolist()
    starts, values = X.indptr.astype(np.int64), X.data.astype(float)

    def row(at: int) -> dict[Any, Any]:
        return {names[places[cell]]: values[cell] for cell in range(starts[at], starts[at + 1])}

    kinds = np.zeros(len(names), np.uint8)
    return Table(names, starts, places.astype(np.int32), values, kinds, row, sparse=True)


def _grid(names: Sequence[Hashable], cells: np.ndarray, kinds: np.ndarray, row: Any) -> Table:
    size, width = cells.shape
    starts = np.arange(0, (size + 1) * width, width) if width else np.zeros(size + 1, np.int64)
    return Table(names, starts, NO_NAMES, cells.ravel(), kinds, row)

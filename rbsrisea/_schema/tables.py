"""Read any batch (array, frame, sparse matrix, list of dicts) into one form, and answer in kind."""

import numbers
import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from rbsrisea._native.objects import handles
from rbsrisea._schema.cells import EXACT, NUMBER, OBJECT, TIME
from rbsrisea._schema.values import Moment, is_missing, meaning, seconds, spell

_FEW_ROWS = 16  # up to here, going by rows is quicker than looking at each column's type
NO_NAMES = np.zeros(0, np.int32)
_latest_names: tuple[Any, tuple[Any, ...]] = None, ()


class Table(NamedTuple):
    """Row `i` holds the cells `starts[i]` to `starts[i + 1]`."""

    names: Sequence[Hashable]
    starts: np.ndarray
    cell_names: np.ndarray  # places among `names`; empty where every row has them all
    cells: np.ndarray  # numbers, or the bits of an object's handle
    kinds: np.ndarray  # of each name's cells
    offsets: np.ndarray  # of each cell's time from UTC; empty where none has one
    row: Callable[[int], dict[Any, Any]]  # it keeps the objects alive, too
    # A sparse container's zeros are left out, until they are asked for by their names.
    sparse: Sequence[Hashable] = ()  # all the names, if it is a matrix
    with_zeros: Callable[[Collection[Hashable]], Table] | None = None


class Zoned:
    """A column of times in a zone."""

    def __init__(self, utc: np.ndarray, local: np.ndarray) -> None:
        self.seconds = seconds(utc)
        self.offsets = np.nan_to_num(seconds(local - utc))

    def __getitem__(self, at: int) -> Moment | None:
        time = self.seconds.item(at)
        return Moment(time, self.offsets.item(at)) if time == time else None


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
    if (values := _plain_values(X)) is None:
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


def _array(series: nw.Series) -> np.ndarray | Zoned:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return Zoned(series.to_numpy(), series.dt.replace_time_zone(None).to_numpy())
    rounded = dtype.is_integer() and (series.null_count() or dtype in (nw.Int128, nw.UInt128))
    plain = dtype.is_numeric() or dtype in (nw.Boolean, nw.String, nw.Datetime, nw.Duration)
    if plain and not rounded and dtype != nw.Decimal:
        return series.to_numpy()
    values = series.to_list()
    return _levels(values) if dtype == nw.Categorical else np.fromiter(values, object, len(values))


def _levels(values: Sequence[Any]) -> np.ndarray:
    """The values of a column that its owner has declared to be categories."""
    return np.fromiter(map(_level, values), object, len(values))


def _level(value: Any) -> Any:
    if type(value) is str or isinstance(value, bool | np.bool_) or is_missing(value):
        return value
    return spell(meaning(value)) if isinstance(value, numbers.Real) else value  # type: ignore[arg-type]


def _from_pandas(X: Any) -> Table:
    names = _names(X)
    if len(set(names)) < len(names):
        raise ValueError(f"feature {X.columns[X.columns.duplicated()][0]!r} is in X twice")
    if len(X) <= _FEW_ROWS and (values := _plain_values(X)) is not None:
        return _from_array(values, names)
    types = set(X.dtypes)
    if all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in types):
        return _from_array(X.to_numpy(), names)
    if all(map(_is_sparse, types)):
        matrix = X.sparse.to_coo()
        matrix.eliminate_zeros()
        return _from_sparse(matrix, names)
    columns: list[Any] = [_pandas_array(column) for _, column in X.items()]
    if not any(map(_is_sparse, types)):
        return _from_columns(names, columns, len(X))
    lean = [
        np.where(column == 0, np.nan, column) if _is_sparse(kind) else column
        for column, kind in zip(columns, X.dtypes, strict=True)
    ]
    table = _from_columns(names, lean, len(X))
    return table._replace(with_zeros=lambda _: _from_columns(names, columns, len(X)))


def _is_sparse(dtype: Any) -> bool:
    return getattr(dtype, "fill_value", None) == 0


def _names(X: Any) -> Sequence[Any]:
    """Slices of a frame share the Arrow array of its names, which is slow to turn into strings."""
    global _latest_names
    if getattr(X.columns.dtype, "storage", None) != "pyarrow":
        return X.columns.tolist()
    (known, names), array = _latest_names, X.columns.array.__arrow_array__()
    if array is not known:
        _latest_names = array, (names := tuple(array.to_pylist()))
    return names


def _plain_values(X: Any) -> np.ndarray | None:
    """A pandas frame as floats, if that hides no categories, sparse column or rounded integer."""
    # Asking for the columns' types by `dtypes` would cost more than learning a row.
    if X._mgr.any_extension_types or (values := X.values).dtype.kind != "f":
        return None
    is_view = not values.flags.writeable and values.shape[1] > 1  # so pandas converted nothing
    return values if is_view or not (abs(values) >= EXACT).any() else None


def _pandas_array(column: Any) -> np.ndarray | Zoned:
    kind = column.dtype
    if isinstance(kind, np.dtype):
        return column.to_numpy()
    if _is_sparse(kind):
        return column.to_numpy(float)
    if kind.name == "category":
        return _levels([*column.array.categories, None])[column.array.codes]
    if kind.name.startswith("dictionary"):  # Arrow's categories
        return _levels(column.tolist())
    if kind.kind == "M" and not hasattr(kind, "pyarrow_dtype"):
        return Zoned(column.to_numpy("M8[us]"), column.array.tz_localize(None).to_numpy("M8[us]"))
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


def _from_columns(names: Sequence[Hashable], columns: list[Any], size: int) -> Table:
    # Each column is written in one piece, and all are then turned at once.
    cells, kinds = np.empty((size, len(names)), order="F"), np.full(len(names), NUMBER, np.uint8)
    offsets = NO_NAMES
    for at, column in enumerate(columns):
        if isinstance(column, Zoned):
            cells[:, at], kinds[at] = column.seconds, TIME
            if column.offsets.any():
                offsets = offsets if len(offsets) else np.zeros(cells.size, np.int32)
                offsets[at :: len(names)] = column.offsets
            continue
        if np.ma.is_masked(column):
            column = columns[at] = np.where(column.mask, None, column.data)  # type: ignore[call-overload]
        kind = column.dtype.kind
        if kind in "Mm":
            cells[:, at], kinds[at] = seconds(column), TIME if kind == "M" else NUMBER
        elif kind in "fb" or (kind in "iu" and np.abs(column).max(initial=0) <= EXACT):
            cells[:, at] = column
        else:
            columns[at] = column.astype(object, copy=False)
            cells[:, at].view(np.int64)[:], kinds[at] = handles(columns[at]), OBJECT
    pairs = list(zip(names, columns, strict=True))
    table = _grid(names, cells, kinds, lambda at: {name: column[at] for name, column in pairs})
    return table._replace(offsets=offsets)


def _from_sparse(X: Any, every: Sequence[Hashable] = ()) -> Table:
    if X.ndim != 2 or X.dtype.kind == "c":
        raise ValueError(f"X must have rows and columns of real numbers, not {X!r}")
    X, every = X.tocsr(copy=True), every or range(X.shape[1])
    X.sum_duplicates()
    used, places = np.unique(X.indices, return_inverse=True)
    names = [every[at] for at in used.tolist()]
    starts, values = X.indptr.astype(np.int64), X.data.astype(float)

    def row(at: int) -> dict[Any, Any]:
        return {names[places[cell]]: values[cell] for cell in range(starts[at], starts[at + 1])}

    def with_zeros(wanted: Collection[Hashable]) -> Table:
        columns = _places(every, wanted)
        if len(columns) == len(every):
            return _from_array(X.toarray().astype(float, copy=False), every)
        return _from_sparse(_store_zeros(X, columns), every) if columns else plain

    kinds = np.zeros(len(names), np.uint8)
    plain = Table(names, starts, places.astype(np.int32), values, kinds, NO_NAMES, row, every)
    return plain._replace(with_zeros=with_zeros)


def _places(names: Sequence[Hashable], wanted: Collection[Hashable]) -> list[int]:
    if isinstance(names, range):  # which may be too long to walk
        return [at for at in wanted if isinstance(at, int) and at in names]
    wanted = set(wanted)
    return [at for at, name in enumerate(names) if name in wanted]


def _store_zeros(X: Any, columns: list[int]) -> Any:
    """Make a sparse matrix store all the cells of some columns."""
    X, size = X.tocoo(), X.shape[0]
    rows = np.append(X.row, np.arange(size).repeat(len(columns)))
    values = np.append(X.data, np.zeros(size * len(columns)))
    return type(X)((values, (rows, np.append(X.col, np.tile(columns, size)))), X.shape)


def _grid(names: Sequence[Hashable], cells: np.ndarray, kinds: np.ndarray, row: Any) -> Table:
    size, width = cells.shape
    starts = np.arange(0, (size + 1) * width, width) if width else np.zeros(size + 1, np.int64)
    return Table(names, starts, NO_NAMES, cells.ravel(), kinds, NO_NAMES, row)

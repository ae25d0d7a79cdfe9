"""A call as bytes: MessagePack of the machine's time, the call's name and its arguments.

An entry is data, so reading one runs no code. Values that MessagePack lacks are extensions.
"""

import contextlib
import datetime as dt
import enum
import functools
import importlib
import reprlib
import sys
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from rbsrisea._schema.labels import read_labels
from rbsrisea._schema.tables import n_rows, read_table
from rbsrisea._schema.values import Moment, is_missing, meaning
from rbsrisea.checkpoint import values

STAMP = 10  # the first bytes of an entry, which hold its time
MAX_BYTES = 2**28
DATETIME, TUPLE, INTEGER, ARRAY, SPARSE, MOMENT, ENUM, OTHER = range(8)
_extension = functools.partial(tuple.__new__, msgpack.ExtType)  # its constructor is slow


def _simplify(value: Any) -> Any:
    """Give a value that MessagePack takes. A subclass, as database drivers have, is its base."""
    if isinstance(value, dt.datetime):
        if value != value:
            return None
        return _extension((DATETIME, dt.datetime.isoformat(value).encode()))
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _simplify(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, enum.Enum) and (names := values.enum_names(value)):
        return _extension((ENUM, encode(names)))
    if _is_sparse(value):
        X = value.tocsr()
        return _extension((SPARSE, encode([(X.data, X.indices, X.indptr), X.shape])))
    if isinstance(value, str):
        return str.__str__(value)
    if is_missing(value):
        return None
    if isinstance(value, int):  # a large one, or a subclass
        return _extension((INTEGER, hex(value).encode()))
    if isinstance(value, tuple):
        return _extension((MOMENT if type(value) is Moment else TUPLE, encode(list(value))))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufMm":
        return _extension((ARRAY, encode([value.dtype.str, list(value.shape), value.tobytes()])))
    for kind in map(values.kind_of, type(value).__mro__):
        if kind in values.KINDS and kind != "pandas.Timedelta":  # which needs no pandas to read
            return _extension((OTHER, encode([kind, *values.KINDS[kind][0](value)])))
    with contextlib.suppress(TypeError):
        return _simplify(meaning(value))
    raise ValueError(
        f"a log can't hold {reprlib.repr(value)}, a {type(value).__name__}: "
        "values must be numbers, strings, bools, times or missing"
    )


def _restore(code: int, data: bytes) -> Any:
    if code == DATETIME:
        return dt.datetime.fromisoformat(data.decode())
    if code == INTEGER:
        return int(data, 16)
    parts = decode(data)
    if code in (TUPLE, MOMENT):
        return tuple(parts) if code == TUPLE else Moment(*parts)
    if code == SPARSE:
        return importlib.import_module("scipy.sparse").csr_array(*parts)
    if code == ARRAY:
        return np.frombuffer(parts[2], parts[0]).reshape(parts[1]).copy()
    return values.find_enum(*parts) if code == ENUM else values.KINDS[parts[0]][1](*parts[1:])


_TEXT = {"unicode_errors": "surrogatepass"}
_new_packer = functools.partial(
    msgpack.Packer, default=_simplify, strict_types=True, buf_size=1024, **_TEXT
)
decode = functools.partial(msgpack.unpackb, ext_hook=_restore, strict_map_key=False, **_TEXT)


def encode(value: Any) -> bytes:
    data = _new_packer().pack(value)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the call takes {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
    return data


def as_rows(X: Any) -> Any:
    """Give a table in a form that a replica can read without the library that made it."""
    if (type(X) is np.ndarray and X.dtype.kind in "biuf") or _is_sparse(X):
        return X
    return as_dicts(X)


def as_dicts(X: Any) -> list[dict[Any, Any]]:
    if isinstance(table := read_table(X), list):
        return table
    if table.with_zeros:
        table = table.with_zeros(table.sparse or table.names)
    return [*map(table.row, range(n_rows(table)))]


def _is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def as_column(column: Any) -> Any:
    if column is None or np.isscalar(column) or type(column) is list:
        return column
    array = np.asarray(column)
    return array if array.dtype.kind in "Mm" else read_labels(column)

"""Carry Spark's values through pandas unchanged.

On that way, times move to the session's zone, integers beside a null become floats, and NaN
becomes null. So what the model reads goes as integers, and what is only copied goes as text.
"""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from pyspark.sql import functions as F

INTEGERS = ("byte", "short", "integer", "long")
TIMES = ("timestamp", "timestamp_ntz", "date")
NULL = np.iinfo(np.int64).min  # which NumPy reads as NaT
_UNUSABLE = ("array", "binary", "map", "struct", "variant")
_AS_TEXT = (*INTEGERS, "float", "double", "decimal", "date", "timestamp_ntz")


@contextlib.contextmanager
def any_pandas() -> Iterator[None]:
    """PySpark warns against pandas 3, but its changes don't affect these plain columns."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        yield


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def quoted(name: str) -> Any:
    """Spark would read a dot in a name as a path."""
    return F.col("`" + name.replace("`", "``") + "`")


def check_columns(
    schema: Any, copied: Sequence[str], read: Sequence[str], added: Sequence[str]
) -> dict[str, str]:
    """Give each column's kind."""
    kinds = {field.name: field.dataType.typeName() for field in schema}
    for name in [*copied, *read]:
        if name not in kinds:
            raise ValueError(f"there is no column {name!r}; the columns are {list(kinds)}")
    for name in set(copied) & set(added):
        raise ValueError(f"rename the column {name!r}: the output has its own of that name")
    for name in read:
        if kinds[name] in _UNUSABLE:
            raise ValueError(f"the model can't read the {kinds[name]} column {name!r}")
    return kinds


def to_read(column: Any, kind: str) -> Any:
    """A column as `read` takes it."""
    if kind == "timestamp":
        column = F.unix_micros(column)
    elif kind in TIMES:
        epoch = F.lit("1970-01-01").cast("timestamp_ntz")
        column = F.timestamp_diff("MICROSECOND", epoch, column.cast("timestamp_ntz"))
    elif kind not in INTEGERS:
        return column
    return F.coalesce(column.cast("long"), F.lit(NULL))


def read(column: pd.Series, kind: str) -> pd.Series:
    if kind in TIMES:
        return pd.Series(column.to_numpy(np.int64).view("M8[us]"))
    if kind in INTEGERS and (gaps := column.to_numpy() == NULL).any():
        return pd.Series(pd.arrays.IntegerArray(column.to_numpy(), gaps))
    return column.reset_index(drop=True)


def to_copy(column: Any, kind: Any) -> Any:
    if kind.typeName() == "timestamp":
        return F.unix_micros(column).cast("string")
    if kind.typeName() in _AS_TEXT or "interval" in kind.simpleString().partition("<")[0]:
        return column.cast("string")
    return _within(column, kind, to_copy)


def from_copy(column: Any, kind: Any) -> Any:
    """Undo `to_copy`, for a column whose type was `kind`."""
    if kind.typeName() == "timestamp":
        return F.timestamp_micros(column.cast("long"))
    if kind.typeName() in ("array", "map", "struct"):
        return _within(column, kind, from_copy)
    return column.cast(kind)


def _within(column: Any, kind: Any, change: Any) -> Any:
    """Change the values inside an array, a map or a struct."""
    match kind.typeName():
        case "array":
            return F.transform(column, lambda value: change(value, kind.elementType))
        case "map":
            column = F.transform_keys(column, lambda key, _: change(key, kind.keyType))
            return F.transform_values(column, lambda _, value: change(value, kind.valueType))
        case "struct":
            parts = [change(column[f.name], f.dataType).alias(f.name) for f in kind.fields]
            return F.when(column.isNotNull(), F.struct(*parts))
    return column

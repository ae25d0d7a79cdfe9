"""Parquet: a file, or a folder of parts."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from rbsrisea.streams.files import _packing
from rbsrisea.streams.files._cells import Column, without
from rbsrisea.streams.files._input import Fault, Input, shown, unpacking
from rbsrisea.streams.files._options import Options

BLOCK_CELLS = 2**19


class ParquetReader:
    def __init__(self, source: Input | str, options: Options, stack: contextlib.ExitStack) -> None:
        """`source` is a file's bytes, or the path of a folder."""
        self._options = options
        self.progress = 0.0
        if isinstance(source, str):
            self._parts = _parts(source)
        else:
            with unpacking():
                self._parts = [(_packing.seekable(source.bytes, stack), {})]
        with _reading():
            schemas, self._n_rows = [], 0
            for part, keys in self._parts:
                with _open(part) as file:
                    schemas += [file.schema_arrow, pa.Table.from_pylist([keys]).schema]
                    self._n_rows += file.metadata.num_rows
            self._schema = pa.unify_schemas(schemas, promote_options="permissive")
            index = (schemas[0].pandas_metadata or {}).get("index_columns", [])
            names = _flatten(self._schema.empty_table()).column_names
        names = [name for name in names if "__index_level_" not in name]
        never_last = [*index, *self._parts[0][1]]  # so that they aren't taken for the target
        self.selection = options.select(sorted(names, key=lambda name: name not in never_last))
        self._kept = {n: Column(n, options) for n in names if n not in self.selection.dropped}

    def __iter__(self) -> Iterator[pa.Table]:
        done = 0
        for part, keys in self._parts:
            with _reading(), _open(part) as file:
                size = max(100, BLOCK_CELLS // max(file.metadata.num_columns, 1))
                for batch in file.iter_batches(size, use_threads=False):
                    batch.validate(full=True)
                    table = _flatten(self._complete(batch, keys))
                    done += len(table)
                    self.progress = done / max(self._n_rows, done, 1)
                    yield pa.table({name: self._plain(name, table[name]) for name in self._kept})

    def _complete(self, batch: pa.RecordBatch, keys: dict[str, Any]) -> pa.Table:
        """Give a part the columns of all parts, and the values that its folders' names hold."""
        own = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns = [
            own[f.name].cast(f.type)
            if f.name in own
            else pa.repeat(pa.scalar(keys.get(f.name), f.type), len(batch))
            for f in self._schema
        ]
        return pa.table(columns, names=self._schema.names)

    def _plain(self, name: str, column: Any) -> Any:
        kind = column.type
        if pa.types.is_dictionary(kind):
            return self._plain(name, column.cast(kind.value_type))
        if pa.types.is_nested(kind) or "binary" in str(kind):
            raise Fault(f"the column {shown(name)} holds {kind}, which is not a feature; drop it")
        if name in self.selection.categories:
            return column.cast(pa.string())
        told = self._options.type_of(name)
        if told and ("string" in str(kind) or (told == "time" and not pa.types.is_temporal(kind))):
            cells = pc.utf8_trim_whitespace(column.cast(pa.string()))
            return self._kept[name].convert(without(cells, self._options.missing))
        if "string" in str(kind):
            return column.cast(pa.string())
        return column.cast(pa.float64()) if pa.types.is_decimal(kind) else column


def _open(part: Any) -> Any:
    # In nanoseconds, Spark's and Hive's INT96 times would wrap around outside 1677 to 2262.
    return pyarrow.parquet.ParquetFile(
        part, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
    )


def _parts(folder: str) -> list[tuple[Any, dict[str, Any]]]:
    """A folder's files in the order of their names, each with its keys, as in day=3/part-0."""
    with _reading():
        found = pyarrow.dataset.dataset(folder, format="parquet", partitioning="hive")
        keys = {
            part.path: pyarrow.dataset.get_partition_keys(part.partition_expression)
            for part in found.get_fragments()
        }
    if not keys:
        raise Fault("the folder holds no Parquet files")
    counted = len({re.sub("[0-9]+", "", path) for path in keys}) == 1  # part-2 before part-10
    return [(path, keys[path]) for path in sorted(keys, key=_numbers if counted else str)]


def _numbers(path: str) -> list[int]:
    return [int(digits) for digits in re.findall("[0-9]+", path)]


def _flatten(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise Fault(f"not a whole Parquet file ({cause})") from None

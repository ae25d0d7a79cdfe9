"""Save a model as arrays and JSON, and load it without running code from the file.

>>> from rbsrisea import RBSRISEA
>>> model = RBSRISEA(seed=1)
>>> model.learn_one({"amount": 12.5, "country": "NL"}, "genuine")
>>> loads(dumps(model)).classes
['genuine']
"""

import functools
import io
import os
import pickle
from pathlib import Path
from typing import Any, BinaryIO

from rbsrisea.checkpoint import envelope, migrations
from rbsrisea.checkpoint.envelope import VERSION, CheckpointError
from rbsrisea.checkpoint.files import replacing
from rbsrisea.checkpoint.graph import Reader, Writer

__all__ = ["VERSION", "CheckpointError", "dumps", "load", "loads", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a checkpoint that only its owner can read. If that fails, the old file stays."""
    with replacing(Path(path)) as draft:
        _write(model, draft)
        try:
            _read(draft, trusted=True)  # these pickles were made a moment ago
        except CheckpointError as error:
            raise CheckpointError(f"{os.fspath(path)} was left as it was: {error}") from error


def load(path: str | os.PathLike[str], trusted: bool = False) -> Any:
    """Open a checkpoint. One that holds pickled objects, which can run code, must be `trusted`."""
    try:
        with open(path, "rb") as file:
            return _read(file if file.seekable() else io.BytesIO(file.read()), trusted)
    except CheckpointError as error:
        raise CheckpointError(f"{os.fspath(path)}: {error}") from error.__cause__


def dumps(model: Any) -> bytes:
    """Give the bytes that `save` writes."""
    _write(model, file := io.BytesIO())
    return file.getvalue()


def loads(data: bytes | bytearray, trusted: bool = False) -> Any:
    """Open the bytes of a checkpoint, as `load` opens a file."""
    return _read(io.BytesIO(data), trusted)


def _write(model: Any, file: BinaryIO) -> None:
    writer = Writer()
    root = writer.write(model)
    kinds = sorted({type(each).__qualname__ for each in writer.foreign})
    try:
        pickled = pickle.dumps(writer.foreign, protocol=5) if kinds else b""
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise CheckpointError(f"can't save the model's {', '.join(kinds)}: {error}") from error
    index = {"root": root, "nodes": writer.nodes, "pickled": kinds}
    envelope.write(file, index, writer.blocks, pickled)


def _read(file: BinaryIO, trusted: bool) -> Any:
    try:
        reader = Reader()
        version, index, pickled = envelope.read(file, reader.allocate)
        if pickled and trusted is not True:
            raise CheckpointError(
                f"the checkpoint holds pickled objects ({', '.join(index['pickled'])}), which can "
                "run any code when loaded; if you trust its source, pass trusted=True (--trusted)"
            )
        foreign = migrations.unpickle(version, pickled) if pickled else []
        class_named = functools.partial(migrations.class_named, version)
        return reader.restore(index["root"], foreign, class_named)
    except CheckpointError:
        raise
    except Exception as error:  # the checksum matched, so another program or release wrote this
        reason = f"{type(error).__name__}: {error}"
        raise CheckpointError(f"the checkpoint's model can't be restored ({reason})") from error

"""Save a model as arrays and JSON, and load it without running code from the file.

>>> from rbsrisea import RBSRISEA
>>> model = RBSRISEA(seed=1)
>>> model.learn_one({"amount": 12.5, "country": "NL"}, "genuine")
>>> loads(dumps(model)).classes
['genuine']
"""

import functools
import os
import pickle
from pathlib import Path
from typing import Any

from rbsrisea.checkpoint import envelope, migrations
from rbsrisea.checkpoint.envelope import VERSION, CheckpointError
from rbsrisea.checkpoint.files import write_privately
from rbsrisea.checkpoint.graph import Reader, Writer

__all__ = ["VERSION", "CheckpointError", "dumps", "load", "loads", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a checkpoint that only its owner can read. It replaces an older one whole, or not."""
    write_privately(Path(path), _checked(model, path))


def _checked(model: Any, path: str | os.PathLike[str]) -> bytes:
    """Bytes that are known to load."""
    data = dumps(model)
    try:
        loads(data, trusted=True)  # these pickles were made a moment ago
    except CheckpointError as error:
        raise CheckpointError(f"{os.fspath(path)} was left as it was: {error}") from error
    return data


def load(path: str | os.PathLike[str], trusted: bool = False) -> Any:
    """Open a checkpoint. One that holds pickled objects, which can run code, must be `trusted`."""
    try:
        with open(path, "rb") as file:
            start = file.read(envelope.HEADER.size)
            envelope.read_header(start)  # before reading what may be a huge file of another kind
            return loads(start + file.read(), trusted)
    except CheckpointError as error:
        raise CheckpointError(f"{os.fspath(path)}: {error}") from error.__cause__


def dumps(model: Any) -> bytes:
    """Give the bytes that `save` writes."""
    writer = Writer()
    root = writer.write(model)
    kinds = sorted({type(each).__qualname__ for each in writer.foreign})
    try:
        pickled = pickle.dumps(writer.foreign, protocol=5) if kinds else b""
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise CheckpointError(f"can't save the model's {', '.join(kinds)}: {error}") from error
    index = {"root": root, "nodes": writer.nodes, "pickled": kinds}
    return envelope.seal(index, writer.blocks, pickled)


def loads(data: bytes | bytearray, trusted: bool = False) -> Any:
    """Open the bytes of a checkpoint, as `load` opens a file."""
    try:
        index, arrays, pickled = envelope.unseal(data)
        if pickled and trusted is not True:
            raise CheckpointError(
                f"the checkpoint holds pickled objects ({', '.join(index['pickled'])}), which can "
                "run any code when loaded; if you trust its source, pass trusted=True (--trusted)"
            )
        version = envelope.read_header(data)[0]
        foreign = migrations.unpickle(version, pickled) if pickled else []
        class_named = functools.partial(migrations.class_named, version)
        return Reader(index["nodes"], arrays, foreign, class_named).read(index["root"])
    except CheckpointError:
        raise
    except Exception as error:  # the checksum held, so another program or release wrote this
        reason = f"{type(error).__name__}: {error}"
        raise CheckpointError(f"the checkpoint's model can't be restored ({reason})") from error

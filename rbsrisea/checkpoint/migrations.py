"""Open the earlier formats. Only the functions named here know of them.

An object whose attributes have since changed is read as a plain record. Then its upgrade starts a
new object in its place, and fills that in by name.
"""

import functools
import io
import pickle
import pkgutil
from types import SimpleNamespace
from typing import Any

from rbsrisea._native.struct import Struct
from rbsrisea.checkpoint import classes

# For each format and old class: the class that it becomes, and the function that makes it so.
UPGRADES = {
    1: {
        "Labels": ("Labels", "checkpoint.v1.model:upgrade_labels"),
        "Schema": ("Schema", "checkpoint.v1.model:upgrade_schema"),
        "RBSRISEA": ("RBSRISEA", "checkpoint.v1.model:upgrade_model"),
        "Service": ("Service", "serving.migrations:from_format_1"),
    },
    2: {
        "CompiledLoop": ("Queue", "checkpoint.v2:upgrade_loop"),
        "RowLoop": ("Queue", "checkpoint.v2:upgrade_loop"),
        "Service": ("Service", "serving.migrations:from_format_2"),
    },
}
# The parts of those, which stay records.
PARTS = {
    1: {
        *("Blend", "Candidate", "Chunk", "Concept", "ConceptState", "Decision", "Draw", "Forest"),
        *("Grower", "Inbox", "Memory", "OwnTrainer", "Past", "Pool", "Recogniser", "Row", "Scaler"),
        *("Shares", "Stretches", "Threshold", "Tracker", "Trainer"),
        *("AlertRate", "DelayWatch", "RecentScores", "WaitingRows"),
    },
    2: {"Queue", "Store"},
}


class Record:
    """An object's saved attributes."""


@functools.cache
def class_named(version: int, name: str) -> Any:
    if name not in UPGRADES.get(version, ()):
        return Record if name in PARTS.get(version, ()) else classes.class_named(name)
    new_name, place = UPGRADES[version][name]
    new = classes.class_named(new_name)

    def upgrade(self: Any, state: dict[str, Any]) -> None:
        self.__class__ = new  # in place, as others may already refer to it
        pkgutil.resolve_name(f"rbsrisea.{place}")(self, SimpleNamespace(**state))

    return type(name, (Struct,) * issubclass(new, Struct), {"__setstate__": upgrade})


def unpickle(version: int, data: bytes) -> Any:
    """A pickled object, such as a River pipeline, may hold a model."""
    names = {*classes.PLACES, *UPGRADES[version], *PARTS[version]} if version in UPGRADES else ()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if module.startswith("rbsrisea.") and name in names:
                return class_named(version, name)
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load()

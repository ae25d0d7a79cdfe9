"""Users' labels, feature names and ids of the kinds that JSON lacks."""

import datetime as dt
import decimal
import enum
import fractions
import importlib
import sys
import uuid
from collections.abc import Callable
from typing import Any

from rbsrisea.checkpoint.envelope import CheckpointError


def _pandas(name: str) -> Any:
    return getattr(importlib.import_module("pandas"), name)


def _text(value: Any) -> list[str]:
    return [str(value)]


def _iso(value: Any) -> list[str]:
    return [value.isoformat()]


# For each type: how to take a value apart, and how to put it together.
KINDS: dict[str, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    "builtins.float": (_text, float),  # NaN and the infinities
    "builtins.str": (_text, str),  # what a subclass comes back as
    "builtins.bytes": (lambda value: [value.hex()], bytes.fromhex),
    "builtins.tuple": (list, lambda *items: items),
    "builtins.set": (list, lambda *items: set(items)),
    "builtins.frozenset": (list, lambda *items: frozenset(items)),
    "datetime.date": (_iso, dt.date.fromisoformat),
    "datetime.datetime": (_iso, dt.datetime.fromisoformat),
    "datetime.time": (_iso, dt.time.fromisoformat),
    "datetime.timedelta": (lambda span: [span.days, span.seconds, span.microseconds], dt.timedelta),
    "decimal.Decimal": (_text, decimal.Decimal),
    "fractions.Fraction": (lambda value: value.as_integer_ratio(), fractions.Fraction),
    "uuid.UUID": (_text, uuid.UUID),
    "pandas.Timestamp": (_iso, lambda text: _pandas("Timestamp")(text)),
    "pandas.Timedelta": (_text, lambda text: _pandas("Timedelta")(text)),
    "pandas.Interval": (
        lambda value: [value.left, value.right, value.closed],
        lambda *parts: _pandas("Interval")(*parts),
    ),
    "pandas.NAType": (lambda _: [], lambda: _pandas("NA")),
    "pandas.NaTType": (lambda _: [], lambda: _pandas("NaT")),
}


def kind_of(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}.{kind.__qualname__}"


def enum_names(member: enum.Enum) -> list[str] | None:
    """The names that `find_enum` would find a member by, if there are any."""
    names = [type(member).__module__, type(member).__qualname__, member.name]
    return names if _enum_members(*names[:2]).get(member.name) is member else None


def find_enum(module: str, kind: str, name: str) -> enum.Enum:
    if name not in (members := _enum_members(module, kind)):
        raise CheckpointError(
            f"the model uses the enum member {module}.{kind}.{name}, which this program hasn't "
            "defined; import its module before loading"
        )
    return members[name]


def _enum_members(module: str, kind: str) -> Any:
    """Look only among the modules that are loaded, since importing one would run its code."""
    found: Any = sys.modules.get(module)
    for name in kind.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found.__members__ if isinstance(found, enum.EnumType) else {}

"""A digest of all that decides a kernel's machine code.

Numba freezes the globals that a kernel names, and copies in the functions that it calls. The digest
follows the same names through the loaded code, so it misses no constant, whichever file holds it.
An edit to anything else, or to a comment, compiles nothing.
"""

import enum
import hashlib
import sys
from importlib import resources
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import dispatcher, extending

from rbsrisea._native import bytecode
from rbsrisea._native.struct import ArrayField, CallbackField, LinkField, Struct

# What these define is known by its name and their version.
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_VERSIONS = sys.version, llvmlite.__version__, numba.__version__, np.__version__
# This package changes the compiler itself. It is read now, as an upgrade may replace it later.
_COMPILER = hashlib.sha256(
    b"".join(
        file.read_bytes()
        for file in sorted(resources.files(__package__).iterdir(), key=str)
        if file.name.endswith((".py", ".pyc"))
    )
).hexdigest()


def digest(kernel: Any, argument_types: tuple[Any, ...]) -> bytes:
    words: list[Any] = [_VERSIONS, _COMPILER]
    seen: dict[int, tuple[int, Any]] = {}  # it holds each value, so that no id is used again
    waiting = [kernel, argument_types]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            words.append([seen[id(value)][0]])
            continue
        if callable(value):  # these may refer to each other in a circle
            seen[id(value)] = len(seen), value
        own, parts = _describe(value)
        words.append((own, len(parts)))
        waiting += parts
    return hashlib.sha256(repr(words).encode()).digest()


def _describe(value: Any) -> tuple[Any, list[Any]]:
    """What a value is, as plain data, and the values that it depends on."""
    match value:
        case tuple() | list():
            return getattr(value, "_fields", ()), [*value]
        case dict():
            return "dict", [*value.items()]
        case set() | frozenset():
            return "set", sorted(value, key=repr)
        case np.ndarray() | np.generic():
            return (value.dtype, value.shape, value.tobytes()), []
        case ModuleType():
            return value.__name__, []
        case Struct():  # its fields are read as the kernel runs
            return "struct", [type(value)]
        case dispatcher.Dispatcher():
            pipeline = vars(value)["_compiler"].pipeline_class.__name__
            return pipeline, [value.targetoptions, value.py_func]
        case extending._Intrinsic():
            return "intrinsic", [value._defn]
        case numba.types.Type():
            inside = [getattr(value, name, None) for name in ("kind", "instance_class", "types")]
            return str(value), inside
        case CodeType():
            return bytecode.instructions(value), [*value.co_consts]
        case FunctionType() | type() if _is_library(value.__module__):
            return (value.__module__, value.__qualname__), []
        case FunctionType():
            options = getattr(value, "options", None)  # those of `as_part`
            return "function", [options, *bytecode.inputs(value, _is_library)]
        case type() if issubclass(value, Struct):
            return value.__qualname__, [_layout(field) for field in value.fields.values()]
        case enum.EnumType():
            return "enum", [*value.__members__.items()]
        case type():
            fields = getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
            return value.__qualname__, [fields]
    return repr(value), []


def _layout(field: Any) -> tuple[Any, ...]:
    if isinstance(field, ArrayField):
        return field.name, field.dtype, field.least
    if isinstance(field, LinkField):
        return field.name, field.kind, field.many
    if isinstance(field, CallbackField):
        return field.name, repr(field.kinds)
    return field.name, type(getattr(field, "default", None))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES

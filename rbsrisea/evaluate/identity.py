"""A key for what decides a run. Unlike a model's pickle, it changes with the model's code."""

import functools
import hashlib
import importlib.metadata
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher
from numba.core.dispatcher import Dispatcher

from rbsrisea._base.tuning import TUNING
from rbsrisea._native import bytecode

# Our own results depend on these, whichever model runs.
_FOUNDATIONS = ("imbalanced-learn", "numba", "numpy", "river", "scikit-learn", "scipy")
_WRAPPERS: Any = staticmethod, classmethod, type(functools.cache(len)), Dispatcher


def identify(value: Any) -> str:
    """Raises if the value, or one that its code names, can't be pickled."""
    return _Hasher().hash((value, _OWN_SOURCE, _versions(), TUNING.__getstate__()))


class _Hasher(NumpyHasher):
    """A library is known by its files, and the user's own code by what has been loaded."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[Any, int] = {}

    def save(self, value: Any) -> None:
        match value:
            case ModuleType():
                value = value.__name__, _library(value.__name__)
            case FunctionType() | type():
                value = self._describe(value)
            case CodeType():
                value = bytecode.instructions(value), value.co_consts
            case frozenset():
                value = set(value)  # which joblib sorts
            case property():
                value = value.fget, value.fset
            case functools.cached_property():
                value = [value.func]
            case _ if isinstance(value, _WRAPPERS):
                value = [value.__wrapped__]
        super().save(value)

    def _describe(self, code: Any) -> Any:
        if code in self._seen:
            return self._seen[code]
        self._seen[code] = len(self._seen)
        name = code.__module__, code.__qualname__
        if library := _library(code.__module__ or "builtins"):
            # A library's decorator or factory may have made it around a value of the user's.
            made = "<locals>" in code.__qualname__ and getattr(code, "__closure__", None)
            return name, library, [cell.cell_contents for cell in made or ()]
        if isinstance(code, FunctionType):
            return name, bytecode.inputs(code, lambda module: bool(_library(module)))
        own = {key: each for key, each in vars(code).items() if not _is_bookkeeping(key, each)}
        return name, code.__bases__, own


def _is_bookkeeping(name: str, value: Any) -> bool:
    """What Python itself keeps in a class. Its annotations' function holds its line number."""
    is_data = name.startswith("__") and not callable(value)
    return is_data or name in ("_abc_impl", "__annotate_func__")


def _library(module: str) -> str | None:
    """What marks the release of an installed package. None for code that the user may edit."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package == "rbsrisea":
        return package
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return _source(Path(file)) if {"site-packages", "dist-packages"} & {*Path(file).parts} else None


@functools.cache
def _source(file: Path) -> str:
    """A digest of a module's source or, given its `__init__`, of a whole package's."""
    digest = hashlib.sha256()
    for each in sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]:
        digest.update(each.read_bytes())
    return digest.hexdigest()


@functools.cache
def _versions() -> list[str]:
    return [sys.version, *map(importlib.metadata.version, _FOUNDATIONS)]


_OWN_SOURCE = _source(Path(__file__).parents[1] / "__init__.py")  # now, before it can be edited

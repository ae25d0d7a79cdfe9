"""The decorators that compile kernels, and keep them on disk where that is possible."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from rbsrisea._native.pipeline import Pipeline, as_part

OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILED = re.compile(rb"^(@(inner|kernel|\w*entry)|class \w+\(Struct\))", re.MULTILINE)
# Kernels call those of their own package, of `_native`, and of these.
_CALLS = {
    "ensemble": ("_base", "_loop", "_schema", "sampling"),
    "_loop": ("_base", "_schema"),
    "cluster": ("sampling",),
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, at its first call."""
    return cached(numba.njit(function, nogil=True, pipeline_class=Pipeline, **OPTIONS))


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function for kernels. It can't allocate, and so pays for no reference counts.

    Called from Python it runs uncompiled.
    """
    return as_part(function, _nrt=False, error_model="numpy")


def cached(dispatcher: Any) -> Any:
    """Keep a dispatcher's machine code on disk, if that can be done safely.

    Numba watches only a kernel's own file, and would miss an edit to one that it calls. So its
    index gets a digest of them all. The version is what it compares before it unpickles types
    that may since have moved.
    """
    uncached = getattr(dispatcher, "_cache", None)
    digest = _source_digest(dispatcher.py_func.__module__.partition(".")[2].partition(".")[0])
    try:
        dispatcher.enable_caching()
        index = dispatcher._cache._cache_file
        index._version, index._source_stamp = f"{index._version} {digest}", digest
    except (RuntimeError, AttributeError):  # no folder can be written, or Numba has changed
        dispatcher._cache = uncached
    return dispatcher


@functools.cache
def _source_digest(package: str) -> str:
    root = Path(__file__).parents[1]
    folders = (root / name for name in (package, *_CALLS.get(package, ())))
    sources = (file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py")))
    native = (file.read_bytes() for file in sorted((root / "_native").glob("*.py")))
    return hashlib.sha256(b"".join([*native, *filter(_COMPILED.search, sources)])).hexdigest()


# An `inner` that may multiply and add in one step. NaN keeps its meaning.
fused = functools.partial(as_part, _nrt=False, fastmath={"contract"})
# These add in any order, which lets them use vectors. One processor always takes the same order.
_any_order = functools.partial(as_part, _nrt=False, fastmath={"reassoc"})


@_any_order
def total(values: np.ndarray) -> np.float32:
    result = np.float32(0)
    for at in range(len(values)):
        result += values[at]
    return result


@_any_order
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    result = np.float32(0)
    for at in range(len(left)):
        result += left[at] * right[at]
    return result

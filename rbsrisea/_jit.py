"""The decorators that compile kernels, and keep them on disk where that is possible."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, at its first call."""
    return cached(numba.njit(function, nogil=True, **OPTIONS))


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function for kernels. It can't allocate, and so pays for no reference counts.

    Called from Python it runs uncompiled.
    """
    return numba.extending.register_jitable(_nrt=False, error_model="numpy")(function)


def cached(dispatcher: Any) -> Any:
    """Keep a dispatcher's machine code on disk, unless no cache folder can be written."""
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
        # Numba watches only a kernel's own file, and would miss an edit to one that it calls.
        # The version is what it compares before it unpickles types that may since have moved.
        index, digest = dispatcher._cache._cache_file, _source_digest(dispatcher.py_func.__module__)
        index._version, index._source_stamp = f"{numba.__version__} {digest}", digest
    return dispatcher


@functools.cache
def _source_digest(module: str) -> str:
    """Fingerprint the code that a module's kernels can call: private modules beside or above."""
    root = Path(__file__).parent
    own = root.joinpath(*module.split(".")[1:]).with_suffix(".py")
    files = {own, *own.parent.glob("_[a-z]*.py"), *root.glob("_[a-z]*.py")}
    sources = (file.read_bytes() for file in sorted(files) if file.exists())
    return hashlib.sha256(b"".join(sources)).hexdigest()

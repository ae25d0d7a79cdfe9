"""The decorators that compile kernels."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from rbsrisea._native.cache import cached
from rbsrisea._native.pipeline import Pipeline, as_part

OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, at its first call."""
    return cached(numba.njit(function, nogil=True, pipeline_class=Pipeline, **OPTIONS))


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function for kernels. It can't allocate, and so pays for no reference counts.

    Called from Python it runs uncompiled.
    """
    return as_part(function, _nrt=False, error_model="numpy")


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

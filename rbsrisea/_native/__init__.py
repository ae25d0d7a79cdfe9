"""All code that uses the internals of Numba or CPython."""

import sys

# Kernels borrow Python's objects and share working space. Only the GIL makes that safe.
if not getattr(sys, "_is_gil_enabled", lambda: True)():
    raise ImportError(
        "rbsrisea can't run without the global interpreter lock. Use a standard build of Python, "
        "or start this one with PYTHON_GIL=1."
    )

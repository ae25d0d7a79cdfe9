"""Score models on streams: one run with `prequential`, many with `compare`."""

import importlib
from typing import TYPE_CHECKING, Any

from rbsrisea._base.metrics import METRICS
from rbsrisea.evaluate.concepts import recognition
from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.single import prequential

if TYPE_CHECKING:
    from rbsrisea.evaluate.comparison import Comparison
    from rbsrisea.evaluate.grid import compare
    from rbsrisea.evaluate.parameters import sweep

__all__ = ["METRICS", "Comparison", "Result", "compare", "prequential", "recognition", "sweep"]
_SLOW_TO_IMPORT = {"compare": "grid", "Comparison": "comparison", "sweep": "parameters"}


def __getattr__(name: str) -> Any:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_SLOW_TO_IMPORT[name]}"), name)

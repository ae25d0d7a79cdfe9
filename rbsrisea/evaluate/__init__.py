"""Score models on streams: one run with `prequential`, many with `compare`."""

from rbsrisea._base.metrics import METRICS
from rbsrisea.evaluate.concepts import recognition
from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.single import prequential
lazy from rbsrisea.evaluate.comparison import Comparison
lazy from rbsrisea.evaluate.grid import compare
lazy from rbsrisea.evaluate.parameters import sweep

__all__ = ["METRICS", "Comparison", "Result", "compare", "prequential", "recognition", "sweep"]

"""Run models behind an endpoint: with many threads, late labels, and a model for each key."""

from rbsrisea._loop.receipt import Receipt
from rbsrisea.serving.keyed import KeyedService
from rbsrisea.serving.log import LogError
from rbsrisea.serving.prediction import Prediction, Reproduced
from rbsrisea.serving.service import Service
from rbsrisea.serving.warming import warm_up

__all__ = ["KeyedService", "LogError", "Prediction", "Receipt", "Reproduced", "Service", "warm_up"]

"""Compile or load every kernel before the first request comes."""

import warnings
from typing import Any

import numpy as np

from rbsrisea import checkpoint
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.original import OriginalRBSRISEA
from rbsrisea.serving.prediction import check_served

CHUNK = 40
_warmed: set[tuple[type, ...]] = set()


def warm_up(model: Any = None) -> None:
    """Load all that `RBSRISEA()`, or a model like `model`, can need. `model` isn't touched.

    Later calls for the same kind of model return at once.
    """
    model = RBSRISEA() if model is None else model
    check_served(model)
    parts = [model.model, getattr(model, "sampler", None)]
    if (kinds := tuple(map(type, [model, *parts]))) in _warmed:
        return
    if isinstance(model, RBSRISEA):
        # With β = 0 every chunk founds a concept. All are alike, so the full pool merges them.
        _rehearse(RBSRISEA(chunk_size=CHUNK, beta=0, max_concepts=2, threshold="10%", seed=0))
    if not isinstance(model, RBSRISEA) or any(part is not None for part in parts):
        with warnings.catch_warnings(action="ignore"):  # they would be about these made-up rows
            _rehearse(OriginalRBSRISEA(chunk_size=CHUNK, seed=0))  # what failing parts fall back on
            _rehearse(model.clone({"chunk_size": CHUNK}))
    checkpoint.loads(checkpoint.dumps(np.zeros(1)))
    _warmed.add(kinds)


def _rehearse(model: Any) -> None:
    y = np.arange(CHUNK) % 4 == 0
    X = y[:, None] + np.random.default_rng(0).random((CHUNK, 3)) / 10
    for _ in range(8):
        model.test_then_train(X, y)
    X[::3, 0] = np.nan  # the samplers have other kernels for tables with gaps
    for _ in range(4):
        model.learn_many(X, y)
    model.predict_proba_one({0: 1.0})
    model.learn_one({0: 1.0}, True)

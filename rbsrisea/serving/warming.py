"""Compile or load every kernel before the first request comes."""

import math
import warnings
from typing import Any

import numpy as np
from river.dummy import NoChangeClassifier

from rbsrisea import checkpoint
from rbsrisea._base.learner import ChunkLearner
from rbsrisea._loop import replay
from rbsrisea._loop.copying import Copy
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.river import RiverModel
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.ensemble.concepts import _evidence
from rbsrisea.ensemble.members import search
from rbsrisea.original import OriginalRBSRISEA
from rbsrisea.serving.prediction import check_served

CHUNK = 40
# The settings that let any model train on a few made-up rows.
QUICK = {
    "chunk_size": CHUNK,
    "every": CHUNK,
    "threshold": "balanced",
    "positive": None,
    "classes": None,
    "base_score": None,
}
_warmed: set[tuple[type, ...]] = set()


def warm_up(model: Any = None) -> None:
    """Load or compile all the code that `model` can need, without changing it.

    The default is `RBSRISEA()`.

    Later calls for the same kind of model return at once.
    """
    model = RBSRISEA() if model is None else model
    check_served(model)
    if not isinstance(model, ChunkLearner):
        model = None
    parts = [getattr(model, name, None) for name in ("model", "sampler")]
    if (kinds := tuple(map(type, [model, *parts]))) in _warmed:
        return
    is_main = isinstance(model, RBSRISEA)
    if is_main:
        # With β = 0 every chunk starts a new concept.
        small_model = RBSRISEA(chunk_size=CHUNK, beta=0, max_concepts=2, threshold="10%", seed=0)
        loop = _exercise(small_model)
        small_model.explain_one({0: 1.0, "user_id": "a"})
        small_model.learn_many([{0: 1.0, "note": f"it is text {at}"} for at in "abc"], [True] * 3)
        small_model.importances()
        loop.forget("user_id", "a")
        checkpoint.loads(checkpoint.dumps(loop))
        search.warm_up()
        pool = small_model._ensemble.pool
        first, second = (concept.state for concept in pool.concepts[:2])
        _evidence.log_likelihood(pool.state.tracker, first, 0, 0)
        _evidence.output_losses(pool.state.tracker, first, second, 1.0, 0, 0, np.zeros((2, 3)))
        pool.merge(*pool.concepts[:2])
    if model is None:
        _exercise_loop(Loop(RiverModel(NoChangeClassifier())))
    elif not is_main or any(part is not None for part in parts):
        changes = {name: QUICK[name] for name in QUICK.keys() & model._get_params().keys()}
        with warnings.catch_warnings(action="ignore"):  # they would be about these made-up rows
            _exercise(OriginalRBSRISEA(chunk_size=CHUNK, seed=0))  # it replaces parts that fail
            _exercise(model.clone(changes))
    checkpoint.loads(checkpoint.dumps(np.zeros(1)))
    _warmed.add(kinds)


def _exercise(model: Any) -> Loop:
    y = np.arange(CHUNK) % 4 == 0
    X = y[:, None] + np.random.default_rng(0).random((CHUNK, 3)) / 10
    for _ in range(8):
        model.test_then_train(X, y)
    X[::3, 0] = np.nan  # the samplers have other kernels for tables with gaps
    for _ in range(4):
        model.learn_many(X, y)
    model.predict_proba_one({0: 1.0})
    model.learn_one({0: 1.0}, True)
    model.predict_many(X)
    return _exercise_loop(Loop(model))


def _exercise_loop(loop: Loop) -> Loop:
    X: list[dict[Any, Any]] = [{0: 1.0, "user_id": "a"}, {0: 2.0}]
    y = [True, False]
    replay.replay(loop, X, y, waits=2, ids="ab")
    replay.teach(loop, X, y)
    loop.teach(X[0], True)
    loop.serve(X[0], "c")
    loop.label("c", True)
    loop.fetch(X[0])
    loop.fetch_slot(loop.slot_of("c"))
    loop.expect("a", True, math.inf)
    loop.advance(loop.n_seen)
    loop.release("c")
    loop.limit(2, 2**20)
    loop.configure(cooldown=1)
    Copy(loop.queue.store, loop.model._lock).finish()
    return loop

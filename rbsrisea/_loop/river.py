"""Any River classifier in the loop. Its rows wait as they came; the store has only an outline."""

import copy
import inspect
import itertools
import threading
import zlib
from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from river.active.base import ActiveLearningClassifier
from river.base import Ensemble

from rbsrisea._base.params import is_number
from rbsrisea._base.saved import Saved
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.queue import Queue
from rbsrisea._loop.relay import Relay, Relayed
from rbsrisea._loop.watch import DIGEST, MAX_FEATURES, N_BUCKETS
from rbsrisea._native.entry import Object
from rbsrisea._schema import Labels, Rows, Schema, batches
from rbsrisea._schema.values import LARGEST, is_missing

Keywords = dict[str, Any]
Row = tuple[dict[Any, Any], Keywords]
Answer = tuple[Any, dict[Any, float]]
"""A decision, and the probabilities by which the row is ranked."""
MAX_LESSONS = 64


def final_step(model: Any) -> Any:
    """The classifier at the end of a River pipeline, or the model itself."""
    steps = getattr(model, "steps", None)
    return final_step([*steps.values()][-1]) if isinstance(steps, Mapping) else model


def drift_flag(model: Any) -> Any:
    """What holds River's `drift_detected`, for a model that keeps no `events`. Else None."""
    core = final_step(model)
    # River's forests keep a `drift_detector` too, but as a template that is never fed.
    inner = None if isinstance(core, Ensemble) else getattr(core, "drift_detector", None)
    holders = [] if hasattr(core, "events") else [core, inner]
    return next((holder for holder in holders if hasattr(holder, "drift_detected")), None)


class RiverModel(Saved):
    """A classifier, with what the loop keeps for it. It never sees the clock."""

    _working: ClassVar[tuple[str, ...]] = ("_lock",)

    def __init__(self, model: Any) -> None:
        self.model, self.schema, self.labels = model, Schema(), Labels()
        self.rows: dict[int, Row] = {}  # by serial
        self.n_learned = self.delay = 0
        self.sets_delay = getattr(final_step(model), "label_delay", 0) is None
        self._attach()

    def _attach(self) -> None:
        self._lock = threading.RLock()

    def _new_learner(self, queue: Queue) -> RiverLearner:
        return RiverLearner(self, queue)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Requests wait while a service is copied, and rows don't change, so they are shared."""
        memo[id(self.rows)] = self.rows.copy()
        twin = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin


class RiverLearner(Relayed):
    """Calls a classifier in the way that it understands."""

    keywords: list[Keywords] | None = None  # for each row of the next table, in an evaluation

    def __init__(self, owner: RiverModel, queue: Queue) -> None:
        self.owner, self.model, self.core = owner, owner.model, final_step(owner.model)
        self.schema, self.labels, self.queue = owner.schema, owner.labels, queue
        self.title = type(self.core).__name__
        self.drifts: list[int] = []  # the rows seen, each time that `drift_detected` was true
        self._is_flagged = drift_flag(self.model) is not None
        self._is_active = isinstance(self.core, ActiveLearningClassifier)
        method = getattr(self.core, "predict_proba_one", None)
        self._ask: Callable[[Any, Keywords], Answer] = self._most_probable
        if method is None:
            self._ask = self._label_only
        elif "calibrated" in inspect.signature(method).parameters:
            self._ask = self._calibrated
        self._for_learning = _accepted(self.model.learn_one)
        self._for_predicting = _accepted(method or self.core.predict_one)
        self.takes_weights = bool(_accepted(self.core.learn_one)({"w": 1}))
        self._coming: list[Row] = []
        self._sweep_at = 0
        self.connect(queue.n_seen, max(queue.delays.median, 0), read=_decline)
        self.make_room(MAX_LESSONS, MAX_LESSONS)
        self.relay.grow({"answers": 1})

    def n_heard(self, n_held: int) -> int:
        return self.owner.n_learned + n_held

    def read(self, x: Mapping[Any, Any], is_trained: bool) -> list[Hashable]:
        self.schema.read(self._take([x])[0], learn=True)
        return []

    def encode(self, X: Any, has_labels: bool, check: Callable[[Rows], object]) -> Rows:
        return self.schema.encode(self._take(batches.dicts(X)), True, check)

    def _take(self, rows: Any) -> list[dict[Any, Any]]:
        """Keep copies of the next rows, and give what the store is to see of them."""
        clock, copies = self.schema.clock, [*map(dict, rows)]
        stubs: list[dict[Any, Any]] = [
            {} if clock is None else {clock: x.pop(clock, None)} for x in copies
        ]
        if self.keywords is None:  # an evaluation has no retries to tell, and isn't watched
            for stub, x in zip(stubs, copies, strict=True):
                text = repr(sorted(map(repr, x.items())))
                stub[DIGEST] = 1.0 + zlib.crc32(text.encode(errors="replace"))
                stub |= _outline(x)
        self._coming = list(zip(copies, self.keywords or [{}] * len(copies), strict=True))
        return stubs

    def ask(self, rows: Rows | None = None, row: int = 0, waiting: Any = None) -> None:
        self.catch_up()
        if rows is None:  # the row may have brought new columns; a table's have their room
            self.make_room(1, 0)
        relay, (x, keywords) = self.relay, self._coming[row]
        (label, proba), is_wanted = self._predict(x, keywords)
        relay.first = serial = relay.n_seen
        if is_wanted:
            self.owner.rows[serial] = x, keywords
        self._pass_on(label, proba)
        relay.n_answers, relay.max_lessons = 1, 1 if rows is None else MAX_LESSONS
        if serial >= self._sweep_at:
            self.sweep()

    def _pass_on(self, label: Any, proba: dict[Any, float]) -> None:
        """Leave an answer in the relay."""
        relay, codes, total = self.relay, self.labels.codes, sum(proba.values())
        # Before its first label, one learner says nothing and another 50:50. Neither answers.
        is_even = (
            not self.owner.n_learned and [*proba.values()].count(max(proba.values(), default=0)) > 1
        )
        if label is None or total != total or is_even:
            relay.proba[0], relay.chosen[0] = 0, NO_CLASS
            return
        if label not in codes or not proba.keys() <= codes.keys():
            self.labels.add(self.labels.find_new([*proba, label]))
            self.make_room(1, 0)
        for each, code in codes.items():
            relay.proba[0, code] = proba.get(each, 0)
        relay.chosen[0] = codes[label]

    def sweep(self) -> None:
        """Let go of the rows that have left the store."""
        slots, rows = self.queue.store.slots.table(), self.owner.rows
        kept = [*slots["serial"][slots["state"] > 0].tolist(), self.n_seen]
        self.owner.rows = {serial: rows[serial] for serial in kept if serial in rows}
        self._sweep_at = self.n_seen + max(len(slots), 1_000)

    def teach(self, lessons: np.ndarray) -> None:
        owner, names = self.owner, self.labels.names
        for serial, code, weight, delay in lessons.tolist():
            if owner.sets_delay and delay != owner.delay:
                self.core.label_delay = owner.delay = delay
            if serial not in owner.rows:  # an active learner didn't ask for it
                continue
            x, keywords = owner.rows[serial]
            keywords = keywords if weight == 1 else keywords | {"w": weight}
            self.model.learn_one(x, names[code], **(keywords and self._for_learning(keywords)))
            owner.n_learned += 1
            if self._is_flagged and drift_flag(self.model).drift_detected:
                self.drifts.append(self.n_seen)

    def _predict(self, x: dict[Any, Any], keywords: Keywords) -> tuple[Answer, bool]:
        """The model's answer, and whether it wants the label."""
        if keywords:
            keywords = self._for_predicting({k: v for k, v in keywords.items() if k != "w"})
        if not self._is_active:
            return self._ask(x, keywords), True
        features = x if self.model is self.core else self.model.transform_one(x)
        proba, wanted = self.core.query_proba_one(features, **keywords)
        return _decide(proba), wanted or len(proba) < 2  # with one class it is sure, and never asks

    def _calibrated(self, x: dict[Any, Any], keywords: Keywords) -> Answer:
        label = self.model.predict_one(x, **keywords)
        return label, self.model.predict_proba_one(x, calibrated=True, **keywords)

    def _most_probable(self, x: dict[Any, Any], keywords: Keywords) -> Answer:
        try:
            return _decide(self.model.predict_proba_one(x, **keywords) or {})
        except NotImplementedError:  # River's way of saying that a model gives labels only
            self._ask = self._label_only
            return self._label_only(x, keywords)

    def _label_only(self, x: dict[Any, Any], keywords: Keywords) -> Answer:
        keywords = keywords and _accepted(self.model.predict_one)(keywords)
        label = self.model.predict_one(x, **keywords)
        return label, {} if label is None else {label: 1.0}


def _outline(x: dict[Any, Any]) -> dict[Any, Any]:
    """What the watch needs of a row. River takes any value, so none may be refused here."""
    found: dict[Any, Any] = {}
    for name, value in itertools.islice(x.items(), MAX_FEATURES):
        if is_number(value) or isinstance(value, bool):
            found[name] = float(value) if abs(value) <= LARGEST else None
        elif not is_missing(value):
            found[name] = f"#{zlib.crc32(str(value).encode(errors='replace')) % (2 * N_BUCKETS)}"
    return found


def _decline(relay: Relay, x: Object, mode: int) -> bool:
    return False


def _decide(proba: dict[Any, float]) -> Answer:
    return max(proba, key=proba.__getitem__, default=None), proba


def _accepted(method: Any) -> Callable[[Keywords], Keywords]:
    """A filter that leaves the keyword arguments which a method takes."""
    names = inspect.signature(method).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in names.values()):
        return dict
    return lambda keywords: {name: keywords[name] for name in keywords if name in names}

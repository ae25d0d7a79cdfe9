"""A service whose calls are written to a log before they change anything."""

import contextlib
import math
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from rbsrisea._loop.receipt import Receipt
from rbsrisea.ensemble.reasons import Explanation
from rbsrisea.serving.announcing import Announcements
from rbsrisea.serving.log.entries import as_column, as_rows, decode, encode
from rbsrisea.serving.past import take_columns
from rbsrisea.serving.prediction import Prediction
from rbsrisea.serving.service import Service
from rbsrisea.serving.state import State

MAX_CELLS = 5_000_000  # of a table in the log; a larger one is taken in, and the result is saved


class Logged(Service):
    """Turns calls into entries. The model is in `_state.service`, which knows of no log."""

    _state: State
    _is_bare = False

    def __init__(self, on_drift: Any, name: Any) -> None:
        self.on_drift, self.name = on_drift, name
        self._announcements = Announcements(None)

    def _take(self, data: bytes, entry: list[Any]) -> Any:
        """Append an entry, and apply it by `_own`. The caller holds the lock."""
        raise NotImplementedError

    def _rewrite(self, change: Callable[[Service], Any]) -> Any:
        """Make a change that no entry describes, and save its result."""
        raise NotImplementedError

    def _reading(self) -> contextlib.AbstractContextManager[Service]:
        """Give the up-to-date service, for a `with` block that only reads it."""
        raise NotImplementedError

    def predict(self, x: Mapping[Any, Any], id: Hashable = None, w: float = 1.0) -> Prediction:
        return self._call("predict", x, id, w)

    def label(self, id: Hashable, y: Any) -> Receipt:
        return self._call("label", id, y)

    def learn(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        self._call("learn", x, y, w)

    def advance(self, time: Any = None) -> None:
        self._call("advance", time)

    def predict_many(self, X: Any) -> list[Prediction]:
        if _is_large(X):
            return self._rewrite(lambda service: service.predict_many(X))
        return self._call("predict_many", as_rows(X))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        if _is_large(X):
            return self._rewrite(lambda service: service.learn_many(X, y, w))
        self._call("learn_many", as_rows(X), as_column(y), as_column(w))

    def replay(
        self, X: Any, y: Any, *, label_time: Any = None, id: Any = None, w: Any = 1.0
    ) -> None:
        X, (y, times, ids, w) = take_columns(X, y=y, label_time=label_time, id=id, w=w)
        if _is_large(X):
            return self._rewrite(lambda each: each.replay(X, y, label_time=times, id=ids, w=w))
        self._call("replay", as_rows(X), *map(as_column, (y, times, ids, w)))

    def explain(self, x: Mapping[Any, Any], label: Any = None, id: Any = None) -> Explanation:
        with self._reading() as service:
            counts = [*map(dict, service._counts)]
            try:
                return service.explain(x, label, id)
            finally:
                service._set_counts(counts)  # the log knows nothing of this row

    def _call(self, name: str, *arguments: Any) -> Any:
        data = encode([time.time(), name, *arguments])
        entry = decode(data)  # the caller applies just what a later reader will
        with self._lock:
            result = self._take(data, entry)
        self._announce()
        return result

    def _own(self, change: Callable[..., Any], *arguments: Any) -> Any:
        """Apply this replica's own change. Only this replica announces the events that follow."""
        model = self._state.service._model
        self._announcements.n_events = getattr(model, "n_events", 0)
        try:
            return change(*arguments)
        finally:
            self._announcements.collect(model)

    def _announce(self) -> None:
        self._announcements.deliver(self.name, self.on_drift)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_state").service, name)

    def __getstate__(self) -> dict[str, Any]:
        with self._reading() as service:
            pass
        return service.__getstate__()

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """A copy is a service in memory."""
        return object.__new__, (Service,), self.__getstate__()


def _is_large(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return sum(len(x) for x in X if isinstance(x, dict | list)) > MAX_CELLS
    return getattr(X, "nnz", math.prod(getattr(X, "shape", ()))) > MAX_CELLS

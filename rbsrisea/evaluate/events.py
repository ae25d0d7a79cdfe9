"""Follow what a model announces, and place it in the stream."""

import collections
import datetime as dt
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

from rbsrisea._base.events import Event
from rbsrisea._loop.river import drift_flag, final_step
from rbsrisea._schema.cells import CALENDAR
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.evaluate.run import Block

MAX_EVENTS = 100_000
LAST_DATE = 1e11  # in seconds; a clock that is past it counts something else


def shows_dates(model: Any) -> bool:
    """Whether the model's clock is one of dates, so that its events' times are too."""
    if not isinstance(model, RBSRISEA):
        return False
    return (model._schema.clock, ("calendar", CALENDAR[0])) in model._schema.columns


def with_names(model: Any, events: Sequence[Event]) -> list[Event]:
    """Each event with the name that its concept has now."""
    stored = model.global_pool if isinstance(model, RBSRISEA) else []
    names = {concept.id: concept.name for concept in stored}
    return [event.described(name=names.get(event.concept)) for event in events]


def event_table(events: Sequence[Event], dated: bool) -> list[list[str]]:
    """Events as text, under a header. A column that is empty throughout is left out."""
    columns = {
        "Row": [f"{e.row if e.position is None else e.position:,}" for e in events],
        "Time": [_moment(e.time, dated) for e in events],
        "Event": [e.kind for e in events],
        "Concept": [f"#{e.concept} {e.name or ''}".strip() for e in events],
        "Basis": [e.basis for e in events],
        "Most changed": [", ".join(map(str, e.features)) for e in events],
    }
    shown = ([title, *cells] for title, cells in columns.items() if any(cells))
    return [list(line) for line in zip(*shown, strict=True)]


def _moment(time: float | None, dated: bool) -> str:
    if time is None:
        return ""
    if dated and 0 <= time < LAST_DATE:
        return f"{dt.datetime.fromtimestamp(time, dt.UTC):%Y-%m-%d %H:%M}"
    return f"{time:,.15g}"


class EventLog:
    """Reads a model's `events`. Without them, each detected drift founds a new concept."""

    def __init__(self, model: Any) -> None:
        self.model = final_step(model)
        self.events: collections.deque[Event] = collections.deque(maxlen=MAX_EVENTS)
        self._flagged = drift_flag(model) is not None
        self._sees_all = isinstance(model, RBSRISEA)  # in a pipeline it counts only what it learns
        self._listed = hasattr(self.model, "events")
        self._learned_before = getattr(self.model, "n_learned", 0)
        self._last: Any = None
        self._n_read = 0
        self._passed_over: set[Any] = set()
        self._unread()
        if self._flagged:
            self.events.append(Event(0, "new", 0))

    @property
    def announces(self) -> bool:
        return self._flagged or self._listed

    def add(self, block: Block, start: int) -> None:
        """An event stands at the first row predicted after it."""
        for event in self._unread():
            if self._sees_all and event.position is not None:
                row = event.position - block.seen_before
            else:  # the model counts the labels that it has learned
                row = start + int(block.learned.searchsorted(event.row - self._learned_before))
            self._note(row, event.kind, event.concept, **vars(event))
        for row in block.drifts:
            self._note(row, "new", self.events[-1].concept + 1)

    def _note(self, row: int, kind: str, concept: Any, **details: Any) -> None:
        """Labels that come together may raise several events. Only the last ever answers a row."""
        if self.events and self.events[-1].row == row:
            if (passed := self.events.pop()).kind == "new":
                self._passed_over.add(passed.concept)
            if self.events and self.events[-1].concept == concept:
                return
        kind = "new" if concept in self._passed_over else kind
        self.events.append(Event(row, kind, concept).described(**details | {"position": row}))
        self._passed_over.discard(concept)

    def _unread(self) -> list[Event]:
        if not self._listed:
            return []
        if isinstance(self.model, RBSRISEA):  # its events may be equal, where no label came between
            n_new, self._n_read = self.model.n_events - self._n_read, self.model.n_events
            return self.model.events[-n_new:] if n_new else []
        try:
            latest = (
                Event(row, kind, concept) for row, kind, concept in reversed(self.model.events)
            )
            new = list(itertools.takewhile(lambda event: event != self._last, latest))[::-1]
        except TypeError, ValueError:
            name, self._listed = type(self.model).__name__, False
            warnings.warn(f"{name}.events isn't a list of (row, kind, concept)", stacklevel=2)
            return []
        self._last = new[-1] if new else self._last
        return new

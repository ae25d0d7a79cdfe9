"""The loop as Python sees it: rows by id or by the table, and the settings of their wait."""

import abc
import logging
import math
import time
from collections.abc import Hashable, Mapping, Sequence
from itertools import filterfalse, repeat
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rbsrisea._loop import queue as queueing
from rbsrisea._loop import schedule, store
from rbsrisea._loop.clock import check_leaps
from rbsrisea._loop.example import NO_CLASS, Example, time_of
from rbsrisea._loop.ids import short_id
from rbsrisea._loop.named import NEW_ID, NO_ID, NO_WAIT, Named, discard, disown
from rbsrisea._loop.queue import UNLIMITED, Queue
from rbsrisea._native.entry import entry
from rbsrisea._schema import Labels, Rows, Schema
from rbsrisea._schema.cells import Reader
from rbsrisea._schema.kinds import count
from rbsrisea._schema.labels import read_labels
from rbsrisea._schema.names import check_batch, refuse_unknown
from rbsrisea._schema.rows import CLOCK
from rbsrisea._schema.tables import n_rows, read_table
from rbsrisea._schema.values import is_missing

log = logging.getLogger("rbsrisea.serving")

trim = entry(queueing.trim)
has_room, push = entry(queueing.has_room), entry(schedule.push)


@entry
def _takes_time(queue: Queue, reader: Reader) -> bool:
    shown = time_of(reader.columns[: reader.size], reader.values[: reader.size], np.nan)
    return queueing.takes_time(queue, shown)


class Replay(NamedTuple):
    """Encoded rows, with their labels and when those are due."""

    rows: Rows
    codes: np.ndarray  # `NO_CLASS` for a label that never comes
    weights: np.ndarray  # empty where all are 1
    nows: np.ndarray  # each row's time, and then the time up to which labels are given at the end
    dues: np.ndarray
    slots: np.ndarray  # `NO_WAIT`, `NO_ID` or `NEW_ID`; a waiting row's slot is written here
    every: int = 1  # labels are given only before every so many rows


class Loop(Named, abc.ABC):
    """Serves a model's rows, and keeps them until they are learned. The caller holds the lock.

    Its clock is the schema's clock feature if `queue.has_clock`, or else the machine's if
    `wall_clock`, or else the count of rows.
    """

    _working: ClassVar[tuple[str, ...]] = ("unknown", "has_warned", "eventful")
    schema: Schema
    labels: Labels
    example: Example
    wall_clock = False

    def __init__(self) -> None:
        self.queue = Queue()
        self._attach()

    def _attach(self) -> None:
        if not self.queue.store.sound:
            raise ValueError("the waiting rows don't fit the rest of the model")
        self.unknown: dict[Hashable, int] = {}  # names that came after the model had learned
        self.has_warned = self.queue.n_expired > 0
        self.eventful = True  # whether Python has acted, so that the model may have new events

    @property
    @abc.abstractmethod
    def n_seen(self) -> int:
        """The rows that the model has been shown."""

    @property
    @abc.abstractmethod
    def n_learned(self) -> int:
        """The rows whose labels have arrived. Some may be held until their turn."""

    @abc.abstractmethod
    def serve(
        self, x: Mapping[Any, Any], id: Hashable = None, weight: float = 1.0
    ) -> tuple[Any, dict[Any, float]]:
        """Give a row's label and calibrated probabilities. With an `id`, the row then waits."""

    @abc.abstractmethod
    def label(self, id: Hashable, y: Any) -> bool:
        """Give a row its label, or correct it. False if there is no such row, or it has that."""

    @abc.abstractmethod
    def _label(self, slot: int, code: int) -> bool: ...

    @abc.abstractmethod
    def _catch_up(self, now: float) -> None:
        """Give the labels that are due by `now`, and learn as far as the queue allows."""

    @abc.abstractmethod
    def run(self, replay: Replay, calibrated: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Give probabilities by code, and the chosen codes, with −1 before any label."""

    @abc.abstractmethod
    def teach(self, model: Any, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn rows whose labels are at hand, and note how they were predicted."""

    def teach_one(self, model: Any, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        self.teach(model, [x], [y], w)

    @abc.abstractmethod
    def adopt(self, model: Any) -> None:
        """Go on with an earlier state of the model, which has been given the present schema."""

    @abc.abstractmethod
    def forget(self, feature: Hashable, value: Any) -> int:
        """Erase an entity from the model and the queue. Return how many stored rows went."""

    def configure(
        self,
        clock: Hashable = None,
        default_label: Any = None,
        default_after: float = math.inf,
        wall_clock: bool = False,
    ) -> None:
        queue = self.queue
        code = NO_CLASS if default_label is None else self.labels.code(default_label)
        before = self.schema.clock if queue.has_clock else None, self.wall_clock
        if clock is not None:
            self.schema.set_clock(clock)
        queue.update(has_clock=clock is not None, default_label=code, default_after=default_after)
        self.wall_clock = wall_clock
        if (clock, wall_clock) != before:  # waits begin again, on the new clock
            queue.update(now=-math.inf, horizon=-math.inf)
            queue.delays.update(n_noted=0, n_to_skip=0, patience=0.0)
            queue.store.slots["arrived"] = time.time() if wall_clock else self.n_seen

    def limit(self, max_waiting: int, max_bytes: int) -> None:
        self.queue.update(max_waiting=max_waiting, max_pages=max_bytes // (4 * store.PAGE))
        if self.queue.store.size:
            trim(self.queue)

    def expect(self, id: Hashable, y: Any, due: float) -> None:
        """Give a row that is held its label: once the clock is at `due`, if it isn't yet."""
        queue, slot, code = self.queue, self.slot_of(id), self.labels.code(y)
        if due <= queue.now:
            self._label(slot, code)
            return
        self._make_room()
        own = queue.store.slots[slot]
        own["scheduled"] = True
        push(queue.schedule, due, int(own["serial"]), slot, code)

    def _label_slowly(self, id: Hashable, y: Any) -> bool:
        slot = self.slot_of(id)
        return slot > 0 and self._label(slot, self.labels.code(y))

    def _make_room(self) -> None:
        queue = self.queue
        if not has_room(queue, self.example):
            queue.make_room(self.example)
        if not self.has_warned and queue.n_expired:
            self.has_warned = True
            fate = "dropping" if queue.default_label == NO_CLASS else "giving the default early to"
            log.warning("%d rows lack labels: %s the oldest", queue.n_waiting, fate)

    def read_slowly(self, x: Mapping[Any, Any], learn: bool) -> None:
        """Check a row that the kernels have declined, and leave its cells in the reader."""
        schema = self.schema
        if type(x) is not dict and not isinstance(x, Mapping):
            raise TypeError(f"x must be a dict of features, not {type(x).__name__}")
        if self.queue.has_clock and is_missing(x.get(schema.clock)):
            raise ValueError(f"the row has no value for the clock {schema.clock!r}")
        unknown = [*filterfalse(schema.places.__contains__, x)] if self.n_learned else []
        if unknown and len(unknown) == len(x) - (schema.clock in x):
            refuse_unknown(schema, x, "the row")
        schema.read(x, learn)
        if not _takes_time.compiled(self.queue, schema.reader):
            self._times(schema.last_row())
        for name in unknown:
            count(self.unknown, name)

    def replay(
        self,
        X: Any,
        y: Any,
        *,
        waits: Any = 0,
        label_times: Any = None,
        w: np.ndarray | None = None,
        ids: Sequence[Hashable] | None = None,
        every: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Serve a table's rows in turn, and give each label at its time, or after its wait.

        Times are numbers on the loop's clock. A label that is missing, or has NaN for a time,
        never comes. Without `y`, the rows wait only if they have `ids`.
        """
        table = read_table(X)
        size = n_rows(table)
        labels = [None] * size if y is None else read_labels(y)
        for name, column in {"y": labels, "ids": ids, "label times": label_times, "w": w}.items():
            if column is not None and len(column) != size:
                raise ValueError(f"X has {size:,} rows, but there are {len(column):,} in {name}")
        ids = None if ids is None else [short_id(id) for id in ids]
        if ids is not None and len(set(ids)) < size:
            raise ValueError(f"the {size:,} rows have only {len(set(ids)):,} different ids")
        given = dict.fromkeys(label for label in _distinct(labels) if not is_missing(label))
        new, learn = self.labels.find_new(given), y is not None or ids is not None
        check_batch(self.schema, table, learning=y is not None)
        rows = self.schema.encode(table, learn, self._times)
        self.labels.add(new)
        nows, by_rows = self._times(rows), not (self.queue.has_clock or self.wall_clock)
        waits = np.maximum(waits if label_times is None else label_times - nows, 0)
        dues = nows + waits + by_rows if label_times is None else np.maximum(label_times, nows)
        codes = np.fromiter(map(self.labels.codes.get, labels, repeat(NO_CLASS)), int, size)
        codes[np.isnan(dues)] = NO_CLASS
        slots = np.full(size, NEW_ID if ids is not None else NO_ID if learn else NO_WAIT)
        nows = np.append(nows, nows[-1] + by_rows if size else -np.inf)
        for slot in filter(None, map(self._slot_of_short, ids or ())):
            disown(self.queue, slot)
        first = self.n_seen
        try:
            return self.run(
                Replay(rows, codes, np.zeros(0) if w is None else w, nows, dues, slots, every)
            )
        finally:
            if ids is not None:
                self._name_replayed(first, slots, ids)

    def _times(self, rows: Rows) -> np.ndarray:
        if not self.queue.has_clock:
            now = np.full(rows.size, time.time())
            return now if self.wall_clock else np.arange(rows.size) + float(self.n_seen)
        cells = np.flatnonzero(rows.columns == CLOCK)
        if len(cells) < rows.size:
            timed = np.bincount(rows.starts.searchsorted(cells, "right") - 1, minlength=rows.size)
            row = (
                f"row {self.queue.n_queued + timed.argmin() + 1:,}" if rows.size > 1 else "the row"
            )
            raise ValueError(f"{row} has no value in the time column {self.schema.clock!r}")
        times, queue = rows.values[cells], self.queue
        if rows.size:
            queue.horizon = check_leaps(self.schema.clock, queue.now, times)
            if queue.now == -math.inf:
                queue.store.slots["arrived"] = times[0]
        return times

    def _encode_taught(self, model: Any, X: Any, y: Any, w: Any) -> Any:
        batch = model._encode(X, y, w, may_be_sorted=self.n_learned > 0)
        if self.queue.has_clock:
            self.queue.now = self._times(batch.rows).max(initial=self.queue.now)
        return batch

    def advance(self, now: float, most: int = UNLIMITED) -> bool:
        """Move the clock on without a row, and learn up to `most` rows. False if none was ready."""
        before = self.queue.n_waiting + self.queue.n_held
        if self.queue.has_clock and self.queue.now == -math.inf:
            self.queue.store.slots["arrived"] = now
        self._catch_up(now)
        self.queue.update(now=max(self.queue.now, now), allowance=most)
        self._catch_up(now)
        return self.queue.n_waiting + self.queue.n_held < before

    def finish(self) -> None:
        """Give every label that is scheduled, and learn every row that has one."""
        queue, delays = self.queue, self.queue.delays
        if not queue.store.size:
            return
        state = delays.n_to_skip, delays.patience
        delays.n_to_skip = UNLIMITED  # the stream's end cuts these waits short
        try:
            self._catch_up(math.inf)
            delays.patience, queue.allowance = -math.inf, UNLIMITED
            self._catch_up(math.inf)
        finally:
            delays.n_to_skip, delays.patience = state

    def reconcile(self, then: np.ndarray) -> None:
        """The model has gone back to when the store's slots were `then`.

        It never learned the rows that were learned since, so they can't be corrected. Nor has it
        heard the labels that have been held since.
        """
        queue, slots = self.queue, self.queue.store.slots
        marks = [
            (s["serial"] << 16) + 256 * s["label"].astype(int) + s["state"] for s in (slots, then)
        ]
        changed = ~np.isin(*marks)
        for slot in np.flatnonzero(changed & (slots["state"] == store.LEARNED)).tolist():
            discard(queue, slot)
        held = np.flatnonzero(changed & (slots["state"] == store.HELD))
        codes, n_to_skip = slots["label"][held].tolist(), queue.delays.n_to_skip
        slots["state"][held], slots["label"][held] = store.WAITING, NO_CLASS
        queue.n_held -= len(held)
        queue.n_labelled -= len(held)
        queue.n_waiting += len(held)
        patience = queue.delays.patience
        queue.delays.update(n_to_skip=UNLIMITED, patience=math.inf)  # no delay, and none overdue
        for slot, code in zip(held.tolist(), codes, strict=True):
            self._label(slot, code)
        queue.delays.update(n_to_skip=n_to_skip, patience=patience)

    def erase(self, matches: Any) -> int:
        """Drop the stored rows whose cells, as `Rows`, `matches` picks. Return how many."""
        slots, rows = self.queue.store.read()
        found = slots[matches(rows)].tolist()
        for slot in found:
            discard(self.queue, slot)
        self.queue.index.sweep()
        self.queue.store.words[:] = self.example.values[:] = 0
        return len(found)


def _distinct(labels: list[Any]) -> Any:
    try:
        return dict.fromkeys(labels)
    except TypeError as error:
        raise ValueError(f"a label must be a bool, an int or a string ({error})") from None

"""The loop as Python sees it: its rows, their labels, and the settings of their wait."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar

import numpy as np

from rbsrisea._base.params import require
from rbsrisea._base.saved import Saved
from rbsrisea._loop import bounds, entries, slots, times
from rbsrisea._loop import queue as queueing
from rbsrisea._loop import store as storing
from rbsrisea._loop.clock import Clock
from rbsrisea._loop.cooldown import ALL_ROWS, NO_COOLDOWN, NO_GROUP, RAREST, group_of, read_cooldown
from rbsrisea._loop.entries import catch_up, label_row, serve_row, teach_row
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.ids import Hasher
from rbsrisea._loop.pages import BLOCK, PAGE_BYTES
from rbsrisea._loop.queue import FEATURE, MACHINE, ROWS, UNLIMITED, Queue
from rbsrisea._loop.receipt import RECEIPTS, Receipt
from rbsrisea._loop.steps import ASK, DECLINED, NEW_WORDS, TEND, UNFINISHED, Learner
from rbsrisea._loop.times import Span
from rbsrisea._loop.watch import FIRST_ROW, Watch
from rbsrisea._native.entry import entry
from rbsrisea._schema import Rows
from rbsrisea._schema.kinds import count
from rbsrisea._schema.values import is_missing

log = logging.getLogger("rbsrisea.serving")
_trim, _discard, _has_room = map(entry, (bounds.trim, queueing.discard, queueing.has_room))
_get = entry(storing.get)
_unlabel, _is_ready = entry(queueing.unlabel), entry(entries.is_ready)
_find, _remove_key, _schedule = map(entry, (slots.find, slots.remove_key, entries.schedule_label))


def _wall_time() -> float:
    return time.time()


class Loop(Saved):
    """Serves a model's rows, and keeps them until they are learned. The caller holds the lock.

    `model` is anything with a `_new_learner`. The clock is a feature, the machine's, or the count
    of rows.
    """

    _working: ClassVar[tuple[str, ...]] = (
        *("learner", "schema", "labels", "steps", "example"),
        *("unknown", "eventful", "wall_time", "wall_clock", "has_lacked_group", "watched"),
    )
    silence = Span(math.inf, False)  # after which a row takes the default label
    needs_unit = False
    cooldown = NO_COOLDOWN
    cooldown_by: Hashable = None
    positive: Any = None  # the class that a cooldown concerns, in place of the model's own
    has_lacked_group = False
    wall_time: Callable[[], float] = staticmethod(_wall_time)

    def __init__(self, model: Any, queue: Queue | None = None) -> None:
        self.model = model
        self.queue = queue or Queue(hasher=Hasher(salt=secrets.randbits(63)))
        self._attach()

    def _attach(self) -> None:
        queue = self.queue
        self.learner: Learner = self.model._new_learner(queue)
        self.schema, self.labels = self.learner.schema, self.learner.labels
        self.steps, self.example = self.learner.steps, self.learner.steps.example
        self.unknown: dict[Hashable, int] = {}  # names that came after the model had learned
        self.watched: dict[Hashable, int] = {}  # the features' places in the watch
        self.eventful = True  # whether Python has acted, so that the model may have new events
        self.wall_clock = queue.source == MACHINE
        queue.keeps_rows, queue.has_warned = self.learner.keeps_rows, queue.n_expired > 0
        self.make_room()

    @property
    def n_seen(self) -> int:
        return self.learner.n_seen

    @property
    def n_learned(self) -> int:
        """The rows whose labels have arrived. Some may be held until their turn."""
        return self.learner.n_heard(self.queue.n_held)

    @property
    def has_clock(self) -> bool:
        return self.queue.source == FEATURE

    @property
    def unit(self) -> float | None:
        """The seconds that 1 on the clock stands for."""
        return self.schema.clock_unit if self.has_clock else 1.0 if self.wall_clock else None

    def configure(
        self,
        clock: Hashable = None,
        default_label: Any = None,
        default_after: Any = None,
        time_unit: Any = None,
        needs_unit: bool = False,
        cooldown: Any = None,
        cooldown_by: Hashable = None,
    ) -> None:
        """Without a `clock`, a duration or a budget goes by the machine's."""
        queue, schema = self.queue, self.schema
        silence, unit = times.read_default(default_label, default_after), times.read_unit(time_unit)
        require("time", clock, isinstance(clock, Hashable), "the name of a feature")
        holds = None in (clock, schema.clock) or clock == schema.clock
        require("time", clock, holds, f"{schema.clock!r}, the clock that the model has learned by")
        require("time_unit", time_unit, clock is not None or unit is None, "None without time")
        quiet = read_cooldown(cooldown, cooldown_by)
        needs_unit |= silence.is_duration or quiet.is_duration or self.learner.has_budget
        source = FEATURE if clock is not None else MACHINE if needs_unit else ROWS
        holds = source != MACHINE or silence.is_duration or default_after is None
        require("default_after", default_after, holds, "a duration, with a budget and no time=")
        holds = source != MACHINE or quiet.is_duration or not quiet.length
        require("cooldown", cooldown, holds, "a duration, on the machine's clock")
        code = NO_CLASS if default_label is None else self.labels.code(default_label)
        if clock is not None:
            schema.set_clock(clock, unit or schema.clock_unit)
        if source != queue.source or cooldown_by != self.cooldown_by or not quiet.length:
            queue.cooldown.grow({"groups": 0}).update(n_groups=0, group=ALL_ROWS)
        if source != queue.source:  # waits begin again, on the new clock
            queue.update(source=source, clock=Clock(), ticked_serial=-1)
            queue.delays.update(n_noted=0, n_to_skip=0, patience=0.0)
        self.silence, self.needs_unit, self.wall_clock = silence, needs_unit, source == MACHINE
        queue.update(default_label=code, lacks_unit=source == FEATURE and self.unit is None)
        is_unknown = queue.lacks_unit and silence.is_duration
        queue.default_after = math.inf if is_unknown else silence.on_clock(self.unit)
        self.cooldown, self.cooldown_by = quiet, cooldown_by
        queue.cooldown.length = quiet.on_clock(self.unit)
        if self.learner.has_stakes:
            queue.outcomes.keep_stakes()
        self.serve_kernel(TEND)

    def find_unit(self, values: list[Any]) -> None:
        """Settle the clock's unit by some of its values, unless that has been done."""
        if self.queue.lacks_unit and not all(map(is_missing, values)):
            unit = times.find_unit(self.schema.clock, values, self.needs_unit)
            self.schema.set_clock(self.schema.clock, unit)
            self.queue.update(lacks_unit=0, default_after=self.silence.on_clock(unit))
            self.queue.cooldown.length = self.cooldown.on_clock(unit)

    def group_key(self, value: Any) -> int:
        """The cooldown's key for a value of `cooldown_by`."""
        if (group := group_of(self.cooldown_by, value)) is not None:
            return self.queue.hasher.key(group)
        if not self.has_lacked_group:
            self.has_lacked_group = True
            log.warning("a row lacks %r, so no cooldown applies to it", self.cooldown_by)
        return NO_GROUP

    def limit(self, max_rows: int, max_bytes: int) -> None:
        self.queue.update(max_rows=max_rows, max_pages=max_bytes // PAGE_BYTES)
        _trim(self.queue)

    # `serve` and `label` are a service's whole cost, so their usual path calls only the kernel.
    def serve(
        self, x: Mapping[Any, Any], id: Any = None, weight: float = 1.0
    ) -> tuple[Any, dict[Any, float]]:
        """Give a row's label and calibrated probabilities. With an `id`, the row then waits."""
        answer: dict[Any, float] = {}
        now, status = float(self.wall_time()) if self.wall_clock else 0.0, DECLINED
        if self.cooldown_by is not None and isinstance(x, Mapping):
            self.queue.cooldown.group = self.group_key(x.get(self.cooldown_by))
        if type(x) is dict:
            status = serve_row.compiled(self.queue, self.steps, x, id, weight, now, answer)
        while status > UNFINISHED:
            if status == DECLINED:
                id = None if id is None else self.queue.hasher.plain(id)
                self._read(x)
            else:
                self.serve_kernel(status)
            status = serve_row.compiled(self.queue, self.steps, None, id, weight, now, answer)
        label = self.labels.names[self.example.chosen] if answer else None
        if status:
            self.serve_kernel(TEND)
        return label, answer

    def label(self, id: Any, y: Any) -> Receipt:
        """Give a row its label, correct that, or with None withdraw the row."""
        try:
            code = self.labels.codes[y]
        except KeyError, TypeError:
            id = self.queue.hasher.plain(id)
            code = NO_CLASS if y is None else self.labels.code(y)
        if self.wall_clock:
            entries.set_time(self.queue, float(self.wall_time()))
        while (status := label_row.compiled(self.queue, self.steps, id, code)) > UNFINISHED:
            if status == DECLINED:
                id = self.queue.hasher.plain(id)
            else:
                self.serve_kernel(status)
        receipt = RECEIPTS[self.queue.receipt]
        if status:
            self._catch_up()
        return receipt

    def teach(self, x: Mapping[Any, Any], y: Any, weight: float = 1.0) -> None:
        """Learn a row whose label is at hand, and note how it was predicted."""
        new, status = self.labels.find_new([y]), DECLINED
        now = float(self.wall_time()) if self.wall_clock else 0.0
        if type(x) is dict and not new:
            status = teach_row.compiled(
                self.queue, self.steps, x, self.labels.codes[y], weight, now
            )
        while status > UNFINISHED:
            self._read(x) if status == DECLINED else self.serve_kernel(status)
            code = self.labels.code(y)
            status = teach_row.compiled(self.queue, self.steps, None, code, weight, now)
        if status:
            self._catch_up()

    def next_rows(self, n_rows: int) -> Rows:
        """The rows that are likely to be learned next."""
        found: list[int] = []
        slot = self.queue.frontier
        while slot != slots.OPEN and len(found) < n_rows:
            found.append(slot)
            slot = int(self._slot(slot)["after"])
        return self.queue.store.read(np.array(found, np.int64))

    def _slot(self, slot: int) -> np.void:
        return self.queue.store.slots.shelves[slot // BLOCK].slots[slot % BLOCK]

    def _read(self, x: Mapping[Any, Any]) -> None:
        """Check a row that the kernels have declined, and leave its cells in the reader."""
        if type(x) is not dict and not isinstance(x, Mapping):
            raise TypeError(f"x must be a dict of features, not {type(x).__name__}")
        if self.has_clock:
            if is_missing(shown := x.get(self.schema.clock)):
                raise ValueError(f"the row has no value for the clock {self.schema.clock!r}")
            self.read_time(self.schema.clock, shown)
        for name in self.learner.read(x, self.n_learned > 0):
            count(self.unknown, name)

    def read_time(self, name: Hashable, value: Any) -> float:
        """A time as a number on the clock."""
        self.find_unit([value])
        found = times.read_times(name, np.fromiter([value], object), self.unit)
        times.check_range(name, found, self.queue.clock.latest, self.unit)
        return float(found[0])

    def serve_kernel(self, status: int) -> None:
        """Do what a kernel has stopped for."""
        if status == NEW_WORDS:
            self.schema.read_new_words(learn=True)
        else:
            self.eventful = True
            self.learner.ask() if status == ASK else self.learner.tend()
        self.make_room()

    def make_room(self) -> None:
        queue = self.queue
        if queue.n_expired and not queue.has_warned:
            queue.has_warned = True
            log.warning(
                "the store is full, at %d waiting rows: it now keeps a sample", queue.n_waiting
            )
        if not _has_room.compiled(queue, self.example):
            queue.make_room(self.example)
        if self.cooldown.length:
            own = getattr(self.model, "positive_class", None)
            named = own if self.positive is None else self.positive
            code = RAREST if named is None else self.labels.codes.get(named, NO_CLASS)
            queue.cooldown.positive = code
        if not queue.watches and queue.n_seen >= queue.watched_from:
            queue.watches = (Watch(),)
        for watch in queue.watches:
            watch.index(self.schema, self.watched)

    def watch(self) -> None:
        """Compare the rows with their own past from now on, as a service does."""
        self.queue.watched_from = FIRST_ROW

    def _catch_up(self, time: float = -math.inf, is_patient: bool = True) -> None:
        while status := catch_up.compiled(self.queue, self.steps, float(time), is_patient):
            self.serve_kernel(status)

    def advance(self, time: float, most: int = UNLIMITED) -> bool:
        """Move the clock on without a row, and learn up to `most` rows. False if none was ready."""
        queue, before = self.queue, self.queue.n_waiting + self.queue.n_held
        self._catch_up(time)
        entries.set_time(queue, float(time))
        queue.allowance = most
        self._catch_up(time)
        return queue.n_waiting + queue.n_held < before

    def finish(self) -> None:
        """Give every label that is scheduled, and learn every row that has one."""
        queue, n_to_skip = self.queue, self.queue.delays.n_to_skip
        queue.delays.n_to_skip = UNLIMITED  # the stream's end cuts these waits short
        try:
            self._catch_up(math.inf)
            queue.allowance = UNLIMITED
            self._catch_up(math.inf, is_patient=False)
        finally:
            queue.delays.n_to_skip = n_to_skip

    def slot_of(self, id: Any) -> int:
        """The slot of the row with this id, or `NO_SLOT`."""
        slot = _find(self.queue.store.slots, self.queue.hasher.key(id))
        return slots.NO_SLOT if self._slot(slot)["list"] == slots.EARLY else slot

    def expect(self, id: Any, y: Any, due: float) -> None:
        """Give a row its label once the clock is at `due`."""
        if due <= self.queue.clock.latest:
            self.label(id, y)
        elif slot := self.slot_of(id):
            code = self.labels.code(y)
            self.serve_kernel(TEND)
            _schedule(self.queue, slot, code, float(due))

    def release(self, id: Any) -> None:
        """Take a row's id away. It stays for as long as a label may still come without one."""
        if slot := self.slot_of(id):
            _remove_key(self.queue.store.slots, slot)
            if self._slot(slot)["list"] == slots.CLOSED and not self._slot(slot)["scheduled"]:
                _discard(self.queue, slot)

    def fetch(self, x: Mapping[Any, Any], id: Any = None) -> bool:
        """Make a row that was served the current example, if it is still stored."""
        key = slots.NO_KEY if id is None else self.queue.hasher.key(id)
        self.schema.read(x)
        if not _is_ready(self.queue, self.steps):
            self.serve_kernel(TEND)
        return entries.fetch_row(self.queue, self.steps, key)

    def fetch_slot(self, slot: int) -> None:
        """Make the row in a slot the current example."""
        _get(self.queue.store, slot, self.example)

    def forget(self, feature: Hashable, value: Any) -> int:
        """Erase an entity from the model and the queue. Return how many stored rows went."""
        if not hasattr(self.model, "_forget"):
            raise ValueError(f"{self.learner.title} can't erase rows; only RBSRISEA can")
        self.eventful = True
        n_rows, cooldown = self.model._forget([self], feature, value), self.queue.cooldown
        if feature == self.cooldown_by:
            cooldown.keep(cooldown.alerts["key"] != self.group_key(value))
        for watch in self.queue.watches:
            watch.forget(self.watched.get(feature))
        return n_rows

    def forget_labels_since(self, then: np.ndarray) -> None:
        """The model has gone back to when the slots were `then`, and knows no later label.

        Rows that were learned since are dropped. Those that are held wait again.
        """
        queue, now = self.queue, self.queue.store.slots.table()
        marks = [
            (s["serial"] << 16) + 256 * s["label"].astype(int) + s["state"] for s in (now, then)
        ]
        changed = ~np.isin(*marks)
        for slot in np.flatnonzero(changed & (now["state"] == slots.LEARNED)).tolist():
            _discard(queue, slot)
        for slot in np.flatnonzero(changed & (now["state"] == slots.HELD)).tolist():
            _unlabel(queue, slot)

    def erase(self, matches: Callable[[Rows], np.ndarray]) -> int:
        """Drop the stored rows whose cells `matches` picks. Return how many."""
        store, serials = self.queue.store, []
        for places in store.shelves():
            for slot in places[matches(store.read(places))].tolist():
                serials.append(int(self._slot(slot)["serial"]))
                _discard(self.queue, slot)
        self.queue.outcomes.erase_stakes(np.array(serials, np.int64))
        store.words[:] = self.example.values[:] = 0
        return len(serials)

"""One of any number of services that share a log, and so a model.

There is no leader. A replica appends its call to the log, applies all entries up to its own, and
answers. The model is deterministic, so every replica goes through the same states.

Locks are taken in this order: `_upkeep`, then the log's, then `_lock`, which requests hold.
"""

import contextlib
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rbsrisea import checkpoint
from rbsrisea._loop.pages import PAGE_BYTES
from rbsrisea.checkpoint.locks import Share, share
from rbsrisea.serving import budgets, edits, forking, history
from rbsrisea.serving.announcing import Announcements
from rbsrisea.serving.archive import Archive
from rbsrisea.serving.log import Behind, LogError
from rbsrisea.serving.log.base import ATTENDANCE
from rbsrisea.serving.log.entries import decode, encode
from rbsrisea.serving.logged import Logged
from rbsrisea.serving.outage import Outage, logger
from rbsrisea.serving.prediction import Reproduced
from rbsrisea.serving.saving import Timer
from rbsrisea.serving.service import FilePath, Service
from rbsrisea.serving.snapshots import Folder, Snapshot
from rbsrisea.serving.state import Entry, Follower
from rbsrisea.serving.warming import warm_up

TICK = 0.1  # seconds between an idle replica's looks at the log
HEARTBEAT = 5  # seconds between its reports that it is alive
# Without `save_every`, a save is due after SAVE_EVERY seconds. It is always due after SAVE_BYTES of
# entries plus a sixteenth of the stored rows' size, since more rows make a save slower.
SAVE_EVERY, SAVE_BYTES = 6 * 3_600, 2**24


class Replica(Logged):
    """What `Service.open` gives, unless `log` is None."""

    _state: Follower
    _outage: Outage | None = None
    _share: Share | None

    def __init__(
        self, archive: Archive, start: Callable[[], Service], seconds: float | None, on_drift: Any
    ) -> None:
        self._archive, self._log, self._seconds = archive, archive.log, seconds
        self._lock, self._upkeep = threading.RLock(), threading.RLock()
        self._share = share(archive.home)
        state = None
        if self._log.is_local or not archive.is_sound:  # a killed holder keeps Redis's lock a while
            with self._log.lock():
                state = archive.begin(start)
        self._is_founder = state is not None
        if state is None:
            try:
                state = archive.load()
            except Behind:  # another replica has just replaced that snapshot
                with self._log.lock():
                    state = archive.load()
        self._state = state
        super().__init__(on_drift, state.service.name)
        warm_up(state.service._model)
        self._catch_up()
        self._join()
        forking.watch(self)

    def _join(self) -> None:
        self._token, self._beat_at, self._rest_until = secrets.token_hex(8), 0.0, 0.0
        self._n_replicas, self._seen = 1, 0
        self._timer = Timer(min(TICK, self._seconds or TICK), self._tend)
        with contextlib.suppress(LogError):
            self._attend()

    # Requests

    def _take(self, data: bytes, entry: Entry) -> Any:
        if (outage := self._outage) is None or outage.may_retry:
            began = time.monotonic()
            try:
                if outage:
                    self._recover()
                return self._order(data, entry)
            except LogError as error:
                outage = self._fail(error, began)
        return outage.answer(entry)

    def _order(self, data: bytes, entry: Entry) -> Any:
        try:
            if (state := self._state).spoiled:
                raise Behind
            position, missed = self._log.append(data, state.position, state.stamp)
        except Behind:
            state = self._reload()
            position, missed = self._log.append(data, state.position, state.stamp)
        if position > state.position + 1:
            self._catch_up(position - 1, missed)
        if position != (state := self._state).position + 1:
            raise LogError("the log was trimmed past this call before it was answered")
        try:
            return self._own(state.apply, position, entry)
        finally:
            state.passing(data, entry)

    def _catch_up(self, until: int = sys.maxsize, entries: Sequence[bytes] = ()) -> None:
        try:
            if self._state.spoiled:
                raise Behind
            self._state.follow(until, entries)
        except Behind:
            self._reload(until)

    def _reload(self, until: int = sys.maxsize) -> Follower:
        state = self._archive.load()
        state.follow(until)
        self._state = state
        return state

    def _fail(self, error: LogError, began: float) -> Outage:
        seconds = time.monotonic() - began
        outage = self._outage = self._outage or Outage(self._state.service, self._n_replicas, error)
        outage.failed(error, seconds)
        return outage

    def _recover(self) -> None:
        """Hand the log some of the rows that were answered without it."""
        if outage := self._outage:
            for _ in range(min(len(outage.backlog), 200)):
                with contextlib.suppress(ValueError):  # the model has changed, and now refuses it
                    self._order(outage.backlog[0], decode(outage.backlog[0]))
                outage.n_bytes -= len(outage.backlog.popleft())
            if not outage.backlog:
                self._log.attend(self._token, time.time() + ATTENDANCE)  # can it be written?
                self._outage = None
                logger.warning("the log is back; %d predictions were not kept", outage.n_dropped)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Service]:
        with self._lock:
            if self._outage is None or self._outage.may_retry:
                began = time.monotonic()
                try:
                    self._catch_up()
                    self._recover()
                except LogError as error:
                    self._fail(error, began)
            yield self._state.service

    def explain(self, x: Any, label: Any = None, id: Any = None) -> Any:
        with self._reading():
            if self._outage:
                with contextlib.suppress(ValueError):  # the row may be from before the outage
                    return self._outage.stand_in.explain(x, label, id)
            return super().explain(x, label, id)

    @property
    def version(self) -> str:
        with self._reading() as service:
            return service.version

    def health(self) -> dict[str, Any]:
        with self._reading() as service:
            outage = self._outage
        health, warnings = service.health(), [outage.warning] if outage else self._log.warnings()
        log = {"available": outage is None, "n_replicas": self._n_replicas}
        health["warnings"] += warnings
        health["warning_kinds"] += ["log"] * len(warnings)
        return health | {"log": log}

    def reproduce(self, version: str, row: int = 0) -> Reproduced:
        with self._reading():
            state = self._state
        return history.reproduce(self._archive, state, version, row)

    # Changes other than requests

    @contextlib.contextmanager
    def hold(self) -> Iterator[Any]:
        with self._editing() as service, service.hold() as model:
            yield model

    @contextlib.contextmanager
    def _editing(self) -> Iterator[Service]:
        """Give the service to a `with` block, and log its changes. An error undoes them."""
        with self._upkeep, self._reading() as service:
            state, watch = self._state, edits.Watch(service)
            with state.changing():
                self._announcements.n_events = getattr(service._model, "n_events", 0)
                yield service
                if self._state is not state or state.service is not service:
                    raise LogError("another replica has replaced the model meanwhile")
                self._announcements.collect(service._model)
                state.hold(service, state.run, state.position)
                if (changes := watch.edits()) is None:
                    with self._log.lock():  # no thread of ours has it, as we have `_upkeep`
                        state.publish()
                elif any(changes.values()):  # others make them after any entries in between
                    state.spoiled = state.pass_own([time.time(), "edit", changes]) > 0
        self._announce()

    def _rewrite(self, change: Callable[[Service], Any]) -> Any:
        with self._upkeep, self._log.lock(), self._lock:
            self._catch_up()
            with (state := self._state).changing() as service:
                result = self._own(change, service)
                state.hold(service, state.run, state.position)
                state.publish()
        self._announce()
        return result

    def rollback(
        self, snapshot: FilePath | None = None, *, since: Any = None, until: Any = None
    ) -> None:
        if snapshot is None or since is not None or until is not None:
            if snapshot is not None or since is None:
                raise ValueError("rollback needs either a snapshot or since=")
            return self._drop_labels(since, until)
        shelf, trusted, path = self._log.shelf, self._archive.trusted, Path(snapshot)
        is_ours = path.parent == Folder(self._archive.home).path and not path.exists()
        saved = shelf.load(path.name, trusted) if is_ours else checkpoint.load(path, trusted)
        self._rewrite(lambda service: service._roll_back(saved, snapshot))

    def _drop_labels(self, since: Any, until: Any) -> None:
        with self._upkeep, self._log.lock():
            with self._lock:
                self._catch_up()
                span = history.read_span(since, until, self._state)
            state, spans = history.without_labels(self._archive, self._state.run, [span])
            with self._lock:
                self._catch_up()
                state.follow(self._state.position)
                budgets.carry_over(self._state.service, state.service)
                state.publish([list(each) for each in spans])
                self._state = state

    def forget(self, feature: Hashable, value: Any) -> int:
        with self._upkeep, self._log.lock():
            with self._lock:
                n_rows = self._put("forget", feature, value)
                service = self._state.service
            self._archive.erase(self._save(), lambda each: service._forget_in(each, feature, value))
        self._announce()
        return n_rows

    def _put(self, name: str, *arguments: Any) -> Any:
        data = encode([time.time(), name, *arguments])
        with self._lock:
            while self._outage:
                self._recover()
            return self._order(data, decode(data))

    # Saving

    def save(self, path: FilePath | None = None) -> None:
        if path is None or Path(path).resolve() == self._archive.home:
            with self._upkeep, self._log.lock():
                self._save()
        else:
            checkpoint.save(self, path)

    def _save(self) -> Snapshot:
        self._put("mark")
        return self._archive.save(self._state)

    def _save_changes(self) -> None:
        with self._lock:
            self._catch_up()
            if self._loop.wall_clock and self._loop.queue.n_waiting:
                self._put("advance", None)
        if (note := self._archive.note) is None or note.snapshot.position != self._state.position:
            self._save()
        self._archive.copy_home()

    @property
    def snapshots(self) -> list[Path]:
        folder, kept = Folder(self._archive.home).path, self._archive.retention.count
        return [folder / each.name for each in self._archive.snapshots if kept]

    def close(self) -> None:
        if self._timer:
            self._timer.stop()
        try:
            with self._upkeep, self._log.lock():
                with self._lock:
                    while self._outage:
                        self._recover()
                self._save_changes()
        finally:
            self._stop()
        self._announce()

    def _stop(self) -> None:
        if self._timer:
            self._timer.stop()
            with contextlib.suppress(LogError):
                self._log.attend(self._token, 0)
        self._timer = self._share = None
        self._log.disconnect()

    # In the background

    def _tend(self) -> None:
        with self._upkeep:
            began = time.monotonic()
            try:
                self._follow()
            except LogError as error:
                with self._lock:
                    self._fail(error, began)
            else:
                if began >= self._rest_until:
                    self._rest_until = began + min(self._seconds or 30, 30)  # after a failure
                    self._save_if_due()
                    self._rest_until = 0
        self._announce()

    def _attend(self) -> None:
        if self._outage or time.monotonic() >= self._beat_at:
            self._log.attend(self._token, time.time() + ATTENDANCE)
            self._beat_at = time.monotonic() + HEARTBEAT
        self._n_replicas = max(self._log.n_replicas(), 1)

    def _follow(self) -> None:
        self._attend()  # first, so that requests don't wait here for a log that doesn't reply
        if self._outage or self._state.position == self._seen:  # or else requests follow it
            try:
                with self._lock:
                    self._catch_up()
            except Behind:  # the log has lost everything, so it begins again from this state
                with self._log.lock(), self._lock:
                    self._state = self._archive.begin(lambda: self._state.service) or self._state
        while self._outage:
            with self._lock:
                self._recover()
            time.sleep(0.001)  # so that a request can have the lock
        self._seen = self._state.position

    def _save_if_due(self) -> None:
        if self._is_due() or self._is_home_behind():
            with self._log.lock(wait=False) as locked:
                if locked:
                    with self._lock:
                        self._catch_up()
                    if self._is_due():
                        self._state.marked = time.time()
                        self._save_changes()
                    self._archive.copy_home()

    def _is_due(self) -> bool:
        seconds = time.time() - self._state.marked
        most = SAVE_BYTES + self._loop.queue.store.pages.n_used * PAGE_BYTES // 16
        return self._state.n_bytes > most or seconds > (self._seconds or SAVE_EVERY)

    def _is_home_behind(self) -> bool:
        """On Redis each machine copies the snapshots that others have saved."""
        return not self._log.is_local and self._archive.is_home_behind(self._archive.note)

    @contextlib.contextmanager
    def _forking(self) -> Iterator[None]:
        with self._upkeep, self._lock:
            self._log.disconnect()  # a connection must not cross a fork
            parent = os.getpid()
            yield
            if os.getpid() != parent:  # the child is one more replica
                self._announcements, self._outage = Announcements(None), None
                if self._timer:
                    self._share = share(self._archive.home)
                    self._join()

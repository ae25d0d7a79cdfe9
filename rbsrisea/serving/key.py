"""One key of a `KeyedService`, and the journal that keeps its calls until it is saved."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

from rbsrisea.checkpoint.files import draft_of
from rbsrisea.serving.log.database import Database
from rbsrisea.serving.log.entries import decode
from rbsrisea.serving.logged import Logged
from rbsrisea.serving.service import FilePath, Service
from rbsrisea.serving.state import Entry, State

SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    key TEXT, position INTEGER, entry BLOB NOT NULL, PRIMARY KEY (key, position)
) WITHOUT ROWID;
"""


class Journal:
    """The calls that a folder's checkpoints lack, by the checkpoints' names."""

    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "log.sqlite", SCHEMA)

    def append(self, path: Path, position: int, entry: bytes) -> None:
        self._database.query("REPLACE INTO entries VALUES (?, ?, ?)", path.name, position, entry)

    def read(self, path: Path, after: int) -> list[tuple[int, bytes]]:
        query = "SELECT position, entry FROM entries WHERE key = ? AND position > ? ORDER BY 1"
        return self._query(query, path.name, after)

    def names(self) -> list[str]:
        return [name for (name,) in self._query("SELECT DISTINCT key FROM entries")]

    def drop(self, path: Path, last: float = float("inf")) -> None:
        self._query("DELETE FROM entries WHERE key = ? AND position <= ?", path.name, last)

    def scrub(self) -> None:
        if self._database.path.exists():
            self._database.scrub()

    def close(self) -> None:
        if self.names():
            self._database.disconnect()
        else:
            self._database.delete()

    def _query(self, *query: Any) -> list[Any]:
        """Only `append` makes the file."""
        return self._database.query(*query) if self._database.path.exists() else []


class Key(Logged):
    """A key's position is the count in its version, and so is saved with it."""

    def __init__(
        self, service: Service, path: Path, journal: Journal, logs: bool, on_drift: Any
    ) -> None:
        super().__init__(on_drift, service.name)
        self._path, self._journal, self._logs, self._lock = path, journal, logs, threading.RLock()
        self._is_new = not path.exists()  # it needs no file until it stores or learns a row
        self._n_saved = 0 if self._is_new else _count(service.parent_version)
        self._state = State(service, service._run, self._n_saved)
        for position, data in journal.read(path, self._n_saved):
            self._note(data, entry := decode(data))
            self._state.repeat(position, entry)

    @property
    def unsaved(self) -> bool:
        has_state = not self._is_new or self._loop.queue.cooldown.n_groups > 0
        return has_state and self._state.position != self._n_saved

    def _take(self, data: bytes, entry: Entry) -> Any:
        position = self._state.position + 1
        if self._logs:
            self._journal.append(self._path, position, data)
        self._note(data, entry)
        return self._own(self._state.apply, position, entry)

    def _note(self, data: bytes, entry: Entry) -> None:
        self._is_new &= entry[1] == "predict_many" or (entry[1] == "predict" and entry[3] is None)
        self._state.n_bytes += len(data) * self._logs

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Service]:
        with self._lock:
            yield self._state.service

    @contextlib.contextmanager
    def _saving(self) -> Iterator[Service]:
        with self._lock:
            state, service = self._state, self._state.service
            state.clock[0], self._is_new = time.time(), False
            self._announcements.n_events = getattr(service._model, "n_events", 0)
            try:
                yield service
            finally:
                self._announcements.collect(service._model)
                state.hold(service, service._run, max(state.position + 1, service.n_changes))
            self.save()
        self._announce()

    def _rewrite(self, change: Callable[[Service], Any]) -> Any:
        with self._saving() as service:
            return change(service)

    @contextlib.contextmanager
    def hold(self) -> Iterator[Any]:
        with self._saving() as service, service.hold() as model:
            yield model

    def forget(self, feature: Hashable, value: Any) -> int:
        n_rows = self._rewrite(lambda service: service.forget(feature, value))
        self._journal.scrub()
        return n_rows

    def rollback(self, *args: Any, **kwargs: Any) -> None:
        self._rewrite(lambda service: service.rollback(*args, **kwargs))

    def health(self) -> dict[str, Any]:
        return self._state.service.health()

    def save(self, path: FilePath | None = None) -> None:
        with self._lock:
            self._state.service.save(path)
            if path is None or Path(path).resolve() == self._path.resolve():
                self._n_saved, self._is_new, self._state.n_bytes = self._state.position, False, 0
                self._journal.drop(self._path, self._n_saved)

    def close(self) -> None:
        """Save the key. If it is new and has stored nothing, drop its calls instead."""
        with self._lock:
            if self.unsaved:
                self.save()
            else:
                self._journal.drop(self._path, self._state.position)
                self._state.n_bytes = 0


def delete(path: Path, journal: Journal) -> None:
    journal.drop(path)
    for each in (path, draft_of(path)):
        each.unlink(missing_ok=True)
    journal.scrub()


def _count(version: str | None) -> int:
    return int(version.rpartition("-")[2]) if version else 0

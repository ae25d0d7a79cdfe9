"""A log in an SQLite file beside the checkpoint, for the processes of one machine."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

lazy import filelock

from rbsrisea.checkpoint.locks import log_of
from rbsrisea.serving.log.base import BATCH, Behind, Shelf
from rbsrisea.serving.log.database import Database
from rbsrisea.serving.snapshots import Folder

SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (position INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS note (id INTEGER PRIMARY KEY, text BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS replicas (name TEXT PRIMARY KEY, until REAL NOT NULL);
"""
TRIMMED = 5_000  # entries that are dropped at a time, as writers wait meanwhile


class SQLiteLog:
    is_local = True

    def __init__(self, home: Path) -> None:
        self.database, self._folder = Database(log_of(home), SCHEMA), Folder(home)
        self.shelf: Shelf = self._folder

    def append(self, entry: bytes, after: int, stamp: bytes) -> tuple[int, list[bytes]]:
        return self.database.insert("INSERT INTO entries (entry) VALUES (?)", entry), []

    def read(self, after: int, stamp: bytes, most: int = BATCH) -> list[bytes]:
        # A crash that loses entries ends all replicas too, so the entries need no stamp.
        found = self.database.query(
            "SELECT position, CASE WHEN position > ?1 THEN entry END FROM entries "
            "WHERE position >= ?1 ORDER BY position LIMIT ?2",
            *(after, most + 1),
        )
        if not found or found[0][0] != after:
            raise Behind(f"the log no longer holds entry {after}")
        return [entry for _, entry in found[1:]]

    def trim(self, first: int) -> None:
        ((oldest,),) = self.database.query("SELECT min(position) FROM entries")
        for end in [*range(oldest + TRIMMED, first, TRIMMED), first]:
            self.database.query("DELETE FROM entries WHERE position < ?", end)
            time.sleep(0.001)

    def scrub(self) -> None:
        self.database.scrub()

    def size(self) -> int:
        return self.database.query(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )[0][0]

    def note(self, text: bytes) -> None:
        self.database.query("REPLACE INTO note VALUES (1, ?)", text)
        self.database.sync()  # or after a power cut the checkpoint would be unknown to the log

    def noted(self) -> bytes | None:
        return next((text for (text,) in self.database.query("SELECT text FROM note")), None)

    def attend(self, replica: str, until: float) -> None:
        self.database.query("REPLACE INTO replicas VALUES (?, ?)", replica, until)
        self.database.query("DELETE FROM replicas WHERE until < ?", time.time())
        self.database.sync()  # which bounds what a power cut can lose

    def n_replicas(self) -> int:
        query = "SELECT count(*) FROM replicas WHERE until >= ?"
        return self.database.query(query, time.time())[0][0]

    @contextlib.contextmanager
    def lock(self, wait: bool = True) -> Iterator[bool]:
        lock = filelock.FileLock(self._folder.make() / "lock")
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(blocking=wait)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def warnings(self) -> list[str]:
        return []

    def disconnect(self) -> None:
        self.database.disconnect()

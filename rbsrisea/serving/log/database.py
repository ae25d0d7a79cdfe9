"""An SQLite file that threads and processes share."""

import contextlib
import os
import sqlite3
import threading
import time
from pathlib import Path
from typing import Any

from rbsrisea.serving.log.base import LogError

TIMEOUT = 10  # seconds, for another process's write
# A commit writes whole pages, so small ones are quicker. It reaches the operating system at once,
# and the disk at SQLite's next checkpoint.
PRAGMAS = """
PRAGMA page_size = 1024; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY;
"""


class Database:
    """It connects at the first statement, and each statement is a transaction."""

    def __init__(self, path: Path, schema: str) -> None:
        self.path, self._schema = path, schema
        self._lock = threading.RLock()  # a signal's handler may close the service during a call
        self._cursor: Any = None

    def query(self, statement: str, *parameters: Any) -> list[Any]:
        with self._lock:
            try:
                return (self._cursor or self._connect()).execute(statement, parameters).fetchall()
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error

    def insert(self, statement: str, *parameters: Any) -> int:
        with self._lock:
            try:
                return (self._cursor or self._connect()).execute(statement, parameters).lastrowid
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error

    def sync(self) -> None:
        """Put all that has been committed on the disk."""
        self.query("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> None:
        """Deleted rows stay in free pages until a vacuum, and in the WAL until it is emptied."""
        self.query("VACUUM")
        deadline = time.monotonic() + TIMEOUT
        while self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:  # it won't wait for another
            if time.monotonic() > deadline:
                raise self._failure("another program keeps reading it")
            time.sleep(0.01)

    def disconnect(self) -> None:
        with self._lock:
            if self._cursor:
                self._cursor.connection.close()
                self._cursor = None

    def delete(self) -> None:
        self.disconnect()
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _connect(self) -> Any:
        # SQLite gives its other files this one's mode. An existing one must not be opened here,
        # since closing it would drop this process's locks on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(
            self.path, timeout=TIMEOUT, isolation_level=None, check_same_thread=False
        )
        try:
            self._cursor = connection.executescript(PRAGMAS + self._schema)
        except sqlite3.Error:
            connection.close()
            raise
        return self._cursor

    def _failure(self, reason: Any) -> LogError:
        return LogError(f"the log {self.path} can't be used: {reason}")

    def __del__(self) -> None:
        self.disconnect()

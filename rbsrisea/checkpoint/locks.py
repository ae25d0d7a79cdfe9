"""One process at a time may write a checkpoint, or a folder of them.

The operating system holds the lock, so it ends with its process, however that ends. Replicas that
share a log take turns at their checkpoint, and keep other writers out while the log is open.
"""

import contextlib
import hashlib
import os
import sqlite3
import threading
import weakref
from pathlib import Path
from typing import Any

lazy import filelock

from rbsrisea.checkpoint.envelope import CheckpointError

PREFIX = ".rbsrisea-"
FOLDER_LOCK = ".rbsrisea.lock"
TIMEOUT = 0.2  # seconds, to wait for an owner that is about to release it


class Claim:
    """Keeps other processes out for as long as anything in this one refers to it."""

    def __init__(self, file: Path, what: Path) -> None:
        lock = filelock.FileLock(file, timeout=TIMEOUT, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise _taken(what) from None
        weakref.finalize(self, _release, lock, os.getpid())
        self._turns: weakref.WeakValueDictionary[Path, Any] = weakref.WeakValueDictionary()

    def turn(self, target: Path) -> Any:
        """The lock by which this process's threads take turns to write a file."""
        with _claiming:
            return self._turns.setdefault(target, threading.Lock())


class Share:
    """While anything refers to it, this process is one of the replicas that write a file."""


_shares: weakref.WeakValueDictionary[tuple[int, Path], Share] = weakref.WeakValueDictionary()
_claims: weakref.WeakValueDictionary[tuple[int, Path], Claim] = weakref.WeakValueDictionary()
_claiming = threading.Lock()


def claim(path: Path) -> Claim | None:
    """Claim a file: by its folder's lock, if the folder has an owner."""
    target = path.resolve()
    if (os.getpid(), target) not in _shares:
        refuse_if_served(path)
    if (shared := target.parent / FOLDER_LOCK).exists():
        return _claim(shared, path)
    return _claim(beside(target, ".lock"), path)


def share(path: Path) -> Share:
    return _shares.setdefault((os.getpid(), path.resolve()), Share())


def log_of(path: Path) -> Path:
    return Path(f"{path.resolve()}.sqlite")


def refuse_if_served(path: Path) -> None:
    """SQLite grants its exclusive lock only if nobody else has the log open."""
    if os.path.exists(log := log_of(path)):
        with contextlib.closing(sqlite3.connect(log, timeout=TIMEOUT)) as connection:
            try:
                connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise _taken(path) from None


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to this one, with a name that is never too long."""
    target = path.resolve()
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.parent / f"{PREFIX}{digest}{suffix}"


def claim_folder(folder: Path) -> Claim | None:
    return _claim(folder.resolve() / FOLDER_LOCK, folder)


def _claim(file: Path, what: Path) -> Claim | None:
    if not os.access(file.parent, os.W_OK):  # then nothing can be saved there either
        return None
    key = os.getpid(), file  # a forked child is another writer
    with _claiming:
        return _claims.get(key) or _claims.setdefault(key, Claim(file, what))


def _release(lock: Any, owner: int) -> None:
    if owner == os.getpid():
        with contextlib.suppress(OSError):  # filelock refuses a file that has lost its name
            os.unlink(lock.lock_file)
        lock.release()


def _taken(what: Path) -> CheckpointError:
    return CheckpointError(
        f"another process is writing {what}, and one of the two would lose its rows. Stop "
        "that process, or use another path. To only read, use checkpoint.load"
    )

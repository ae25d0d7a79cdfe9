"""A service's files, where it has no log, and the timer that saves it."""

import logging
import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from rbsrisea import checkpoint
from rbsrisea.checkpoint import CheckpointError
from rbsrisea.checkpoint.files import replacing
from rbsrisea.checkpoint.locks import Claim, claim
from rbsrisea.serving import snapshots
from rbsrisea.serving.snapshots import Folder, Retention

log = logging.getLogger("rbsrisea.checkpoint")


class Copy:
    """A service as it stood at one version. A checkpoint holds it as the service itself."""

    def __init__(self, service: Any) -> None:
        self._state = service.__getstate__()
        self.version: str = self._state["version"]

    def __getstate__(self) -> dict[str, Any]:
        return self._state


def overwritten(path: Path) -> CheckpointError:
    return CheckpointError(
        f"{path} has been written since this service last read or saved it, and saving "
        "over it would lose those rows. Save to another path, or open it again"
    )


def forked(path: Path) -> CheckpointError:
    return CheckpointError(
        f"{path} was opened before this process was forked, and only one process may write it. "
        "Open it after the fork. Processes can share a Service that has a log"
    )


class Forked:
    """Stands in for the lock of a service that a child process may not use."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        raise forked(self._path)

    def __exit__(self, *error: object) -> None: ...


class _Held(NamedTuple):
    claim: Claim | None
    stamp: tuple[int, ...] | None  # of the file, as this service last read or wrote it
    n_changes: int  # that the file holds


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


class Files:
    """Holds the file that a service was opened from, its `home`, and the last that it saved to."""

    def __init__(self, home: Path | None = None, retention: Retention | None = None) -> None:
        self.home, self._retention = home and home.resolve(), retention
        self._lock = threading.Lock()
        self._held = {self.home: _Held(claim(home), _stamp(home), 0)} if home else {}

    def holds(self, n_changes: int) -> bool:
        """Whether the home file is up to date."""
        held = self._held.get(self.home)
        return held is not None and held.stamp is not None and held.n_changes == n_changes

    def write(self, path: Path, service: Any) -> None:
        target = path.resolve()
        with self._lock:
            claimed, held = claim(path), self._held.get(target)
            if held and _stamp(target) not in (held.stamp, None):
                raise overwritten(path)
            n_changes, copy = service.n_changes, Copy(service)
            checkpoint.save(copy, path)
            self._held = {each: self._held[each] for each in self._held if each == self.home}
            self._held[target] = _Held(claimed, _stamp(target), n_changes)
            log.info("saved version %s to %s", copy.version, path)
            if self._retention and self._retention.count and target == self.home:
                _add_snapshot(target, copy.version, self._retention)

    @property
    def snapshots(self) -> list[Path]:
        if self.home is None:
            return []
        folder = Folder(self.home)
        return [folder.path / each.name for each in snapshots.among(folder.names())]

    def revise(self, change: Callable[[Any], bool], trusted: bool) -> None:
        """Change each snapshot, while none is added or removed."""
        with self._lock:
            if self.home:
                Folder(self.home).tidy()
            for path in self.snapshots:
                if change(earlier := checkpoint.load(path, trusted)):
                    checkpoint.save(earlier, path)

    def release(self) -> None:
        with self._lock:
            self._held = {path: held._replace(claim=None) for path, held in self._held.items()}

    @property
    def claimed_home(self) -> Path | None:
        return self.home if self.home and self._held[self.home].claim else None


def _add_snapshot(home: Path, version: str, retention: Retention) -> None:
    folder = Folder(home)
    with replacing(folder.fresh(snapshots.new_name(version))) as file:
        file.writelines(snapshots.chunks(home))
    found = snapshots.among(folder.names())
    for each in set(found) - set(retention.kept(found)):
        folder.delete(each.name)


class Timer:
    """Calls a method every so many seconds, until it is stopped or the method's object is gone."""

    def __init__(
        self, seconds: float, method: Callable[[], object], path: Path | None = None
    ) -> None:
        """With a `path`, it is this process's only timer that saves there."""
        self._key, self._stopped = (os.getpid(), path and path.resolve()), threading.Event()
        if path and _timers.setdefault(self._key, self) is not self:
            raise CheckpointError(f"another service saves to {path} on a timer: close it first")
        arguments = self._stopped, min(seconds, threading.TIMEOUT_MAX), weakref.WeakMethod(method)
        self._thread = threading.Thread(target=_repeat, args=arguments, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread is not threading.current_thread():
            self._thread.join()
        _timers.pop(self._key, None)


_timers: weakref.WeakValueDictionary[Any, Timer] = weakref.WeakValueDictionary()


def _repeat(stopped: threading.Event, seconds: float, reference: Callable[[], Any]) -> None:
    while not stopped.wait(seconds) and (method := reference()):
        try:
            method()
        except Exception:
            log.exception("a timed save failed, and will be tried again")
        del method

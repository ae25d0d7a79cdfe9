"""What a log offers, wherever it is kept."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol

BATCH = 1_000  # entries that are read at a time
ATTENDANCE = 60  # seconds of silence after which a replica no longer counts


class LogError(OSError):
    """The log can't be reached or written. The call may not be stored, so send it again."""


class Behind(LogError):
    """The log no longer holds the last entry that a reader has applied."""


class Shelf(Protocol):
    """Checkpoints by name. Only the holder of the log's lock changes them."""

    def names(self) -> list[str]: ...

    def save(self, name: str, service: Any) -> None: ...

    def load(self, name: str, trusted: bool) -> Any:
        """Raise `FileNotFoundError` if there is none of this name."""

    def chunks(self, name: str) -> Iterator[bytes]: ...

    def checksum(self, name: str) -> bytes: ...

    def delete(self, name: str) -> None: ...


class Log(Protocol):
    """Entries at the positions 1, 2 and so on. Any thread may call it.

    A reader names its place by the position of the last entry that it has applied, and by the
    first bytes of that entry, its `stamp`. If the log has been trimmed past that entry, or has
    lost it in a crash, the reader is `Behind`, and must load a snapshot.
    """

    shelf: Shelf
    is_local: bool  # whether it lies beside the checkpoint, so that all replicas see one file

    def append(self, entry: bytes, after: int, stamp: bytes) -> tuple[int, list[bytes]]:
        """Give the entry's position, and any entries after `after` that came with the reply.

        With `after` 0 the writer has no place yet.
        """

    def read(self, after: int, stamp: bytes, most: int = BATCH) -> list[bytes]: ...

    def trim(self, first: int) -> None:
        """Drop the entries before this position."""

    def scrub(self) -> None:
        """Remove the bytes of dropped entries from every file that may still hold them."""

    def size(self) -> int:
        """About how many bytes the entries take."""

    def note(self, text: bytes) -> None:
        """Keep one small value beside the entries."""

    def noted(self) -> bytes | None: ...

    def attend(self, replica: str, until: float) -> None:
        """Count this replica as alive until the given time."""

    def n_replicas(self) -> int: ...

    def lock(self, wait: bool = True) -> AbstractContextManager[bool]:
        """Keep other replicas from saving. It gives False if it is taken and you don't `wait`."""

    def warnings(self) -> list[str]: ...

    def disconnect(self) -> None:
        """The next call connects again."""

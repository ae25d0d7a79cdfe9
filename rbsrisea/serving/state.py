"""A service at a position of its log. The same entries bring every replica to the same state."""

import contextlib
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from rbsrisea.checkpoint import CheckpointError
from rbsrisea.serving import budgets, edits
from rbsrisea.serving.log import Behind, Log, LogError
from rbsrisea.serving.log.base import BATCH
from rbsrisea.serving.log.entries import STAMP, decode, encode
from rbsrisea.serving.service import Service

Entry = list[Any]  # the machine's time, a name, and that call's arguments


def _replay(service: Service, X: Any, y: Any, times: Any, ids: Any, w: Any) -> None:
    service.replay(X, y, label_time=times, id=ids, w=w)


def _answered(service: Service, n_alerts: int, name: str, *arguments: Any) -> None:
    """Apply a prediction from while the log was unavailable. Its alerts are already raised."""
    budgets.spend(service, n_alerts - budgets.count(service, CALLS[name](service, *arguments)))


# The names are part of the log's format. "restore" is the one other entry: see `publish`.
CALLS: dict[str, Callable[..., Any]] = {
    "predict": Service.predict,
    "predict_many": Service.predict_many,
    "label": Service.label,
    "learn": Service.learn,
    "learn_many": Service.learn_many,
    "replay": _replay,
    "advance": Service.advance,
    "forget": Service.forget,
    "edit": edits.apply,
    "answered": _answered,
    "mark": lambda service: None,  # it comes before each snapshot
}


def mark() -> Entry:
    return [time.time(), "mark"]


class State:
    """The service's version is the position, and its clock is the time of the entry."""

    def __init__(self, service: Service, run: str, position: int) -> None:
        self.clock = [time.time()]
        self.n_bytes = 0  # of the entries since the last save
        self.spoiled = False  # whether the service holds a change that the log doesn't
        self.hold(service, run, position)

    def hold(self, service: Service, run: str, position: int) -> None:
        self.service, self.run, self.position, clock = service, run, position, self.clock
        service._run, service.n_changes = run, position
        service._loop.wall_time = lambda: clock[0]
        service._announce = lambda: None  # type: ignore[method-assign]

    def apply(self, position: int, entry: Entry) -> Any:
        """An entry that is refused is refused by every replica alike."""
        service, (self.clock[0], name, *arguments) = self.service, entry
        call = CALLS[name]
        with service._lock:
            service.n_changes, self.spoiled = position - 1, True  # until the call has ended
            try:
                result = call(service, *arguments)
                self.spoiled = False
                return result
            except Exception as error:
                self.spoiled = isinstance(error, MemoryError)
                raise
            finally:
                self.position = service.n_changes = position

    def repeat(self, position: int, entry: Entry) -> None:
        """Apply another replica's entry. Its caller has already had the result or the error."""
        if entry[1] not in CALLS:
            raise CheckpointError(f"the log holds a call {entry[1]!r}: upgrade rbsrisea")
        try:
            self.apply(position, entry)
        except Exception:
            if self.spoiled:
                raise


class Follower(State):
    """A state that reads its log."""

    # Gives what to apply in the place of an entry, where history is being changed.
    revise: Callable[[int, Entry], Entry] | None = None

    def __init__(self, log: Log, service: Service, run: str, position: int, trusted: bool) -> None:
        super().__init__(service, run, position)
        self.log, self.trusted, self.stamp, self.marked = log, trusted, b"", time.time()

    @classmethod
    def load(cls, log: Log, name: str, trusted: bool) -> Follower:
        try:
            service = log.shelf.load(name, trusted)
        except FileNotFoundError as error:
            raise Behind(f"the snapshot {name} is gone") from error
        service._set_counts(service._saved_counts)
        run, position = service.parent_version.split("-")
        return cls(log, service, run, int(position), trusted)

    def follow(self, until: int = sys.maxsize, entries: Sequence[bytes] = ()) -> None:
        """Apply `entries`, which are the next ones, and then the log's up to `until` or its end."""
        more = True
        while True:
            for data in entries:
                self._repeat(data)
            if not more or self.position >= until:
                return
            entries = self.log.read(self.position, self.stamp, min(BATCH, until - self.position))
            more = len(entries) == BATCH

    def passing(self, data: bytes, entry: Entry) -> None:
        self.stamp = data[:STAMP]
        self.n_bytes += len(data)
        if entry[1] == "mark":
            self.n_bytes, self.marked = 0, entry[0]

    def _repeat(self, data: bytes) -> None:
        entry = decode(data)
        entry = self.revise(self.position + 1, entry) if self.revise else entry
        if entry[1] == "restore":
            other = Follower.load(self.log, entry[2], self.trusted)
            other.revise = self.revise
            other.follow(self.position)
            self.hold(other.service, other.run, self.position + 1)
        else:
            self.repeat(self.position + 1, entry)
        self.passing(data, entry)

    def publish(self, spans: Any = None) -> None:
        """Make this state that of every replica. The caller holds the log's lock.

        The state is saved as a snapshot, and a "restore" entry names it. A replica that reads
        it loads the state, and applies again the few entries that came between the two.
        """
        service = self.service
        self.follow()
        if self.service is not service:
            raise LogError("another replica has replaced the model meanwhile, so try again")
        name = f"{self.position}-{secrets.token_hex(4)}.state"
        self.log.shelf.save(name, service)
        self.pass_own([time.time(), "restore", name, spans])

    def pass_own(self, entry: Entry) -> int:
        """Append an entry whose change has been made. Return how many came in between."""
        before, data = self.position, encode(entry)
        position, missed = self.log.append(data, before, self.stamp)
        self.follow(position - 1, missed)
        self.position = self.service.n_changes = position
        self.passing(data, entry)
        return position - 1 - before

    @contextlib.contextmanager
    def changing(self) -> Any:
        """If a direct change doesn't reach the log, undo it by loading the state again."""
        self.clock[0] = time.time()
        try:
            yield self.service
        except BaseException:
            self.spoiled = True
            raise
        finally:
            self.hold(self.service, self.run, self.position)

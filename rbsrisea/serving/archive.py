"""A log's snapshots, and the checkpoint that is a copy of the latest.

Whatever writes here needs the log's lock.
"""

import logging
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rbsrisea.checkpoint.files import replacing
from rbsrisea.checkpoint.locks import claim, share
from rbsrisea.serving import snapshots
from rbsrisea.serving.log import Behind, Log, LogError
from rbsrisea.serving.log.entries import decode, encode
from rbsrisea.serving.saving import Copy, overwritten
from rbsrisea.serving.service import Service
from rbsrisea.serving.snapshots import Retention, Snapshot
from rbsrisea.serving.state import Entry, Follower, mark

logger = logging.getLogger("rbsrisea.checkpoint")
MAX_LOG_BYTES = 2**31  # beyond this, the log doesn't reach back to the oldest snapshots


class Note(NamedTuple):
    """What the log knows of its snapshots."""

    first: str  # the name of the snapshot that this run began with
    latest: str
    checksum: bytes  # of the latest snapshot
    earlier: bytes  # the checksum of a checkpoint that is not yet up to date

    @property
    def snapshot(self) -> Snapshot:
        return snapshots.among([self.latest])[0]


class Archive:
    def __init__(self, log: Log, home: Path, retention: Retention, trusted: bool) -> None:
        self.log, self.home, self.retention, self.trusted = log, home, retention, trusted

    @property
    def note(self) -> Note | None:
        return Note(*decode(text)) if (text := self.log.noted()) else None

    @property
    def snapshots(self) -> list[Snapshot]:
        return snapshots.among(self.log.shelf.names())

    def in_reach(self, run: str) -> list[Snapshot]:
        """The snapshots from which the log can be replayed."""
        found = [each for each in self.snapshots if each.run == run and self._holds(each.position)]
        return sorted(found, key=lambda each: each.position)

    def load(self, name: str | None = None) -> Follower:
        if name is None and (note := self.note):
            name = note.latest
        if name is None:
            raise Behind("the log is empty")
        return Follower.load(self.log, name, self.trusted)

    @property
    def is_sound(self) -> bool:
        """Whether the log can be replayed from its latest snapshot."""
        note = self.note
        return bool(note and note.snapshot in self.in_reach(note.snapshot.run))

    def begin(self, start: Callable[[], Service]) -> Follower | None:
        """Make sure that the log has a state to continue from. Return that state if it is new."""
        note, there = self.note, snapshots.checksum(self.home)
        if self.log.is_local:
            claim(self.home)
        if note is None:
            return self._found(start(), 0)
        after = note.snapshot.position * self._holds(note.snapshot.position)
        if self.log.is_local and not (there and there in (note.checksum, note.earlier)):
            # The file was deleted or replaced. A replacement gets the calls that no save has had.
            return self._found(start(), after if there else 0)
        if note.latest in self.log.shelf.names():
            return None if after else self._found(self.load().service, 0)
        if there not in (note.checksum, note.earlier) or not there:
            raise LogError(f"the log has lost its snapshot {note.latest}: save a running replica")
        return self._found(start(), after)

    def _found(self, service: Service, after: int) -> Follower:
        position = after or self.log.append(encode(mark()), 0, b"")[0]
        state = Follower(self.log, service, secrets.token_hex(4), position, self.trusted)
        if self.note:  # other replicas may be running
            state.revise = _calls_only
            state.publish()
            state.revise = None
        self.save(state, is_first=True)
        return state

    def save(self, state: Follower, is_first: bool = False) -> Snapshot:
        """Requests may go on meanwhile."""
        copy, before = Copy(state.service), self.note
        with state.service._lock:
            if state.spoiled:
                raise LogError("a call was interrupted during the save")
        name, there = snapshots.new_name(copy.version), snapshots.checksum(self.home)
        self.log.shelf.save(name, copy)
        note = Note(name, name, self.log.shelf.checksum(name), there)
        if before and not is_first:
            is_ours = there in (before.checksum, before.earlier)
            note = note._replace(first=before.first, earlier=there if is_ours else b"")
        self.log.note(encode(list(note)))
        logger.info("saved version %s to %s", copy.version, self.home)
        try:
            self.copy_home()
        finally:  # a replica that is a little behind should need no snapshot
            self._prune(note.snapshot, (before or note).snapshot.position)
        return note.snapshot

    def is_home_behind(self, note: Note | None) -> bool:
        """Whether the checkpoint isn't the latest snapshot. One that a run began from may stay."""
        there = snapshots.checksum(self.home)
        if note is None or there == note.checksum or not os.access(self.home.parent, os.W_OK):
            return False
        return not there or note.latest != note.first

    def copy_home(self) -> None:
        if (note := self.note) and self.is_home_behind(note):
            if self.log.is_local and snapshots.checksum(self.home) not in (b"", note.earlier):
                raise overwritten(self.home)
            _shared = share(self.home)
            with replacing(self.home) as file:
                file.writelines(self.log.shelf.chunks(note.latest))
            self.log.note(encode(list(note._replace(earlier=b""))))

    def _prune(self, latest: Snapshot, needed: int) -> None:
        kept, found = self.retention.kept, self.snapshots
        for each in set(found) - {latest, *kept(found), *kept(self.in_reach(latest.run))}:
            self.log.shelf.delete(each.name)
        for each in self.in_reach(latest.run):
            self._trim(min(each.position, needed))
            if self.log.size() <= MAX_LOG_BYTES:
                break

    def _trim(self, first: int) -> None:
        self.log.trim(first)
        for name in self.log.shelf.names():
            if name.endswith(".state") and int(name.partition("-")[0]) < first:
                self.log.shelf.delete(name)

    def erase(self, latest: Snapshot, forget: Callable[[Service], bool]) -> None:
        """Drop all entries before the latest snapshot, and change the earlier snapshots."""
        self._trim(latest.position)
        for name in (each.name for each in self.snapshots if each != latest):
            if forget(earlier := self.log.shelf.load(name, self.trusted)):
                self.log.shelf.save(name, earlier)
        self.log.scrub()

    def _holds(self, position: int) -> bool:
        try:
            self.log.read(position, b"", 0)
        except Behind:
            return False
        return True


def _calls_only(position: int, entry: Entry) -> Entry:
    return mark() if entry[1] in ("restore", "edit") else entry

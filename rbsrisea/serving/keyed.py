"""One model for each key, the busiest in memory and the rest on disk."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from rbsrisea import checkpoint
from rbsrisea._base.events import Event
from rbsrisea._base.params import require, require_int
from rbsrisea._loop.ids import read_id
from rbsrisea._loop.receipt import Receipt
from rbsrisea.checkpoint.locks import claim_folder
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.ensemble.reasons import Explanation
from rbsrisea.serving.key import Journal, Key, delete
from rbsrisea.serving.prediction import Prediction, check_served
from rbsrisea.serving.saving import Timer, forked
from rbsrisea.serving.service import Service
from rbsrisea.serving.settings import read_span

logger = logging.getLogger("rbsrisea.checkpoint")
SAVE_BYTES = 2**22  # of a key's calls in the log, after which it is saved


@dataclasses.dataclass
class _Slot:
    key: Hashable
    service: Key | None = None
    n_users: int = 0  # a slot that is in use stays in memory
    disk: Any = dataclasses.field(default_factory=threading.Lock)  # held to load or save

    @property
    def unsaved(self) -> bool:
        return self.service is not None and self.service.unsaved


class KeyedService:
    """A `Service` for each key, such as a customer or a sensor. Any thread may call it.

    A key is a string, an integer, a UUID or a tuple of them.

    Parameters
    ----------
    folder
        Where the checkpoints are. Opening it again continues them. No other process can write
        there until `close`, or the end of the `with` block.
    model
        Each new key starts from a copy of this, trained or not; `RBSRISEA()` by default.
    max_in_memory
        The most keys in memory. To make room, the one that has been unused for longest is saved.
        If that save fails, the call that needed the room fails before it changes anything.
    max_waiting
        The most rows that wait for a label, for each key.
    on_drift
        Called with the key and each `Event` that its model announces.
    trusted
        Whether the folder's checkpoints may hold pickles, which a classifier of your own needs.
    save_every
        The time between saves of the keys that have changed, as "1m" or in seconds.
    log
        "sqlite" writes each call to `log.sqlite` in the folder, so that a killed process loses
        nothing. None turns that off.
    settings
        `time`, `default_label`, `default_after`, `cooldown` and so on, as for `Service`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sensors = KeyedService(folder, RBSRISEA(seed=1), max_in_memory=1)
    ...     sensors.learn("boiler", {"heat": 90}, "ok")
    ...     sensors.learn("fridge", {"heat": 90}, "fault")
    ...     sensors.predict("boiler", {"heat": 90}).label
    'ok'
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        model: Any = None,
        *,
        max_in_memory: int = 100,
        max_waiting: int = 10_000,
        on_drift: Callable[[Any, Event], object] | None = None,
        trusted: bool = False,
        save_every: Any = None,
        log: str | None = "sqlite",
        **settings: Any,
    ) -> None:
        require_int("max_in_memory", max_in_memory, 1)
        if log not in ("sqlite", None):
            raise ValueError('log must be "sqlite" or None, as a folder of keys has one writer')
        seconds = None if save_every is None else read_span("save_every", save_every)[0]
        require("on_drift", on_drift, on_drift is None or callable(on_drift), "a function or None")
        model = RBSRISEA() if model is None else model
        check_served(model)
        self._template = checkpoint.dumps(model)
        # Refuse now what couldn't be read back or set later, and warm the kernels up.
        Service(checkpoint.loads(self._template, trusted), max_waiting=max_waiting, **settings)
        self.folder = Path(folder).absolute()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._claim, self._pid = claim_folder(self.folder), os.getpid()
        self._settings, self._journal, self._logs = settings, Journal(self.folder), log is not None
        self.max_in_memory = max_in_memory
        self.max_waiting = max_waiting
        self.on_drift = on_drift
        self.trusted = trusted
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()  # the longest unused is first
        self._lock = threading.Lock()  # guards the slots, and is never held for the disk
        self._recover()
        self._timer = Timer(seconds, self.save, self.folder) if seconds else None

    def predict(
        self, key: Hashable, x: Mapping[Any, Any], id: Hashable = None, w: float = 1.0
    ) -> Prediction:
        """`Service.predict`, with this key's model."""
        with self.use(key) as service:
            return service.predict(x, id, w)

    def label(self, key: Hashable, id: Hashable, y: Any) -> Receipt:
        """`Service.label`, for a row of this key."""
        with self.use(key) as service:
            return service.label(id, y)

    def learn(self, key: Hashable, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """`Service.learn`, with this key's model."""
        with self.use(key) as service:
            service.learn(x, y, w)

    def explain(
        self, key: Hashable, x: Mapping[Any, Any], label: Any = None, id: Any = None
    ) -> Explanation:
        """`Service.explain`, with this key's model."""
        with self.use(key) as service:
            return service.explain(x, label, id)

    def health(self, key: Hashable) -> dict[str, Any]:
        """`Service.health`, for this key."""
        with self.use(key) as service:
            return service.health()

    @contextlib.contextmanager
    def use(self, key: Hashable) -> Iterator[Service]:
        """Get a key's `Service` for a `with` block. Don't use it after the block."""
        slot = self._take(key)
        try:
            self._make_room(self.max_in_memory)  # first, so that a failure changes nothing
            with slot.disk:
                service = slot.service = slot.service or self._load(self.path(key), key)
                if service._state.n_bytes > SAVE_BYTES:
                    service.close()
            yield service
        finally:
            self._release(slot)

    @property
    def in_memory(self) -> list[Hashable]:
        """The keys whose models are in memory, with the least recently used first."""
        return [key for key, _ in self._loaded()]

    def _loaded(self) -> list[tuple[Hashable, Service]]:
        with self._lock:
            return [(key, slot.service) for key, slot in self._slots.items() if slot.service]

    def path(self, key: Hashable) -> Path:
        """A key's checkpoint. Its name is a hash, so that any key is safe on any file system."""
        text = json.dumps(read_id("key", key), default=lambda part: {"uuid": part.hex})
        return self.folder / f"{hashlib.sha256(text.encode()).hexdigest()}.ckpt"

    def save(self) -> None:
        """Save each model in memory that has changed. If one fails, the others are saved first."""
        self._refuse_if_forked()
        with self._lock:
            slots = list(self._slots.values())
        failures = []
        for slot in slots:
            try:
                self._save(slot)
            except Exception as error:
                failures.append((slot.key, error))
        if failures:
            failures[0][1].add_note(f"these keys weren't saved: {[key for key, _ in failures]}")
            raise failures[0][1]

    def close(self) -> None:
        """Save, and let other processes have the folder. A later call takes it again."""
        if self._claim and self._pid != os.getpid():
            return
        if self._timer:
            self._timer.stop()
            self._timer = None
        self.save()
        self._make_room(0)
        with self._lock:
            if self._claim and not self._slots:
                self._journal.close()
                self._claim = None

    def forget(self, key: Hashable) -> None:
        """Delete a key's model and rows, from memory and from disk."""
        slot = self._take(key)
        try:
            with slot.disk:
                self._claim, self._pid = claim_folder(self.folder), os.getpid()
                slot.service = None
                delete(self.path(key), self._journal)
        finally:
            self._release(slot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _take(self, key: Hashable) -> _Slot:
        read_id("key", key)
        self._refuse_if_forked()
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot(key))
            self._slots.move_to_end(key)
            slot.n_users += 1
        return slot

    def _release(self, slot: _Slot, evict: bool = False) -> None:
        with self._lock:
            slot.n_users -= 1
            if not slot.n_users and (slot.service is None or (evict and not slot.unsaved)):
                if slot.service:
                    slot.service._files.release()
                del self._slots[slot.key]

    def _make_room(self, most: int) -> None:
        while len(self._slots) > most:
            with self._lock:
                idle = next((slot for slot in self._slots.values() if not slot.n_users), None)
                if idle is None:
                    return
                idle.n_users += 1
            try:
                with idle.disk:
                    if idle.service:
                        idle.service.close()
            except Exception:
                with self._lock:  # so that one key that can't be saved doesn't stop every call
                    self._slots.move_to_end(idle.key)
                raise
            finally:
                self._release(idle, evict=True)

    def _load(self, path: Path, key: Hashable) -> Key:
        self._claim, self._pid = claim_folder(self.folder), os.getpid()
        service = Service.open(
            path,
            None if path.exists() else checkpoint.loads(self._template, self.trusted),
            log=None,
            keep=0,
            max_waiting=self.max_waiting,
            trusted=self.trusted,
            name=None if key is None else read_id("key", key),
            **self._settings,
        )
        on_drift = self.on_drift and functools.partial(self.on_drift, key)
        return Key(service, path, self._journal, self._logs, on_drift)

    def _recover(self) -> None:
        """Save the calls that a killed process has left in the log."""
        for name in self._journal.names():
            try:
                self._load(self.folder / name, None).close()
            except ValueError, OSError:  # its calls stay, and using its key raises this again
                logger.exception("%s can't be brought up to date", self.folder / name)

    def _refuse_if_forked(self) -> None:
        if self._claim and self._pid != os.getpid():
            raise forked(self.folder)

    def _save(self, slot: _Slot) -> None:
        with slot.disk:
            if slot.service and slot.unsaved:
                slot.service.save()

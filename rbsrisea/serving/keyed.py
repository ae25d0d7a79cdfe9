"""One model for each key, the busiest in memory and the rest on disk."""

import contextlib
import dataclasses
import functools
import hashlib
import json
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
from rbsrisea.serving.prediction import Prediction, check_served
from rbsrisea.serving.saving import Timer
from rbsrisea.serving.service import Service
from rbsrisea.serving.settings import read_span


@dataclasses.dataclass
class _Slot:
    key: Hashable
    service: Service | None = None
    n_saved: int = 0  # how many of the service's changes are on disk
    is_new: bool = False  # whether the key has no file, and needs none while it is only looked at
    n_users: int = 0  # a slot that is in use stays in memory
    disk: Any = dataclasses.field(default_factory=threading.Lock)  # held to load or save

    @property
    def unsaved(self) -> bool:
        if (service := self.service) is None:
            return False
        return service.n_changes != (service._n_looks if self.is_new else self.n_saved)


class KeyedService:
    """A `Service` for each customer or sensor. Any thread may call it.

    Parameters
    ----------
    folder
        Where the checkpoints are. Opening it again goes on from them. No other process can write
        there until `close`, or the end of the `with` block.
    model
        Each new key starts from a copy of this, trained or not; `RBSRISEA()` by default.
    max_in_memory
        The most keys in memory. The one that was unused for longest is saved to make room.
    max_waiting
        The most rows that wait for a label, for each key.
    on_drift
        Called with the key and each `Event` that its model announces.
    trusted
        Whether the folder's checkpoints may hold pickles, as a user's own `model` needs.
    save_every
        Save the keys that have changed so often, as "1m" or in seconds.
    settings
        `time`, `default_label`, `default_after` and `max_waiting_bytes`, as for `Service`.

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
        **settings: Any,
    ) -> None:
        require_int("max_in_memory", max_in_memory, 1)
        seconds = None if save_every is None else read_span("save_every", save_every)[0]
        require("on_drift", on_drift, on_drift is None or callable(on_drift), "a function or None")
        model = RBSRISEA() if model is None else model
        check_served(model)
        self._template = checkpoint.dumps(model)
        # Refuse now what couldn't be read back or set later, and warm the kernels up.
        Service(checkpoint.loads(self._template, trusted), max_waiting=max_waiting, **settings)
        self.folder = Path(folder).absolute()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._claim = claim_folder(self.folder)
        self._settings = settings
        self.max_in_memory = max_in_memory
        self.max_waiting = max_waiting
        self.on_drift = on_drift
        self.trusted = trusted
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()  # the longest unused is first
        self._lock = threading.Lock()  # guards the slots, and is never held for the disk
        self._timer = Timer(self.folder, seconds, self.save) if seconds else None

    def predict(
        self, key: Hashable, x: Mapping[Any, Any], id: Hashable = None, w: float = 1.0
    ) -> Prediction:
        with self.use(key) as service:
            return service.predict(x, id, w)

    def label(self, key: Hashable, id: Hashable, y: Any) -> Receipt:
        with self.use(key) as service:
            return service.label(id, y)

    def learn(self, key: Hashable, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        with self.use(key) as service:
            service.learn(x, y, w)

    def explain(self, key: Hashable, x: Mapping[Any, Any], label: Any = None) -> Explanation:
        with self.use(key) as service:
            return service.explain(x, label)

    def health(self, key: Hashable) -> dict[str, Any]:
        with self.use(key) as service:
            return service.health()

    @contextlib.contextmanager
    def use(self, key: Hashable) -> Iterator[Service]:
        """Borrow a key's `Service`. Don't keep it after the block, when it may go to disk."""
        slot = self._take(key)
        try:
            self._make_room(self.max_in_memory)  # first, so a full disk fails an untouched call
            with slot.disk:
                service = slot.service = slot.service or self._load(slot)
            yield service
        finally:
            self._release(slot)

    @property
    def in_memory(self) -> list[Hashable]:
        """The keys whose models are in memory, from the longest unused on."""
        with self._lock:
            return [key for key, slot in self._slots.items() if slot.service]

    def path(self, key: Hashable) -> Path:
        """A key's checkpoint. Its name is a hash, so that any key is safe on any file system."""
        text = json.dumps(read_id("key", key), default=lambda part: {"uuid": part.hex})
        return self.folder / f"{hashlib.sha256(text.encode()).hexdigest()}.ckpt"

    def save(self) -> None:
        """Save each model in memory that has changed. If one fails, the others are saved first."""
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
        if self._timer:
            self._timer.stop()
            self._timer = None
        self.save()
        self._make_room(0)
        self._claim = None

    def forget(self, key: Hashable) -> None:
        """Delete a key's model and rows, from memory and from disk."""
        slot = self._take(key)
        try:
            with slot.disk:
                self._claim = claim_folder(self.folder)
                self.path(key).unlink(missing_ok=True)
                slot.service, slot.n_saved = None, 0
        finally:
            self._release(slot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _take(self, key: Hashable) -> _Slot:
        read_id("key", key)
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
                    slot.service._files.release()  # `close` would save a key only looked at
                del self._slots[slot.key]

    def _make_room(self, most: int) -> None:
        while len(self._slots) > most:
            with self._lock:
                idle = next((slot for slot in self._slots.values() if not slot.n_users), None)
                if idle is None:
                    return
                idle.n_users += 1
            try:
                self._save(idle)
            except Exception:
                with self._lock:  # so that one key that can't be saved doesn't stop every call
                    self._slots.move_to_end(idle.key)
                raise
            finally:
                self._release(idle, evict=True)

    def _load(self, slot: _Slot) -> Service:
        self._claim = claim_folder(self.folder)
        key, path = slot.key, self.path(slot.key)
        slot.is_new = not path.exists()
        service = Service.open(
            path,
            checkpoint.loads(self._template, self.trusted) if slot.is_new else None,
            max_waiting=self.max_waiting,
            on_drift=self.on_drift and functools.partial(self.on_drift, key),
            trusted=self.trusted,
            **self._settings,
        )
        service.name = read_id("key", key)
        return service

    def _save(self, slot: _Slot) -> None:
        with slot.disk:
            if slot.service and slot.unsaved:
                n_changes = slot.service.n_changes
                slot.service.save(self.path(slot.key))
                slot.n_saved, slot.is_new = n_changes, False

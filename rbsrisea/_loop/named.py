"""Find a stored row by its id, from Python."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from rbsrisea._base.saved import Saved
from rbsrisea._loop import index, store
from rbsrisea._loop import queue as queueing
from rbsrisea._loop.ids import short_id
from rbsrisea._native.entry import entry
from rbsrisea._native.objects import address

NO_WAIT, NO_ID, NEW_ID = -1, 0, 1  # in the place of a slot
discard, disown, _name = map(entry, (queueing.discard, queueing.disown, queueing.name))
_find, _remove = entry(index.find), entry(index.remove)


class Named(Saved):
    queue: queueing.Queue

    def __getstate__(self) -> dict[str, Any]:
        ids = self.queue.index.sweep()[: self.queue.store.n_slots]
        return super().__getstate__() | {"ids": ids}

    def __setstate__(self, state: dict[str, Any]) -> None:
        queue, ids = state["queue"], state["ids"][: len(state["queue"].store.slots)]
        named = np.flatnonzero([id is not None for id in ids])
        queue.index = index.Index.of(ids, named, len(queue.store.slots))
        super().__setstate__({name: value for name, value in state.items() if name != "ids"})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Requests wait while a service is copied, and ids can't change, so they are shared."""
        twin, state = memo.setdefault(id(self), object.__new__(type(self))), self.__getstate__()
        memo[id(state["ids"])] = state["ids"]
        memo.setdefault(id(memo), []).append(state)  # so that its id isn't used again
        twin.__setstate__(copy.deepcopy(state, memo))
        return twin

    def slot_of(self, id: Hashable) -> int:
        """The slot of the row with this id, or 0."""
        return self._slot_of_short(short_id(id))

    def _slot_of_short(self, id: Hashable) -> int:
        return _find(self.queue.index, address(id))

    def holds(self, id: Hashable) -> bool:
        """Whether a row with this id waits, or can still be corrected."""
        return self.slot_of(id) > 0

    def release(self, id: Hashable) -> None:
        """Take a row's id away. It stays for as long as a label may still come without one."""
        slot = self.slot_of(id)
        own = self.queue.store.slots[slot]
        own["named"] = False
        _remove(self.queue.index, slot)
        if own["state"] == store.LEARNED and not own["scheduled"]:
            discard(self.queue, slot)

    def _name(self, slot: int, id: Hashable) -> None:
        _name(self.queue, slot, address(id))

    def _name_replayed(self, first: int, slots: np.ndarray, ids: Sequence[Hashable]) -> None:
        used = np.flatnonzero(slots > NEW_ID)
        found = self.queue.store.slots[slots[used]]
        kept = (found["serial"] == first + used) & (found["state"] != store.FREE)
        for at in used[kept].tolist():
            self._name(int(slots[at]), ids[at])

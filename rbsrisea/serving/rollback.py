"""Put an earlier state of a model under the rows that wait now."""

import copy
from typing import Any

from rbsrisea._loop.loop import Loop


def roll_back(model: Any, loop: Loop, earlier: Any, earlier_loop: Loop) -> None:
    """Waiting rows refer to columns, label codes and serials. Those only grow, so they stay."""
    then, now = earlier._schema, model._schema
    codes = list(earlier._labels.codes.items())
    if (
        type(earlier) is not type(model)
        or earlier_loop.n_seen > loop.n_seen
        or not now.grew_from(then)
        or codes != list(model._labels.codes.items())[: len(codes)]
    ):
        raise ValueError("that checkpoint is no earlier state of this service's model")
    restored = copy.deepcopy(earlier, {id(then): now, id(earlier._labels): model._labels})
    model.__dict__ = vars(restored) | {"_lock": model._lock}
    loop.adopt(model)
    loop.reconcile(earlier_loop.queue.store.slots)

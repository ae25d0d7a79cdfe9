"""Go back to an earlier state of a model, and keep the rows that are waiting now."""

import copy
from typing import Any

from rbsrisea._loop.loop import Loop
from rbsrisea.ensemble import RBSRISEA


def roll_back(model: Any, loop: Loop, earlier: Any, earlier_loop: Loop) -> None:
    """Waiting rows refer to columns, label codes and serials. Those only grow, so they stay."""
    if loop.model is not model:
        raise ValueError(f"{loop.learner.title} can't be rolled back; open the snapshot instead")
    then, now = earlier._schema, model._schema
    codes = list(earlier._labels.codes.items())
    if (
        type(earlier) is not type(model)
        or earlier_loop.n_seen > loop.n_seen
        or not now.grew_from(then)
        or codes != list(model._labels.codes.items())[: len(codes)]
    ):
        raise ValueError("that checkpoint is no earlier state of this service's model")
    before: Any = model._ensemble.state if isinstance(model, RBSRISEA) else None
    restored = copy.deepcopy(earlier, {id(then): now, id(earlier._labels): model._labels})
    model.__dict__ = vars(restored) | {"_lock": model._lock}
    if isinstance(model, RBSRISEA):
        state, alerts = model._ensemble.state, before.alerts
        state.n_seen = before.n_seen
        if state.alerts.span == alerts.span:  # alerts that were raised stay spent
            state.alerts.update(periods=alerts.periods, spent=alerts.spent)
    loop._attach()
    loop.forget_labels_since(earlier_loop.queue.store.slots.table())

"""A model's condition, as data that JSON can hold."""

import gc
import sys
import types
from typing import Any

import numpy as np

from rbsrisea._loop.loop import Loop
from rbsrisea._loop.pages import PAGE_BYTES
from rbsrisea._loop.slots import EARLY
from rbsrisea.serving.announcing import concept_name, details
from rbsrisea.serving.faults import describe_inputs, find_warnings

_SHARED = (type, types.ModuleType, types.FunctionType)  # they lead to the whole interpreter


def describe(model: Any, loop: Loop) -> dict[str, Any]:
    """A value is None if the model has no such thing: the baselines have no concepts."""
    positive, queue = positive_class(model, loop), loop.queue
    concept, shares = getattr(model, "concept", None), getattr(model, "class_shares", None)
    answers = dict(zip(loop.labels.names, queue.n_chosen.tolist(), strict=False))
    n_answered, events = sum(answers.values()), getattr(model, "events", None)
    last = details(model, events[-1]) if events else None
    warnings, code = find_warnings(loop, positive), loop.labels.codes.get(positive)
    return {
        "warnings": [text for _, text in warnings],
        "warning_kinds": [kind for kind, _ in warnings],
        "inputs": _plain_keys(describe_inputs(loop)),
        "model": type(model).__name__,
        "n_seen": loop.n_seen,
        "n_learned": loop.n_learned,
        "concept": concept,
        "concept_name": concept_name(model, concept),
        "n_events": getattr(model, "n_events", None),
        "last_event": last and last | {"features": [*map(plain, last["features"])]},
        "active_pool": len(model.active_pool) if hasattr(model, "active_pool") else None,
        "global_pool": len(model.global_pool) if hasattr(model, "global_pool") else None,
        "n_members": getattr(model, "n_members", None),
        "class_shares": shares and _plain_keys(shares),
        "positive": plain(positive),
        "threshold": plain(getattr(model, "threshold", None)),
        "answers": _plain_keys(answers),
        "alert_rate": answers[positive] / n_answered
        if n_answered and positive in answers
        else None,
        "n_quiet": queue.cooldown.n_quiet,
        "label_delay": plain(getattr(model, "label_delay", None)),
        "observed_delay": queue.delays.median if queue.delays.median >= 0 else None,
        "n_waiting": queue.n_waiting,
        "n_unreported": None if code is None else loop.learner.n_unreported(code),
        "n_held": queue.n_held,
        "n_defaulted": queue.n_defaulted,
        "n_corrected": queue.n_corrected,
        "n_expired": queue.n_expired,
        "kept_share": queue.kept_share,
        "n_withdrawn": queue.n_withdrawn,
        "n_early_labels": int(queue.store.slots.lengths[EARLY]),
        "n_stray_times": queue.clock.n_strays,
        "unknown_features": _plain_keys(loop.unknown),
        "mistyped_features": _plain_keys(getattr(model, "mistyped", {})),
        "memory_bytes": memory_bytes(model),
        "waiting_bytes": queue.store.pages.n_used * PAGE_BYTES,
    }


def _plain_keys(counts: dict[Any, Any]) -> dict[Any, Any]:
    return {plain(key): value for key, value in counts.items()}


def memory_bytes(model: Any) -> int:
    """The size of all that a model refers to. River's own figure counts arrays twice."""
    sizes: dict[int, int] = {}
    pending = [model]
    while pending:
        each = pending.pop()
        if id(each) not in sizes and not isinstance(each, _SHARED):
            sizes[id(each)] = sys.getsizeof(each)
            pending += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    return sum(sizes.values())


def positive_class(model: Any, loop: Loop) -> Any:
    """The class that is named, or the rarer of two."""
    if getattr(model, "positive", None) is None and len(loop.labels) != 2:
        return None
    found = getattr(model, "positive_class", None)
    if found is not None:
        return found
    return loop.labels.names[
        np.bincount(loop.queue.outcomes.latest()[0]["truth"], None, 2).argmin()
    ]


def plain(value: Any) -> Any:
    """A label as JSON or a file can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or type(value) in (bool, int, float, str) else str(value)

"""What the page for the person on call shows, as plain data. All of it is in the saved state."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from rbsrisea._loop import slots
from rbsrisea._loop.example import NO_CLASS
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.pages import BLOCK
from rbsrisea.ensemble import RBSRISEA, reasons
from rbsrisea.ensemble.wording import stored_values
from rbsrisea.serving import scores
from rbsrisea.serving.announcing import details
from rbsrisea.serving.health import positive_class
from rbsrisea.serving.service import Service

N_ALERTS = 15
N_EVENTS = 15
N_PERIODS = 24
N_RARE = 30  # rows of the rare class that a period needs


class Alert(NamedTuple):
    row: int
    time: float | None  # in seconds
    probability: float
    label: Any  # None until it is known
    reasons: list[str]


def read_status(service: Service) -> dict[str, Any]:
    health = service.health()
    reading = contextlib.nullcontext(service) if service._is_bare else service._reading()  # type: ignore[attr-defined]
    with reading as own, own._lock:
        model, loop = own._model, own._loop
        positive = loop.labels.codes.get(positive_class(model, loop))
        (rows, proba), n_seen = loop.queue.outcomes.latest(), loop.n_seen
        events = getattr(model, "events", [])[-N_EVENTS:]
        found = {
            "name": service.name,
            "version": own.version,
            "health": health,
            "events": [details(model, event) for event in reversed(events)],
            "alerts": [] if positive is None else _latest_alerts(model, loop, positive),
        }
    return found | {"periods": _periods(rows, proba, n_seen, positive)}


def _periods(
    rows: np.ndarray, proba: np.ndarray, n_seen: int, positive: int | None
) -> dict[int, dict[str, float | None]]:
    """The scores of equal runs of the latest labelled rows, by each one's middle row."""
    if not len(rows):
        return {}
    ages, counts = np.uint32(n_seen % 2**32) - rows["serial"], np.bincount(rows["truth"])
    n_periods = min(max(int(counts[counts > 0].min()) // N_RARE, 1), N_PERIODS)
    found = {}
    for own in np.array_split(np.argsort(ages), n_periods)[::-1]:
        measured = scores.score_rows(rows[own], proba[own], positive)["scores"]
        found[n_seen - int(ages[own[len(own) // 2]])] = measured
    return found


def _latest_alerts(model: Any, loop: Loop, positive: int) -> list[Alert]:
    """The alerts among the rows that are still stored, the newest first."""
    latest: list[tuple[int, int]] = []
    for at, shelf in enumerate(loop.queue.store.slots.shelves):
        own = shelf.slots
        is_alert = (own["chosen"] == positive) & (own["size"] > 0) & (own["state"] != slots.FREE)
        places = np.flatnonzero(is_alert)
        places = places[np.argsort(own["serial"][places])[-N_ALERTS:]]
        latest += zip(own["serial"][places].tolist(), (at * BLOCK + places).tolist(), strict=True)
    return [_alert(model, loop, slot, positive) for _, slot in sorted(latest)[::-1][:N_ALERTS]]


def _alert(model: Any, loop: Loop, slot: int, positive: int) -> Alert:
    own, example, names, top = loop._slot(slot), loop.example, loop.labels.names, []
    is_labelled = own["state"] in (slots.HELD, slots.LEARNED) and own["label"] != NO_CLASS
    loop.fetch_slot(slot)
    time = example.time if loop.unit else None
    serial, probability = example.serial, float(example.proba[positive])
    if isinstance(model, RBSRISEA) and example.n_classes > 1:
        x = stored_values(loop.schema, example)
        top = reasons.explain(model._ensemble, x, names[positive], was_served=True).top()
    return Alert(serial, time, probability, names[own["label"]] if is_labelled else None, top)

"""Upgrade a `Service` that was saved in an earlier format."""

from typing import Any

import numpy as np

from rbsrisea._loop.loop import Loop
from rbsrisea._loop.queue import FEATURE
from rbsrisea._loop.times import guess_unit, read_default
from rbsrisea.ensemble.model import RBSRISEA
from rbsrisea.serving.service import Service
from rbsrisea.serving.settings import MAX_WAITING, MAX_WAITING_BYTES

# A bound that was only the default of its time is today's default now.
RAISED = {("max_waiting", 100_000): MAX_WAITING, ("max_waiting_bytes", 2**27): MAX_WAITING_BYTES}


def from_format_2(service: Service, old: Any) -> None:
    """Where a duration or a budget was in use, it took any clock to count seconds."""
    loop, settings = Loop(old.model, old.loop), old.settings
    for name in ("max_waiting", "max_waiting_bytes"):
        settings[name] = RAISED.get((name, settings[name]), settings[name])
    silence = read_default(settings["default_label"], settings["default_after"])
    if loop.queue.source == FEATURE and (silence.is_duration or loop.learner.has_budget):
        latest = loop.queue.clock.latest
        loop.schema.set_clock(
            loop.schema.clock, guess_unit(latest) or 1.0 if latest > -np.inf else None
        )
    service.__setstate__(vars(old) | {"loop": loop})
    service._configure(service._settings)


def from_format_1(service: Service, old: Any) -> None:
    """Its waiting rows were kept as they came, and are now served again, in order."""
    model, waiting, delays = old._model, old._waiting, old._delays
    max_waiting = RAISED.get(("max_waiting", waiting.max_waiting), waiting.max_waiting)
    Service.__init__(service, model, name=old.name, max_waiting=max_waiting)
    loop, is_compiled = service._loop, isinstance(model, RBSRISEA)
    state: Any = model._ensemble.state if is_compiled else None
    if is_compiled and model.label_delay in (None, delays._reported):  # so the user didn't set it
        state.follows_delay = 1
    _fill_outcomes(loop, old._recent)
    surplus = state.alerts.surplus if is_compiled else 0
    for id, (_, _, names, _, *values) in waiting._rows.items():
        x = dict(zip(names, values, strict=False))
        loop.schema.read(x, learn=True)  # a row of unknown names was not refused then
        loop.serve(x, id)
        if is_compiled:
            state.heard_at = state.n_seen
    if is_compiled:
        state.alerts.surplus = surplus
        _fill_alerts(state.alerts, old._alerts)
    if len(noted := np.sort(delays._delays[: delays._count])):
        loop.queue.delays.median = int(noted[(len(noted) - 1) // 2])
    loop.queue.n_expired, service._n_unmatched = waiting.n_expired, old._n_unmatched
    loop.queue.has_warned = waiting.n_expired > 0


def _fill_outcomes(loop: Loop, old: Any) -> None:
    """The rows behind the recent scores: a truth, a choice and probabilities, in its own codes."""
    length, codes = len(old._table), loop.labels.encode(list(old._codes))
    table = old._table[np.arange(max(old._count - length, 0), old._count) % length]
    truth, chosen = codes[table[:, :2].astype(int)].T
    proba = np.zeros((len(table), len(loop.labels)))
    proba[:, codes] = table[:, 2:]
    loop.queue.outcomes.make_room(max(len(loop.labels), 2))
    loop.queue.outcomes.extend(loop.n_seen, truth, chosen, proba)


def _fill_alerts(alerts: Any, old: Any) -> None:
    """A rate followed the served scores, once the service had seen enough of them."""
    if old._cut is not None and old.rate == alerts.rate:
        scores = np.roll(old._scores[: old._count], -old._count)
        alerts.aim(alerts.positive, alerts.rate, 0, alerts.span, scores)
        alerts.update(cut=min(max(old._cut, 1e-9), 1 - 1e-9), surplus=old._surplus)

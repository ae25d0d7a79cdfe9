"""A service's condition as Prometheus metrics. It needs the `prometheus` extra."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from rbsrisea.serving.faults import KINDS
from rbsrisea.serving.keyed import KeyedService
from rbsrisea.serving.service import Service

COUNTERS = {
    "n_seen": ("rows", "Rows that were predicted or learned"),
    "n_defaulted": ("defaulted_rows", "Rows that took the default label"),
    "n_corrected": ("corrections", "Labels that replaced another"),
    "n_expired": ("expired_rows", "Rows that a full store dropped, or gave the default early"),
    "n_quiet": ("quiet_alerts", "Alerts that the cooldown has kept quiet"),
    "n_unmatched": ("unmatched_labels", "Labels that found no row, or repeated its label"),
    "n_stray_times": ("stray_times", "Rows whose time was far from that of the others"),
    "n_events": ("events", "Announcements of new and recurring concepts"),
}
GAUGES = {
    "n_learned": ("learned_rows", "Rows whose labels the model has had"),
    "n_waiting": ("waiting_rows", "Rows that wait for a label"),
    "n_unreported": ("unreported_positives", "An estimate of the positive labels still to come"),
    "kept_share": ("kept_share", "The share of new rows that the store keeps for their labels"),
    "waiting_bytes": ("waiting_bytes", "The size of the rows kept for a label or a correction"),
    "memory_bytes": ("model_bytes", "The size of the model"),
    "observed_delay": ("label_delay_rows", "The median rows between a prediction and its label"),
    "alert_rate": ("alert_rate", "The share of all answers that were the positive class"),
    "concept": ("concept", "The running concept"),
    "n_scored": ("scored_rows", "Labelled rows that the scores cover"),
    "labelled_share": ("labelled_share", "The share of that period's rows that have a label"),
}
BY_NAME = {
    "answers": (CounterMetricFamily, "answers", "label", "Answers that were served"),
    "unknown_features": (CounterMetricFamily, "unknown", "feature", "Rows with a new feature"),
    "mistyped_features": (CounterMetricFamily, "mistyped", "feature", "Values of the wrong kind"),
    "scores": (GaugeMetricFamily, "score", "metric", "Scores of the latest labelled rows"),
    "n_warnings": (GaugeMetricFamily, "warnings", "kind", "Warnings that stand now"),
    "missing": (GaugeMetricFamily, "input_missing", "feature", "The share of rows that lack it"),
    "shift": (GaugeMetricFamily, "input_shift", "feature", "How far it is from its own past"),
}
BUCKETS = (5e-6, 1e-5, 2.5e-5, 1e-4, 2.5e-4, 1e-3, 5e-3, 0.025, 0.1, 1.0)
LATENCY = "rbsrisea_call_seconds"
MAX_SERIES = 100  # of one metric, since requests choose the features' names


class Collector:
    """Reports a service's `health` at each scrape, and times its calls from now on.

    Each metric has the label `service`, the service's `name`. Values of None are left out. A
    `KeyedService` is named by its folder, and reports its latest keys in memory as `folder/key`.

    Examples
    --------
    >>> from prometheus_client import CollectorRegistry
    >>> service, registry = Service(name="shop"), CollectorRegistry()
    >>> registry.register(Collector(service))
    >>> answer = service.predict({"amount": 12}, id=1)
    >>> registry.get_sample_value("rbsrisea_waiting_rows", {"service": "shop"})
    1.0
    """

    def __init__(self, *services: Service | KeyedService) -> None:
        self._services = {_name(service): service for service in services}
        if len(self._services) < len(services):
            raise ValueError("give each service a name of its own")
        self._latency = Histogram(
            LATENCY,
            "How long calls took, with any wait for the lock",
            ["service", "call"],
            registry=None,
            buckets=BUCKETS,
        )
        for name, service in self._services.items():
            for call in ("predict", "label", "learn", "explain", "save"):
                histogram = self._latency.labels(name, call)
                setattr(service, call, functools.partial(_timed, histogram, getattr(service, call)))

    def collect(self) -> Iterator[Metric]:
        services = dict(self._each_service())
        healths = {name: _by_name(service.health()) for name, service in services.items()}
        for kind, table in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
            for key, (metric, meaning) in table.items():
                values = [([name], health[key]) for name, health in healths.items()]
                yield _family(kind, metric, meaning, [], values)
        for key, (family, metric, label, meaning) in BY_NAME.items():
            values = [
                ([name, f"{each!s:.100}"], value)
                for name, health in healths.items()
                for each, value in list(health[key].items())[:MAX_SERIES]
            ]
            yield _family(family, metric, meaning, [label], values)
        values = [
            ([name, service.version.partition("-")[0], healths[name]["concept_name"] or ""], 1)
            for name, service in services.items()
        ]
        meaning = "The run that answers' versions name, and the concept's name"
        yield _family(GaugeMetricFamily, "info", meaning, ["run", "concept_name"], values)
        values = [
            ([name], each["log"]["available"]) for name, each in healths.items() if each["log"]
        ]
        yield _family(GaugeMetricFamily, "log_available", "Whether labels are taken", [], values)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # then all workers' times are in that folder
            yield from (
                each for each in MultiProcessCollector(None).collect() if each.name == LATENCY
            )
        else:
            yield from self._latency.collect()

    def _each_service(self) -> Iterator[tuple[str, Service]]:
        for name, service in self._services.items():
            if isinstance(service, KeyedService):
                for key, each in service._loaded()[-MAX_SERIES:]:
                    yield f"{name}/{key!s:.100}", each
            else:
                yield name, service


def _by_name(health: dict[str, Any]) -> dict[str, Any]:
    """Add the warnings and inputs as tables. The worst features come first, and so are reported."""
    tables = {"n_warnings": {kind: health["warning_kinds"].count(kind) for kind in KINDS}}
    for key in ("missing", "shift"):
        figures = ((name, each[key]) for name, each in health["inputs"].items())
        tables[key] = dict(sorted(figures, key=lambda pair: -abs(pair[1] or 0)))
    return health | tables


def _name(service: Service | KeyedService) -> str:
    return service.folder.name if isinstance(service, KeyedService) else str(service.name or "")


def _timed(histogram: Histogram, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    began = time.perf_counter()
    try:
        return call(*args, **kwargs)
    finally:
        histogram.observe(time.perf_counter() - began)


def _family(kind: Any, name: str, meaning: str, labels: list[str], values: list[Any]) -> Metric:
    family = kind(f"rbsrisea_{name}", meaning, labels=["service", *labels])
    for names, value in {tuple(names): value for names, value in values}.items():
        if value is not None:
            family.add_metric(
                [each.encode(errors="replace").decode() for each in names], float(value)
            )
    return family

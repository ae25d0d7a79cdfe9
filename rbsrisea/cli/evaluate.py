"""`rbsrisea evaluate`"""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rbsrisea.cli import models, options
from rbsrisea.cli.groups import Settings
from rbsrisea.cli.summary import (
    course,
    print_events,
    print_facts,
    print_notices,
    print_result,
    understood,
    warn_of_labels,
)
from rbsrisea.cli.terminal import out, print_json, progress_bar
from rbsrisea.evaluate import prequential
from rbsrisea.evaluate.arrival import Arrival
from rbsrisea.evaluate.prepare import reseed, warm_up
lazy from rbsrisea import report


def evaluate(
    stream: Annotated[str, typer.Argument(help=options.STREAM_HELP)],
    reading: Settings,
    kinds: Settings,
    arrival: Settings,
    alerts: Settings,
    scoring: Settings,
    positive: options.Positive = None,
    model: Annotated[str, typer.Option(help=models.HELP)] = "RBSRISEA",
    threshold: options.Threshold = None,
    window: options.Window = None,
    limit: options.Limit = None,
    seed: options.Seed = 1,
    plot: options.Plot = None,
    smooth: options.Smooth = 1,
    as_json: options.Json = False,
) -> None:
    """Predict each row of a stream before learning it, and print the scores and concepts."""
    options.check_plot(plot)
    (source,) = options.open_streams([stream], reading, seed)
    label = None if positive is None else options.find_label(positive, source)
    protocol = options.find_arrival(arrival | alerts | scoring, [source])
    timing = Arrival.of(source, **protocol)
    options.check_budget(threshold, timing.time)
    learner = _learner(model, seed, threshold, label)
    learner = models.with_kinds({model: learner}, options.find_kinds(kinds, [source]))[model]
    learner = models.with_value({model: learner}, protocol.get("value"))[model]
    warm_up(learner)
    with progress_bar(source.name) as update, _blaming(models.short_name(model)):
        result = prequential(
            learner,
            source,
            positive=label,
            window=window,
            limit=limit,
            progress=lambda rows: update(rows, _share_done(rows, source, limit)),
            seed=seed,
            **protocol,
        )
    result.model_name = models.short_name(model)
    warn_of_labels(result.classes)
    print_notices(result.notices)
    if plot:
        report.save_figure(report.plot_run(result, smooth=smooth), plot)
    if as_json:
        taken = getattr(result.model, "feature_kinds", None)
        more = {"recalls": list(result.recalls.values()), "feature_kinds": taken}
        print_json(_file_facts(source) | result.to_dict() | more)
        return
    print_facts(understood(result, source, [*timing.columns, *filter(None, [protocol["against"]])]))
    print_result(result)
    if facts := course(result):
        out.print()
        print_facts(facts)
    print_events(result.events, result.dated)


def _learner(text: str, seed: int, threshold: str | None, positive: Any) -> Any:
    changes = {} if threshold is None else {"threshold": options.parse_threshold(threshold)}
    model = models.build_model(text, **changes)
    if positive is not None and "positive" in inspect.signature(type(model)).parameters:
        model = model.clone({"positive": positive})
    return reseed(model, seed)


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Most of River's models meet text or a gap with an error from deep inside."""
    try:
        yield
    except (TypeError, LookupError, ArithmeticError) as error:
        raise ValueError(
            f"{name} failed on this stream: {type(error).__name__}: {error}"
        ) from error


def _share_done(rows: int, source: Any, limit: int | None) -> float | None:
    totals = [total for total in (limit, getattr(source, "n_samples", None)) if total]
    shares = [rows / total for total in totals] + [getattr(source, "progress", None)]
    return max((share for share in shares if share is not None), default=None)


def _file_facts(source: Any) -> dict[str, Any]:
    if not hasattr(source, "summary"):
        return {}
    return {"target": source.target, "file": vars(source.summary)}

"""`rbsrisea learn`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from rbsrisea import checkpoint
from rbsrisea._base.learner import ChunkLearner
from rbsrisea.checkpoint.locks import claim
from rbsrisea.cli import models, options
from rbsrisea.cli.groups import Settings
from rbsrisea.cli.order import LabelOrder
from rbsrisea.cli.saved import Features, Trusted, open_checkpoint
from rbsrisea.cli.summary import columns_taken, listed, print_events, print_facts, warn_of_labels
from rbsrisea.cli.teaching import Teacher
from rbsrisea.cli.terminal import print_json, progress_bar
from rbsrisea.evaluate.events import shows_dates, with_names
from rbsrisea.evaluate.prepare import reseed
from rbsrisea.serving.health import plain
lazy from rbsrisea import streams

BATCH_ROWS = 10_000


def learn(
    file: options.File,
    path: Annotated[
        Path, typer.Option("--checkpoint", "-c", help="The checkpoint to continue, or to start.")
    ],
    reading: Settings,
    kinds: Settings,
    clock: Settings,
    alerts: Settings,
    model: Annotated[
        str | None, typer.Option(help="For a new checkpoint. Default: RBSRISEA. See 'evaluate'.")
    ] = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    seed: Annotated[int, typer.Option(min=0, help="For a new checkpoint.")] = 1,
    save_every: Annotated[
        int | None, typer.Option(min=1, help="Also save after every so many rows.")
    ] = None,
    allow_sorted: Annotated[
        bool, typer.Option("--allow-sorted", help="Learn a file whose classes come one by one.")
    ] = False,
    trusted: Trusted = False,
    as_json: options.Json = False,
) -> None:
    """Train a model on a file's labelled rows, and continue its checkpoint if that exists.

    With --time, each label is given at its time, and the checkpoint holds a service.
    """
    if str(path) == "-":
        raise ValueError("--checkpoint must be a file")
    options.check_output(path)
    _claimed = claim(path)  # until this returns, so that no other writer comes in between
    continued = path.exists()
    saved, learner = open_checkpoint(path, trusted) if continued else _start(model, seed)
    for option in [*kinds, *["model"] * (model is not None)] if continued else ():
        _check_unchanged(learner, path, option, kinds.get(option, []))
    features, before = Features(learner), learner.n_learned
    n_told = getattr(learner, "n_events", 0)
    source = streams.read(file, types=features.types, **reading)
    if str(source.target).casefold() in map(str.casefold, features.names):
        raise ValueError(
            f"{source.target!r} is a feature of the model; name the labels by --target"
        )
    if kinds and not continued:
        saved = learner = models.with_kinds({"": learner}, options.find_kinds(kinds, [source]))[""]
    settings = options.find_arrival(clock | alerts, [source])
    models.set_value(learner, settings.pop("value", None))
    teacher = Teacher(saved, learner, settings)
    options.check_budget(threshold, teacher.time)
    n_read, order = 0, LabelOrder(source.name, allow_sorted)
    if source.repeatable:
        order.check_ahead(source)
    with progress_bar(source.name) as update:
        for X, y in source.batches(min(save_every or BATCH_ROWS, BATCH_ROWS)):
            if not n_read:
                features.check(X, source.name)
                teacher.check(X, features)
                _configure(learner, threshold, positive, [*learner.classes, *y])
            order.add(y)
            teacher.teach(features.respell(X), y)
            n_read += len(y)
            if save_every and n_read % save_every < len(y) and not order.is_sorted:
                checkpoint.save(teacher.saved, path)
            update(n_read, source.progress)
    order.check()
    features.report(source)
    if not (source.summary.classes or teacher.has_default):
        raise ValueError(f"no row of {source.name} has a label in {source.target!r}")
    if positive is not None and learner.positive not in learner.classes:
        raise ValueError(f"--positive {positive} is not among the labels {listed(learner.classes)}")
    checkpoint.save(teacher.saved, path)
    warn_of_labels(learner.classes)
    facts = {"checkpoint": path, "continued": continued, "n_new": learner.n_learned - before}
    _report(teacher, source, facts, getattr(learner, "n_events", 0) - n_told, as_json)


def _check_unchanged(model: Any, path: Path, option: str, columns: list[str]) -> None:
    """The same columns may be named again, but the model can't become another."""
    own = getattr(model, option, "auto") if columns else "auto"
    if own == "auto" or {str(name).casefold() for name in own} != set(map(str.casefold, columns)):
        raise ValueError(
            f"{path} already holds a model, and --{option} is only for a new checkpoint"
        )


def _start(name: str | None, seed: int) -> tuple[Any, Any]:
    model = reseed(models.build_model(name or "RBSRISEA"), seed)
    if not isinstance(model, ChunkLearner):
        raise ValueError(f"a checkpoint holds one of rbsrisea's own models, not {name}")
    return model, model


def _configure(model: Any, threshold: str | None, positive: str | None, labels: list[Any]) -> None:
    if (threshold, positive) != (None, None) and not hasattr(model, "threshold"):
        raise ValueError(f"--threshold and --positive don't apply to {type(model).__name__}")
    if threshold is not None:
        model.threshold = options.parse_threshold(threshold)
    if positive is not None:
        model.positive = options.parse_label(positive, labels)


def _report(
    teacher: Teacher, source: Any, facts: dict[str, Any], n_events: int, as_json: bool
) -> None:
    model = teacher.model
    n_concepts = len(model.global_pool) if hasattr(model, "class_shares") else None
    events = with_names(model, list(model.events)[-n_events:] if n_events else [])
    if as_json:
        state = {
            "model": type(model).__name__,
            "target": source.target,
            "n_unlabelled": source.summary.unlabelled,
            "n_learned": model.n_learned,
            "n_waiting": teacher.n_waiting,
            "classes": [*map(plain, model.classes)],
            "feature_kinds": model.feature_kinds,
            "n_concepts": n_concepts,
            "events": [event.to_dict() | {"name": event.name} for event in events],
        }
        print_json(facts | state)
        return
    kind = type(model).__name__ + " in a service" * teacher.serves
    lines = {
        "Continued" if facts["continued"] else "Started": f"{facts['checkpoint']}, {kind}",
        "Learned": f"{facts['n_new']:,} rows of {source.name}; {model.n_learned:,} in all",
        "Target": str(source.target),
        "Classes": listed(model.classes),
        **columns_taken(model, source.summary, [teacher.label_time] if teacher.label_time else []),
    }
    if source.summary.unlabelled:
        fate = "which take the default" if teacher.has_default else "not learned"
        lines["Unlabelled"] = f"{source.summary.unlabelled:,}, {fate}"
    if teacher.n_waiting:
        lines["Waiting"] = f"{teacher.n_waiting:,} rows, for labels that aren't due yet"
    if n_concepts:
        lines["Concepts"] = f"{n_concepts:,} stored; #{model.concept} is running"
    print_facts(lines)
    print_events(events, shows_dates(model))

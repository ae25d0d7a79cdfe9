"""Results as a person reads them in a terminal."""

import math
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table

from rbsrisea._base.events import Event
from rbsrisea._base.metrics import FURTHER
from rbsrisea.cli.terminal import err, out, printable
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.evaluate import Result
from rbsrisea.evaluate.events import event_table
from rbsrisea.evaluate.measures import MEASURES, show
from rbsrisea.evaluate.thresholds import describe_rule

GAP = 2
MAX_LISTED = 12
SPARKS = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 50
KINDS = {
    "clock": "Clock",
    "number": "Numbers",
    "category": "Categories",
    "entity": "Entities",
    "text": "Text",
    "time": "Times",
    "trend": "Trends found",
    "pair": "Pairs found",
    "difference": "Differences found",
}


def print_facts(facts: dict[str, str]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, text in facts.items():
        table.add_row(name, printable(text))
    out.print(table)


def print_table(header: Sequence[str], lines: Iterable[Sequence[str]], words: bool = False) -> None:
    """Print as many columns as fit side by side, and then the rest under the same first one."""
    first, *others = ([*map(printable, column)] for column in zip(header, *lines, strict=True))
    parts, room = [], 0
    for column in others:
        if room < _width(column) + GAP:
            parts.append([first])
            room = out.width - _width(first)
        parts[-1].append(column)
        room -= _width(column) + GAP
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for at, column in enumerate(part):
            table.add_column(
                column[0], justify="right" if at and not words else "left", overflow="fold"
            )
        for line in list(zip(*part, strict=True))[1:]:
            table.add_row(*line)
        out.print()
        out.print(table)


def _width(column: list[str]) -> int:
    return max(map(len, column))


def print_scores(results: Sequence[Result], only: Collection[str] = ()) -> None:
    """A column per run and one for the no-change baseline, and a line per main measure."""
    columns = [r.scores | {"seconds": r.seconds} | r.recognition for r in results]
    lines = [
        [title, *(show(name, own.get(name, math.nan)) for own in [*columns, results[0].no_change])]
        for name, title in MEASURES.items()
        if any(name in column for column in columns)
        and (name in only if only else name not in FURTHER)
    ]
    print_table(["", *(result.model_name for result in results), "No change"], lines)


def print_result(result: Result) -> None:
    """Every score of one run, in all its forms."""
    header, *lines = result.table()
    for name, value in ({"seconds": result.seconds} | result.recognition).items():
        lines.append([MEASURES[name], show(name, value), *[""] * len(header[2:])])
    print_table(["", result.model_name, *header[2:]], lines)
    print_against(result)


def print_against(result: Result, title: str = "") -> None:
    if result.against:
        header, *lines = result.against_table()
        if lines:
            print_table([title, result.model_name, *header[2:]], lines)
        out.print()
        out.print(printable(result.against["summary"]))


def print_events(events: Sequence[Event], dated: bool) -> None:
    if events:
        header, *lines = event_table(events[-MAX_LISTED:], dated)
        print_table(header, lines, words=True)
    if len(events) > MAX_LISTED:
        out.print(f"These are the last {MAX_LISTED} of {len(events):,} events; --json has all.")


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        err.print(printable(notice))


def warn_of_labels(classes: Collection[Any]) -> None:
    """Point out a target that may be the wrong column, and a class that may be typed two ways."""
    if len(classes) == 1:
        err.print(f"Every label is {next(iter(classes))!a}. Is --target the right column?")
    seen: dict[str, Any] = {}
    for label in classes:
        plain = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(".")
        if (twin := seen.setdefault(plain, label)) != label:
            err.print(f"The labels {twin!a} and {label!a} look alike, but count as two classes.")


def understood(result: Result, stream: Any, hidden: Collection[Any] = ()) -> dict[str, str]:
    """What the run took the stream to be. The columns in `hidden` said when labels came."""
    facts = {"Stream": result.stream_name, "Rows": f"{result.n_rows:,}"}
    if summary := getattr(stream, "summary", None):
        facts["Target"] = str(stream.target)
    counts = zip(result.classes, result.class_counts, strict=True)
    total = sum(result.class_counts)
    facts["Classes"] = listed([f"{label} ({count / total:.1%})" for label, count in counts])
    facts["Positive"] = (
        f"none: {result.scored}" if result.positive is None else str(result.positive)
    )
    if summary or hidden:
        facts |= columns_taken(result.model, summary, hidden)
    if summary and summary.rows != result.n_rows:
        facts["Missing cells"] += f", in the {summary.rows:,} rows read"
    facts["Labels"] = result.labels
    if (rule := result.protocol["threshold_rule"]) is not None:
        facts["Decisions"] = describe_rule(rule)
    if rows := result.protocol["warm_up"]:
        facts["Warm-up"] = f"{rows:,} rows, learned but not scored"
    if result.periods:
        facts["Budget"] = f"{result.protocol['budget']}, over {len(result.periods):,} periods"
    if result.n_unlabelled:
        facts["Unlabelled"] = f"{result.n_unlabelled:,}, neither scored nor learned"
    if result.n_unanswered:
        facts["Unanswered"] = f"{result.n_unanswered:,}, while the model had no prediction"
    if not result.exact:
        facts["Approximate"] = "overall ROC AUC and average precision, from binned scores"
    return facts


def columns_taken(model: Any, summary: Any = None, hidden: Collection[Any] = ()) -> dict[str, str]:
    """What RBSRISEA took each column for; with another model, what the file holds."""
    kinds: dict[Any, str] = {}
    if isinstance(model, RBSRISEA):
        kinds = model.feature_kinds
    elif summary:
        held = {"number": summary.numbers, "category": summary.categories, "time": summary.times}
        kinds = {name: kind for kind, names in held.items() for name in names if name not in hidden}
    groups = {title: [n for n in kinds if kinds[n] == kind] for kind, title in KINDS.items()}
    groups["Not features"] = [name for name in hidden if name not in kinds]
    facts = {kind: f"{len(names):,}: {listed(names)}" for kind, names in groups.items() if names}
    facts |= {"Clock": listed(groups["Clock"])} if groups["Clock"] else {}
    return facts | ({"Missing cells": f"{summary.missing:,}"} if summary else {})


def course(result: Result) -> dict[str, str]:
    """How the run went over time: its scores, and the concepts that it found and recalled."""
    facts = {}
    if len(result.windows) > 1 and out.encoding.startswith("utf"):
        facts["G-mean over time"] = _sparkline([window["gmean"] for window in result.windows])
    if result.events:
        n_new = sum(event.kind == "new" for event in result.events)
        facts["Concepts found"] = f"{n_new:,}"
        facts["Concepts recalled"] = f"{len(result.events) - n_new:,}"
    return facts


def listed(names: Sequence[Any]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" * (len(names) > MAX_LISTED)
    return ", ".join(map(str, names[:MAX_LISTED])) + more


def _sparkline(scores: list[float]) -> str:
    step = math.ceil(len(scores) / SPARK_WIDTH)
    groups = [scores[at : at + step] for at in range(0, len(scores), step)]
    known = [[score for score in group if not math.isnan(score)] for group in groups]
    return "".join(SPARKS[min(int(8 * sum(g) / len(g)), 7)] if g else "·" for g in known)

"""The HTML report, and the folder that holds it with its tables and figures."""

import base64
import html
import json
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from rbsrisea.evaluate.concepts import RECOGNITION
from rbsrisea.evaluate.events import event_table
from rbsrisea.evaluate.measures import SCORES, heading, per_window
from rbsrisea.report import figures, tables
from rbsrisea.report.curves import by_model
from rbsrisea.report.style import render, save_figure
lazy from rbsrisea.evaluate import Comparison, Result

CAPTIONS = {
    "ranks": "Mean ranks, the best on the left. A bar joins models that the test can't tell apart.",
    "scores": "Scores over time, with the mean of each line in the legend.",
    "concepts": "Concepts in the first run.",
    "pool": "The ensembles' members in the first run.",
}
WITH_TRUE_CONCEPTS = {
    "scores": " Dotted lines are true drifts.",
    "concepts": " A recognised concept takes the colour of the true one that it was founded in; "
    "a second one founded there is grey.",
}
MAIN_RECOGNITION = "recognised", "missed_drifts", "detection_delay", "false_alarms", "recovery_time"
MAX_EVENTS = 200  # listed for one run
Drawn = dict[str | None, dict[str, Figure]]


def write_report(
    comparison: Comparison,
    path: str | os.PathLike[str],
    metric: str = "gmean",
    control: str | None = None,
    smooth: int = 1,
) -> None:
    """Write one HTML file, which needs no other file, no script and no network."""
    drawn = _draw(comparison, metric, smooth)
    Path(path).write_text(_page(comparison, metric, control, drawn), "utf-8")


def write_all(
    comparison: Comparison,
    folder: str | os.PathLike[str],
    metric: str = "gmean",
    control: str | None = None,
    smooth: int = 1,
) -> None:
    """Write the report, the tables in three formats, every run as CSV, and figures as PDF."""
    folder, drawn = Path(folder), _draw(comparison, metric, smooth)
    texts = {
        "report.html": _page(comparison, metric, control, drawn),
        "summary.csv": tables.to_csv(comparison),
        "summary.md": tables.to_markdown(comparison),
        "summary.tex": tables.to_latex(comparison),
        "by_stream.md": tables.to_markdown(comparison, metric, control),
        "by_stream.tex": tables.to_latex(comparison, metric, control),
        "protocol.json": json.dumps(comparison.protocol, indent=2),
        "runs.csv": tables.spreadsheet(comparison.to_frame()),
    }
    if any(run.result and run.result.recognition for run in comparison.runs):
        texts["recognition.md"] = tables.to_markdown(comparison, measures=MAIN_RECOGNITION)
        texts["recognition.tex"] = tables.to_latex(comparison, measures=MAIN_RECOGNITION)
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8", newline="")
    for number, (stream, own) in enumerate(drawn.items()):
        prefix = "" if stream is None else f"{number}-{re.sub(r'[^A-Za-z0-9]+', '_', stream)[:60]}-"
        for kind, figure in own.items():
            save_figure(figure, folder / "figures" / f"{prefix}{kind}.pdf")


def drawable(metric: str) -> str:
    """The metric if windows have it, and otherwise G-mean."""
    return metric if per_window(metric) in SCORES else "gmean"


def _draw(comparison: Comparison, metric: str, smooth: int) -> Drawn:
    """The figures of each stream, and under None those of the whole comparison."""
    drawn: Drawn = {None: {}}
    if comparison.significance(metric):
        drawn[None]["ranks"] = figures.plot_ranks(comparison, metric)
    for stream in comparison.streams:
        results = comparison.results(stream)
        drawn[stream] = {"scores": figures.plot_scores(results, drawable(metric), smooth=smooth)}
        if any(result.stretches or result.events for result in results):
            drawn[stream]["concepts"] = figures.plot_concepts(results)
        if any(result.pool for result in results):
            drawn[stream]["pool"] = figures.plot_pool(results)
    return drawn


def template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rbsrisea.report", "."),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template(name)


def _page(comparison: Comparison, metric: str, control: str | None, drawn: Drawn) -> str:
    sections = {stream: _section(comparison, stream, metric, own) for stream, own in drawn.items()}
    return template("page.html").render(
        comparison=comparison,
        metric=heading(metric),
        significance=comparison.significance(metric),
        threshold_free=tables.threshold_free_verdict(comparison, metric),
        models=list(dict.fromkeys(run.model for run in comparison.runs)),
        n_seeds=len({run.seed for run in comparison.runs}),
        by_stream=tables.by_stream(comparison, metric, control, "<b>{}</b>".format, html.escape),
        ranks=tables.mean_ranks(comparison, metric),
        protocol=json.dumps(comparison.protocol, indent=2, ensure_ascii=False),
        overall=sections.pop(None),
        streams=sections,
    )


def _events(results: list[Result]) -> dict[str, pd.DataFrame]:
    """Under a heading, the events of each model's first run."""
    found = {}
    for name, (run, *_) in by_model(results).items():
        if run.events:
            header, *lines = event_table(run.events[-MAX_EVENTS:], run.dated)
            shown = f"the last {MAX_EVENTS} of " * (len(run.events) > MAX_EVENTS)
            title = f"{name}: {shown}{len(run.events):,} event{'s' * (len(run.events) > 1)}"
            found[title] = pd.DataFrame(lines, columns=header).set_index(header[0])
    return found


def _section(
    comparison: Comparison, stream: str | None, metric: str, drawn: dict[str, Figure]
) -> dict[str, Any]:
    first = None if stream is None else comparison.results(stream)[0]
    notes = WITH_TRUE_CONCEPTS if first and first.stretches else {}
    images = {
        CAPTIONS[kind] + notes.get(kind, ""): base64.b64encode(render(figure, "svg")).decode()
        for kind, figure in drawn.items()
    }
    return {
        "scores": tables.overview(comparison, stream, metric),
        "recognition": tables.cells(comparison, stream, RECOGNITION).T,
        "events": _events(comparison.results(stream)) if stream else {},
        "images": images,
        "first": first,
    }

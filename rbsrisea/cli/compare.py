"""`rbsrisea compare`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from rbsrisea._base.params import require
from rbsrisea._base.spans import parse_span
from rbsrisea.cli import models, options
from rbsrisea.cli.groups import Settings
from rbsrisea.cli.summary import print_against, print_facts, print_notices, print_table
from rbsrisea.cli.terminal import err, out, print_json, printable, progress_bar
from rbsrisea.evaluate.feed import stream_name
from rbsrisea.evaluate.measures import (
    BUDGET,
    EPISODES,
    FADING,
    GAINS,
    RANKED_RECOGNITION,
    SCORES,
    VALUE,
    WINDOWED,
    heading,
)
from rbsrisea.evaluate.prepare import warm_up
lazy from rbsrisea import report
lazy from rbsrisea.evaluate import Comparison, grid
lazy from rbsrisea.report.tables import (
    by_stream,
    cells,
    holm,
    mean_ranks,
    overview,
    threshold_free_verdict,
)

CONCEPT_MEASURES = ("recognised", "detection_delay", "recovery_time")
ASKED = BUDGET | VALUE | EPISODES | GAINS  # the scores that only an option brings
RANKING = [*SCORES, *ASKED, *RANKED_RECOGNITION]
CHOICES = f"{', '.join(RANKING)}; or window_gmean, fading_gmean and the like"


def _tuning(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Tuning")


def compare(
    streams: Annotated[list[str], typer.Argument(help=options.STREAM_HELP)],
    reading: Settings,
    kinds: Settings,
    arrival: Settings,
    alerts: Settings,
    scoring: Settings,
    model: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "-m",
            help=f"{models.HELP} Repeat it for each model. Default: the first four.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs per model and stream.")] = 10,
    metric: Annotated[str, typer.Option(help=f"Ranks models: {CHOICES}.")] = "gmean",
    control: Annotated[
        str | None, typer.Option(help="The model that Holm's test holds against the others.")
    ] = None,
    stream_delay: Annotated[
        list[str] | None,
        typer.Option(
            help="One stream's own --delay, as elec2=48. Repeatable.", rich_help_panel="Late labels"
        ),
    ] = None,
    tune: Annotated[
        float, _tuning("Tune each model for --metric on so many first rows, or a share below 1.")
    ] = 0,
    trials: Annotated[int, _tuning("The settings that each model may try.")] = 10,
    grids: Annotated[
        list[str] | None,
        _tuning("A model's values to try, as 'UCB(ratio=[0.4, 1])'. Repeatable.", "--grid"),
    ] = None,
    positive: options.Positive = None,
    window: options.Window = None,
    limit: options.Limit = None,
    jobs: Annotated[int, typer.Option(help="Runs at once; -1 uses every core.")] = -1,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            help="A folder for the HTML report, tables and figures. A stopped run resumes from it.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw one stream's scores, or the ranks over several.")
    ] = None,
    smooth: options.Smooth = 1,
    as_json: options.Json = False,
) -> None:
    """Run models on streams under several seeds, and test whether they differ."""
    require("--metric", metric, metric in [*RANKING, *WINDOWED, *FADING], f"one of {CHOICES}")
    needs = {
        "budget": metric.startswith("budget_") and metric not in GAINS,
        "value": "value" in metric,
        "cooldown": metric in EPISODES,
        "against": metric in GAINS,
    }
    for option, is_needed in needs.items():
        if is_needed and (alerts | scoring).get(option) is None:
            raise ValueError(f"--metric {metric} needs --{option}")
    options.check_plot(plot)
    line_up = grid.by_name(
        (models.short_name(text), models.build_model(text)) for text in model or ()
    ) or {str(learner): learner for learner in grid.default_models()}
    names = list(line_up)
    control = control and models.short_name(control)
    require("--control", control, control in [None, *names], f"one of {', '.join(names)}")
    sources = options.open_streams(streams, reading)
    protocol = options.find_arrival(arrival | alerts | scoring, sources)
    if stream_delay:
        protocol["delay"] = _delays(stream_delay, protocol["delay"], sources)
    line_up = models.with_kinds(line_up, options.find_kinds(kinds, sources))
    line_up = models.with_value(line_up, protocol.get("value"))
    for learner in line_up.values():
        warm_up(learner)  # compiles once, here, and not in each worker
    with progress_bar("Comparing", "runs") as update:
        comparison = grid.compare(
            line_up,
            sources,
            seeds=seeds,
            tune=options.rows_or_share(tune),
            trials=trials,
            tune_metric="gmean" if metric in RANKED_RECOGNITION else metric,
            grids=models.read_grids(grids or [], names),
            n_jobs=jobs,
            cache=folder and folder / "cache",
            progress=lambda done, total: update(done, done / total),
            positive=None if positive is None else options.find_label(positive, sources[0]),
            window=window,
            limit=limit,
            **protocol,
        )
    if not comparison.streams:
        raise ValueError(f"every run failed; the first was {comparison.failures[0]}")
    # All its runs may have failed, or the metric may not apply to it.
    control = control if control in comparison.table(metric) else None
    print_notices(comparison.notices)
    if as_json:
        print_json(_plain(comparison, metric, control))
    else:
        _print(comparison, metric, control)
    _write(comparison, metric, control, folder, plot, smooth)
    for run in comparison.failures:
        err.print(f"Failed: {printable(run)}", style="red")
    raise typer.Exit(1 if comparison.failures else 0)


def _delays(texts: list[str], usual: Any, sources: list[Any]) -> dict[str, Any]:
    named = grid.by_name((stream_name(source), source) for source in sources)
    delays = dict.fromkeys(named, usual)
    for text in texts:
        name, _, delay = text.rpartition("=")
        require("--stream-delay", text, name in named, f"NAME=DELAY for one of {', '.join(named)}")
        delays[name] = options.find_arrival({"delay": parse_span(delay)}, [named[name]])["delay"]
    return delays


def _print(comparison: Comparison, metric: str, control: str | None) -> None:
    firsts = [comparison.results(stream)[0] for stream in comparison.streams]
    streams = "; ".join(f"{r.stream_name} ({r.n_rows:,} rows, {r.scored})" for r in firsts)
    seeds = len({run.seed for run in comparison.runs})
    cell = f"{seeds}; cells are means with their 95% interval" if seeds > 1 else "1"
    print_facts({"Streams": streams, "Seeds": cell} | comparison.conditions)
    tables = {
        "": overview(comparison, comparison.streams[0] if len(firsts) == 1 else None, metric),
        "Concepts": cells(comparison, measures=CONCEPT_MEASURES).T,
        "Alerts": cells(comparison, measures=VALUE | EPISODES | GAINS).T,
        "Ranks": mean_ranks(comparison, metric),
    }
    if len(firsts) > 1:
        tables[heading(metric)] = by_stream(comparison, metric, control)
    elif comparison.significance(metric):
        tests = holm(comparison, metric, control)
        tables[tests.index.name] = tests
    for title, table in tables.items():
        if not table.empty:
            print_table([title, *table.columns], table.fillna("–").itertuples())
    for stream in comparison.streams:
        for result in {r.model_name: r for r in reversed(comparison.results(stream))}.values():
            print_against(result, f"{stream}, first seed")
    out.print()
    verdict = comparison.significance(metric) or "A test needs more models, seeds or streams."
    out.print(printable(f"Ranks are by {heading(metric)}. {verdict}"))
    if other := threshold_free_verdict(comparison, metric):
        out.print(printable(other))


def _plain(comparison: Comparison, metric: str, control: str | None) -> dict[str, Any]:
    summary = comparison.summary()
    found = comparison.significance(metric)
    return {
        "labels": comparison.labels,
        "conditions": comparison.conditions,
        "metric": metric,
        "positive": {name: comparison.results(name)[0].positive for name in comparison.streams},
        "summary": {model: line.unstack().to_dict("index") for model, line in summary.iterrows()},
        "ranks": comparison.ranks(metric).to_dict(),
        "significance": found
        and vars(found) | {"ranks": found.ranks.to_dict(), "pairs": found.pairs.to_dict()},
        "holm": found and comparison.against(control, metric).to_dict("index"),
        "no_change": comparison.no_change().to_dict(),
        "against": [
            {"model": run.model, "stream": run.stream, "seed": run.seed} | run.result.against
            for run in comparison.runs
            if run.result and run.result.against
        ],
        "notices": comparison.notices,
        "protocol": comparison.protocol,
        "runs": comparison.to_frame().to_dict("records"),
    }


def _write(
    comparison: Comparison,
    metric: str,
    control: str | None,
    folder: Path | None,
    plot: Path | None,
    smooth: int,
) -> None:
    if folder:
        report.write_all(comparison, folder, metric, control, smooth)
        err.print(f"The report is in {printable(folder / 'report.html')}")
    if plot and len(comparison.streams) > 1:
        report.save_figure(report.plot_ranks(comparison, metric), plot)
    elif plot:
        results = comparison.results(comparison.streams[0])
        figure = report.plot_run(results, report.page.drawable(metric), smooth=smooth)
        report.save_figure(figure, plot)

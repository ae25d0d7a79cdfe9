"""Figures of runs and of comparisons. Each function returns a Matplotlib `Figure`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rbsrisea._base.params import require
from rbsrisea.evaluate import Result
from rbsrisea.evaluate.measures import heading
from rbsrisea.report.curves import by_model, draw_legend, draw_mean, draw_scores, lined_up
from rbsrisea.report.ranks import draw_ranks
from rbsrisea.report.style import MUTED, PAGE, model_style, styled, titled
from rbsrisea.report.timeline import bands, draw_bands, tint_stretches
lazy from rbsrisea.evaluate import Comparison

BAND_HEIGHT = 0.27
MAX_DRIFT_MARKS = 60
MAX_NAMED_STRETCHES = 20

Results = Result | Sequence[Result]


@styled
def plot_run(
    results: Results,
    metric: str = "gmean",
    *,
    smooth: int = 1,
    title: str | None = None,
    width: float = 9,
) -> Figure:
    """The curves of `plot_scores`, above bands of the true and the recognised concepts."""
    runs = _alike(results)
    found = bands(runs)
    heights = [2.9, BAND_HEIGHT * len(found)] if found else [2.9]
    figure = Figure(figsize=(width, sum(heights) + 1.15))
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    note = draw_scores(panels[0], _listed(results), metric, width, smooth)
    _mark_drifts(panels[0], runs[0])
    if found:
        draw_bands(panels[1], found, runs[0].n_rows)
        panels[0].tick_params(axis="x", length=0)
    if 1 < len(runs[0].stretches) <= MAX_NAMED_STRETCHES:
        tint_stretches(panels[0], found[0])
    _row_axis(panels[-1], runs[0].n_rows, width)
    return titled(figure, title, f"{runs[0].stream_name}: {runs[0].scored}", note)


@styled
def plot_scores(
    results: Results,
    metric: str = "gmean",
    *,
    smooth: int = 1,
    title: str | None = None,
    width: float = PAGE,
) -> Figure:
    """A metric per window, with true drifts marked. A model's several runs are averaged.

    The legend gives each line's mean. `smooth` draws each point as the mean of so many neighbours,
    and leaves the legend as it is. A metric such as `"fading_gmean"` draws the fading score.
    """
    runs = _alike(results)
    figure = Figure(figsize=(width, 3 + 0.5 * len(by_model(runs)) / width))
    axes = figure.subplots()
    note = draw_scores(axes, _listed(results), metric, width, smooth)
    _mark_drifts(axes, runs[0])
    _row_axis(axes, runs[0].n_rows, width)
    return titled(figure, title, f"{runs[0].stream_name}: {runs[0].scored}", note)


@styled
def plot_concepts(results: Results, *, title: str | None = None, width: float = PAGE) -> Figure:
    """The timeline of true concepts, and of those that each model recognised."""
    runs = _alike(results)
    if not (found := bands(runs)):
        raise ValueError("these runs have no concepts to draw: none is known, and none announced")
    figure = Figure(figsize=(width, 0.85 + BAND_HEIGHT * len(found)))
    axes = figure.subplots()
    draw_bands(axes, found, runs[0].n_rows)
    _row_axis(axes, runs[0].n_rows, width - 1.5)
    return titled(figure, title, f"{runs[0].stream_name}: concepts")


@styled
def plot_pool(results: Results, *, title: str | None = None, width: float = PAGE) -> Figure:
    """How many members each ensemble stores, and has trained, as the stream goes by."""
    runs = _alike(results)
    if not any(run.pool for run in runs):
        raise ValueError("these runs have no pool to draw: none of the models is an ensemble")
    figure = Figure(figsize=(width, 3))
    for axes, field in zip(figure.subplots(1, 2), ("stored", "trained"), strict=True):
        lines = {}
        for number, (name, (run, *_)) in enumerate(by_model(runs).items()):
            if run.pool:
                points = [(0, 0)] + [(size.row, getattr(size, field)) for size in run.pool]
                (lines[name],) = axes.plot(*np.transpose(points), **model_style(number))
        axes.set(ylabel=f"Members {field}", ylim=(0, None))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        _mark_drifts(axes, runs[0])
        _row_axis(axes, runs[0].n_rows, width / 2)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=max(int(width / 1.7), 1))
    return titled(figure, title, f"{runs[0].stream_name}: members")


@styled
def plot_ranks(
    comparison: Comparison,
    metric: str = "gmean",
    *,
    title: str | None = None,
    width: float = PAGE,
) -> Figure:
    """A critical-difference diagram: a bar joins models that the test can't tell apart."""
    if (found := comparison.significance(metric)) is None:
        raise ValueError("ranks need at least two models, and two streams or seeds")
    n_models = len(found.ranks)
    figure = Figure(figsize=(width, 1.5 + 0.22 * n_models))
    axes = figure.subplots()
    order = dict.fromkeys(run.model for run in comparison.runs)
    colours = {name: model_style(at)["color"] for at, name in enumerate(order)}
    draw_ranks(axes, found, colours, small=width <= 5)
    distance = f", critical difference {found.critical_difference:.2f}" * (n_models > 2)
    note = f"{found.test} p = {found.p_value:.2g} over {found.n_blocks} {found.blocks}{distance}"
    return titled(figure, title, f"Mean rank by {heading(metric)}", note)


@styled
def plot_sweep(
    comparison: Comparison,
    parameter: str,
    metric: str = "gmean",
    *,
    title: str | None = None,
    width: float = PAGE,
) -> Figure:
    """A score against a swept parameter, with a line per stream. Other parameters are averaged."""
    settings = list(comparison.settings.values())
    require(
        "parameter", parameter, bool(settings) and parameter in settings[0], "one that was swept"
    )
    comparison.check_metric(metric)
    values = list(dict.fromkeys(str(setting[parameter]) for setting in settings))
    places = {name: values.index(str(own[parameter])) for name, own in comparison.settings.items()}
    runs = comparison.to_frame()
    figure = Figure(figsize=(width, 3))
    axes, lines = figure.subplots(), {}
    for number, (stream, own) in enumerate(runs.groupby("stream", sort=False)):
        by_seed = own.groupby([own.model.map(places), "seed"])[metric].mean().unstack()
        style = model_style(number) | {"marker": "o", "markersize": 3.5}
        lines[stream] = draw_mean(axes, by_seed, style)
    axes.set_xticks(range(len(values)), values)
    axes.set(xlabel=parameter, ylabel=heading(metric))
    axes.grid(axis="y")
    draw_legend(axes, lines, width)
    note = f"Bands: ± 1 standard error over {runs.seed.nunique()} seeds." * (
        runs.seed.nunique() > 1
    )
    return titled(figure, title, f"Sensitivity to {parameter}", note)


def _listed(results: Results) -> list[Result]:
    runs = [results] if isinstance(results, Result) else list(results)
    require("results", runs, len(runs) > 0, "one or more results of prequential")
    return runs


def _alike(results: Results) -> list[Result]:
    return lined_up(_listed(results))


def _mark_drifts(axes: Axes, run: Result) -> None:
    if len(run.stretches) <= MAX_DRIFT_MARKS:
        for stretch in run.stretches[1:]:
            axes.axvline(stretch.start, color=MUTED, linewidth=0.6, linestyle=(0, (1, 2.5)))


def _row_axis(axes: Axes, n_rows: int, width: float) -> None:
    axes.set(xlabel="Rows", xlim=(0, n_rows))
    axes.xaxis.set_major_locator(MaxNLocator(max(int(width), 2), steps=[1, 2, 5], integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")

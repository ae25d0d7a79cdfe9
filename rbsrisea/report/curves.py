"""Lines of mean scores, with bands over seeds."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rbsrisea._base.metrics import AREAS
from rbsrisea._base.params import require, require_int
from rbsrisea.evaluate import Result
from rbsrisea.evaluate.measures import FADING, SCORES, per_window
from rbsrisea.evaluate.thresholds import describe_rule
from rbsrisea.report.style import model_style

MAX_POINTS = 400


def lined_up(runs: list[Result]) -> list[Result]:
    """The runs whose rows and drifts line up with the first one's, and so share an axis."""
    first = runs[0]
    return [run for run in runs if (run.n_rows, run.stretches) == (first.n_rows, first.stretches)]


def by_model(runs: list[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for run in runs:
        groups.setdefault(run.model_name, []).append(run)
    return groups


def draw_scores(axes: Axes, runs: list[Result], metric: str, width: float, smooth: int) -> str:
    """Draw each model's score over time, with its mean in the legend. Returns a note on both."""
    name, first, every = per_window(metric), runs[0], by_model(runs)
    require("metric", metric, name in SCORES, f"one of {', '.join(SCORES)}")
    fades = metric.startswith("fading_")
    require("metric", metric, metric in FADING or not fades, "a score that has a fading form")
    require_int("smooth", smooth, 1)
    span = first.window * math.ceil(len(first.windows) / MAX_POINTS)
    lines, tables = {}, []
    for number, (model, own) in enumerate(by_model(lined_up(runs)).items()):
        table = pd.concat([_curve(run, name, span, fades) for run in own], axis=1)
        overall = table.mean(axis=1).mean()
        table = table.rolling(smooth, min_periods=1, center=True).mean().where(table.notna())
        known = table.dropna(how="all")
        dots = {"marker": "o", "markersize": 3} if len(known) < max(len(table), 2) else {}
        lines[f"{model} ({overall:.2f})"] = draw_mean(axes, known, model_style(number) | dots)
        tables.append(table)
    if name != "log_loss":
        floor = math.floor(10 * np.nanmin([0.6, *(t.mean(axis=1).min() for t in tables)])) / 10
        axes.set_ylim(floor - 0.08 * (1 - floor), 1.02)
    axes.set_ylabel(SCORES[name] + ", fading" * fades)
    axes.grid(axis="y")
    draw_legend(axes, lines, width)
    what = f"Fading scores, every {span:,} rows" if fades else f"Windows of {span:,} rows"
    what += f", smoothed over {smooth} points" * (smooth > 1)
    notes = [f"{what}. In brackets: each line's mean.", *_notes(tables[0], every[first.model_name])]
    if (rule := first.protocol["threshold_rule"]) is not None and name not in AREAS:
        notes.append(f"Decisions: {describe_rule(rule)}.")
    return " ".join(notes)


def draw_mean(axes: Axes, table: pd.DataFrame, style: dict[str, Any]) -> Any:
    """A line through each row's mean over the columns, in a band of one standard error."""
    places, means = table.index.to_numpy(float), table.mean(axis=1).to_numpy()
    if table.shape[1] > 1:
        half = table.sem(axis=1).to_numpy()
        axes.fill_between(
            places, means - half, means + half, color=style["color"], alpha=0.12, lw=0
        )
    return axes.plot(places, means, **style)[0]


def draw_legend(axes: Axes, lines: dict[str, Any], width: float) -> None:
    size = 9 if width > 5 else 7
    entry = (max(map(len, lines)) + 6) * size / 140  # inches
    columns = max(min(int((width - 0.7) / entry), len(lines)), 1)
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    axes.legend(lines.values(), lines, ncols=columns, fontsize=size, columnspacing=1, **place)


def _curve(run: Result, metric: str, span: int, fades: bool) -> pd.Series:
    """The mean score of each span of rows, by its middle row."""
    windows = pd.DataFrame(run.fading_windows if fades else run.windows)
    sizes = windows.stop - windows.start
    # The noise of a short last window would look like a collapse.
    shown = (2 * sizes >= sizes.max()) & (windows.stop > run.protocol["warm_up"])
    windows = windows[shown].assign(middle=windows.start + sizes / 2)
    means = windows.groupby(windows.middle // span)[["middle", metric]].mean()
    return means.set_index("middle")[metric]


def _notes(table: pd.DataFrame, runs: list[Result]) -> list[str]:
    notes, n_seeds = [], len(runs)
    if (n_drawn := table.shape[1]) > 1:
        notes.append(f"Bands: ± 1 standard error over {n_drawn} seeds.")
    if n_drawn < n_seeds:
        notes.append(f"This shows {n_drawn} of {n_seeds} seeds; the others drift at other rows.")
    if undefined := int(table.isna().all(axis=1).sum()):
        notes.append(
            f"The score is undefined in {undefined} of {len(table)} windows; dots mark the rest."
        )
    return notes

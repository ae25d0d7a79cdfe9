"""Bars that show what an answer, or a whole concept, rests on."""

import textwrap
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from rbsrisea._base.params import require_int
from rbsrisea.report.style import INK, MODEL_COLOURS, MUTED, PAGE, styled, titled
lazy from rbsrisea.ensemble.reasons import Explanation

AGAINST, FOR = MODEL_COLOURS[:2]
MAX_BARS = 100


@styled
def plot_explanation(
    explanation: Explanation, n: int = 8, *, title: str | None = None, width: float = PAGE
) -> Figure:
    """The `n` features that moved an answer most, and the rest. The bars add up to its log-odds."""
    shares, rest = _largest(explanation.contributions, n)
    bars = [(explanation.reasons[name], v, FOR if v > 0 else AGAINST) for name, v in shares]
    bars += [(name, share, MUTED) for name, share in [*rest, *explanation.parts.items()]]
    label = f"class {explanation.label}"
    figure = _bars(bars, "{:+.2f}", f"Log-odds of {label}", width)
    note = f"The bars add up to {explanation.log_odds:+.2f}."
    return titled(
        figure, title, f"Why the probability of {label} is {explanation.probability:.1%}", note
    )


@styled
def plot_importances(
    importances: Mapping[Any, float], n: int = 12, *, title: str | None = None, width: float = PAGE
) -> Figure:
    """The `n` features that a concept goes by most, from `model.importances(concept)`."""
    shares, rest = _largest(importances, n)
    bars = [(str(name), share, AGAINST) for name, share in shares]
    bars += [(name, share, MUTED) for name, share in rest]
    figure = _bars(bars, "{:.0%}", "Share of the members' evidence", width)
    figure.axes[0].xaxis.set_major_formatter("{x:.0%}")
    return titled(figure, title, "What the concept goes by")


def _largest(shares: Mapping[Any, float], n: int) -> tuple[list[Any], list[Any]]:
    """The largest in size, from the highest to the lowest; and the sum of any others."""
    require_int("n", n, 1, MAX_BARS)
    ordered = sorted(shares.items(), key=lambda pair: -abs(pair[1]))
    others = [share for _, share in ordered[n:]]
    rest = [(f"{len(others):,} more", sum(others))] if others else []
    return sorted(ordered[:n], key=lambda pair: -pair[1]), rest


def _bars(bars: list[tuple[str, float, str]], form: str, axis: str, width: float) -> Figure:
    if not bars:
        raise ValueError("there are no features to draw")
    names, values, colours = zip(*bars, strict=True)
    figure = Figure(figsize=(width, 1.1 + 0.32 * len(bars)))
    axes = figure.subplots()
    drawn = axes.barh(range(len(bars)), values, color=colours, height=0.65)
    axes.bar_label(drawn, fmt=form, padding=3, size=8)
    lines = [textwrap.fill(name, int(6.5 * width), max_lines=2, placeholder=" …") for name in names]
    axes.set_yticks(range(len(bars)), lines, color=INK)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    room = 0.16 * (max(0, *values) - min(0, *values)) or 1
    low = min(values) - room if min(values) < 0 else 0
    axes.set(xlabel=axis, xlim=(low, max(0, *values) + room), ylim=(len(bars) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure

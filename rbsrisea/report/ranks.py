"""The critical-difference diagram: models on an axis of mean ranks."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from rbsrisea.evaluate.significance import ALPHA, Significance
from rbsrisea.report.style import INK

BAR_SPACING = 0.5  # in lines of names


def draw_ranks(axes: Axes, found: Significance, colours: Mapping[str, str], small: bool) -> None:
    """The better half of the models is named on the left, and the rest on the right."""
    n_models, groups = len(found.ranks), _groups(found)
    size = 2 if small else 3
    for at, ends in enumerate(groups, 1):  # with markers, so that the bar of a tie shows too
        axes.plot(ends, [at * BAR_SPACING] * 2, "s-", color=INK, lw=size, ms=size, mew=0, zorder=3)
    top = len(groups) * BAR_SPACING + 1
    for at, (name, rank) in enumerate(found.ranks.items()):
        left = at < n_models / 2
        edge, depth = (0.75, top + at) if left else (n_models + 0.25, top + n_models - 1 - at)
        style: dict[str, Any] = {"color": colours[name], "clip_on": False}
        axes.plot([rank, rank, edge], [0, depth, depth], linewidth=1, **style)
        axes.plot(rank, 0, "o", markersize=2 * size, zorder=4, **style)
        axes.text(
            edge,
            depth,
            f"{name} ({rank:.2f}) " if left else f" ({rank:.2f}) {name}",
            ha="right" if left else "left",
            va="center",
            size=3 * size,
            **style,
        )
    axes.set(xlim=(0.75, n_models + 0.25), ylim=(top + n_models / 2, 0), yticks=[])
    axes.set_xticks(range(1, n_models + 1))
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)


def _groups(found: Significance) -> list[tuple[float, float]]:
    """The best and worst rank of each longest run of models that the test can't tell apart."""
    ranks = found.ranks
    alike = found.pairs.loc[ranks.index, ranks.index].to_numpy() >= ALPHA
    groups, reached = [], 0
    for first, row in enumerate(alike):
        last = row.nonzero()[0][-1]
        if last > max(first, reached):
            groups.append((ranks.iloc[first], ranks.iloc[last]))
            reached = last
    return groups

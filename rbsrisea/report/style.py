"""The look that all figures share, and saving them."""

import functools
import io
import os
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#e4e7eb"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and then darker ones.
# Dashes serve black and white. The two counts share no factor, so 60 models all look different.
MODEL_COLOURS = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"),
    *("#882255", "#999933", "#332288", "#8c510a", "#000000"),
]
MODEL_DASHES = ["-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (2.2, 2.2))]
PAGE, COLUMN = 7.2, 3.5  # inches: the text of a two-column page, and one of its columns
CONCEPT_COLOURS = [
    *("#9ecae9", "#f7cf87", "#a5d9b5", "#d9b8e6", "#f4b0a7"),
    *("#e6e39a", "#9adbd8", "#d5bba4", "#b9bff0", "#f5c2dc"),
]

_SETTINGS: Any = {
    "text.parse_math": False,  # a name such as $a_b$ stays text
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9,
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.1,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "rbsrisea",
    "savefig.dpi": 200,
}


def styled[**P, T](draw: Callable[P, T]) -> Callable[P, T]:
    """Apply the style during a call, and leave the caller's Matplotlib settings alone."""

    @functools.wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return wrapper


def model_style(number: int) -> dict[str, Any]:
    return {
        "color": MODEL_COLOURS[number % len(MODEL_COLOURS)],
        "linestyle": MODEL_DASHES[number % len(MODEL_DASHES)],
        "linewidth": 2.0 if number == 0 else 1.4,
        "zorder": 4 if number == 0 else 3,
    }


def titled(figure: Figure, title: str | None, default: str, note: str = "") -> Figure:
    """An empty title leaves the heading out, for a figure that gets a caption."""
    width = figure.get_figwidth()
    if text := default if title is None else title:
        size = 13 if width > PAGE else 10
        text = textwrap.fill(text, int(115 * width / size))
        figure.suptitle(text, x=0.012, ha="left", size=size, weight="bold")
    if note:
        figure.supxlabel(
            textwrap.fill(note, int(18 * width)), x=0.012, ha="left", size=7, color=MUTED
        )
    return figure


@styled
def render(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind)
    return buffer.getvalue()


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure in the format of the suffix, such as PNG, SVG or PDF."""
    Path(path).write_bytes(render(figure, Path(path).suffix[1:]))

"""The page of a running service, for the person on call."""

import base64
import datetime as dt
import threading
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rbsrisea._loop.times import FIRST_DATE, LAST_DATE
from rbsrisea.evaluate.measures import SCORES
from rbsrisea.report.curves import draw_legend
from rbsrisea.report.page import template
from rbsrisea.report.style import PAGE, model_style, render, styled

DRAWN = ("roc_auc", "average_precision", "precision", "recall")
MAX_INPUTS = 100
_DRAWING = threading.Lock()  # Matplotlib's settings are shared by all threads


def status_page(status: dict[str, Any]) -> str:
    """Lay out what `serving.status.read_status` gives. The page needs no script and no network."""
    health, images = status["health"], {}
    periods = pd.DataFrame(status["periods"], index=list(DRAWN), dtype=float).T
    if periods.notna().any(axis=None):
        with _DRAWING:
            drawn = render(_plot(periods.dropna(axis=1, how="all")), "svg")
        caption = "Scores of the latest labelled rows. Newer rows still wait for their labels."
        images[caption] = base64.b64encode(drawn).decode()
    alerts = [
        (f"{row:,}", _moment(time), f"{p:.1%}", "not yet" if y is None else y, "; ".join(why))
        for row, time, p, y, why in status["alerts"]
    ]
    events = [
        (
            f"{each['position'] or each['row']:,}",
            _moment(each["time"]),
            each["kind"],
            f"#{each['concept']} {each['name'] or ''}",
            ", ".join(map(str, each["features"])),
        )
        for each in status["events"]
    ]
    worst = sorted(health["inputs"].items(), key=_trouble)[:MAX_INPUTS]
    inputs = [
        (name, f"{each['missing']:.0%}", f"{each['usual_missing']:.0%}", _figure(each["shift"]))
        for name, each in worst
    ]
    return template("status.html").render(
        status,
        now=_moment(dt.datetime.now(dt.UTC).timestamp()),
        images=images,
        scores={SCORES[name]: _figure(health["scores"][name]) for name in DRAWN},
        alerts=_table(alerts, "Row", "Time (UTC)", "Probability", "Label", "Reasons"),
        events=_table(events, "Row", "Time (UTC)", "Event", "Concept", "Most changed"),
        inputs=_table(inputs, "Feature", "Missing", "Usually missing", "Shift"),
    )


@styled
def _plot(periods: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE * 1.2, 2.6))
    axes = figure.subplots()
    lines = {
        SCORES[name]: axes.plot(periods[name], marker="o", markersize=3, **model_style(number))[0]
        for number, name in enumerate(periods)
    }
    axes.set(xlabel="Row", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")
    draw_legend(axes, lines, figure.get_figwidth())
    return figure


def _table(lines: list[Any], *header: str) -> pd.DataFrame:
    """A column that is empty throughout is left out."""
    frame = pd.DataFrame(lines, columns=header, dtype=object).set_index(header[0])
    return frame.loc[:, frame.ne("").any()]


def _trouble(pair: tuple[Any, dict[str, Any]]) -> float:
    _, own = pair
    return -max(10 * (own["missing"] - own["usual_missing"]), abs(own["shift"] or 0))


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def _moment(time: float | None) -> str:
    is_date = time is not None and FIRST_DATE <= time < LAST_DATE
    return f"{dt.datetime.fromtimestamp(time or 0, dt.UTC):%Y-%m-%d %H:%M:%S}" if is_date else ""

"""The options that several commands share, and how their text becomes values."""

import datetime as dt
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

FILE_HELP = "CSV, TSV, Parquet, JSON Lines, ARFF, KEEL or libsvm, gzipped too; - reads stdin."
STREAM_HELP = f"{FILE_HELP} Or a recipe: a .toml file, or a name from 'rbsrisea generate'."
OUTPUT_HELP = "The file to write. Its suffix picks the format."
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}

File = Annotated[str, typer.Argument(help=FILE_HELP)]
Target = Annotated[str | None, typer.Option(help="The label column. Default: the last.")]
Drop = Annotated[
    list[str] | None, typer.Option(help="A column to leave out. Repeat it for several.")
]
Positive = Annotated[str | None, typer.Option(help="The class to find. Default: the rarer of two.")]
Threshold = Annotated[
    str | None,
    typer.Option(help="balanced (the default), f1, an alert rate (1%) or a probability (0.3)."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the summary.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the run to this PNG, SVG or PDF file.")]
Window = Annotated[int | None, typer.Option(min=1, help="Rows per window of scores.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Stop after so many rows.")]


def _late(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Late labels", **settings)


Delay = Annotated[
    str | None,
    _late("How long labels wait: rows (200), a span on --time (90m, 3d), or a column of waits."),
]
Time = Annotated[str | None, _late("The column that is the clock. It isn't used as a feature.")]
LabelTime = Annotated[str | None, _late("The column that says when, on --time, a label is known.")]
DelayUnit = Annotated[str | None, _late("What 1 in the --delay column is on --time, such as 1d.")]
Chunk = Annotated[int, _late("Hand labels over only after every so many rows.", min=1)]


def parse_arrival(
    delay: str | None, time: str | None, label_time: str | None, unit: str | None, chunk: int
) -> dict[str, Any]:
    """Turn the options on late labels into those of `prequential`."""
    return {
        "delay": _parse_span(delay or "0"),
        "time": time,
        "label_time": label_time,
        "delay_unit": _parse_span(unit or "1"),
        "chunk": chunk,
    }


def _parse_span(text: str) -> Any:
    """A number, or a duration such as `3d`. Other text is returned as it is."""
    if not (match := re.fullmatch(r"(-?\d{1,9}(\.\d+)?)([smhdw]?)", text)):
        return text
    number = float(match[1]) if match[2] else int(match[1])
    return dt.timedelta(seconds=number * SECONDS[match[3]]) if match[3] else number


def parse_threshold(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def parse_label(text: str, labels: Any) -> Any:
    """Read a label typed on the command line as the type that `labels` have."""
    example = next((label for label in np.asarray(labels).tolist() if label is not None), "")
    if isinstance(example, bool):
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    if isinstance(example, int | float) and re.fullmatch(r"[+-]?\d+(\.\d*)?", text):
        return type(example)(text) if "." not in text else float(text)
    return text


def find_label(text: str, stream: Any) -> Any:
    """Read a label typed on the command line as the type that a stream's labels have."""
    return parse_label(text, next(iter(stream.batches()), (None, []))[1])


def check_plot(path: Path | None) -> None:
    check_output(path)
    if path is not None and path.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"can't draw to {path}: the name must end in {', '.join(FIGURE_SUFFIXES)}")


def check_output(path: Path | None) -> None:
    """Refuse, before any long work, a file that couldn't be written after it."""
    if path is not None and path.is_dir():
        raise ValueError(f"{path} is a folder")
    if path is not None and not path.parent.is_dir():
        raise ValueError(f"can't write {path}: there is no folder {path.parent}")

"""The options that several commands share, and how their text becomes values."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from rbsrisea.evaluate.feed import open_stream

FILE_HELP = "CSV, TSV, Parquet, JSON Lines, ARFF, KEEL or libsvm, gzipped too; - reads stdin."
STREAM_HELP = f"{FILE_HELP} Or a recipe: a .toml file, or a name from 'rbsrisea generate'."
OUTPUT_HELP = "CSV, TSV, Parquet or JSON Lines, by the suffix; - is CSV on stdout."
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")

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


def open_streams(names: list[str], reading: dict[str, Any], seed: int | None = None) -> list[Any]:
    """Open files and recipes."""
    streams = [open_stream(name, seed, **reading) for name in names]
    if reading and not any(map(_is_file, streams)):
        option = next(iter(reading)).replace("_", "-")
        raise ValueError(f"--{option} applies to files, and {names[0]} is a recipe")
    return streams


def _is_file(stream: Any) -> bool:
    return hasattr(stream, "summary")


def find_clocks(arrival: dict[str, Any], streams: list[Any]) -> dict[str, Any]:
    """The options of `arrival` that name a column, with the name as the files spell it."""
    named = {option: name for option, name in arrival.items() if isinstance(name, str)}
    named.pop("delay_unit", None)
    for file in filter(_is_file, streams):
        named = {option: file.column(name) for option, name in named.items()}
    return named


def find_label(text: str, stream: Any) -> Any:
    """Read a label typed on the command line as the type that a stream's labels have."""
    # An open file has read its first rows, and generators number their classes.
    return parse_label(text, list(stream.summary.classes) if _is_file(stream) else [0])


def check_plot(path: Path | None) -> None:
    check_output(path)
    if path is not None and path.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"can't draw to {path}: the name must end in {', '.join(FIGURE_SUFFIXES)}")


def check_output(path: Path | None, as_json: bool = False) -> None:
    """Refuse, before any long work, a file that couldn't be written after it."""
    if as_json and str(path) == "-":
        raise ValueError("--json and the rows can't both go to standard output")
    if path is not None and path.is_dir():
        raise ValueError(f"{path} is a folder")
    if path is not None and not path.parent.is_dir():
        raise ValueError(f"can't write {path}: there is no folder {path.parent}")

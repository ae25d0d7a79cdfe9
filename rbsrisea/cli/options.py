"""The options that several commands share, and how their text becomes values."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from rbsrisea.evaluate.feed import open_stream

FILE_HELP = (
    "CSV, TSV, Parquet (or a folder of parts), JSON, JSON Lines, ARFF, KEEL or libsvm, "
    "compressed or not; - reads stdin."
)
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
    typer.Option(
        help="balanced (the default), f1, an alert rate (1%), a budget on --time (100/day) "
        "or a probability (0.3)."
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the summary.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the run to this PNG, SVG or PDF file.")]
Window = Annotated[int | None, typer.Option(min=1, help="Rows per window of scores.")]
Smooth = Annotated[int, typer.Option(min=1, help="Draw each point as a mean of so many windows.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Stop after so many rows.")]


def parse_threshold(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def rows_or_share(number: float) -> float:
    return int(number) if float(number).is_integer() else number


def check_budget(threshold: str | None, clock: Any) -> None:
    if clock is None and threshold and "/" in threshold:
        raise ValueError(f"--threshold {threshold} needs a clock: name its column by --time")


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


def find_arrival(arrival: dict[str, Any], streams: list[Any]) -> dict[str, Any]:
    """Give columns as the files spell them, and the default label the type of the others."""
    found = dict(arrival)
    for option in ("time", "label_time", "delay", "value", "cooldown_by", "against"):
        if isinstance(arrival.get(option), str):
            found[option] = find_column(arrival[option], streams)
    if arrival.get("default_label") is not None:
        found["default_label"] = find_label(arrival["default_label"], streams[0])
    return found


def find_kinds(kinds: dict[str, list[str]], streams: list[Any]) -> dict[str, list[str]]:
    return {kind: [find_column(name, streams) for name in names] for kind, names in kinds.items()}


def find_column(name: str, streams: list[Any]) -> str:
    for stream in streams:
        if _is_file(stream):
            name = stream.column(name)
        elif name not in stream.feature_names:
            raise ValueError(f"{stream.name} has no column {name!r}")
    return name


def find_label(text: str, stream: Any) -> Any:
    """Read a label typed on the command line as the type that a stream's labels have."""
    if not _is_file(stream):
        return parse_label(text, [0])  # generators number their classes
    for _ in stream.batches() if stream.repeatable and not stream.summary.classes else ():
        if stream.summary.classes:
            break
    return parse_label(text, list(stream.summary.classes) or [0])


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

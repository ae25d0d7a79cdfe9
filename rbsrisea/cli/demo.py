"""`rbsrisea demo`"""

import dataclasses
import enum
from pathlib import Path
from typing import Annotated

import typer

from rbsrisea.cli import options
from rbsrisea.cli.models import build_model
from rbsrisea.cli.payments import payments
from rbsrisea.cli.summary import print_facts, print_scores, understood
from rbsrisea.cli.terminal import out, print_json, printable, progress_bar
from rbsrisea.evaluate import Result, prequential
from rbsrisea.evaluate.prepare import reseed, warm_up
lazy from rbsrisea import report, streams

LINE_UP = {"RBSRISEA": "RBSRISEA", "River's oversampled forest": "OversampledARF"}
WINDOW = 250


class Demo(enum.StrEnum):
    RECURRING = "recurring"
    PAYMENTS = "payments"


def demo(
    name: Annotated[
        Demo, typer.Argument(help="Numbers with prompt labels, or raw payments with late ones.")
    ] = Demo.RECURRING,
    plot: options.Plot = Path("rbsrisea-demo.png"),
    seed: options.Seed = 1,
    as_json: options.Json = False,
) -> None:
    """Run a generated stream beside a rival, and draw it."""
    options.check_plot(plot)
    (payments if name == Demo.PAYMENTS else _recurring)(plot, seed, as_json)


def _recurring(plot: Path | None, seed: int, as_json: bool) -> None:
    stream = streams.recipe("demo", seed)

    def run(name: str) -> Result:
        model = reseed(build_model(LINE_UP[name]), seed)
        warm_up(model)
        with progress_bar(name) as update:
            result = prequential(
                model,
                stream,
                window=WINDOW,
                progress=lambda rows: update(rows, rows / stream.n_samples),
            )
        return dataclasses.replace(result, model_name=name)

    results = [run(name) for name in LINE_UP]
    if plot:
        report.save_figure(report.plot_run(results, title=_title(results[0])), plot)
    if as_json:
        print_json({"results": [result.to_dict() for result in results], "plot": plot})
        return
    print_facts(understood(results[0], stream))
    print_scores(results)
    out.print(f"\nThe picture is in {printable(plot)}", soft_wrap=True)


def _title(result: Result) -> str:
    share = min(result.class_counts) / result.n_rows
    count = result.recognition["true_concepts"]
    return f"A stream of {count} recurring concepts, with {share:.0%} positive rows"

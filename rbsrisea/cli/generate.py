"""`rbsrisea generate`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from rbsrisea.cli import options
from rbsrisea.cli.summary import print_facts
from rbsrisea.cli.terminal import out, print_json, progress_bar
lazy from rbsrisea import streams


def generate(
    recipe: Annotated[
        str | None, typer.Argument(help="A bundled recipe or a .toml file. Omit it to list them.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help=options.OUTPUT_HELP)] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Default: the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the recipe's.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write a generated stream to a file."""
    if recipe is None and output is None:
        names = streams.recipes()
        return print_json({"recipes": names}) if as_json else out.print("\n".join(names))
    if recipe is None or output is None:
        raise ValueError("name a recipe and a file, as in: rbsrisea generate demo -o demo.csv")
    options.check_output(output, as_json)
    stream = streams.recipe(recipe, seed, **({"n_samples": rows} if rows else {}))
    streams.write(_batches(stream), output)
    if str(output) == "-":
        return
    first_rows, concepts = (column.tolist() for column in stream.stretches)
    if as_json:
        stretches = [{"start": r, "concept": c} for r, c in zip(first_rows, concepts, strict=True)]
        facts = {"output": output, "n_rows": stream.n_samples, "n_features": stream.n_features}
        return print_json(facts | {"seed": stream.seed, "stretches": stretches})
    print_facts(
        {
            "Wrote": f"{output}, from {stream.name} with seed {stream.seed}",
            "Rows": f"{stream.n_samples:,}, of {stream.n_features:,} features and a label",
            "Concepts": f"{len(set(concepts)):,}, with {len(concepts) - 1:,} drifts",
        }
    )


def _batches(stream: Any) -> Iterator[Any]:
    with progress_bar(stream.name) as update:
        done = 0
        for X, y in stream.batches():
            yield X, y
            done += len(y)
            update(done, done / stream.n_samples)

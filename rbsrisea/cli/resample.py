"""`rbsrisea resample`"""

import collections
from pathlib import Path
from typing import Annotated, Any

import typer

from rbsrisea._schema.values import natural_order
from rbsrisea.cli import options
from rbsrisea.cli.groups import Settings
from rbsrisea.cli.summary import columns_taken, print_facts, print_table, warn_of_labels
from rbsrisea.cli.terminal import err, print_json
from rbsrisea.evaluate.feed import labelled_rows
lazy from rbsrisea import sampling, streams

METHODS = {"random-balance": "RandomBalance", "acc-smote": "ACCSMOTE", "ovmedpc": "OVMEDPC"}


def resample(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help=options.OUTPUT_HELP)],
    reading: Settings,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "acc-smote",
    clusters: Annotated[int | None, typer.Option(min=1, help="For acc-smote and ovmedpc.")] = None,
    neighbors: Annotated[int | None, typer.Option(min=1, help="SMOTE's k.")] = None,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Measure distances on scaled features.")
    ] = False,
    seed: options.Seed = 1,
    as_json: options.Json = False,
) -> None:
    """Rebalance the classes of a file. The rows kept come first, then the synthetic ones."""
    options.check_output(output, as_json)
    sampler = _sampler(method, n_clusters=clusters, k_neighbors=neighbors)
    sampler.set_params(standardize=standardize, random_state=seed)
    source = streams.read(file, **reading)
    with err.status("Resampling"):
        X, y = labelled_rows(*source.table())
        if len(source.summary.classes) < 2:
            raise ValueError(f"the target {source.target!r} needs two classes to rebalance")
        new_X, new_y = sampler.fit_resample(X, y)
        streams.write([(new_X, new_y)], output, target=str(source.target))
    warn_of_labels(source.summary.classes)
    if n_unlabelled := source.summary.unlabelled:
        err.print(f"Rows without a label, left out: {n_unlabelled:,}")
    if str(output) == "-":
        return
    groups = {
        "before": y,
        "removed": y[sampler.removed_indices_],
        "synthetic": new_y[sampler.synthetic_],
        "after": new_y,
    }
    counts = {name: collections.Counter(labels.tolist()) for name, labels in groups.items()}
    classes = {
        label: {name: count[label] for name, count in counts.items()}
        for label in sorted(counts["before"], key=natural_order)
    }
    name = type(sampler).__name__
    if as_json:
        print_json({"output": output, "method": name, "target": source.target, "classes": classes})
        return
    facts = {"Wrote": f"{output}, by {name}", "Target": str(source.target)}
    print_facts(facts | columns_taken(None, source.summary))
    lines = [[str(label), *(f"{n:,}" for n in line.values())] for label, line in classes.items()]
    print_table(["Class", *map(str.capitalize, groups)], lines)


def _sampler(method: str, **parameters: int | None) -> Any:
    names = {name.lower(): name for name in METHODS.values()}
    if not (name := names.get(method.lower().replace("-", "").replace("_", ""))):
        raise ValueError(f"--method must be one of {', '.join(METHODS)}, not {method!r}")
    sampler = getattr(sampling, name)()
    given = {key: value for key, value in parameters.items() if value is not None}
    for key in given.keys() - sampler.get_params().keys():
        raise ValueError(f"--{key[2:]} doesn't apply to {method}")
    return sampler.set_params(**given)

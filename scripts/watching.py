"""How rare a service's warnings are on clean event streams, and how soon it names each fault.

python scripts/watching.py DATA
"""

import copy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from suites import data_folder, print_table

from rbsrisea import RBSRISEA
from rbsrisea.serving import Service
from rbsrisea.serving.faults import find_warnings

STEP = 250  # rows between two looks at the warnings
WITHIN = 1_000


def serve(service: Service, rows: pd.DataFrame) -> list[tuple[str, str]]:
    service.replay(rows, "label", label_time="label_time")
    return find_warnings(service._loop, 1)


def faults(past: pd.DataFrame) -> dict[str, tuple[Callable[..., pd.DataFrame], str, list[str]]]:
    """Each fault's change to the rows, the kind of its warning, and words that this must hold."""
    features = past.drop(columns=["time", "label", "label_time"])
    full = [name for name in features if features[name].notna().mean() > 0.9]
    numbers = features[full].select_dtypes("number")
    price = [*numbers.loc[:, (numbers != 0).mean() > 0.5].nunique().nlargest(1).index]
    four, named = [*map(repr, full[:4])], [*map(repr, price)]
    return {
        "Four features null": (lambda x: x.assign(**dict.fromkeys(full[:4])), "missing", four),
        "A number × 100": (lambda x: x.assign(**{n: x[n] * 100.0 for n in price}), "shift", named),
        "Only the time": (lambda x: x[["time", "label", "label_time"]], "missing", ["All"]),
    }


def measure(path: Path) -> list[Any]:
    frame, service = pd.read_parquet(path), Service(RBSRISEA(seed=1), time="time")
    spells, n_warned, was_warned, named = [], 0, False, {}
    for start in range(0, len(frame), STEP):
        if start == len(frame) // 2 // STEP * STEP:
            for title, (spoil, kind, words) in faults(frame[:start]).items():
                found = serve(copy.deepcopy(service), spoil(frame[start : start + WITHIN]))
                text = " ".join(text for own, text in found if own == kind)
                is_named = all(word in text for word in words)
                named[title] = ("yes" if is_named else "no") if words else ""
        found = serve(service, frame[start : start + STEP])
        spells += [found[0][0]] if found and not was_warned else []
        was_warned, n_warned = bool(found), n_warned + STEP * bool(found)
    days = (frame["time"].max() - frame["time"].min()).days
    kinds = ", ".join(dict.fromkeys(spells))
    return [f"`{path.stem}`", len(frame), days, len(spells), kinds, n_warned, *named.values()]


def table(data: Path) -> Iterator[list[Any]]:
    lines = [measure(path) for path in sorted(data.glob("*events/*.parquet"))]
    columns = [*zip(*lines, strict=True)]
    found = [f"{own.count('yes')} of {len([*filter(None, own)])}" for own in columns[6:]]
    lines.append(["**All**", *map(sum, columns[1:4]), "", sum(columns[5]), *found])
    for name, n_rows, days, n_spells, kinds, n_warned, *named in lines:
        yield [
            name,
            f"{n_rows:,}",
            f"{days:,}",
            n_spells,
            kinds,
            f"{n_warned / n_rows:.1%}",
            *named,
        ]


if __name__ == "__main__":
    header = ["Stream", "Rows", "Days", "Spells", "Of kind", "Rows under a warning"]
    header += ["Four features null", "A number × 100", "Only the time"]
    print_table(header, table(data_folder(__doc__)))

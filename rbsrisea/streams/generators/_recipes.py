"""Generators described in TOML files."""

import os
import tomllib
from pathlib import Path
from typing import Any

lazy from river.datasets import synth

from rbsrisea.streams.generators.from_river import FromRiver
from rbsrisea.streams.generators.interests import Relabelled, Topics
from rbsrisea.streams.generators.minority import MinorityTypes
from rbsrisea.streams.generators.payments import Payments
from rbsrisea.streams.generators.schedule import Schedule
from rbsrisea.streams.generators.synthetic import RBF, SEA, Hyperplane, RandomTree

_SCHEDULED = SEA, Hyperplane, RBF, RandomTree, MinorityTypes, Relabelled, Topics, FromRiver
KINDS: dict[str, Any] = {kind.__name__: kind for kind in (*_SCHEDULED, Payments)}
_IN_WHEEL = Path(__file__).parents[1] / "bundled"  # the build copies the checkout's streams/ here
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "streams"


def recipes() -> list[str]:
    """The names of the bundled recipes."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def recipe(name: str | os.PathLike[str], seed: int | None = None, **changes: Any) -> Any:
    """Build the generator of a bundled recipe, or of a `.toml` file.

    `seed` replaces the recipe's own. Other keywords replace settings of its schedule, such as
    `n_samples`, or of its generator, such as `n_features`.

    >>> stream = recipe("demo", seed=2, n_samples=500)
    >>> stream.name, stream.arrays()[0].shape
    ('demo', (500, 10))
    """
    path = Path(name)
    if path.suffix.lower() != ".toml":
        if str(name) not in recipes():
            known = ", ".join(recipes())
            raise ValueError(
                f"there is no recipe {str(name)!r}: give a .toml file, or one of {known}"
            )
        path = FOLDER / f"{name}.toml"
    if seed is not None:
        changes["seed"] = seed
    try:
        generator = _build(tomllib.loads(path.read_text("utf-8-sig")), changes, path.parent)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: {str(error).replace('.__init__()', '')}") from None
    generator.name = path.stem
    return generator


def _build(settings: dict[str, Any], changes: dict[str, Any], folder: Path) -> Any:
    kind = settings.pop("generator", None)
    if kind not in KINDS:
        raise ValueError(f"generator must be one of {', '.join(KINDS)}, not {kind!r}")
    if KINDS[kind] not in _SCHEDULED:
        return KINDS[kind](**settings | changes)
    schedule = settings.pop("schedule", {})
    if "table" in settings:
        settings["table"] = folder / settings["table"]
    if "generators" in settings:
        settings["generators"] = [_river_generator(**entry) for entry in settings["generators"]]
    for key, value in changes.items():
        (schedule if key in Schedule.__dataclass_fields__ else settings)[key] = value
    return KINDS[kind](Schedule(**schedule), **settings)


def _river_generator(name: str, **parameters: Any) -> Any:
    if name not in synth.__all__:
        raise ValueError(f"River has no generator {name!r}: it has {', '.join(synth.__all__)}")
    return getattr(synth, name)(**parameters)

"""Models by name, such as `ucb` or `river.tree.HoeffdingTreeClassifier(max_depth=5)`."""

import ast
import pkgutil
import re
import sys
from typing import Any

lazy from river import forest, imblearn

from rbsrisea._base.params import require
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.evaluate.learners import as_learner, is_model, with_parameters

NAMED = {
    "RBSRISEA": "rbsrisea.ensemble:RBSRISEA",
    "OriginalRBSRISEA": "rbsrisea.original:OriginalRBSRISEA",
    **{
        name: f"rbsrisea.baselines:{name}"
        for name in ("LearnNIE", "UCB", "LearnNSE", "LearnCDS", "SEA", "SERA", "REA")
    },
    **{
        name: f"rbsrisea.baselines:{name}"
        for name in ("OOB", "UOB", "NoChange", "Majority", "CapyMOA")
    },
    "ARF": "river.forest:ARFClassifier",
    "OversampledARF": f"{__name__}:oversampled_forest",
}
HELP = (
    f"{', '.join(NAMED)}, or the import path of a River or scikit-learn classifier. "
    "Parameters go in brackets: 'UCB(chunk_size=100)'."
)


class _EqualShares(dict[Any, float]):
    """The class shares that a River sampler aims at, for labels that aren't known yet."""

    def __missing__(self, label: Any) -> float:
        return 0.5


def oversampled_forest(**parameters: Any) -> Any:
    """River's adaptive random forest, behind its random oversampler."""
    return imblearn.RandomOverSampler(forest.ARFClassifier(**parameters), _EqualShares())


def build_model(text: str, **changes: Any) -> Any:
    """Build the model that `text` names. `changes` are parameters given by other options."""
    name, parameters = _parse(text)
    found = _find(name)
    parameters |= changes
    try:
        if isinstance(found, type) or not is_model(found):
            model = found(**parameters)
        else:
            model = with_parameters(found, parameters) if parameters else found
    except TypeError as error:
        raise ValueError(f"can't build {name}: {str(error).replace('.__init__()', '')}") from None
    if not is_model(model):
        raise ValueError(f"{name} is not a River classifier, nor one of scikit-learn's")
    return as_learner(model)


def with_kinds(models: dict[str, Any], kinds: dict[str, Any]) -> dict[str, Any]:
    """Tell those of the models that know of entities and text which columns those are."""
    told = {name: own.clone(kinds) for name, own in models.items() if isinstance(own, RBSRISEA)}
    if kinds and not told:
        raise ValueError(f"--{next(iter(kinds))} applies only to RBSRISEA")
    return models | told


def with_value(models: dict[str, Any], value: str | None) -> dict[str, Any]:
    """Other models than RBSRISEA are only scored by the value."""
    told = {
        n: m.clone({"value": value}) for n, m in models.items() if value and isinstance(m, RBSRISEA)
    }
    return models | told


def set_value(model: Any, value: str | None) -> None:
    if value is not None:
        if not isinstance(model, RBSRISEA):
            raise ValueError("--value applies only to RBSRISEA")
        model.value = value


def short_name(text: str) -> str:
    """What a model is called in the output: without its import path, with its parameters."""
    name, bracket, parameters = text.partition("(")
    return _proper_name(re.split("[.:]", name)[-1]) + bracket + parameters


def read_grids(texts: list[str], names: list[str]) -> dict[str, Any]:
    """From `UCB(ratio=[0.4, 1])`, a grid for each of the models `names` that is a UCB."""
    grids: dict[str, Any] = {}
    for text in texts:
        kind, grid = _parse(short_name(text))
        found = [name for name in names if re.split(r" ?\(", name)[0] == kind]
        require("--grid", text, bool(found), f"for one of {', '.join(names)}")
        grids |= dict.fromkeys(found, grid)
    return grids


def _proper_name(text: str) -> str:
    return next((name for name in NAMED if name.lower() == text.lower()), text)


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    name, bracket, rest = text.partition("(")
    if not bracket:
        return name, {}
    try:
        call = ast.parse(f"_({rest}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return name, {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except SyntaxError, ValueError:
        pass
    raise ValueError(f"can't read {text}: write Name(key=value), with numbers or quoted text")


def _find(name: str) -> Any:
    if path := NAMED.get(_proper_name(name)):
        return pkgutil.resolve_name(path)
    if "." not in name and ":" not in name:
        raise ValueError(f"there is no model {name!r}: give one of {', '.join(NAMED)}, or a path")
    if "" not in sys.path:
        sys.path.append("")  # the user's own module, in the current folder
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"can't import the model {name}: {error}") from None

"""Groups of options that commands take as one parameter: `reading`, `arrival` and so on."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from rbsrisea._base.spans import parse_span
from rbsrisea.cli.options import Drop, Target, parse_threshold, rows_or_share

Settings = dict[str, Any]


def _file(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="When a file is misread")


def _late(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Late labels")


def _scored(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Protocol")


def _alerts(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Alerts")


def _kind(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="How RBSRISEA reads columns")


Time = Annotated[str | None, _late("The column with each row's time.")]
TimeUnit = Annotated[str | None, _late("The unit of --time, if it holds numbers: ms, h or d.")]
LabelTime = Annotated[str | None, _late("The column of times when labels are known.")]
DefaultLabel = Annotated[str | None, _late("The label of a row that has had none for too long.")]
DefaultAfter = Annotated[str | None, _late("How long that is: a duration (7d), or a number.")]
Value = Annotated[str | None, _alerts("The column of what is at stake, such as an amount.")]
Cooldown = Annotated[str | None, _alerts("Time without alerts after each alert: 1h, or rows.")]
CooldownBy = Annotated[str | None, _alerts("The column whose values each have their own cooldown.")]


def kinds(
    entities: Annotated[
        list[str] | None, _kind("A column of ids. Repeatable. Default: guessed.")
    ] = None,
    text: Annotated[
        list[str] | None, _kind("A column of free text. Repeatable. Default: guessed.")
    ] = None,
) -> Settings:
    """The arguments of `RBSRISEA` that the user gave."""
    return {name: value for name, value in locals().items() if value}


def clock(
    time: Time = None,
    time_unit: TimeUnit = None,
    label_time: LabelTime = None,
    default_label: DefaultLabel = None,
    default_after: DefaultAfter = None,
) -> Settings:
    """The arguments of a `Service` and its `replay` that the user gave."""
    given = {name: value for name, value in locals().items() if value is not None}
    return given | ({} if default_after is None else {"default_after": parse_span(default_after)})


def reading(
    target: Target = None,
    drop: Drop = None,
    categories: Annotated[list[str] | None, _file("A column to keep as text. Repeatable.")] = None,
    missing: Annotated[list[str] | None, _file("A word for a missing cell. Repeatable.")] = None,
    format: Annotated[str | None, _file("Such as csv, jsonl or libsvm.")] = None,
    encoding: Annotated[str | None, _file("Such as cp1252. Default: utf-8.")] = None,
    delimiter: Annotated[str | None, _file("The character between cells.")] = None,
    header: Annotated[bool | None, _file("Whether the first row names the columns.")] = None,
    decimal: Annotated[str | None, _file("The decimal mark: . or ,")] = None,
    date_format: Annotated[str | None, _file("Such as %d/%m/%Y.")] = None,
) -> Settings:
    """The arguments of `streams.read` that the user gave."""
    return {name: value for name, value in locals().items() if value not in (None, [])}


def arrival(
    delay: Annotated[
        str, _late("How late labels are: rows (200), a duration on --time (3d), or a column.")
    ] = "0",
    time: Time = None,
    time_unit: TimeUnit = None,
    label_time: LabelTime = None,
    default_label: DefaultLabel = None,
    default_after: DefaultAfter = None,
    delay_unit: Annotated[str, _late("The unit of a column of delays, such as 1d.")] = "1",
    chunk: Annotated[int, _late("Give the labels in batches of this many rows.")] = 1,
) -> Settings:
    """The arguments of `prequential` that say when labels arrive."""
    waits = {"delay": parse_span(delay), "delay_unit": parse_span(delay_unit), "chunk": chunk}
    return waits | clock(time, time_unit, label_time, default_label, default_after)


def alerts(
    value: Value = None, cooldown: Cooldown = None, cooldown_by: CooldownBy = None
) -> Settings:
    """The model's `value`, and the cooldown of a service or a run, as far as the user gave them."""
    given = {name: value for name, value in locals().items() if value is not None}
    return given | ({} if cooldown is None else {"cooldown": parse_span(cooldown)})


def scoring(
    warm_up: Annotated[float, _scored("Rows to learn but not score, or a share below 1.")] = 0,
    budget: Annotated[
        str | None, _scored("Also score the highest scores as alerts, as 100/day. Needs --time.")
    ] = None,
    label_share: Annotated[float, _scored("The share of labels that the model gets.")] = 1,
    against: Annotated[
        str | None, _scored("A column with an existing score, to compare the model with.")
    ] = None,
    threshold_rule: Annotated[
        str | None,
        _scored("Decide for every model by one rule: gmean, f1 or a probability (0.5)."),
    ] = None,
) -> Settings:
    """The arguments of `prequential` that say which rows are scored and learned."""
    rule = threshold_rule and parse_threshold(threshold_rule)
    given = {"budget": budget, "label_share": label_share, "against": against}
    return {"warm_up": rows_or_share(warm_up), "threshold_rule": rule} | given


_GROUPS: dict[str, Callable[..., Settings]] = {
    "reading": reading,
    "kinds": kinds,
    "clock": clock,
    "arrival": arrival,
    "alerts": alerts,
    "scoring": scoring,
}


def expand(command: Callable[..., None]) -> Callable[..., None]:
    """Offer a group's options in place of the parameter of its name, which receives its result."""
    own = inspect.signature(command).parameters
    groups = {name: inspect.signature(_GROUPS[name]).parameters for name in own if name in _GROUPS}

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        for name, options in groups.items():
            given[name] = _GROUPS[name](**{option: given.pop(option) for option in options})
        command(**given)

    parameters = [
        option.replace(kind=option.KEYWORD_ONLY)
        for name, parameter in own.items()
        for option in groups.get(name, {name: parameter}).values()
    ]
    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {option.name: option.annotation for option in parameters}
    return expanded

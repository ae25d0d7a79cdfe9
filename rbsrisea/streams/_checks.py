"""Refusing bad parameters by name."""

from numbers import Integral, Real


def whole(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    span = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise ValueError(f"{name} must be a whole number {span}, not {value!r}")


def between(name: str, value: object, least: float, most: float) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most:
        return float(value)
    raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")

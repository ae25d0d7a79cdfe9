"""Samplers for imbalanced-learn. They load on first use, since the ensembles need only `_smote`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbsrisea.sampling.acc_smote import ACCSMOTE
    from rbsrisea.sampling.ovmedpc import OVMEDPC
    from rbsrisea.sampling.random_balance import RandomBalance

__all__ = ["ACCSMOTE", "OVMEDPC", "RandomBalance"]
_MODULES = {"ACCSMOTE": "acc_smote", "OVMEDPC": "ovmedpc", "RandomBalance": "random_balance"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

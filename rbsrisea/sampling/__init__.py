"""Samplers for imbalanced-learn. They load on first use, since the ensembles need only `_smote`."""

lazy from rbsrisea.sampling.acc_smote import ACCSMOTE
lazy from rbsrisea.sampling.ovmedpc import OVMEDPC
lazy from rbsrisea.sampling.random_balance import RandomBalance

__all__ = ["ACCSMOTE", "OVMEDPC", "RandomBalance"]

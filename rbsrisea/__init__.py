"""Online classification of imbalanced streams whose concepts come back."""

from rbsrisea.checkpoint import load, save
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.original import OriginalRBSRISEA

__all__ = ["RBSRISEA", "OriginalRBSRISEA", "load", "save"]

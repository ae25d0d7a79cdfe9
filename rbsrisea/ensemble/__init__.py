"""RBSRISEA: its pool of concepts, their members, and the tracker that says which is running."""

from rbsrisea.ensemble.model import RBSRISEA

__all__ = ["RBSRISEA"]

"""The one place where users' rows, frames and labels become arrays."""

from rbsrisea.schema.columns import Schema
from rbsrisea.schema.labels import Labels
from rbsrisea.schema.rows import Rows

__all__ = ["Labels", "Rows", "Schema"]

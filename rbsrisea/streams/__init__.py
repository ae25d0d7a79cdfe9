"""Streams to learn from: seeded generators, and files."""

from rbsrisea.streams.files._input import ReadError
from rbsrisea.streams.files._write import write
from rbsrisea.streams.files.source import Source, read
from rbsrisea.streams.files.summary import Summary
from rbsrisea.streams.generators._recipes import recipe, recipes
from rbsrisea.streams.generators.from_river import FromRiver
from rbsrisea.streams.generators.generator import Generator
from rbsrisea.streams.generators.hidden import Hidden
from rbsrisea.streams.generators.interests import Relabelled, Topics
from rbsrisea.streams.generators.minority import MinorityTypes
from rbsrisea.streams.generators.payments import Payments
from rbsrisea.streams.generators.schedule import Schedule
from rbsrisea.streams.generators.synthetic import RBF, SEA, Hyperplane, RandomTree

__all__ = [
    "RBF",
    "SEA",
    "FromRiver",
    "Generator",
    "Hidden",
    "Hyperplane",
    "MinorityTypes",
    "Payments",
    "RandomTree",
    "ReadError",
    "Relabelled",
    "Schedule",
    "Source",
    "Summary",
    "Topics",
    "read",
    "recipe",
    "recipes",
    "write",
]

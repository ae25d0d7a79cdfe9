"""Streams to learn from: seeded generators, and files."""

from rbsrisea.streams._input import ReadError
from rbsrisea.streams._recipes import recipe, recipes
from rbsrisea.streams._write import write
from rbsrisea.streams.from_river import FromRiver
from rbsrisea.streams.generator import Generator
from rbsrisea.streams.interests import Relabelled, Topics
from rbsrisea.streams.schedule import Schedule
from rbsrisea.streams.source import Source, read
from rbsrisea.streams.summary import Summary
from rbsrisea.streams.synthetic import RBF, SEA, Hyperplane, RandomTree

__all__ = [
    "RBF",
    "SEA",
    "FromRiver",
    "Generator",
    "Hyperplane",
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

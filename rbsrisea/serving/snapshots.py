"""Snapshots: their names, which of them are kept, and the folder that holds them."""

import datetime as dt
import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rbsrisea import checkpoint
from rbsrisea._base.params import require_int
from rbsrisea.checkpoint.envelope import CHECKSUM_SIZE
from rbsrisea.checkpoint.locks import PREFIX
from rbsrisea.serving.settings import read_span

KEEP = "7d"
LATEST, STEPS = 2, 4  # a duration keeps the latest saves, and the first of each part of it
_TIME = "%Y%m%dT%H%M%S.%f%z"
_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)-(\w+)-(\d+)\.ckpt")


class Snapshot(NamedTuple):
    name: str
    time: float
    run: str
    position: int


def new_name(version: str) -> str:
    return f"{dt.datetime.now(dt.UTC):%Y%m%dT%H%M%S.%fZ}-{version}.ckpt"


def among(names: Iterable[str]) -> list[Snapshot]:
    """Give the snapshots, the oldest first."""
    return [
        Snapshot(
            found[0], dt.datetime.strptime(found[1], _TIME).timestamp(), found[2], int(found[3])
        )
        for found in map(_NAME.fullmatch, sorted(names))
        if found
    ]


class Retention:
    """Keeps a number of the latest snapshots, or a few that together cover a duration."""

    def __init__(self, keep: Any) -> None:
        if isinstance(keep, str | dt.timedelta) and (span := read_span("keep", keep))[1]:
            self.count, self.span = LATEST, span[0]
        else:
            require_int("keep", keep, 0)
            self.count, self.span = keep, 0.0

    def kept(self, snapshots: list[Snapshot]) -> list[Snapshot]:
        kept = set(snapshots[::-1][: self.count])
        if self.span and snapshots:
            firsts = {each.time // (self.span / STEPS): each for each in reversed(snapshots)}
            for first in firsts.values():
                kept.add(first)
                if first.time <= snapshots[-1].time - self.span:
                    break
        return sorted(kept)


def checksum(path: Path) -> bytes:
    """The last bytes of a checkpoint, which tell it from any other. Empty if there is no file."""
    try:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - CHECKSUM_SIZE, 0))
            return file.read() or b"empty"
    except FileNotFoundError:
        return b""


def chunks(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(functools.partial(file.read, 2**20), b"")


class Folder:
    """The checkpoints in `fraud.ckpt.snapshots/`, by name. One writer at a time changes them."""

    def __init__(self, home: Path) -> None:
        self.path = Path(f"{home}.snapshots")

    def make(self) -> Path:
        self.path.mkdir(0o700, exist_ok=True)
        return self.path

    def names(self) -> list[str]:
        return sorted(each.name for each in self.path.glob("*"))

    def tidy(self) -> None:
        """Remove what a killed writer has left."""
        for leftover in self.path.glob(f"{PREFIX}*"):
            leftover.unlink()

    def fresh(self, name: str) -> Path:
        self.tidy()
        return self.make() / name

    def save(self, name: str, service: Any) -> None:
        checkpoint.save(service, self.fresh(name))

    def load(self, name: str, trusted: bool) -> Any:
        return checkpoint.load(self.path / name, trusted)

    def chunks(self, name: str) -> Iterator[bytes]:
        return chunks(self.path / name)

    def checksum(self, name: str) -> bytes:
        return checksum(self.path / name)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

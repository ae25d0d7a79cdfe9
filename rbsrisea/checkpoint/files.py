"""Replace a file in one step, so that a crash leaves the old one or the new one."""

import contextlib
import functools
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rbsrisea.checkpoint.locks import PREFIX, beside, claim

ABANDONED = 3_600  # seconds after which nobody is still writing a draft


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a draft that only its owner can read. It becomes `path` unless an error occurs."""
    target = path.resolve()  # a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"can't save to {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"can't save to {path}: there is no folder {target.parent}")
    claimed = claim(path)
    try:
        with claimed.turn(target) if claimed else contextlib.nullcontext():
            yield from _replace(target)
    finally:
        del claimed  # or a traceback would keep it


def draft_of(path: Path) -> Path:
    """A file has one draft, so the next save removes what a killed one has left."""
    return beside(path, ".draft")


def _replace(target: Path) -> Iterator[BinaryIO]:
    _remove_abandoned_drafts(target.parent)
    draft = draft_of(target)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "x+b", opener=functools.partial(os.open, mode=0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    if os.name == "posix":
        _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Write the new name to disk, so that it survives a power cut."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@functools.lru_cache  # only a killed process leaves a draft, so once in each process is enough
def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{PREFIX}*.draft"):
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED:
                draft.unlink()

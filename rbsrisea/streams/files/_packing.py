"""Compressed files, and archives of one file."""

import bz2
import contextlib
import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".tar", ".tgz")
# zipfile raises RuntimeError for a password or an unknown method.
ERRORS = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zlib.error)
ERRORS += (tarfile.TarError, zipfile.BadZipFile)  # type: ignore[assignment]
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
WRITERS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 4, file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
    ".zst": lambda file: pa.CompressedOutputStream(file, "zstd"),
    ".lz4": lambda file: pa.CompressedOutputStream(file, "lz4"),
}
_WORKBOOK = "this is a spreadsheet workbook; save the sheet as CSV"


class NotATable(Exception):
    """A valid archive that doesn't hold one table."""


def unpack(file: Any, stack: contextlib.ExitStack) -> tuple[Any, str | None]:
    """Unpack a file according to its first bytes. Also give the name of an archive's file."""
    head = file.peek(512)
    for magic, opener in _OPENERS.items():
        if head.startswith(magic):
            file = io.BufferedReader(stack.enter_context(opener(file)))
            head = file.peek(512)
            break
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise NotATable(_WORKBOOK)
    if head.startswith(b"PK\x03\x04"):
        archive = stack.enter_context(zipfile.ZipFile(seekable(file, stack)))
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            raise NotATable(_WORKBOOK)
        name = _only([entry.filename for entry in archive.infolist() if not entry.is_dir()])
        return io.BufferedReader(stack.enter_context(archive.open(name))), name  # type: ignore[type-var]
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        tar = stack.enter_context(tarfile.open(fileobj=seekable(file, stack)))  # noqa: SIM115
        name = _only([entry.name for entry in tar if entry.isfile()])
        return tar.extractfile(name), name
    return file, None


def seekable(file: Any, stack: contextlib.ExitStack) -> Any:
    """The file, or a copy on disk, for the formats whose table of contents is at their end."""
    if isinstance(getattr(file, "raw", None), io.FileIO) and file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _only(names: list[str]) -> str:
    names = [name for name in names if not name.rpartition("/")[2].startswith(".")]  # macOS's notes
    if len(names) != 1:
        raise NotATable(f"the archive holds {len(names):,} files, not one; unpack it first")
    return names[0]

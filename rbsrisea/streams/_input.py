"""A file or standard input, as blocks of lines."""

import contextlib
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

FIRST_BLOCK_CHARS = 2**19  # from which the dialect and the types are found
BLOCK_CHARS = 2**21
MAX_LINE_CHARS = 2**26
_ESCAPES = "surrogateescape"  # keeps bad bytes until their line is known


class ReadError(ValueError):
    """A file can't be read as a stream. The message names the file, the line and the cause."""


class Fault(Exception):
    """What is wrong with an input, and on which line. The caller knows the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class Block(NamedTuple):
    """Whole lines of text, and the number of the first."""

    line: int
    text: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the lines that aren't blank, stripped, with their numbers."""
        numbered = enumerate(map(str.strip, self.text.split("\n")), self.line)
        return ((number, line) for number, line in numbered if line)


class Input:
    """The bytes of a path, or of standard input for "-", unzipped if they are gzip."""

    def __init__(self, path: str, stack: contextlib.ExitStack) -> None:
        self._file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
        if not hasattr(self._file, "peek"):
            self._file = io.BufferedReader(io.BytesIO(self._file.read()))
        self._size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else 0
        zipped = self._file.peek(2)[:2] == b"\x1f\x8b"
        self.bytes: Any = gzip.GzipFile(fileobj=self._file) if zipped else self._file
        self.is_plain_file = bool(self._size) and not zipped
        self.progress: float | None = 0.0 if self._size else None

    def starts_with(self, magic: bytes) -> bool:
        with unzipping():
            return self.bytes.peek(len(magic)).startswith(magic)

    def blocks(self, encoding: str) -> Iterator[Block]:
        reader = io.TextIOWrapper(self.bytes, encoding, _ESCAPES)
        try:
            line = 1
            while text := self._read(reader, line):
                _check_text(text, line, encoding)
                yield Block(line, text.removeprefix("\ufeff") if line == 1 else text)
                line += text.count("\n")
        finally:
            with contextlib.suppress(ValueError):
                reader.detach()  # or it would close standard input

    def _read(self, reader: io.TextIOWrapper, line: int) -> str:
        try:
            with unzipping():
                text = reader.read(FIRST_BLOCK_CHARS if line == 1 else BLOCK_CHARS)
                rest = reader.readline(MAX_LINE_CHARS)
        except UnicodeError as error:
            raise Fault(f"not {reader.encoding} text ({error})") from None
        if len(rest) == MAX_LINE_CHARS:
            raise Fault(f"a line is over {MAX_LINE_CHARS:,} characters", line + text.count("\n"))
        if self._size:
            self.progress = min(1.0, self._file.tell() / self._size)
        return text + rest


@contextlib.contextmanager
def unzipping() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Fault(f"the gzip data is cut short or damaged ({error})") from None


def _check_text(text: str, line: int, encoding: str) -> None:
    at = text.find("\0")
    if at < 0 and not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            at = error.start
    if at >= 0:
        raise Fault(
            f"not {encoding} text; unless the file is binary, set encoding (cp1252, utf-16, …)",
            line + text.count("\n", 0, at),
        )


def shown(value: object) -> str:
    """A value from a file, short and on one line, for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"

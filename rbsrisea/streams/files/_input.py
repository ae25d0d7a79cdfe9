"""A file or standard input, as blocks of lines."""

import codecs
import contextlib
import io
import os
import re
import select
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from rbsrisea.streams.files import _packing

FIRST_BLOCK_BYTES = 2**19  # from which the dialect and the types are found
BLOCK_BYTES = 2**21
FIRST_TIMEOUT, TIMEOUT = 2.0, 0.1  # the seconds that a pipe gets to fill those blocks
MAX_LINE_CHARS = 2**26
_PADDING = re.compile(r"""(?<!\0)\0++(?=[,;|\t\n "']|\Z)""")  # as databases fill a cell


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

    def after(self, line: int) -> Block:
        n_lines = line + 1 - self.line
        return Block(line + 1, "".join(self.text.split("\n", n_lines)[n_lines:]))


class Input:
    """The bytes of a path, or of standard input for "-", unpacked if they are packed."""

    def __init__(self, path: str, stack: contextlib.ExitStack) -> None:
        self._file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
        if not hasattr(self._file, "peek"):
            self._file = io.BufferedReader(io.BytesIO(self._file.read()))
        self._size = os.path.getsize(path) if path != "-" and os.path.isfile(path) else 0
        with unpacking():
            self.bytes, member = _packing.unpack(self._file, stack)
        self.name = member or path
        # Windows can't select on a pipe, and a decompressor waits for its own blocks.
        self._live = os.name == "posix" and self.bytes is self._file and not self._file.seekable()
        self.progress: float | None = 0.0 if self._size else None

    def starts_with(self, magic: bytes) -> bool:
        with unpacking():
            return self.bytes.peek(len(magic)).startswith(magic)

    def blocks(self, encoding: str) -> Iterator[Block]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
        line, held, ended = 1, "", False
        while not ended:
            data, ended = self._read(first=line == 1)
            try:
                text = held + decoder.decode(data, ended)
            except UnicodeError as error:
                before = (
                    error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                )
                line += max(before.count(b"\n"), before.count(b"\r"))
                raise _not_text(encoding, "other bytes", line) from None
            cut = len(text) if ended else text.rfind("\n") + 1
            text, held = text[:cut], text[cut:]
            if text := _PADDING.sub("", text) if "\0" in text else text:
                if (at := text.find("\0")) >= 0:
                    raise _not_text(encoding, "a NUL", line + text.count("\n", 0, at))
                yield Block(line, text.removeprefix("\ufeff") if line == 1 else text)
                line += text.count("\n")
            if len(held) > MAX_LINE_CHARS:
                raise Fault(f"a line is over {MAX_LINE_CHARS:,} characters", line)

    def _read(self, first: bool) -> tuple[bytes, bool]:
        """A block's bytes, and whether they are the last."""
        size = FIRST_BLOCK_BYTES if first else BLOCK_BYTES
        if self._live:
            return self._read_pipe(size, FIRST_TIMEOUT if first else TIMEOUT)
        with unpacking():
            data = self.bytes.read(size)
        if self._size:
            self.progress = min(1.0, self._file.tell() / self._size)
        return data, len(data) < size

    def _read_pipe(self, size: int, patience: float) -> tuple[bytes, bool]:
        """Wait for some bytes, and then only briefly for more."""
        data = bytearray(more := self._file.read1(size))
        deadline = time.monotonic() + patience
        while more and len(data) < size and (left := deadline - time.monotonic()) > 0:
            if select.select([self._file], [], [], left)[0]:
                data += (more := self._file.read1(size - len(data)))
        return bytes(data), not more


@contextlib.contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except _packing.NotATable as error:
        raise Fault(str(error)) from None
    except _packing.ERRORS as error:
        raise Fault(f"the data is cut short or damaged ({error})") from None


def _not_text(encoding: str, held: str, line: int) -> Fault:
    cure = "unless the file is binary or damaged, set encoding (cp1252, utf-16, …)"
    return Fault(f"not {encoding} text, as it holds {held}; {cure}", line)


def shown(value: object) -> str:
    """A value from a file, short and on one line, for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"

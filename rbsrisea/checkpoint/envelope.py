"""A checkpoint's bytes: a header, one compressed body, and a checksum of both."""

import hashlib
import json
import os
import struct
from collections.abc import Callable, Iterable
from compression import zstd
from typing import Any, BinaryIO

MAGIC = b"RBSRISEA"
VERSION = 3
# The magic, the version, and the sizes of the compressed body and of its three parts.
HEADER = struct.Struct("<8sI4Q")
CHECKSUM_SIZE = 32
MAX_BYTES = 2**34  # of the body, uncompressed
_PIECE = 2**20
Allocate = Callable[[Any, int], Iterable[Any]]


class CheckpointError(ValueError):
    """A checkpoint can't be written, or is damaged, too new or not trusted."""


def write(file: BinaryIO, index: Any, blocks: list[Any], pickled: bytes) -> None:
    """Fill an empty file, which can be read too. A large state goes there piece by piece."""
    text = json.dumps(index, separators=(",", ":"), allow_nan=False, check_circular=False).encode()
    sizes = len(text), sum(map(len, blocks)), len(pickled)
    _check_size(sum(sizes))
    compressor = zstd.ZstdCompressor(level=1)
    compressor.set_pledged_input_size(sum(sizes))
    file.write(bytes(HEADER.size))
    file.writelines(map(compressor.compress, [text, *blocks, pickled]))
    file.write(compressor.flush())
    end = file.tell()
    file.seek(0)
    file.write(HEADER.pack(MAGIC, VERSION, end - HEADER.size, *sizes))
    file.write(_checksum(file, end))


def read(file: BinaryIO, allocate: Allocate) -> tuple[int, Any, bytes]:
    """Return the version, the JSON index and the pickle.

    `allocate` is given the index and the size of the arrays, and yields the buffers to fill.
    """
    length, _ = file.seek(0, os.SEEK_END), file.seek(0)
    version, n_body, n_text, n_arrays, n_pickled = read_header(file.read(HEADER.size))
    if length < (whole := HEADER.size + n_body + CHECKSUM_SIZE):
        raise CheckpointError(f"the checkpoint is truncated: {length:,} of {whole:,} bytes")
    if _checksum(file, whole - CHECKSUM_SIZE) != file.read(CHECKSUM_SIZE + 1):
        raise CheckpointError("the checkpoint is damaged or altered: its checksum doesn't match")
    _check_size(n_text + n_arrays + n_pickled)
    file.seek(HEADER.size)
    body = zstd.ZstdFile(file)

    def fill(buffer: Any) -> Any:
        if len(buffer) and body.readinto(buffer) < len(buffer):
            raise CheckpointError("the checkpoint's body is shorter than its header says")
        return buffer

    index = json.loads(fill(bytearray(n_text)))
    if sum(len(fill(buffer)) for buffer in allocate(index, n_arrays)) != n_arrays:
        raise CheckpointError("the checkpoint's arrays don't fit its index")
    return version, index, bytes(fill(bytearray(n_pickled)))


def _checksum(file: BinaryIO, end: int) -> bytes:
    """Hash a file's bytes up to `end`, and leave the file at that position."""
    checksum, _ = hashlib.sha256(), file.seek(0)
    for start in range(0, end, _PIECE):
        checksum.update(file.read(min(_PIECE, end - start)))
    return checksum.digest()


def read_header(data: bytes | bytearray) -> list[int]:
    """The version, and the four sizes."""
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise CheckpointError("this is not an rbsrisea checkpoint")
    if len(data) < HEADER.size:
        raise CheckpointError(f"the checkpoint is truncated: it has only {len(data)} bytes")
    _, version, *sizes = HEADER.unpack_from(data)
    if version > VERSION:
        raise CheckpointError(
            f"the checkpoint has format version {version}, which is newer than this release's "
            f"{VERSION}; upgrade rbsrisea"
        )
    return [version, *sizes]


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise CheckpointError(f"the model takes {size:,} bytes, and the limit is {MAX_BYTES:,}")

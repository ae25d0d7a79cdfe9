"""A checkpoint's bytes: a header, one compressed body, and a checksum of both."""

import hashlib
import json
import struct
from typing import Any

import numpy as np
import zstandard

MAGIC = b"RBSRISEA"
VERSION = 3
# The magic, the version, and the sizes of the compressed body and of its three parts.
HEADER = struct.Struct("<8sI4Q")
CHECKSUM_SIZE = 32
MAX_BYTES = 2**34  # of the body, uncompressed


class CheckpointError(ValueError):
    """A checkpoint can't be written, or is damaged, too new or not trusted."""


def seal(index: Any, blocks: list[Any], pickled: bytes) -> bytes:
    """A large state is never copied whole, and other threads run while it is packed."""
    text = json.dumps(index, separators=(",", ":"), allow_nan=False, check_circular=False).encode()
    sizes = len(text), sum(map(len, blocks)), len(pickled)
    _check_size(sum(sizes))
    compressor = zstandard.ZstdCompressor(level=1).compressobj(sum(sizes))
    body = [*map(compressor.compress, [text, *blocks, pickled]), compressor.flush()]
    parts, checksum = (
        [HEADER.pack(MAGIC, VERSION, sum(map(len, body)), *sizes), *body],
        hashlib.sha256(),
    )
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def unseal(data: bytes | bytearray) -> tuple[Any, memoryview, memoryview]:
    """Return the JSON index, the arrays' bytes and the pickle."""
    _, n_body, n_text, n_arrays, n_pickled = read_header(data)
    end, view = HEADER.size + n_body, memoryview(data)
    if len(data) < (whole := end + CHECKSUM_SIZE):
        raise CheckpointError(f"the checkpoint is truncated: {len(data):,} of {whole:,} bytes")
    if hashlib.sha256(view[:end]).digest() != data[end:]:
        raise CheckpointError("the checkpoint is damaged or altered: its checksum doesn't match")
    _check_size(size := n_text + n_arrays + n_pickled)
    body = np.empty(size, np.uint8).data
    if zstandard.ZstdDecompressor().stream_reader(view[HEADER.size : end]).readinto(body) < size:
        raise CheckpointError("the checkpoint's body is shorter than its header says")
    arrays = slice(n_text, n_text + n_arrays)
    return json.loads(bytes(body[:n_text])), body[arrays], body[arrays.stop :]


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

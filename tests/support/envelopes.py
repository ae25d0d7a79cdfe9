"""A checkpoint's three parts, for tests that look inside one or forge one."""

import io

from rbsrisea.checkpoint import envelope


def unseal(data):
    arrays = []

    def allocate(index, size):
        arrays.append(bytearray(size))
        return arrays

    _, index, pickled = envelope.read(io.BytesIO(data), allocate)
    return index, bytes(arrays[0]), pickled


def seal(index, blocks, pickled):
    envelope.write(file := io.BytesIO(), index, blocks, pickled)
    return file.getvalue()

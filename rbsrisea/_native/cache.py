"""Keep kernels' machine code on disk.

Numba's own cache watches only a kernel's own file, skips folders that it can't write, and fails on
a damaged file. This one uses the same folders, with one file for each kernel and processor.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize

from rbsrisea._native.digest import digest

_SEAL_BYTES = hashlib.sha256().digest_size


def cached(dispatcher: Any) -> Any:
    dispatcher._cache = _Cache(dispatcher)
    return dispatcher


class _Cache(caching.NullCache):
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for file in self._files(signature):
            try:
                content = file.read_bytes()
            except OSError:
                continue
            seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
            if seal == self._seal(signature, code):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        code = serialize.dumps(result._reduce())
        *_, file = self._files(signature)
        draft = file.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(self._seal(signature, code) + code)
            draft.replace(file)
        except OSError as error:
            _warn_once(error.strerror)
            with contextlib.suppress(OSError):
                draft.unlink()

    def _seal(self, signature: Any, code: bytes) -> bytes:
        """The hash that a cache file starts with. It differs if the file is outdated or damaged."""
        return hashlib.sha256(digest(self._dispatcher, tuple(signature)) + code).digest()

    def _files(self, signature: Any) -> Iterator[Path]:
        """The kernel's file in each of Numba's folders, as far as the first that can be written."""
        config: Any = numba.config
        function = self._dispatcher.py_func
        source = function.__code__.co_filename
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        build = sys.implementation.cache_tag, config.BOUNDSCHECK, config.OPT
        variant = hashlib.sha256(repr((signature, processor, build)).encode()).hexdigest()[:16]
        name = f"{Path(source).stem}.{function.__name__}-{variant}.nbc"
        chosen: list[Any] = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []
        for kind in [*chosen, caching.InTreeCacheLocator, caching.UserWideCacheLocator]:
            folder = kind(function, source)
            yield Path(folder.get_cache_path(), name)
            with contextlib.suppress(OSError):
                folder.ensure_cache_path()
                return


@functools.cache
def _warn_once(cause: str) -> None:
    logging.getLogger("rbsrisea").warning(
        "Compiled code can't be saved (%s), so each start will compile it again. "
        "Set NUMBA_CACHE_DIR to a folder that can be written.",
        cause,
    )

"""Prevent a fork in the middle of a call, since the child could never take the lock."""

import contextlib
import functools
import os
import weakref
from typing import Any

_watched: weakref.WeakSet[Any] = weakref.WeakSet()
_pauses: list[contextlib.ExitStack] = []


def watch(service: Any) -> None:
    """Each fork then happens inside the context `service._forking()`."""
    _register()
    _watched.add(service)


@functools.cache
def _register() -> None:
    # The hook that is registered last runs first, and a save can't end once filelock's has run.
    import filelock  # noqa: F401

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_pause, after_in_parent=_go_on, after_in_child=_go_on)


def _pause() -> None:
    pause = contextlib.ExitStack()
    services = [each() for each in _watched.data.copy()]  # type: ignore[attr-defined]
    # A replica's locks come before that of the service inside it.
    for service in sorted(filter(None, services), key=lambda each: each._is_bare):
        pause.enter_context(service._forking())
    _pauses.append(pause)


def _go_on() -> None:
    _pauses.pop().close()

"""A service's clock, its default label and its limits."""

import datetime as dt
from collections.abc import Hashable
from typing import Any, NamedTuple

from rbsrisea._base.params import require_int
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.queue import UNLIMITED
from rbsrisea._loop.times import Span, read_span

__all__ = ["MAX_WAITING", "MAX_WAITING_BYTES", "Settings", "read_span"]

MAX_WAITING = 8_000_000  # four fifths of which hold 200,000 rows a day for 30 days
MAX_WAITING_BYTES = 2**32


class Settings(NamedTuple):
    """The parameters of `Service` that are saved with it."""

    time: Hashable = None
    default_label: Any = None
    default_after: Any = None
    max_waiting: int = MAX_WAITING
    max_waiting_bytes: int = MAX_WAITING_BYTES
    time_unit: Any = None
    cooldown: Any = None
    cooldown_by: Hashable = None

    def apply(self, loop: Loop) -> Settings:
        """Return the settings in a form that a checkpoint can hold."""
        time, label, after, max_waiting, max_bytes, unit, cooldown, by = self
        require_int("max_waiting", max_waiting, 1)
        require_int("max_waiting_bytes", max_bytes, 2**16)
        clock = loop.schema.clock if time is None else time
        loop.configure(clock, label, after, unit, cooldown=cooldown, cooldown_by=by)
        loop.limit(min(max_waiting, UNLIMITED), min(max_bytes, UNLIMITED))
        return self._replace(
            default_after=_plain(loop.silence, after), cooldown=_plain(loop.cooldown, cooldown)
        )


def _plain(span: Span, given: Any) -> Any:
    return dt.timedelta(seconds=span.length) if span.is_duration else given

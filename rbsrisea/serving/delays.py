"""Tell a model how late its labels come."""

from typing import Any

import numpy as np

WATCHED = 1_000  # delays
EVERY = 100  # labels between reports


class DelayWatch:
    """Keeps `label_delay` at the median of the latest delays, unless the user has set it."""

    def __init__(self) -> None:
        self._delays = np.zeros(WATCHED, np.int64)
        self._count = 0
        self._reported: int | None = None

    @property
    def median(self) -> int | None:
        delays = np.sort(self._delays[: self._count])
        return int(delays[(len(delays) - 1) // 2]) if len(delays) else None

    def add(self, delay: int, model: Any) -> None:
        self._delays[self._count % WATCHED] = delay
        self._count += 1
        if self._count % EVERY == 0 and hasattr(model, "label_delay"):
            if model.label_delay in (None, self._reported):
                model.label_delay = self._reported = self.median or None
            else:
                self._reported = None

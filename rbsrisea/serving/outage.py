"""Answer predictions while the log can't be written, and keep their rows until it can."""

import collections
import copy
import logging
import time
from typing import Any

from rbsrisea.serving import budgets
from rbsrisea.serving.log import LogError
from rbsrisea.serving.log.entries import encode
from rbsrisea.serving.service import Service
from rbsrisea.serving.state import CALLS, Entry

logger = logging.getLogger("rbsrisea.serving")
MAX_BYTES = 2**26  # of the rows that wait for the log


class Outage:
    """A copy of the model answers, so that the replica's own state stays that of the log."""

    def __init__(self, service: Service, n_replicas: int, error: LogError) -> None:
        logger.error("%s. Predictions go on, and other calls are refused", error)
        self.stand_in = Service(copy.deepcopy(service._model), **service._settings._asdict())
        self.stand_in._announce = lambda: None  # type: ignore[method-assign]
        kept = {
            name: getattr(service._loop.queue, name) for name in ("clock", "hasher", "cooldown")
        }
        self.stand_in._loop.queue.update(**copy.deepcopy(kept))
        self.stand_in._loop.make_room()
        budgets.divide(self.stand_in, n_replicas)
        self.backlog: collections.deque[bytes] = collections.deque()
        self.n_bytes = self.n_dropped = 0
        self.reason, self._retry_at = str(error), 0.0

    def failed(self, error: LogError, seconds: float) -> None:
        """Requests spend at most a twentieth of their time on a log that doesn't reply."""
        self.reason, self._retry_at = str(error), time.monotonic() + 20 * seconds

    @property
    def may_retry(self) -> bool:
        return time.monotonic() >= self._retry_at

    def answer(self, entry: Entry) -> Any:
        when, name, *arguments = entry
        if name not in ("predict", "predict_many"):
            raise LogError(self.reason)
        result = CALLS[name](self.stand_in, *arguments)
        for answer in [result] if name == "predict" else result:
            answer.version = None
        n_alerts = budgets.count(self.stand_in, result)
        if self.n_bytes < MAX_BYTES:
            self.backlog.append(data := encode([when, "answered", n_alerts, name, *arguments]))
            self.n_bytes += len(data)
        else:
            self.n_dropped += 1
        return result

    @property
    def warning(self) -> str:
        kept = (
            f"{len(self.backlog):,} predictions wait for it, and {self.n_dropped:,} were not kept"
        )
        return f"labels are refused, because {self.reason}; {kept}"

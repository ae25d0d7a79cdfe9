"""`Service.open`: from a checkpoint and its log, or from a model."""

import contextlib
import logging
from pathlib import Path
from typing import Any

from rbsrisea import checkpoint
from rbsrisea.checkpoint.locks import log_of, refuse_if_served
from rbsrisea.serving.archive import Archive
from rbsrisea.serving.log import open_log
from rbsrisea.serving.log.sqlite import SQLiteLog
from rbsrisea.serving.replica import Replica
from rbsrisea.serving.saving import Files, Timer
from rbsrisea.serving.service import Service
from rbsrisea.serving.snapshots import Retention
from rbsrisea.serving.warming import warm_up

logger = logging.getLogger("rbsrisea.checkpoint")


class Opening:
    def __init__(
        self, path: Path, model: Any, settings: dict[str, Any], retention: Retention, trusted: bool
    ) -> None:
        self.path, self.model, self.retention, self.trusted = path, model, retention, trusted
        self.settings = {name: value for name, value in settings.items() if value is not None}
        self.name = self.settings.pop("name", None)

    def with_log(self, where: str, seconds: float | None, on_drift: Any) -> Service:
        home = self.path.resolve()
        archive = Archive(open_log(where, home), home, self.retention, self.trusted)
        if not archive.log.is_local:
            self._retire_log()
        replica = Replica(archive, self._start, seconds, on_drift)
        try:
            if not replica._is_founder and (self.settings or self.model is not None):
                with replica._editing() as service:
                    self._deploy(service)
        except BaseException:
            replica._stop()
            raise
        replica.name = replica.name if self.name is None else self.name
        return self._opened(replica)

    def without_log(self, seconds: float | None, on_drift: Any) -> Service:
        self._retire_log()
        files, service = Files(self.path, self.retention), self._start()
        service._attach(on_drift, service.parent_version)
        service._files, service._trusted = files, self.trusted
        service._timer = Timer(seconds, service._save_changes, self.path) if seconds else None
        return self._opened(service)

    def _retire_log(self) -> None:
        """Save the calls of a local log, and remove it, or `forget` would miss it."""
        if not log_of(self.path).exists():
            return
        refuse_if_served(self.path)
        log = SQLiteLog(home := self.path.resolve())
        Replica(Archive(log, home, self.retention, self.trusted), self._start, None, None).close()
        for name in log.shelf.names():
            if name.endswith(".state"):
                log.shelf.delete(name)
        log.database.delete()

    def _start(self) -> Service:
        saved = self.model
        with contextlib.suppress(FileNotFoundError):
            saved = checkpoint.load(self.path, self.trusted)
        service = saved if isinstance(saved, Service) else Service(saved, **self.settings)
        warm_up(service._model)
        if saved is not self.model or saved is service:
            self._deploy(service)
        service.name = service.name if self.name is None else self.name
        return service

    def _deploy(self, service: Service) -> None:
        if self.model is not None and self.model is not service:
            service._redeploy(self.model)
        service._configure(service._settings._replace(**self.settings))

    def _opened(self, service: Service) -> Service:
        facts = service.version, service.parent_version, self.path
        logger.info("version %s goes on from %s in %s", *facts)
        return service

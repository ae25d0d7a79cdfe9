"""The ordered record of a service's calls, which its replicas share."""

from pathlib import Path

from rbsrisea.serving.log.base import Behind, Log, LogError

__all__ = ["Behind", "Log", "LogError", "open_log"]


def open_log(where: str, home: Path) -> Log:
    """Give the log that `Service.open(home, log=where)` means."""
    if where == "sqlite":
        from rbsrisea.serving.log.sqlite import SQLiteLog

        return SQLiteLog(home)
    if not (isinstance(where, str) and where.startswith(("redis://", "rediss://", "unix://"))):
        # The value isn't shown, since it may hold a password.
        raise ValueError('log must be "sqlite", a URL such as "redis://host:6379/0", or None')
    try:
        from rbsrisea.serving.log.redis import RedisLog
    except ModuleNotFoundError as error:
        raise ValueError("a log on Redis needs rbsrisea's `redis` extra") from error
    return RedisLog(where)

"""A log in a Redis or Valkey stream, for many machines. It needs the `redis` extra.

The entry at position n has the id `n-0`. The snapshots are in Redis too, so that a replica with an
empty disk can join.
"""

import contextlib
import secrets
import threading
import time
from collections.abc import Iterator
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from rbsrisea import checkpoint
from rbsrisea.checkpoint.envelope import CHECKSUM_SIZE
from rbsrisea.serving.log.base import BATCH, Behind, LogError, Shelf

TIMEOUT = 2  # seconds, for a reply
LEASE = 10  # seconds for which the lock outlives a holder that was killed
CHUNK = 2**20  # bytes of a snapshot in one command
# Replies hold the entries alone, as the client takes longer to parse an id than Redis to find it.
READ = """
local found = redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', ARGV[3] + 1)
local own, reply = found[1], {0}
if ARGV[1] ~= '0' then
    if not own or own[1] ~= ARGV[1] .. '-0' or own[2][2]:sub(1, #ARGV[2]) ~= ARGV[2] then
        return {}
    end
    for at = 2, #found do reply[at] = found[at][2][2] end
end
if ARGV[4] then
    local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
    reply[1] = (last and last[1]:match('%d+') or 0) + 1
    redis.call('XADD', KEYS[1], string.format('%d-0', reply[1]), '', ARGV[4])
end
return reply
"""
IF_LOCKED = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('its lock was lost') end
local command = {ARGV[2], unpack(KEYS, 2)}
for at = 3, #ARGV do command[#command + 1] = ARGV[at] end
return redis.call(unpack(command))
"""
# A trimmed entry is only marked as deleted, while others share its node.
COPY = """
local entries = redis.call('XRANGE', KEYS[1], '-', '+')
redis.call('DEL', KEYS[1])
for _, entry in ipairs(entries) do redis.call('XADD', KEYS[1], entry[1], '', entry[2][2]) end
"""


class RedisLog:
    is_local = False

    def __init__(self, url: str) -> None:
        url, _, name = url.partition("#")
        self._prefix = f"rbsrisea:{name}:"
        self._entries, self._token = self.key("entries"), ""
        # A command that is sent again could append its entry twice.
        self._client = redis.Redis.from_url(
            url,
            protocol=2,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            retry=Retry(NoBackoff(), 0),
        )
        # Entries have a connection to themselves, as the pool costs more than the round trip.
        self._line, self._on_line = (
            self._client.connection_pool.make_connection(),
            threading.RLock(),
        )
        self._script: bytes | None = None
        self.shelf: Shelf = _Shelf(self)

    def append(self, entry: bytes, after: int, stamp: bytes) -> tuple[int, list[bytes]]:
        position, *missed = self._since(after, stamp, BATCH, entry)
        return position, missed

    def read(self, after: int, stamp: bytes, most: int = BATCH) -> list[bytes]:
        return self._since(after, stamp, most)[1:]

    def _since(self, after: int, *arguments: Any) -> list[Any]:
        with self._on_line:
            script, self._script = self._script, None  # after a failure the server may be new
            try:
                if script is None:
                    self._line.disconnect()
                    script = self._ask("SCRIPT", "LOAD", READ)
                reply = self._ask("EVALSHA", script, 1, self._entries, after, *arguments)
            except redis.RedisError as error:
                raise _failure(error) from error
            self._script = script
        if not reply:
            raise Behind(f"the log no longer holds entry {after}")
        return reply

    def _ask(self, *command: Any) -> Any:
        self._line.send_command(*command)
        return self._line.read_response()

    def trim(self, first: int) -> None:
        while self.change("XTRIM", ["entries"], "MINID", "~", first, "LIMIT", 100_000):
            pass
        self.change("XTRIM", ["entries"], "MINID", first)

    def scrub(self) -> None:
        self.send("EVAL", COPY, 1, self._entries)
        with contextlib.suppress(LogError):  # hosted servers allow no such commands
            while (facts := self.send("INFO", "persistence"))["aof_rewrite_in_progress"]:
                time.sleep(0.05)  # that file will hold what has just been erased
            if facts["aof_enabled"]:
                self.send("BGREWRITEAOF")

    def size(self) -> int:
        return self.send("MEMORY USAGE", self._entries) or 0

    def note(self, text: bytes) -> None:
        self.change("SET", ["note"], text)

    def noted(self) -> bytes | None:
        return self.send("GET", self.key("note"))

    def attend(self, replica: str, until: float) -> None:
        self.send("ZADD", self.key("replicas"), until, replica)
        self.send("ZREMRANGEBYSCORE", self.key("replicas"), "-inf", time.time())

    def n_replicas(self) -> int:
        return self.send("ZCOUNT", self.key("replicas"), time.time(), "+inf")

    @contextlib.contextmanager
    def lock(self, wait: bool = True) -> Iterator[bool]:
        token, released = secrets.token_hex(8), threading.Event()
        while not self.send("SET", self.key("lock"), token, "NX", "EX", LEASE):
            if not wait:
                yield False
                return
            time.sleep(0.02)
        self._token = token
        renewing = threading.Thread(target=self._renew, args=(released,), daemon=True)
        renewing.start()
        try:
            yield True
        finally:
            released.set()
            renewing.join()
            with contextlib.suppress(LogError):
                self.change("DEL", ["lock"])

    def _renew(self, released: threading.Event) -> None:
        while not released.wait(LEASE / 5):
            with contextlib.suppress(LogError):
                self.change("EXPIRE", ["lock"], LEASE)

    def warnings(self) -> list[str]:
        with contextlib.suppress(LogError):
            if not self.send("INFO", "persistence")["aof_enabled"]:
                return ["Redis keeps no append-only file, so it may lose calls when it restarts"]
        return []

    def disconnect(self) -> None:
        self._client.connection_pool.disconnect(inuse_connections=False)
        with self._on_line:
            self._line.disconnect()
            self._script = None

    def key(self, name: str) -> str:
        return self._prefix + name

    def send(self, *command: Any) -> Any:
        try:
            return self._client.execute_command(*command)
        except redis.RedisError as error:
            raise _failure(error) from error

    def change(self, command: str, names: list[str], *arguments: Any) -> Any:
        """Run a command only if the lock is still ours, as a stalled holder loses it."""
        keys = [*map(self.key, ["lock", *names])]
        return self.send("EVAL", IF_LOCKED, len(keys), *keys, self._token, command, *arguments)


class _Shelf:
    """Each checkpoint is a list of chunks, and a set has their names."""

    def __init__(self, log: RedisLog) -> None:
        self._log = log

    def names(self) -> list[str]:
        return sorted(each.decode() for each in self._log.send("SMEMBERS", self._log.key("names")))

    def save(self, name: str, service: Any) -> None:
        data = checkpoint.dumps(service)
        checkpoint.loads(data, trusted=True)  # check it, as the log will be trimmed
        self._log.change("DEL", ["draft"])
        try:
            for at in range(0, len(data), CHUNK):
                self._log.change("RPUSH", ["draft"], data[at : at + CHUNK])
            self._log.change("SADD", ["names"], name)
            self._log.change("RENAME", ["draft", name])
        finally:
            self._log.change("DEL", ["draft"])

    def load(self, name: str, trusted: bool) -> Any:
        return checkpoint.loads(b"".join(self.chunks(name)), trusted)

    def chunks(self, name: str, first: int = 0) -> Iterator[bytes]:
        if not (chunks := self._log.send("LRANGE", self._log.key(name), first, -1)):
            raise FileNotFoundError(f"the log has no snapshot {name}")
        return iter(chunks)

    def checksum(self, name: str) -> bytes:
        return b"".join(self.chunks(name, -2))[-CHECKSUM_SIZE:]

    def delete(self, name: str) -> None:
        self._log.change("DEL", [name])
        self._log.change("SREM", ["names"], name)


def _failure(error: Exception) -> LogError:
    return LogError(f"the log on Redis can't be used: {error}")

"""Redis, through its usual client library and a `tcp` slot. Haft knows nothing of Redis."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from haft import (
    Failed,
    NotFound,
    Plugin,
    Schema,
    Settings,
    Slot,
    Tcp,
    Unavailable,
)
from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

plugin = Plugin(
    "redis",
    description="Reads and writes strings in Redis.",
    slots=[Slot("redis", "The Redis server.")],
)


@dataclass
class Server:
    database: Annotated[int, Schema(minimum=0)] = 0
    password: str | None = None


@dataclass
class Value:
    value: str


@dataclass
class Keys:
    keys: list[str]
    more: Annotated[bool, "Whether other keys match too."]


@contextlib.contextmanager
def connected(slot: Tcp, server: Server) -> Iterator[Any]:
    """The library uses the `socket` module, which works while the tool holds a `Tcp`."""
    host, port = slot.destinations[0]
    try:
        with Redis(
            host,
            port,
            db=server.database,
            password=server.password,
            socket_timeout=5,
            retry=Retry(NoBackoff(), 0),
            decode_responses=True,
            encoding_errors="replace",
        ) as client:
            yield client
    except (exceptions.ResponseError, exceptions.AuthenticationError) as error:
        raise Failed(f"Redis refused: {error}") from None
    except (exceptions.ConnectionError, exceptions.TimeoutError) as error:
        raise Unavailable(f"Redis didn't answer: {error}") from None


@plugin.tool
def get(redis: Tcp, server: Settings[Server], key: str) -> Value:
    """Read the string at a key."""
    with connected(redis, server) as client:
        value = client.get(key)
    if value is None:
        raise NotFound(f"there is no key `{key}`. Look for it with `keys`.")
    return Value(value)


@plugin.tool(name="set")
def set_value(
    redis: Tcp,
    server: Settings[Server],
    key: str,
    value: str,
    seconds: Annotated[int, Schema(minimum=1)] | None = None,
) -> str:
    """Write a string at a key, replacing what is there.

    Args:
        seconds: How long to keep it. Without this, it stays.
    """
    with connected(redis, server) as client:
        client.set(key, value, ex=seconds)
    return f"Set `{key}`."


@plugin.tool
def keys(redis: Tcp, server: Settings[Server], pattern: str = "*") -> Keys:
    """List up to 200 keys that match a glob."""
    with connected(redis, server) as client:
        found = list(islice(client.scan_iter(pattern, count=1000), 201))
    return Keys(sorted(set(found[:200])), more=len(found) > 200)

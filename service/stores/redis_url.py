"""One URL for every kind of Redis: a single server, a Sentinel set or a Cluster."""

from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from ..errors import Invalid

_FORMS = (
    "redis://[:PASSWORD@]HOST:PORT[/DB], redis+cluster://HOST:PORT[,HOST:PORT...] or "
    "redis+sentinel://HOST:PORT[,HOST:PORT...]/NAME[/DB], with rediss for TLS"
)


def connect(url: str, timeout: float) -> tuple[Redis | RedisCluster, Sentinel | None]:
    """A client that connects on first use, and the Sentinel client behind it, if there is one."""
    try:
        return _connect(url, timeout)
    except (ValueError, TypeError):
        # The cause may quote the URL, and so its password.
        raise Invalid(
            f"redis_url cannot be read, or has an unknown option. Write it as {_FORMS}."
        ) from None


def _connect(url: str, timeout: float) -> tuple[Redis | RedisCluster, Sentinel | None]:
    options: dict[str, Any] = {
        "protocol": 2,
        # The store puts one deadline on a whole pipeline, which is cheaper than one on each reply.
        "socket_timeout": None,
        "socket_connect_timeout": timeout / 2,
        "socket_read_size": 1 << 20,
        "max_connections": 10_000,
        # One retry replaces a dead connection or follows a redirection; commits are idempotent.
        "retry": Retry(NoBackoff(), 1),
    }
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    if not topology:
        return _checked(Redis.from_url(url, **options)), None

    credentials, at, hosts = parts.netloc.rpartition("@")
    addresses = [_address(host) for host in hosts.split(",")]
    options |= parse_url(f"{scheme}://{credentials}{at}?{parts.query}")
    options["ssl"] = options.pop("connection_class", None) is not None
    if topology == "cluster":
        nodes = [ClusterNode(*address) for address in addresses]
        return RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options), None

    name, _, db = parts.path.strip("/").partition("/")
    if topology != "sentinel" or not name:
        raise ValueError(topology)
    sentinel = Sentinel(
        addresses,
        sentinel_kwargs={
            "protocol": 2,
            "socket_timeout": timeout / 4,
            "socket_connect_timeout": timeout / 4,
            "password": options.pop("sentinel_password", None),
            **{key: value for key, value in options.items() if key.startswith("ssl")},
        },
    )
    return _checked(sentinel.master_for(unquote(name), db=int(db or 0), **options)), sentinel


def _checked(client: Redis) -> Redis:
    pool: Any = client.connection_pool
    pool.make_connection()  # which refuses an unknown option now, rather than at each use
    return client


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    return host.strip("[]"), int(port)

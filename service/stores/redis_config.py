"""Which of a Redis' settings can lose a confirmed write, or fail series that it could serve."""

from fnmatch import fnmatch

from .redis_link import Link

_LOSES = "it can lose confirmed readings"
# For each setting: its safe values, of which the first is advised, and what the others do.
_REDIS = {
    "appendonly": (["yes"], _LOSES),
    "appendfsync": (["always"], _LOSES),
    "no-appendfsync-on-rewrite": (["no"], _LOSES),
    "maxmemory-policy": (["noeviction", "volatile-*"], _LOSES),  # no key of ours expires
}
_CLUSTER = {"cluster-require-full-coverage": (["no"], "one dead shard stops all the others")}
_KVROCKS = {
    "rocksdb.write_options.sync": (["yes"], _LOSES),
    "rocksdb.write_options.disable_wal": (["no"], _LOSES),
    "txn-context-enabled": (["yes"], _LOSES),
}


async def risks(link: Link) -> list[str]:
    found = {name: await _values(link, name) for name in _REDIS | _CLUSTER | _KVROCKS}
    rules = _KVROCKS if all(map(found.get, _KVROCKS)) else _REDIS
    rules = rules | _CLUSTER if link.is_cluster else rules
    if not any(found.values()):
        wanted = ", ".join(f"`{name} {safe[0]}`" for name, (safe, _) in rules.items())
        return [
            f"Redis does not show its configuration. Check that it has {wanted}. If it hides its "
            "replicas too, set BONE_REDIS_WAIT_REPLICAS to their number."
        ]
    return [
        f"Redis has `{name} {value}`, so {harm}. Set `{safe[0]}`."
        for name, (safe, harm) in rules.items()
        for value in sorted(found[name])
        if not any(fnmatch(value, pattern) for pattern in safe)
    ]


async def _values(link: Link, name: str) -> set[str]:
    replies = await link.ask_primaries("CONFIG GET", name)
    return {reply[name] for reply in replies if isinstance(reply, dict) and name in reply}

"""A store in Redis: a hash for each series, a Lua script for each write, a pipeline a batch.

Series fall into 64 buckets. A bucket's keys share a hash tag, so that even in a Cluster one script
changes a series and the indexes that list it.
"""

import hashlib
import heapq
import secrets
import zlib
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain
from typing import Any

import orjson
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import ResponseError

from ..errors import BoneError, Corrupt, Unavailable
from . import redis_config
from .base import LAST_CHARACTER, RANKS, REVISION, Fields, Read, Write, folded
from .redis_link import Command, Link

_BUCKETS = 64


class RedisStore:
    def __init__(self, url: str, *, prefix: str, timeout: float, wait_replicas: int | None) -> None:
        self._mark = f"return '{secrets.token_hex()}'"
        self._buckets = [f"{prefix}:{{{tag}}}" for tag in _evenly_spread_tags()]
        self._indexes = {
            bucket: [f"{bucket}:{index}".encode() for index in ("names", "labels", *RANKS)]
            for bucket in self._buckets
        }
        commit = (files(__package__) / "commit.lua").read_bytes()
        self._commit_sha = hashlib.sha1(commit, usedforsecurity=False).hexdigest()
        self._delete = (files(__package__) / "delete.lua").read_bytes()
        self._search = (files(__package__) / "search.lua").read_bytes()
        self._link = Link(url, timeout, wait_replicas, commit)

    async def read(self, reads: Sequence[Read]) -> Sequence[Fields | BoneError]:
        commands: list[tuple[str, Command]] = []
        for series, fields in reads:
            bucket, key = self._locate(series)
            command = ("HGETALL", key) if fields is None else ("HMGET", key, REVISION, *fields)
            commands.append((bucket, command))
        replies = await self._link.send(commands)
        return [_fields(read, reply) for read, reply in zip(reads, replies, strict=True)]

    async def commit(self, writes: Sequence[Write]) -> Sequence[bool | BoneError]:
        commands: list[tuple[str, Command]] = []
        for write in writes:
            series, expected, revision, put, drop, scores, _ = write
            bucket, key = self._locate(series)
            keys = (key, *self._indexes[bucket])
            plan = orjson.dumps([series, write.label, scores, list(put), drop])
            arguments = (expected, revision, plan, *put.values())
            commands.append((bucket, ("EVALSHA", self._commit_sha, len(keys), *keys, *arguments)))
        replies = await self._link.send(commands, wait=True)
        return [_unavailable(r) if isinstance(r, Exception) else r == 1 for r in replies]

    async def delete(self, series: str) -> bool:
        bucket, key = self._locate(series)
        keys = (key, *self._indexes[bucket])
        command = ("EVAL", self._delete, len(keys), *keys, series)
        return bool(_checked(await self._link.send([(bucket, command)], wait=True))[0])

    async def names(self, after: str, limit: int, prefix: str = "", text: str = "") -> list[str]:
        low, high = f"[{prefix}" if prefix > after else f"({after}", f"({prefix}{LAST_CHARACTER}"
        if text:
            pages = await self._search_buckets(low, high, limit, text)
        else:
            pages = await self._ask_buckets("ZRANGEBYLEX", "names", low, high, "LIMIT", 0, limit)
        return [name.decode() for name in heapq.nsmallest(limit, chain.from_iterable(pages))]

    async def count(self, prefix: str = "", text: str = "") -> int:
        low, high = f"[{prefix}", f"({prefix}{LAST_CHARACTER}"
        if text:
            return int(sum(await self._search_buckets(low, high, 0, text)))
        return int(sum(await self._ask_buckets("ZLEXCOUNT", "names", low, high)))

    async def leaders(self, rank: str, threshold: float, limit: int) -> tuple[int, list[str]]:
        count = sum(await self._ask_buckets("ZCOUNT", rank, threshold, "+inf"))
        if not limit:
            return count, []
        pages = await self._ask_buckets("ZREVRANGE", rank, 0, limit - 1, "WITHSCORES")
        return count, _highest(pages, limit)

    async def scoring(self, rank: str, threshold: float) -> list[str]:
        pages = await self._ask_buckets("ZRANGEBYSCORE", rank, threshold, "+inf", "WITHSCORES")
        return _highest(pages, sum(map(len, pages)))

    async def ping(self) -> None:
        # A write that a full Redis takes, and a replica does not.
        probes = [(bucket, ("DEL", f"{bucket}:probe")) for bucket in self._buckets]
        replies = await self._link.send(probes)
        if all(isinstance(reply, Exception) for reply in replies):
            raise _unavailable(replies[0])

    async def restarted(self) -> bool:
        """A server's cache of scripts starts empty, and any user who may commit may ask it."""
        sha = hashlib.sha1(self._mark.encode(), usedforsecurity=False).hexdigest()
        replies = await self._link.ask_primaries("SCRIPT EXISTS", sha)
        if forgotten := [False] in replies:
            await self._link.ask_primaries("SCRIPT LOAD", self._mark)
        return forgotten

    async def risks(self) -> list[str]:
        return await redis_config.risks(self._link)

    async def close(self) -> None:
        await self._link.close()

    def _locate(self, series: str) -> tuple[str, str]:
        bucket = self._buckets[zlib.crc32(series.encode()) % _BUCKETS]
        return bucket, f"{bucket}:series:{series}"

    async def _search_buckets(self, low: str, high: str, limit: int, text: str) -> list[Any]:
        arguments = low, high, limit, *folded(text).split()
        searches = [
            (bucket, ("EVAL", self._search, 2, *indexes[:2], *arguments))
            for bucket, indexes in self._indexes.items()
        ]
        return _checked(await self._link.send(searches))

    async def _ask_buckets(self, verb: str, index: str, *arguments: object) -> list[Any]:
        commands = [(bucket, (verb, f"{bucket}:{index}", *arguments)) for bucket in self._buckets]
        return _checked(await self._link.send(commands))


def _highest(pages: list[Any], limit: int) -> list[str]:
    scored = (zip(map(float, page[1::2]), page[::2], strict=True) for page in pages)
    return [name.decode() for _, name in heapq.nlargest(limit, list(chain.from_iterable(scored)))]


def _evenly_spread_tags() -> list[int]:
    """A hash tag in each 64th of a Cluster's slots, so that equal shards get equal shares."""
    tags: dict[int, int] = {}
    for tag in range(2000):
        tags.setdefault(key_slot(b"%d" % tag) * _BUCKETS // REDIS_CLUSTER_HASH_SLOTS, tag)
    return [tags[bucket] for bucket in range(_BUCKETS)]


def _fields(read: Read, reply: Any) -> Fields | BoneError:
    if isinstance(reply, ResponseError) and str(reply).startswith("WRONGTYPE"):
        return Corrupt(read.series, "its Redis key is not a hash")
    if isinstance(reply, Exception):
        return _unavailable(reply)
    if read.fields is None:
        return {name.decode(errors="replace"): value for name, value in reply.items()}
    named = zip((REVISION, *read.fields), reply, strict=True)
    return {name: value for name, value in named if value is not None}


def _checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise _unavailable(reply)
    return replies


def _unavailable(error: Exception) -> Unavailable:
    cause = str(error).rstrip(".") or "no answer in time"
    return Unavailable(f"Redis did not confirm: {cause}. Try again; a resent reading counts once.")

"""A store in Redis: a hash for each series, a Lua script for each bucket's writes.

Series fall into 64 buckets. A bucket's keys share a hash tag, so that even in a Cluster one script
changes a series and the indexes that list it.
"""

import copy
import hashlib
import heapq
import secrets
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain
from typing import Any

import orjson
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import ResponseError

from ..errors import BoneError, Corrupt, Unavailable
from . import redis_config
from .base import BUCKETS, LAST_CHARACTER, RANKS, REVISION, Fields, Read, Write, bucket_of, folded
from .redis_link import Command, Link

_LISTINGS = ("names", "labels", "station_of", "users")


class RedisStore:
    def __init__(self, url: str, *, prefix: str, timeout: float, wait_replicas: int | None) -> None:
        self._mark = f"return '{secrets.token_hex()}'"
        self._name_buckets([f"{prefix}:{{{tag}}}" for tag in _evenly_spread_tags()])
        self._commit, self._delete, self._search = (
            (files(__package__) / f"{name}.lua").read_bytes()
            for name in ("commit", "delete", "search")
        )
        self._link = Link(url, timeout, wait_replicas)

    @property
    def stations(self) -> "RedisStore":
        other = copy.copy(self)
        other._name_buckets([f"{bucket}:stations" for bucket in self._buckets])
        return other

    async def read(self, reads: Sequence[Read]) -> Sequence[Fields | BoneError]:
        commands: list[tuple[str, Command]] = []
        for series, fields in reads:
            bucket, key = self._locate(series)
            command = ("HGETALL", key) if fields is None else ("HMGET", key, REVISION, *fields)
            commands.append((bucket, command))
        replies = await self._link.send(commands)
        return [_fields(read, reply) for read, reply in zip(reads, replies, strict=True)]

    async def commit(self, writes: Sequence[Write]) -> Sequence[bool | BoneError]:
        places = defaultdict(list)
        for place, write in enumerate(writes):
            places[self._buckets[bucket_of(write.series)]].append(place)
        scripts = [
            (bucket, self._script(bucket, [writes[place] for place in in_bucket]))
            for bucket, in_bucket in places.items()
        ]
        replies = await self._link.send(scripts, wait=True)
        done: list[bool | BoneError] = [False] * len(writes)
        for in_bucket, reply in zip(places.values(), replies, strict=True):
            for n, place in enumerate(in_bucket):
                done[place] = _unavailable(reply) if isinstance(reply, Exception) else reply[n] == 1
        return done

    async def delete(self, series: str) -> bool:
        bucket, key = self._locate(series)
        keys = (*self._indexes[bucket], key)
        command = ("EVAL", self._delete, len(keys), *keys, series)
        return bool(_checked(await self._link.send([(bucket, command)], wait=True))[0])

    async def names(self, after: str, limit: int, prefix: str = "", text: str = "") -> list[str]:
        low = f"[{prefix}" if prefix > after else f"({after}"
        high = f"({prefix}{LAST_CHARACTER}"
        if text:
            pages = await self._search_buckets(low, high, limit, text)
        else:
            pages = await self._ask_buckets("ZRANGEBYLEX", "names", low, high, "LIMIT", 0, limit)
        return [name.decode() for name in heapq.nsmallest(limit, chain.from_iterable(pages))]

    async def count(self, prefix: str = "", text: str = "") -> int:
        low = f"[{prefix}"
        high = f"({prefix}{LAST_CHARACTER}"
        if text:
            return int(sum(await self._search_buckets(low, high, 0, text)))
        return int(sum(await self._ask_buckets("ZLEXCOUNT", "names", low, high)))

    async def users(self, station: str) -> list[str]:
        pages = await self._ask_buckets("ZRANGEBYLEX", "users", f"[{station}\0", f"({station}\1")
        return sorted(entry.decode().partition("\0")[2] for entry in chain.from_iterable(pages))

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

    def _name_buckets(self, buckets: list[str]) -> None:
        self._buckets = buckets
        indexes = (*_LISTINGS, *RANKS)
        self._indexes = {b: [f"{b}:{index}".encode() for index in indexes] for b in buckets}

    def _script(self, bucket: str, writes: Sequence[Write]) -> Command:
        keys = list[bytes | str](self._indexes[bucket][: len(_LISTINGS)])
        keys += [f"{bucket}:series:{write.series}" for write in writes]
        places: dict[str, int] = {}  # among the keys, of the ranks in which a score changes
        plan = []
        values: list[bytes] = []
        for series, expected, revision, put, drop, scores, label, station in writes:
            for rank in scores.keys() - places.keys():
                keys.append(f"{bucket}:{rank}")
                places[rank] = len(keys)
            ranked = [(places[rank], score) for rank, score in scores.items()]
            plan.append((series, label, station, ranked, list(put), drop))
            values += expected, revision, *put.values()
        return "EVAL", self._commit, len(keys), *keys, orjson.dumps(plan), *values

    def _locate(self, series: str) -> tuple[str, str]:
        bucket = self._buckets[bucket_of(series)]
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
        tags.setdefault(key_slot(b"%d" % tag) * BUCKETS // REDIS_CLUSTER_HASH_SLOTS, tag)
    return [tags[bucket] for bucket in range(BUCKETS)]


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

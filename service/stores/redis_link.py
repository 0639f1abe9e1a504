"""Getting commands to Redis, by one pipeline a server, whatever its topology and its troubles."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from redis.asyncio import RedisCluster
from redis.exceptions import (
    ClusterCrossSlotError,
    MovedError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from .redis_replicas import Replicas
from .redis_url import connect

FAILURES = (RedisError, RedisClusterException, OSError)
_PAUSE_AFTER_TIMEOUT = 1.0

Command = tuple[Any, ...]


class Link:
    """A write waits for `wait_replicas` replicas; given None, for all that have caught up."""

    def __init__(self, url: str, timeout: float, wait_replicas: int | None) -> None:
        self.client, self._sentinel = connect(url, timeout)
        self._url = url
        self._timeout = timeout
        self._wait_replicas = wait_replicas
        self._has_slots = isinstance(self.client, RedisCluster)
        self._paused_until: dict[object, float] = {}
        self._replicas_of: dict[object, Replicas] = defaultdict(Replicas)

    @property
    def is_cluster(self) -> bool:
        return isinstance(self.client, RedisCluster)

    async def send(self, commands: Sequence[tuple[str, Command]], wait: bool = False) -> list[Any]:
        """Each command's reply or error. A command comes with a key that tells its shard.

        They must be safe to repeat: if the server turns out to be another, all are sent again.
        """
        client = self.client
        replies = await self._to_shards(commands, wait)
        if any(isinstance(reply, Exception) for reply in replies):
            for replicas in self._replicas_of.values():
                replicas.doubt()  # one may have left, or the server be another
        errors = [reply for reply in replies if isinstance(reply, ResponseError)]
        if errors and await self._adapt(client, errors):
            return await self._to_shards(commands, wait)
        return replies

    async def ask_primaries(self, *command: object) -> list[Any]:
        """The reply or the error of each shard."""
        if not isinstance(self.client, RedisCluster):
            return [await self._ask(None, *command)]
        try:
            await self._find_shards(self.client)
        except FAILURES as error:
            return [error]
        return await asyncio.gather(*(self._ask(n, *command) for n in self.client.get_primaries()))

    async def close(self) -> None:
        await self.client.aclose()
        if self._sentinel:
            await self._sentinel.aclose()

    async def _find_shards(self, client: RedisCluster) -> None:
        # By itself, the client asks only the first shard for the table of commands, dead or alive.
        for node in list(client.nodes_manager.startup_nodes.values()):
            if not client.commands_parser.commands:
                with suppress(*FAILURES):
                    await asyncio.wait_for(client.commands_parser.initialize(node), self._timeout)
        async with asyncio.timeout(self._timeout):
            await client.initialize()

    async def _ask(self, node: Any, *command: object) -> Any:
        server: Any = node or self.client
        try:
            async with asyncio.timeout(self._timeout):
                return await server.execute_command(*command)
        except FAILURES as error:
            return error

    async def _replicas(self, node: Any) -> int:
        """How many must confirm a write. A server that refuses to tell is taken to have none."""
        if self._wait_replicas is not None:
            return self._wait_replicas
        replicas = self._replicas_of[node]
        if replicas.is_outdated:
            role = await self._ask(node, "ROLE")
            if isinstance(role, Exception) and not isinstance(role, ResponseError):
                raise role
            replicas.update(role)
        return len(replicas.awaited)

    async def _adapt(self, client: Any, errors: list[ResponseError]) -> bool:
        """Whether the errors show another way to reach the data, which is then taken."""
        moved = any(isinstance(error, MovedError) for error in errors)
        if isinstance(client, RedisCluster):
            if moved:
                await client.aclose()  # the next use asks who serves each shard now
            return moved
        pool = client.connection_pool
        if moved:  # a plain URL names one node of a Cluster
            if client is self.client:
                self.client, _ = connect(self._url.replace("://", "+cluster://", 1), self._timeout)
            await pool.disconnect(inuse_connections=False)
        elif any(isinstance(e, ReadOnlyError) or "READONLY" in str(e) for e in errors):
            # The server was demoted. A new connection may reach the one that took over.
            await pool.disconnect(inuse_connections=False)
            return True
        elif not any(isinstance(error, ClusterCrossSlotError) for error in errors):
            return False
        self._has_slots = True
        return True

    async def _to_shards(self, commands: Sequence[tuple[str, Command]], wait: bool) -> list[Any]:
        """A dead shard fails alone."""
        if not isinstance(self.client, RedisCluster):
            return await self._pipeline(None, [command for _, command in commands], wait)
        shards = defaultdict(list)
        try:
            await self._find_shards(self.client)
            for position, (bucket, _) in enumerate(commands):
                shards[self.client.get_node_from_key(bucket)].append(position)
        except FAILURES as error:
            return [error] * len(commands)
        batches = await asyncio.gather(
            *(self._pipeline(n, [commands[p][1] for p in ps], wait) for n, ps in shards.items())
        )
        replies = dict(zip(chain(*shards.values()), chain(*batches), strict=True))
        return [replies[position] for position in range(len(commands))]

    async def _pipeline(
        self, node: Any, commands: list[Command], wait: bool, may_group: bool = True
    ) -> list[Any]:
        if time.monotonic() < self._paused_until.get(node, 0):
            return [TimeoutError()] * len(commands)
        pipeline: Any = self.client.pipeline(transaction=False)
        # Redis syncs its log after each 16 KB or so that it reads, so once for every commit in a
        # pipeline. MULTI makes that once for the batch; a Cluster allows it only within a slot.
        # Kvrocks needs it even for one commit: it writes a script's commands one by one.
        grouped = wait and may_group and not self._has_slots
        for command in [("MULTI",), *commands, ("EXEC",)] if grouped else commands:
            pipeline.execute_command(*command)
        try:
            if wanted := await self._replicas(node) if wait else 0:
                target = {"target_nodes": node} if node else {}
                pipeline.execute_command("WAIT", wanted, int(self._timeout * 500), **target)
            # A write that followed its slot to another shard would be confirmed by this one's WAIT.
            pinned = {"allow_redirections": False} if wanted and node else {}
            async with asyncio.timeout(self._timeout):
                replies: list[Any] = await pipeline.execute(raise_on_error=False, **pinned)
        except FAILURES as error:
            if isinstance(error, TimeoutError):
                # Whoever queued behind this batch hears at once, not one timeout after another.
                self._paused_until[node] = time.monotonic() + _PAUSE_AFTER_TIMEOUT
                if isinstance(self.client, RedisCluster):
                    await self.client.aclose()  # the next use asks who serves the shard now
            return [error] * len(commands)
        if grouped and any(isinstance(reply, OutOfMemoryError) for reply in replies):
            # A full Redis queues nothing in MULTI, not even a deletion that would make room.
            return await self._pipeline(node, commands, wait, may_group=False)
        if wanted and not (isinstance(copies := replies.pop(), int) and copies >= wanted):
            return [RedisError(f"fewer than {wanted} replicas have the write")] * len(commands)
        if grouped and not isinstance(replies[-1], list):
            return [next(r for r in replies if isinstance(r, Exception))] * len(commands)
        return replies[-1] if grouped else replies

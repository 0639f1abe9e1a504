"""Turning many concurrent calls into few large ones."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Runs up to `lanes` batches at a time, each made of whatever arrived while the last ones ran.

    A lone call waits for nothing, and batches grow with the load, until they weigh `size`. `run`
    returns a result or an exception for each item, so one item's failure reaches only its caller.
    """

    def __init__(
        self,
        run: Callable[[Sequence[Item]], Awaitable[Sequence[Result | Exception]]],
        size: int = 256,
        lanes: int = 1,
    ) -> None:
        self._run, self._size, self._lanes = run, size, lanes
        self._waiting: deque[tuple[Item, asyncio.Future[Result], int]] = deque()
        self._workers: set[asyncio.Task[None] | None] = set()

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Result]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future, weight))
        if len(self._workers) < self._lanes:
            self._workers.add(asyncio.create_task(self._drain()))
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                batch, room = [], self._size
                while self._waiting and room > 0:
                    item, future, weight = self._waiting.popleft()
                    batch.append((item, future))
                    room -= weight
                await self._settle(batch)
                # The callers just woken may submit again; let them join the next batch.
                await asyncio.sleep(0)
        finally:
            self._workers.discard(asyncio.current_task())

    async def _settle(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._run([item for item, _ in batch])
        except Exception as error:
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

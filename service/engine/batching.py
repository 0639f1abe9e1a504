"""Turning many concurrent calls into few large ones."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """A queue that runs one batch at a time, made of whatever arrived while the last one ran.

    A lone call waits for nothing, and batches grow with the load, until they weigh `size`. `run`
    returns a result or an exception for each item, so one item's failure reaches only its caller.
    """

    def __init__(
        self, run: Callable[[Sequence[Item]], Awaitable[Sequence[Result | Exception]]], size: int
    ) -> None:
        self._run = run
        self._size = size
        self._waiting: deque[tuple[Item, asyncio.Future[Result], int]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Result]:
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())
        future = self._worker.get_loop().create_future()  # `get_running_loop` is a system call
        self._waiting.append((item, future, weight))
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._run_batch()
                # The callers just woken may submit again; let them join the next batch.
                await asyncio.sleep(0)
        finally:
            self._worker = None

    async def _run_batch(self) -> None:
        items = []
        futures = []
        room = self._size
        while self._waiting and room > 0:
            item, future, weight = self._waiting.popleft()
            items.append(item)
            futures.append(future)
            room -= weight
        try:
            results = await self._run(items)
        except Exception as error:
            results = [error] * len(items)
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

"""Where the models run. Concurrent calls are batched, and no reading waits for long work."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, TypeVar

import structlog

from bone_core.forecasting import Forecast, Forecaster, Query, forecast_together, warm_up

from ..agents import stored_recipe, why_missing
from ..instruments import Instruments
from . import steps
from .batching import Batcher
from .steps import Learnt, ToLearn
from .stored.head import Head

Item = TypeVar("Item")
Result = TypeVar("Result")

LONG = 300
"""Steps. A series with more to learn does so by itself, on a thread."""
_LONG_AT_ONCE = min(max((os.cpu_count() or 1) - 1, 1), 6)  # they leave a core to live readings
_FEW_STEPS = 12  # an hour at the finest step
_STEPS_IN_A_BATCH = 1024
_STEPS_ON_THE_LOOP = 256  # a thread would cost more than these do
_FORECASTS_IN_A_BATCH = 32
_AGENTS = 64

_log = structlog.get_logger()


class Models:
    def __init__(self, device: str, instruments: Instruments) -> None:
        self.long_slots = asyncio.Semaphore(_LONG_AT_ONCE)
        """Taken before a long replay reads its log, which bounds the memory too."""
        self._on_cpu = device == "cpu"
        self._instruments = instruments
        self._compiler = ThreadPoolExecutor(2, "compiler")
        self._compilations = lru_cache(_AGENTS)(self._compile)
        self._step_queues = lru_cache(2 * _AGENTS)(self._step_queue)
        self._outlook = Batcher(_call_each, _FORECASTS_IN_A_BATCH)
        self._forecasts = Batcher(self._forecast_all, _FORECASTS_IN_A_BATCH)

    def compiled(self, head: Head) -> Awaitable[str]:
        """Await this before using a series' model. It gives the model's layout.

        Each agent is compiled once for each step, and delays no other.
        """
        compilation = self._compilations(head.agent, head.step)
        return compilation if compilation.done() else asyncio.shield(compilation)

    def learn(self, head: Head, readings: ToLearn) -> Awaitable[Learnt]:
        """Each agent has its own queues, and a reading does not wait behind whole days."""
        count = len(readings.times)
        if count > LONG:
            return asyncio.to_thread(lambda: steps.learn([readings])[0])
        return self._step_queues(head.agent, count <= _FEW_STEPS).submit(readings, count)

    def forecast(self, query: Query) -> Awaitable[Forecast]:
        return self._forecasts.submit(query)

    def beside_forecasts(self, work: Callable[..., Result], *arguments: Any) -> Awaitable[Result]:
        """In their queue, which no reading needs.

        Such work mostly holds the interpreter's lock. In batches it vies less with the event loop.
        """
        return self._outlook.submit(partial(work, *arguments))

    def close(self) -> None:
        self._compiler.shutdown(wait=False, cancel_futures=True)

    def _compile(self, agent: str, step: int) -> asyncio.Future[str]:
        def run() -> str:
            forecaster = Forecaster(step, agent=stored_recipe(agent))
            warm_up(forecaster)
            return forecaster.layout

        if cause := why_missing(agent):
            _log.error("a series' agent is missing", detail=cause)
        return asyncio.wrap_future(self._compiler.submit(run))

    def _step_queue(self, agent: str, of_few_steps: bool) -> Batcher[ToLearn, Learnt]:
        is_quick = of_few_steps and self._on_cpu and agent == '"default"'
        return Batcher(partial(self._learn_all, is_quick), _STEPS_IN_A_BATCH)

    async def _learn_all(
        self, is_quick: bool, batch: Sequence[ToLearn]
    ) -> Sequence[Learnt | Exception]:
        with self._instruments.step_seconds.time():
            if is_quick and sum(len(one.times) for one in batch) <= _STEPS_ON_THE_LOOP:
                return self._sparing_others(steps.learn, batch)
            return await asyncio.to_thread(self._sparing_others, steps.learn, batch)

    async def _forecast_all(self, queries: Sequence[Query]) -> Sequence[Forecast | Exception]:
        return await self.beside_forecasts(self._sparing_others, forecast_together, queries)

    def _sparing_others(
        self, run: Callable[[Sequence[Item]], Sequence[Result]], batch: Sequence[Item]
    ) -> Sequence[Result | Exception]:
        """All together; should that fail, each alone, so that only the culprit does."""
        try:
            return run(batch)
        except Exception as error:
            if len(batch) == 1:
                return [error]
            self._instruments.batch_faults.inc()
            _log.exception("a batch failed, so its series go one by one", series=len(batch))
        return [self._sparing_others(run, [item])[0] for item in batch]


async def _call_each(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    """The result of each, or its exception, from a thread."""

    def outcome(call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Exception as error:
            return error

    return await asyncio.to_thread(lambda: list(map(outcome, calls)))

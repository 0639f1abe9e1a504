"""Where the models run: each agent is compiled once, and no short job waits for a long one."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

import structlog

from bone_core.forecasting import Forecast, Forecaster, Query, forecast_together, warm_up

from ..agents import stored_recipe, why_missing
from .batching import Batcher
from .stored.head import Head

T = TypeVar("T")

SHORT = 300
"""Steps. A series with more to learn takes a thread and a slot for long runs."""
MANY_ROWS = 500
"""More are sorted and packed on a thread."""
_AGENTS = 64
_LONG_RUNS = min(max((os.cpu_count() or 1) - 1, 1), 6)  # they leave a core to live readings
_QUICK_STEPS = 128
_QUICK_FORECAST = 96  # steps
_QUICK_FORECASTS = 32


class Models:
    """What is quick runs on the event loop: a thread would cost more than it does."""

    def __init__(self, device: str) -> None:
        self.latest: Forecaster | None = None
        """Of the last series that took a step. Most in a fleet have its calendar."""
        # The slots bound the memory of the series that hold their state or a long table.
        self.short_slots = asyncio.Semaphore(32)
        self.long_slots = asyncio.Semaphore(_LONG_RUNS + 1)
        self.upload_slots = asyncio.Semaphore(_LONG_RUNS + 1)
        self._on_cpu = device == "cpu"
        self._compiler = ThreadPoolExecutor(2, "compiler")
        self._short = ThreadPoolExecutor(2, "short run")
        self._long = ThreadPoolExecutor(_LONG_RUNS, "long run")
        self._compilations = lru_cache(_AGENTS)(self._compile)
        self._quick_forecasts = Batcher(_forecast_here, _QUICK_FORECASTS)
        self._slow_forecasts = Batcher(_forecast_on_thread)

    def compiled(self, head: Head) -> asyncio.Future[None]:
        """Await this before using a series' model. A new agent compiles once, delaying no other."""
        return self._compilations(head.agent)

    async def run(
        self, forecaster: Forecaster, steps: int, long: bool, work: Callable[..., T], *given: Any
    ) -> T:
        """Do some `work` of so many `steps`, with models like this one."""
        if not long and steps <= _QUICK_STEPS and self._is_quick(forecaster):
            return work(*given)
        return await asyncio.wrap_future((self._long if long else self._short).submit(work, *given))

    def forecast(self, query: Query) -> Awaitable[Forecast]:
        forecaster = query.forecaster
        quick = query.horizon <= _QUICK_FORECAST * forecaster.step and self._is_quick(forecaster)
        return (self._quick_forecasts if quick else self._slow_forecasts).submit(query)

    def close(self) -> None:
        for threads in (self._compiler, self._short, self._long):
            threads.shutdown(wait=False, cancel_futures=True)

    def _is_quick(self, forecaster: Forecaster) -> bool:
        return self._on_cpu and forecaster.agent == "default"

    def _compile(self, agent: str) -> asyncio.Future[None]:
        def run() -> None:
            warm_up(Forecaster(agent=stored_recipe(agent)))

        if cause := why_missing(agent):
            structlog.get_logger().error("a series' agent is missing", detail=cause)
        return asyncio.wrap_future(self._compiler.submit(run))


async def by_size(rows: int, work: Callable[..., T], /, *given: Any) -> T:
    return await asyncio.to_thread(work, *given) if rows > MANY_ROWS else work(*given)


async def _forecast_here(queries: Sequence[Query]) -> Sequence[Forecast | Exception]:
    return _forecast_each(queries)


async def _forecast_on_thread(queries: Sequence[Query]) -> Sequence[Forecast | Exception]:
    return await asyncio.to_thread(_forecast_each, queries)


def _forecast_each(queries: Sequence[Query]) -> Sequence[Forecast | Exception]:
    """All together; should that fail, each alone, so that only the culprit does."""
    try:
        return forecast_together(queries)
    except Exception as error:
        return [error] if len(queries) == 1 else [_forecast_each([one])[0] for one in queries]

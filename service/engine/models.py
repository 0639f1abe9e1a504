"""Running the series' models: each kind is compiled once, and their work is done together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Generic, TypeVar

import structlog
from prometheus_client import Histogram

from bone_core.forecasting import (
    Forecast,
    Forecaster,
    Query,
    Reading,
    Result,
    State,
    forecast_together,
    learn_together,
    warm_up,
)

from ..agents import stored_recipe, why_missing
from .batching import Batcher
from .stored.head import Head

Job = TypeVar("Job")
Done = TypeVar("Done")

_KINDS = 64
_DONE_HERE = 32
"""A few milliseconds' work. It lets the store commit one batch while the next is stepped."""
_QUICK_FORECAST = 96  # steps


class Models:
    def __init__(self, device: str, seconds: Histogram) -> None:
        self._on_cpu = device == "cpu"
        self._compiler = ThreadPoolExecutor(2, "compiler")
        self._compilations = lru_cache(_KINDS)(self._compile)
        self._steps = _Lanes(seconds.time()(learn_together))
        self._forecasts = _Lanes(forecast_together)

    def compiled(self, head: Head) -> Awaitable[None]:
        """Await this before using a series' model. A new kind compiles once, delaying no other."""
        return self._compilations(head.step, head.agent)

    def step(
        self, forecaster: Forecaster, state: State, reading: Reading
    ) -> Awaitable[tuple[State, Result]]:
        return self._steps.submit((forecaster, state, reading), self._is_quick(forecaster))

    def forecast(self, query: Query) -> Awaitable[Forecast]:
        short = query.horizon <= _QUICK_FORECAST * query.forecaster.step
        return self._forecasts.submit(query, short and self._is_quick(query.forecaster))

    def close(self) -> None:
        self._compiler.shutdown(wait=False, cancel_futures=True)

    def _is_quick(self, forecaster: Forecaster) -> bool:
        return self._on_cpu and forecaster.agent == "default"

    def _compile(self, step: int, agent: str) -> asyncio.Future[None]:
        def run() -> None:
            warm_up(Forecaster(step, agent=stored_recipe(agent)))

        if cause := why_missing(agent):
            structlog.get_logger().error("a series' agent is missing", detail=cause)
        return asyncio.wrap_future(self._compiler.submit(run))


class _Lanes(Generic[Job, Done]):
    """Batches of jobs. Quick ones run on the event loop: a thread would cost more than they do."""

    def __init__(self, together: Callable[[Sequence[Job]], Sequence[Done]]) -> None:
        self._together = together
        self._quick = Batcher(self._here, _DONE_HERE)
        self._slow = Batcher(self._on_thread)

    def submit(self, job: Job, quick: bool) -> Awaitable[Done]:
        return (self._quick if quick else self._slow).submit(job)

    async def _here(self, jobs: Sequence[Job]) -> Sequence[Done | Exception]:
        return self._each(jobs)

    async def _on_thread(self, jobs: Sequence[Job]) -> Sequence[Done | Exception]:
        return await asyncio.to_thread(self._each, jobs)

    def _each(self, jobs: Sequence[Job]) -> Sequence[Done | Exception]:
        """Do all together; should that fail, halve the batch until the culprit fails alone."""
        try:
            return self._together(jobs)
        except Exception as error:
            if len(jobs) == 1:
                return [error]
            half = len(jobs) // 2
            return [*self._each(jobs[:half]), *self._each(jobs[half:])]

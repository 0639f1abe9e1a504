"""Running the series' models: each kind is compiled once, and their steps are taken together."""

import asyncio
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

from prometheus_client import Histogram

from bone_core.forecasting import Forecaster, Reading, Result, State, learn_together, warm_up
from service.agents import AgentSpec
from service.engine.batching import Batcher
from service.engine.head import Head

Job = tuple[Forecaster, State, Reading]
Stepped = Sequence[tuple[State, Result] | Exception]

_KINDS = 64
_STEPPED_HERE = 32
"""A few milliseconds' work. It lets the store commit one batch while the next is stepped."""


class Models:
    def __init__(self, device: str, seconds: Histogram) -> None:
        self._on_cpu = device == "cpu"
        self._seconds = seconds
        self._compiler = ThreadPoolExecutor(1, "compiler")
        self._compilations = lru_cache(_KINDS)(self._compile)
        self._quick_steps = Batcher(self._step_here, _STEPPED_HERE)
        self._slow_steps = Batcher(self._step_on_thread)

    def compiled(self, head: Head) -> Awaitable[None]:
        """Await this before using a series' model. A new kind compiles once, delaying no other."""
        return self._compilations(head.step, head.agent)

    def step(
        self, forecaster: Forecaster, state: State, reading: Reading
    ) -> Awaitable[tuple[State, Result]]:
        # The default agent's step costs less than sharing the interpreter with another thread.
        quick = self._on_cpu and forecaster.agent == "default"
        return (self._quick_steps if quick else self._slow_steps).submit(
            (forecaster, state, reading)
        )

    def close(self) -> None:
        self._compiler.shutdown(wait=False, cancel_futures=True)

    def _compile(self, step: int, agent: str) -> asyncio.Future[None]:
        def run() -> None:
            warm_up(Forecaster(step, agent=AgentSpec.model_validate_json(agent).recipe()))

        return asyncio.wrap_future(self._compiler.submit(run))

    async def _step_here(self, jobs: Sequence[Job]) -> Stepped:
        with self._seconds.time():
            return _step_each(jobs)

    async def _step_on_thread(self, jobs: Sequence[Job]) -> Stepped:
        with self._seconds.time():
            return await asyncio.to_thread(_step_each, jobs)


def _step_each(jobs: Sequence[Job]) -> Stepped:
    """Step all together; should that fail, halve the batch until the culprit fails alone."""
    try:
        return learn_together(jobs)
    except Exception as error:
        if len(jobs) == 1:
            return [error]
        half = len(jobs) // 2
        return [*_step_each(jobs[:half]), *_step_each(jobs[half:])]

"""What one replica has: transactions on series, the compiled models, and its queues."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from ..instruments import Instruments
from ..settings import Settings
from ..stores.base import Store
from .batching import Batcher
from .models import Models
from .stored.head import Head
from .stored.log import Table
from .stored.station import StationHead
from .transactions import Transactions


class Engine(Transactions[Head]):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, Head, Instruments())
        self.settings = settings
        self.models = Models(settings.device)
        self.stations = Transactions(store.stations, StationHead, self.instruments)
        self.samples: dict[object, Table] = {}
        self.sampled_bytes = 0
        """Stations' weather on the grids of series: see `feeds`."""
        self.query_slots = asyncio.Semaphore(32)
        """It bounds the memory of the queries under way."""
        self.behind: set[str] = set()
        """Series that a query had to relearn for itself. `clock` does so for good."""
        self.witness: tuple[str, int] | None = None
        """A series that this replica knows to be stored, with the time of its creation."""
        self.watched = False
        self._queues: WeakValueDictionary[object, Batcher[Any, Any]] = WeakValueDictionary()
        self._default_agent = settings.agent.model_dump_json()

    def new_head(self, **given: Any) -> Head:
        """With the settings given, and the service's defaults for the others."""
        names = ("step", "timezone", "country", "sensitivity", "station")
        defaults = {name: getattr(self.settings, name) for name in names}
        return Head(**{**defaults, "agent": self._default_agent, **given}, created=int(time.time()))

    async def together(
        self,
        run: Callable[..., Awaitable[Sequence[Any]]],
        item: object,
        *arguments: object,
        weight: int = 1,
        size: int = 4096,
        lanes: int = 1,
    ) -> Any:
        """The item's result from `run(engine, *arguments, items)`, which concurrent calls share."""
        if (queue := self._queues.get(key := (run, *arguments))) is None:
            queue = self._queues[key] = Batcher(partial(run, self, *arguments), size, lanes)
        return await queue.submit(item, weight)

    async def ping(self) -> None:
        """Anyone may ask, so all who do share one question to the store."""
        await self.together(Engine._ping, None)

    async def close(self) -> None:
        self.models.close()
        await self.store.close()

    async def _ping(self, askers: Sequence[None]) -> Sequence[None]:
        await self.store.ping()
        return askers

"""The time grid: a series' step, and spans of time counted in steps."""

from dataclasses import dataclass
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from numpy.typing import NDArray

from bone_core._arrays import choose, take
from bone_core.forecasting import hyperparameters as tuned

HOUR = 3600
DAY = 24 * HOUR
STEPS = (300, 600, 900, 1200, 1800, 3600)
MAX_HORIZON = 8 * DAY
EARLY = 3 * DAY  # a weather forecast this far ahead is an early one

T = TypeVar("T")


@dataclass(frozen=True)
class Grid:
    """Instants `step` seconds apart. A lead is a number of steps."""

    step: int

    def steps(self, hours: int) -> int:
        return hours * HOUR // self.step

    @property
    def hour(self) -> int:
        return self.steps(1)

    @property
    def day(self) -> int:
        return self.steps(24)

    @property
    def offsets(self) -> list[int]:
        """The steps whose pages a step reads: itself, the next, and the one an hour later."""
        return sorted({0, 1, self.hour})

    @property
    def leads(self) -> tuple[int, ...]:
        """The leads that have a stacker and a band of their own."""
        return tuple(sorted({1, 2, *map(self.steps, tuned.LEADS)}))

    @property
    def periods(self) -> NDArray[np.int64]:
        """For each of `leads`, the steps between its turns to be due."""
        return np.where(np.isin(self.leads, [1, self.day]), 1, len(self.leads) - 2)

    def due(self, day: Array, page: Array) -> Int[Array, " 3"]:
        """The places in `leads` of the next step, of a day, and of the one whose turn it is.

        A lead's successive errors overlap, so little is lost by turns, and much work saved.
        """
        others = jnp.asarray(np.flatnonzero(self.periods > 1))
        return jnp.array(
            [0, self.leads.index(self.day), others[(day * self.day + page) % len(others)]]
        )

    def placed(self, values: T, due: Int[Array, " 3"], among: T) -> T:
        """Values for the leads that are `due`, among those for all."""
        which = jnp.asarray(np.select([self.periods > 1, np.equal(self.leads, 1)], [2, 0], 1))
        return jax.vmap(choose)(due[which] == np.arange(len(which)), take(values, which), among)

    def lead(self, horizon: int) -> int:
        """A horizon in seconds, as steps."""
        if not 0 < horizon <= MAX_HORIZON or horizon % self.step:
            raise ValueError(
                f"horizon must be whole steps of {self.step} s, up to 8 days, not {horizon} s"
            )
        return int(horizon // self.step)  # a NumPy integer would compile the kernels again

    def shares(self, lead: ArrayLike) -> Float[Array, " leads"]:
        """How a lead is shared between the two of `leads` around it, on a log scale.

        Past a day, the whole days count as much as the lead: each puts one more like day
        out of sight.
        """
        lead, logs = jnp.asarray(lead, float), np.log(self.leads)
        whole_days = jnp.where(lead > self.day, jnp.ceil(lead / self.day) * self.day, lead)
        place = jnp.sum(
            jnp.clip((jnp.log(lead * whole_days) / 2 - logs[:-1]) / np.diff(logs), 0, 1)
        )
        return jnp.maximum(1 - abs(place - np.arange(len(logs))), 0)

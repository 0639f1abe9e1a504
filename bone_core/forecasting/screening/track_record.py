"""The track record of the hour-ahead forecast, beside that of repeating the last reading."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import Average, only_if, pushed
from bone_core.forecasting.results import BAND
from bone_core.forecasting.timeline.grid import FINEST, Grid


class TrackRecord(NamedTuple):
    pending: Float[Array, "hour 4"]  # newest first: the reading, and the q05, median, q95 from it
    scores: Average  # the error and the naive error, over the multiplier, and the coverage
    steps: Int[Array, ""]
    readings: Int[Array, ""]

    @staticmethod
    def empty() -> "TrackRecord":
        pending = jnp.full((FINEST.hour, 4), jnp.nan)
        return TrackRecord(pending, Average.of(jnp.zeros(3)), jnp.int32(0), jnp.int32(0))

    def hour_ago(self, grid: Grid) -> Float[Array, " 2"]:
        """The median forecast for the coming reading, and the reading an hour before it."""
        return self.pending[grid.hour - 1][np.array([2, 0])]

    def is_ready(self, grid: Grid) -> Bool[Array, ""]:
        return self.readings >= grid.steps(tuned.WARM_UP_HOURS)

    def add(
        self,
        load: Scalar,
        believed: Scalar,
        multiplier: Scalar,
        ahead: Float[Array, " levels"],
        fresh: Array,
        grid: Grid,
    ) -> tuple["TrackRecord", Float[Array, " 3"]]:
        """Score a reading, and file the forecast from it. Also gives the band that was due.

        `believed` is NaN for a reading that was held out, which is not scored.
        """
        pending = only_if(~fresh, self.pending)
        naive, low, median, high = due = pending[grid.hour - 1]
        errors = abs(load - jnp.stack([median, naive])) / abs(multiplier)
        scores = jnp.append(errors, (low <= load) & (load <= high))
        scores = only_if(jnp.isfinite(errors + believed).all(), scores)
        record = TrackRecord(
            pushed(pending, jnp.append(load, ahead[BAND]), grid.hour, jnp.nan),
            self.scores.add(scores, grid.steps(tuned.WARM_UP_HOURS)),
            self.steps + 1,
            self.readings + jnp.isfinite(load),
        )
        return record, due[1:]

"""Changes of sign or scale that two readings cannot prove, but hours of them can."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, filled, only_if
from bone_core.forecasting.features.similar_days import PerDay
from bone_core.forecasting.timeline.grid import Grid


class Rescaling(NamedTuple):
    reversal: Scalar  # a cumulative sum of the evidence that the sign has flipped
    moments: Average  # of the logs of the readings now held out, y, and of the usual loads, u

    @staticmethod
    def none() -> "Rescaling":
        return Rescaling(jnp.zeros(()), Average.of(jnp.zeros(5)))

    def add(
        self, load: Scalar, usual: Scalar, past_loads: PerDay, unit: Scalar, held: Array, grid: Grid
    ) -> "Rescaling":
        """A load over the gain. `held` says that the one before it was held out."""
        same, opposite = abs(load - usual), abs(load + usual)
        mirrored = (
            jnp.where(opposite < same / 2, (same - opposite) / unit, 0) - tuned.REVERSAL_DRIFT
        )
        days, (some, many) = jnp.isfinite(past_loads).sum(), tuned.REVERSAL_DAYS
        least = jnp.where(days >= many, tuned.REVERSAL_LEAST, -jnp.inf)
        evidence = jnp.clip(mirrored, least, tuned.REVERSAL_MOST)
        # A sign that this time of day has had before proves nothing: a cloud will do that.
        evidence = jnp.where(jnp.any(load * past_loads >= 0), -tuned.REVERSAL_DRIFT, evidence)
        evidence = only_if(jnp.isfinite(same) & (days >= some), evidence)
        y, u = only_if(load * usual > 0, jnp.log(abs(jnp.stack([load, usual]))))
        moments = self.moments._replace(seen=self.moments.seen * held)
        return Rescaling(
            jnp.maximum(self.reversal + filled(evidence) / grid.hour, 0),
            moments.add(jnp.stack([y, u, y * y, u * u, y * u]), 2 * grid.day),
        )

    @property
    def is_reversed(self) -> Bool[Array, ""]:
        return self.reversal > tuned.REVERSAL_EVIDENCE

    def log_ratio(self, latest: Scalar, grid: Grid) -> Scalar:
        """Of the held readings to the usual, once they have kept its shape for a day; else NaN.

        `latest` is the newest one's own, which must agree: it may be the end of the run.
        """
        y, u, yy, uu, yu = self.moments.value
        spread = jnp.sqrt(jnp.maximum(yy - y * y, tuned.RESCALING_LEAST_VARIANCE) * abs(uu - u * u))
        alike = (yu - y * u) / (spread + TINY) > tuned.RESCALING_CORRELATION
        return only_if(
            alike
            & (abs(latest - y + u) < tuned.RESCALING_AGREEMENT)
            & (self.moments.seen[0] >= grid.day),
            y - u,
        )

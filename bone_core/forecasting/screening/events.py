"""An event as arrays; and what must be remembered so that a fault raises just one."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import clipped, filled
from bone_core.forecasting.results import REASONS, Reason
from bone_core.forecasting.screening.reading import Reading

Candidate = tuple[Reason, Array, ArrayLike, ArrayLike, ArrayLike]

_LARGEST = 1e30  # within single precision


class Signal(NamedTuple):
    """An event, or none, as arrays."""

    reason: Scalar  # 0, or 1 + its index in REASONS
    age: Scalar  # steps since its onset
    size: Scalar
    probability: Scalar


def signal(*candidates: Candidate) -> Signal:
    """The first that holds, of some (reason, whether it holds, age, size, probability)."""
    chosen = jnp.zeros(4)
    for reason, holds, *details in reversed(candidates):
        chosen = jnp.where(holds, jnp.array([1 + REASONS.index(reason), *details], float), chosen)
    return Signal(*chosen)


class Excursion(NamedTuple):
    """The steps since the last reading that was sound."""

    length: Int[Array, ""]
    held: Int[Array, ""]  # the last so many were held out
    size: Scalar  # the first one's excess, as a share of its forecast
    reported: Bool[Array, ""]

    @staticmethod
    def none() -> "Excursion":
        return Excursion(jnp.int32(0), jnp.int32(0), jnp.zeros(()), jnp.array(False))

    def after(self, reading: Reading, odd: Array, held: Array, reported: Array) -> "Excursion":
        """A missing reading neither begins one nor ends it."""
        missing = jnp.isnan(reading.load)
        goes_on = jnp.where(missing, self.length > 0, odd)
        return Excursion(
            (self.length + 1) * goes_on,
            (self.held + 1) * jnp.where(missing, self.held > 0, held),
            jnp.where(self.length == 0, _excess(reading), self.size),
            goes_on & (self.reported | reported),
        )

    def was_spike(self, reading: Reading, sound: Array) -> Bool[Array, ""]:
        """Whether the readings went far, and this one has come back."""
        far = abs(self.size) > tuned.WILD_MISS * reading.least_noise
        back = sound & (abs(_excess(reading)) < abs(self.size) / 2)
        return (self.length > 0) & ~self.reported & far & back


def _excess(reading: Reading) -> Scalar:
    excess = reading.share(reading.load - reading.forecast, reading.forecast)
    return clipped(filled(excess), _LARGEST)

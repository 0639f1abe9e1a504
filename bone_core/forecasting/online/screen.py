"""What screening remembers from one reading to the next."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bone_core import State
from bone_core._arrays import choose
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online import hypotheses
from bone_core.forecasting.online.envelope import Envelope
from bone_core.forecasting.online.history import DAYS, FOREVER
from bone_core.forecasting.online.hypotheses import AFRESH, KINDS, PATTERN, SCALED
from bone_core.forecasting.online.pattern import Pattern


class Excursion(NamedTuple):
    length: Scalar  # in steps; 0 while there is none
    furthest: Scalar  # its load that was furthest from the forecast
    forecast: Scalar  # for that
    stuck: Bool[Array, ""]  # it has been reported as a flat line

    @staticmethod
    def none() -> "Excursion":
        zero = jnp.zeros(())
        return Excursion(zero, zero, zero, jnp.array(False))

    def extended(
        self, load: Scalar, forecast: Scalar, odd: Array, run_length: Scalar
    ) -> "Excursion":
        further = odd & (abs(load - forecast) > abs(self.furthest - self.forecast))
        return Excursion(
            length=jnp.maximum(self.length, run_length * odd),
            furthest=jnp.where(further, load, self.furthest),
            forecast=jnp.where(further, forecast, self.forecast),
            stuck=self.stuck,
        )


class Change(NamedTuple):
    """The changes of level that a return would undo."""

    length: Scalar  # steps since the first of them
    factor: Scalar  # their product; NaN if there is none
    applied: Scalar  # the part of that by which the history has been scaled
    faulty: Bool[Array, ""]  # the readings since then would be held out

    @staticmethod
    def none() -> "Change":
        return Change(jnp.array(FOREVER), jnp.full((), jnp.nan), jnp.ones(()), jnp.array(False))


class Outlier(NamedTuple):
    """The last excursion that was too far out to be believed."""

    age: Scalar
    load: Scalar

    def recurs_in(self, excursion: Excursion, envelope: Envelope, hour: int) -> Array:
        """Whether it began at about this time of day and was alike, as at a charger."""
        hours_apart = (self.age - excursion.length) / hour
        off_the_hour = abs((hours_apart + 12) % 24 - 12)
        punctual = (hours_apart < 24 * DAYS) & (off_the_hour <= tuned.LASTING_HOURS)
        size = jnp.maximum(abs(excursion.furthest), abs(envelope.mean))
        alike = abs(excursion.furthest - self.load) <= size / 2
        return punctual & alike & (envelope.idle | (size < tuned.UNIT_FACTOR * envelope.peak))


class Confirmation(NamedTuple):
    """The last change, as the gauge of changepoint probability remembers it."""

    probability: Scalar
    steps_left: Scalar


class Screen(NamedTuple):
    runs: State
    factors: Float[Array, " kinds"]  # how each hypothesis sees its run
    lasting_factors: Float[Array, " kinds"]  # and by what it would scale the history
    last_load: Scalar
    since_followed: Scalar  # steps since the last reading that was followed
    excursion: Excursion
    change: Change
    outlier: Outlier
    pattern: Pattern
    confirmation: Confirmation
    settled_for: Scalar  # steps since a change was confirmed

    @staticmethod
    def initial(hour: int) -> "Screen":
        zero = jnp.zeros(())
        unknown = jnp.full((), jnp.nan)
        never = jnp.array(FOREVER)
        return Screen(
            runs=hypotheses.agent(hour).init(),
            factors=jnp.ones(KINDS),
            lasting_factors=jnp.ones(KINDS),
            last_load=unknown,
            since_followed=zero,
            excursion=Excursion.none(),
            change=Change.none(),
            outlier=Outlier(never, unknown),
            pattern=Pattern.none(),
            confirmation=Confirmation(zero, zero),
            settled_for=never,
        )

    @property
    def leader(self) -> Array:
        return jnp.argmax(self.runs.log_weights)

    @property
    def lengths(self) -> Float[Array, " kinds"]:
        """Of each run, with the newest reading."""
        return jnp.add(self.runs.psi, 1.0)

    @property
    def probability(self) -> Scalar:
        """Of a recent change: one that is still in doubt, or the last that was confirmed."""
        in_doubt = self.runs.weights @ np.isin(range(KINDS), (PATTERN, SCALED, AFRESH))
        confirmed = self.confirmation.probability * (self.confirmation.steps_left > 0)
        return jnp.minimum(confirmed + (1 - confirmed) * in_doubt, 1)

    def aged(self, elapsed: Array, hour: int) -> "Screen":
        """So many steps later. The runs' own step adds the last of those."""
        change = self.change._replace(length=self.change.length + elapsed)
        expired = change.length > tuned.RECENT_DAYS * 24 * hour
        excursion = (self.excursion.length + elapsed) * (self.excursion.length > 0)
        steps_left = self.confirmation.steps_left - elapsed
        return self._replace(
            runs=self.runs._replace(psi=self.runs.psi + elapsed - 1),
            since_followed=self.since_followed + elapsed,
            excursion=self.excursion._replace(length=excursion),
            change=choose(expired, Change.none()._replace(length=change.length), change),
            outlier=self.outlier._replace(age=self.outlier.age + elapsed),
            confirmation=self.confirmation._replace(steps_left=steps_left),
            settled_for=self.settled_for + elapsed,
        )

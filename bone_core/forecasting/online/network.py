"""From this time of day on the last 35 days, to the quantiles of the next load.

Each past day is a candidate for the coming change. Attention weighs the days, by their calendar
and by how like today they ran. The network reads no weather, and keeps no state.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bone_core._types import Scalar
from bone_core.forecasting import layers
from bone_core.forecasting.layers import side_by_side, squash
from bone_core.forecasting.online.history import DAYS, ERROR_DAYS, LAST, OFFSETS
from bone_core.forecasting.results import LEVELS
from bone_core.forecasting.timeline.calendar import FRIDAY, Dates

HEADS = 4
KEY_WIDTH = 16
CONTEXT_WIDTH = 96
STATE_WIDTH = 112

_AGES = np.arange(1, DAYS + 1, dtype=np.float32)
_RECENCY = np.exp2(-_AGES / 12)

# The last axis of `Comparison.values`. How today's earlier changes differed lies in between.
_COMING = 0
_LAST_CHANGE = -2
_LEVEL = -1


class Prediction(NamedTuple):
    median: Scalar
    offsets: Float[Array, " levels"]  # of the quantiles from that
    inputs: Float[Array, " inputs"]  # for an agent that corrects it, in usual errors

    @property
    def size(self) -> Scalar:
        """About the mean absolute error to expect."""
        return (self.offsets[..., LEVELS.index(0.9)] - self.offsets[..., LEVELS.index(0.1)]) / 3.2


class Comparison(NamedTuple):
    """Today beside each past day, in the unit of a usual surprise."""

    weights: Float[Array, " days"]  # 0 for a day that lacks this time
    unit: Scalar
    usual_changes: Float[Array, " offsets-1"]
    scales: Float[Array, " scales"]
    values: Float[Array, "days values"]

    @staticmethod
    def of(loads: Float[Array, "days+1 offsets"]) -> "Comparison":
        last = loads[0, LAST]
        all_changes = jnp.diff(loads)
        today = all_changes[0, :LAST]
        seen = jnp.isfinite(all_changes[1:])
        changes = jnp.where(seen, all_changes[1:], 0)
        weights = seen[:, LAST] * _RECENCY
        usual, sizes = layers.robust_mean(changes, weights[:, None] * seen)
        levels = jnp.nan_to_num(loads[1:, LAST, None])
        (level,), (level_size,) = layers.robust_mean(levels, weights[:, None])

        # With few days to go by, today's own changes and the load itself tell the size.
        novelty = jnp.nan_to_num(abs(today - usual[:LAST]))[-4:].mean()
        days_seen = seen[:, LAST].sum()
        unit = (sizes[-5:].mean() + sizes[LAST]) / 2 + novelty / (2 + days_seen)
        unit += abs(last) * (1e-4 + 0.03 / (1 + days_seen) ** 3) + 1e-7
        today = jnp.where(jnp.isfinite(today), today, usual[:LAST])
        changes = jnp.where(seen, changes, usual)
        gaps = side_by_side(
            (DAYS,),
            (changes[:, LAST + 1 :] - usual[LAST + 1 :]) / unit,
            (today - changes[:, :LAST]) / ((sizes[:LAST] + unit) / 2),
            (last - levels) / (level_size + unit),
        )
        coming = (changes[:, LAST, None] - usual[LAST]) / unit
        scales = jnp.append(sizes, jnp.stack([level_size, abs(last), abs(level)])) / unit
        values = side_by_side((DAYS,), coming, 3 * squash(gaps / 3)) * (weights[:, None] > 0)
        return Comparison(weights, unit, usual / unit, scales, values)


class Network(nn.Module):
    @nn.compact
    def __call__(
        self,
        loads: Float[Array, "days+1 offsets"],
        dates: Int[Array, "days+1 columns"],
        hour: Scalar,
    ) -> Prediction:
        """Rows are today and the days before. `hour` is the local time of the load to forecast."""
        assert loads.shape == (DAYS + 1, len(OFFSETS))
        weights, unit, usual_changes, scales, values = Comparison.of(loads)
        known = weights > 0
        likeness = _likeness(dates)
        squashed = squash(values)
        keys = nn.relu(
            nn.Dense(KEY_WIDTH)(side_by_side((DAYS,), squashed, abs(squashed), likeness))
        )

        angles = 2 * np.pi / 24 * hour * np.array([1, 2], np.float32)
        waves = jnp.concatenate([jnp.cos(angles), jnp.sin(angles)])
        views = weights * side_by_side((DAYS,), np.ones(1), likeness[:, :2]).T
        views /= views.sum(1, keepdims=True) + 0.1
        about = side_by_side(
            (),
            waves,
            jax.nn.one_hot(dates[0, 0], 7),
            dates[0, 1:],
            jnp.log(scales + 0.05) / 2,
            squash(usual_changes / 3),
            jnp.log1p(known.sum(keepdims=True)) - 3,
            squash(views @ values).ravel(),
            (views @ keys).ravel(),
        )
        context = nn.relu(nn.Dense(CONTEXT_WIDTH)(about))
        queries = nn.Dense(HEADS * KEY_WIDTH)(context).reshape(HEADS, KEY_WIDTH)
        attention = nn.softmax(jnp.where(known, queries @ keys.T / 2, -1e9)) * known
        means = attention @ values

        # Among the first head's days, how each difference from today went with the coming change.
        apart = values - means[0]
        covariances = (attention[0] * squash(apart[:, _COMING])) @ apart[:, 2:]
        slopes = covariances / (attention[0] @ apart[:, 2:] ** 2 + 0.3)
        regressed = -slopes * means[0, 2:]
        spreads = attention @ abs(apart[:, _COMING])
        state = side_by_side((), context, squash(means.ravel()), 2 * slopes, squash(spreads))
        state = nn.relu(nn.Dense(STATE_WIDTH)(state))
        state += nn.relu(nn.Dense(STATE_WIDTH)(state))

        guess = usual_changes[LAST] + nn.softmax(nn.Dense(HEADS)(state)) @ means[:, _COMING]
        ramp = squash(guess / 4)
        shape = jnp.stack([ramp, ramp * means[0, _LEVEL], 1])
        # The whole of a wild last change can be taken back; `means` has only a bounded part of it.
        jump = jnp.nan_to_num(
            (loads[0, LAST] - loads[0, LAST - 1]) / unit - usual_changes[LAST - 1]
        )
        corrections = side_by_side((), means.ravel(), regressed, shape, jump[None] / 2)
        shares = nn.Dense(len(corrections), kernel_init=nn.initializers.zeros)(state) / 4
        correction = shares @ corrections
        log_gaps = nn.Dense(len(LEVELS) - 1, kernel_init=nn.initializers.zeros)(state) / 2

        mean = means.mean(0)
        by_time_of_day = jnp.stack([mean[_LAST_CHANGE], mean[_LEVEL], correction])
        inputs = side_by_side(
            (),
            means[1:, _COMING] - mean[_COMING],
            mean[1:],
            jnp.stack([regressed.sum(), correction]),
            shape,
            jnp.outer(by_time_of_day, waves).ravel(),
        )
        median = loads[0, LAST] + unit * (guess + correction)
        prediction = Prediction(median, unit * layers.quantile_offsets(log_gaps), inputs)
        return prediction._replace(inputs=inputs * unit / prediction.size)


def past_errors(
    errors: Float[Array, "days offsets"], dates: Int[Array, "days+1 columns"]
) -> Float[Array, " inputs"]:
    """The network's own: in the last steps, around this time yesterday, and at it on past days."""
    errors = jnp.nan_to_num(errors)
    day_off = Dates.of(dates[: ERROR_DAYS + 1]).day_off
    ages = np.arange(1, ERROR_DAYS + 1, dtype=np.float32)
    views = layers.side_by_side(
        (ERROR_DAYS,),
        np.stack([ages % 7 == 0, np.exp2(-ages / 3)], 1),
        (day_off[1:, None] == day_off[0]) / 3,
    )
    lately = errors[0, LAST - 2 : LAST + 1]
    return jnp.concatenate([lately, errors[1, LAST:], errors[1:, LAST + 1] @ views / 2])


def _likeness(table: Int[Array, "days+1 columns"]) -> Float[Array, "days features"]:
    """Of each past day's date to today's."""
    dates = Dates.of(table)
    day_type = jnp.maximum(dates.kind, FRIDAY)  # a workday, a Saturday or a Sunday
    features = [
        dates.weekday[1:] == dates.weekday[0],
        day_type[1:] == day_type[0],
        dates.day_off[1:] == dates.day_off[0],
        dates.year_end[1:] == dates.year_end[0],
        dates.holiday[1:],
        np.log(_AGES) / 2,
        1 / _AGES,
    ]
    return jnp.stack(features, -1, dtype=jnp.float32)

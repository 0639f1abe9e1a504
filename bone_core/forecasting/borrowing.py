"""A series with little history or none, forecast with that of another that it is like.

Joining the two logs would teach it the other's shape and noise, which a day of its own readings
knows better. So the other is forecast twice: from all its history, and from only the times that
this series has. The difference is what that history is worth, in weekends, weather and seasons
not yet seen. It is scaled and added, and shrinks to nothing as the series' own history grows.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.forecaster import Forecaster, Query
from bone_core.forecasting.readings import Readings
from bone_core.forecasting.results import Floats, Forecast
from bone_core.forecasting.timeline import events
from bone_core.forecasting.timeline.events import HOLIDAY
from bone_core.forecasting.timeline.grid import DAY


def stand_in(forecaster: Forecaster, other: Forecast, factor: float) -> Forecast:
    """For a series with no reading: the other's forecast, scaled, with this one's known events."""
    return other.scaled(factor * _event_factors(forecaster, other.times))


def forecast_like(query: Query, alone: Forecast, other: Readings, factor: float) -> Forecast:
    """From a series' query and the answer to it, which it made `alone`.

    `other` has the other's loads from this series' first on, and then its medians ahead.
    `factor` is this series' size, relative to the other's. It counts as much as a day of readings.
    """
    forecaster = query.forecaster
    log = query.state.log
    measured = np.interp(log.times, other.times, other.loads)
    informed = np.interp(alone.times, other.times, other.loads)

    days_off = tuple(event for event in forecaster.calendar if event.name == HOLIDAY)
    twin = replace(forecaster, calendar=days_off)
    young, _ = twin.learn(twin.init(), replace(log, loads=measured))
    uninformed = Forecaster.forecast(*query._replace(forecaster=twin, state=young)).medians

    days = len(log) * forecaster.step / DAY
    if size := abs(measured).mean():
        factor = (factor + days * abs(log.loads).mean() / size) / (1 + days)
    hours = 24 * days
    swing = min(_slope(measured, log.loads, hours, factor, informed), factor)
    planned = _event_factors(forecaster, alone.times)
    medians = alone.medians + swing * planned * (informed - uninformed)

    # The very first readings do not yet tell the level.
    standing_in = factor * planned * informed
    medians += (standing_in - medians) * tuned.LIKE_HOURS / (tuned.LIKE_HOURS + hours)
    return alone.moved(medians - alone.medians, standing_in >= 0)


def _slope(other: Floats, loads: Floats, hours: float, prior: float, ahead: Floats) -> float:
    """Of these loads on the other's. A flat load will hardly follow its weekends either."""
    weight = tuned.LIKE_HOURS * np.append(other, ahead).var()
    covariance = np.mean((other - other.mean()) * loads)
    evidence = weight + hours * other.var()
    return float(max(weight * prior + hours * covariance, 0) / evidence) if evidence else prior


def _event_factors(forecaster: Forecaster, times: NDArray[np.int64]) -> Floats:
    product = np.ones(len(times))
    for name in events.names(forecaster.calendar):
        product *= np.nan_to_num(events.factors(forecaster.calendar, name, times), nan=1)
    return product

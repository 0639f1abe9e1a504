"""The forecast of one series by itself."""

from dataclasses import replace

import numpy as np

from bone_core.forecasting import Forecast, Forecaster, Query, State

from ... import words
from ..stored import checkpoints
from . import fits
from .inputs import Inputs
from .request import Parts, Request


async def forecast(inputs: Inputs, request: Request) -> tuple[Forecast, Parts]:
    """With its parts, if it is to be explained."""
    engine = inputs.engine
    query, warnings = await query_for(inputs, request)
    made = await engine.models.forecast(query)
    parts: Parts = {}
    if request.explain:
        by_column = await engine.models.beside_forecasts(Forecaster.explain, *query)
        for column, part in by_column.items():
            feature = words.feature_of(column)
            parts[feature] = parts.get(feature, 0) + part
    return replace(made, warnings=made.warnings + warnings), parts


async def query_for(inputs: Inputs, request: Request) -> tuple[Query, tuple[str, ...]]:
    """All that a forecast is a function of, and warnings about its weather."""
    record = inputs.record
    head = record.head
    last = head.summary.last or 0
    forecaster = head.forecaster_with(inputs.features)
    start = forecaster.window_start(last, request.until - last)
    await record.fetch([*checkpoints.LIVE, fits.FIELD, *inputs.fields(start)])
    times = np.arange(request.origin + head.step, request.until + 1, head.step)
    future, warnings = await inputs.future(times, request.rows)
    checkpoint = checkpoints.live(record)
    window = await inputs.past(start, last + 1)
    state = State(checkpoint, window, await fits.current(inputs, forecaster, checkpoint))
    skip = (request.origin - last) // head.step
    return Query(forecaster, state, request.horizon, future, skip, request.shift), warnings

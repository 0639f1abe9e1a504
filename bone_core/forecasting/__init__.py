"""The load forecaster: readings in, quantiles and change events out. NumPy on both sides.

It is built from this library's agents, and learns from its first reading. The names listed here
are its interface; its modules are internal. `model.Model.step` is the place to start reading.
"""

from bone_core.forecasting.backtesting import backtest, backtest_bids, design, reforecast
from bone_core.forecasting.features.weather import COLUMNS as MAX_FEATURES
from bone_core.forecasting.fleet import (
    Query,
    Steps,
    forecast_together,
    learn_steps,
    learn_together,
    warm_up,
)
from bone_core.forecasting.forecaster import Forecaster
from bone_core.forecasting.peaks import Peak, mean_load, peak
from bone_core.forecasting.readings import MAX_LOAD, Reading, Readings
from bone_core.forecasting.results import LEVELS, Event, Forecast, Result, State, Trace
from bone_core.forecasting.runtime.traces import keep_traces
from bone_core.forecasting.simulation import simulate
from bone_core.forecasting.timeline.events import CalendarEvent
from bone_core.forecasting.timeline.grid import EARLY, MAX_HORIZON, STEPS

__all__ = [
    "EARLY",
    "LEVELS",
    "MAX_FEATURES",
    "MAX_HORIZON",
    "MAX_LOAD",
    "STEPS",
    "CalendarEvent",
    "Event",
    "Forecast",
    "Forecaster",
    "Peak",
    "Query",
    "Reading",
    "Readings",
    "Result",
    "State",
    "Steps",
    "Trace",
    "backtest",
    "backtest_bids",
    "design",
    "forecast_together",
    "keep_traces",
    "learn_steps",
    "learn_together",
    "mean_load",
    "peak",
    "reforecast",
    "simulate",
    "warm_up",
]

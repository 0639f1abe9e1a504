"""The load forecaster: readings in, quantiles and change events out. NumPy on both sides.

It is built from this library's agents, and learns from its first reading. The names listed here
are its interface; its modules are internal. Start reading at `online/step.py`, which takes each
reading, and at `outlook/forecasting.py`, which makes a forecast from the log.
"""

from bone_core.forecasting.backtesting import backtest, backtest_bids, design, reforecast
from bone_core.forecasting.borrowing import forecast_like, stand_in
from bone_core.forecasting.fleet import learn_steps, learn_together, warm_up
from bone_core.forecasting.forecaster import Forecaster, Query, State, forecast_together
from bone_core.forecasting.online.checkpoint import Checkpoint
from bone_core.forecasting.online.findings import Findings
from bone_core.forecasting.online.learner import Steps
from bone_core.forecasting.outlook.fitting import FitSpan
from bone_core.forecasting.outlook.regression import Fit
from bone_core.forecasting.peaks import Peak, Trough, exceedance, mean_load, peak, trough
from bone_core.forecasting.periods import RESOLUTIONS, Periods, Resolution
from bone_core.forecasting.readings import MAX_FEATURES, MAX_LOAD, Reading, Readings
from bone_core.forecasting.results import LEVELS, Ending, Event, Forecast, Result, Trace, with_ends
from bone_core.forecasting.simulation import simulate
from bone_core.forecasting.timeline.events import CalendarEvent
from bone_core.forecasting.timeline.grid import MAX_HORIZON, NEAR_HORIZON, STEPS
from bone_core.forecasting.units import UNITS, Unit, conversion

__all__ = [
    "LEVELS",
    "MAX_FEATURES",
    "MAX_HORIZON",
    "MAX_LOAD",
    "NEAR_HORIZON",
    "RESOLUTIONS",
    "STEPS",
    "UNITS",
    "CalendarEvent",
    "Checkpoint",
    "Ending",
    "Event",
    "Findings",
    "Fit",
    "FitSpan",
    "Forecast",
    "Forecaster",
    "Peak",
    "Periods",
    "Query",
    "Reading",
    "Readings",
    "Resolution",
    "Result",
    "State",
    "Steps",
    "Trace",
    "Trough",
    "Unit",
    "backtest",
    "backtest_bids",
    "conversion",
    "design",
    "exceedance",
    "forecast_like",
    "forecast_together",
    "learn_steps",
    "learn_together",
    "mean_load",
    "peak",
    "reforecast",
    "simulate",
    "stand_in",
    "trough",
    "warm_up",
    "with_ends",
]

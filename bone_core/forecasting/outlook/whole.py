"""A whole forecast: the near days, the far ones, and how the errors of all move together."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.correction import within
from bone_core.forecasting.outlook import far, forecasting
from bone_core.forecasting.outlook.dependence import PastErrors
from bone_core.forecasting.outlook.sheet import Basis
from bone_core.forecasting.results import Forecast
from bone_core.forecasting.timeline.grid import DAY, NEAR_HORIZON

_HANDOVER = tuned.RECENT_DAYS * DAY  # in which the far outlook takes over, so that there is no jump


def forecast(basis: Basis, times: NDArray[np.int64]) -> Forecast:
    """For some consecutive steps."""
    near_shares = np.clip(1 - (times - basis.present.last - NEAR_HORIZON) / _HANDOVER, 0, 1)
    if near_shares[-1] == 1:
        return replace(forecasting.forecast(basis, times), dependence=PastErrors(basis))
    knots, drift, warnings = far.forecast(basis, times)
    if count := np.count_nonzero(near_shares):
        near = forecasting.forecast(basis, times[:count])
        shares = near_shares[:count, None]
        knots[:count] = shares * near.knots + (1 - shares) * knots[:count]
        warnings = near.warnings + warnings
    knots = within(knots, basis.present.report.screened.bounds.astype(float))
    warnings += basis.series.calendar.warnings(int(times[-1]))
    return Forecast(times, knots, tuple(dict.fromkeys(warnings)), PastErrors(basis, drift))

"""A whole forecast: the near days, the far ones, and how the errors of all move together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.correction import within
from bone_core.forecasting.outlook import far, forecasting
from bone_core.forecasting.outlook.dependence import PastErrors
from bone_core.forecasting.outlook.forecasting import Wanted
from bone_core.forecasting.outlook.sheet import Basis
from bone_core.forecasting.results import Floats, Forecast
from bone_core.forecasting.timeline.grid import DAY, NEAR_HORIZON

_HANDOVER = tuned.RECENT_DAYS * DAY  # in which the far outlook takes over, so that there is no jump


def forecasts(wanted: Sequence[Wanted]) -> list[Forecast]:
    near_spans = [(basis, times[_near_shares(basis, times) > 0]) for basis, times in wanted]
    made = iter(forecasting.forecasts([span for span in near_spans if len(span[1])]))
    near = [next(made) if len(times) else None for _, times in near_spans]
    return [_with_far_days(*one, its_near) for one, its_near in zip(wanted, near, strict=True)]


def _near_shares(basis: Basis, times: NDArray[np.int64]) -> Floats:
    return np.clip(1 - (times - basis.present.last - NEAR_HORIZON) / _HANDOVER, 0, 1)


def _with_far_days(basis: Basis, times: NDArray[np.int64], near: Forecast | None) -> Forecast:
    if near and times[-1] - basis.present.last <= NEAR_HORIZON:
        return replace(near, dependence=PastErrors(basis))
    knots, drift, warnings = far.forecast(basis, times)
    if near:
        count = len(near.times)
        shares = _near_shares(basis, near.times)[:, None]
        knots[:count] = shares * near.knots + (1 - shares) * knots[:count]
        warnings = near.warnings + warnings
    knots = within(knots, basis.present.report.screened.bounds.astype(float))
    warnings += basis.series.calendar.warnings(int(times[-1]))
    return Forecast(times, knots, tuple(dict.fromkeys(warnings)), PastErrors(basis, drift))

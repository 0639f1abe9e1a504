"""The forecast is a mixture over runs: each hypothesis sees the window in its own way."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.hypotheses import AFRESH, STUCK
from bone_core.forecasting.online.learner import Present
from bone_core.forecasting.results import LEVELS, Floats, Forecast

_SLICES = (np.arange(400) + 0.5) / 400  # the levels at which the parts of a mixture are pooled


class View(NamedTuple):
    """The readings from `onset` on are `factor` times the usual load, or with NaN say nothing.

    If they stand `alone`, the earlier ones say nothing.
    """

    onset: float = np.inf
    factor: float = 1.0
    alone: bool = False

    def of(self, times: NDArray[np.int64], loads: Floats) -> Floats:
        """The loads, in the unit of the usual regime."""
        return np.where(times >= self.onset, loads / self.factor, np.nan if self.alone else loads)

    def in_its_unit(self, knots: Floats) -> Floats:
        return knots if np.isnan(self.factor) else np.sort(self.factor * knots)


def views(present: Present, step: int) -> dict[View, float]:
    """Those that are heavy enough to matter, with their weights. Mostly there is one."""
    screened = present.report.screened
    weights: dict[View, float] = defaultdict(float)
    for kind, (weight, length, factor) in enumerate(screened.runs.tolist()):
        onset = present.last - (length - 1) * step
        if factor == 1:
            weights[View()] += weight
        elif kind == AFRESH:
            weights[View(onset, alone=True)] += weight
        elif kind == STUCK and np.isfinite(screened.flat):
            weights[View(onset, alone=True)] += weight * tuned.FLAT_LINE_LASTS
            weights[View(onset, np.nan)] += weight * (1 - tuned.FLAT_LINE_LASTS)
        else:
            weights[View(onset, factor)] += weight
    return {view: weight for view, weight in weights.items() if weight >= tuned.NEGLIGIBLE_SHARE}


def mixed(parts: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """The knots of a mixture of distributions, from theirs."""
    if len(parts) == 1:
        return parts[0]
    steps = np.arange(len(parts[0]))
    pooled = np.hstack([Forecast(steps, knots).quantiles(_SLICES.tolist()) for knots in parts])
    order = np.argsort(pooled, axis=1)
    shares = np.cumsum(np.repeat(weights, len(_SLICES))[order], axis=1)
    ranks = (shares[..., None] < shares[:, -1:, None] * np.array(LEVELS)).sum(1)
    return np.take_along_axis(pooled, np.take_along_axis(order, ranks, 1), 1)

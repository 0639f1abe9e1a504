"""One pass of the online part over some readings, and the forecasts from any point of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting.online import revisions, traces
from bone_core.forecasting.online.checkpoint import Checkpoint
from bone_core.forecasting.online.findings import Findings
from bone_core.forecasting.online.learner import Learner, Present
from bone_core.forecasting.online.programs import Words
from bone_core.forecasting.outlook import fitting, forecasting, whole
from bone_core.forecasting.outlook.fitting import FitSpan
from bone_core.forecasting.outlook.forecasting import Wanted
from bone_core.forecasting.outlook.program import BATCH
from bone_core.forecasting.outlook.regression import Fit
from bone_core.forecasting.outlook.series import Series
from bone_core.forecasting.outlook.sheet import Basis
from bone_core.forecasting.readings import Readings
from bone_core.forecasting.results import BAND, LEVELS, Floats, Forecast, Trace
from bone_core.forecasting.timeline.grid import HOUR, NEAR_HORIZON

_NO_STEPS = Forecast(np.empty(0, np.int64), np.empty((0, len(LEVELS))))


class Span(NamedTuple):
    """The steps from `start` to `until`, forecast from the readings that had ended by `issue`."""

    issue: int
    until: int
    start: float = -np.inf
    reach: int = NEAR_HORIZON  # past the last of those readings


@dataclass
class Replay:
    """The last rows of `log` have just been learnt, and each has one of the `reports`."""

    learner: Learner
    series: Series
    before: Present | None
    checkpoint: Checkpoint
    log: Readings
    reports: Words
    findings: Findings
    future: Readings | None
    _fits: dict[FitSpan, Fit] = field(default_factory=dict)

    @property
    def times(self) -> NDArray[np.int64]:
        return self.log.times[len(self.log) - len(self.reports) :]

    def trace(self, horizon: int = HOUR) -> Trace:
        """With what had been forecast for each reading from the last one so long before it."""
        trace = traces.trace(self.times, self.learner.unpacked(self.reports), self.findings)
        if horizon == HOUR and self.future is None:
            return trace
        bands = np.column_stack([trace.q05, trace.forecast, trace.q95])
        if horizon < HOUR:
            bands = self._bands_within_the_hour(horizon)
        rows = np.arange(len(self.times)) if horizon > HOUR else self._changes_of_plan(horizon)
        ago = horizon - self.series.step
        spans = (Span(time - ago, time, time) for time in self.times[rows].tolist())
        for row, made in zip(rows, self.forecasts(spans), strict=True):
            bands[row] = made.knots[0, BAND] if len(made.times) else np.nan
        return replace(trace, q05=bands[:, 0], forecast=bands[:, 1], q95=bands[:, 2])

    def forecast(
        self, issue: int, until: int, start: float = -np.inf, reach: int = NEAR_HORIZON
    ) -> Forecast:
        [made] = self.forecasts([Span(issue, until, start, reach)])
        return made

    def forecasts(self, spans: Iterable[Span]) -> Iterator[Forecast]:
        """Each has the steps of its span that the readings reach, which may be none."""
        queue = map(self._wanted, spans)
        while batch := list(islice(queue, BATCH)):
            made = iter(whole.forecasts([wanted for wanted in batch if wanted]))
            yield from (next(made) if wanted else _NO_STEPS for wanted in batch)

    def _wanted(self, span: Span) -> Wanted | None:
        step = self.series.step
        row = int(np.searchsorted(self.times, span.issue - step, side="right")) - 1
        last = self.times.item(row) if row >= 0 else span.until
        times = np.arange(last + step, min(span.until, last + span.reach) + 1, step)
        times = times[times >= span.start]
        if not len(times):
            return None
        present = Present(last, self.learner.unpacked(self.reports[row]), self._revisions(last))
        fit_span = fitting.span(self.series, present)
        if fit_span not in self._fits:
            self._fits = {fit_span: fitting.fit(self.series, present, self.log)}
        return Basis(self.series, present, self.log, self._fits[fit_span], self.future), times

    def _revisions(self, last: int) -> Floats:
        """Those that had been detected by then."""
        known = self.before.revisions if self.before else revisions.initial(self.times.item(0))
        for detected, *revision in self.findings.revisions:
            if detected <= last:
                known = revisions.extended(known, *revision)
        return known

    def _bands_within_the_hour(self, horizon: int) -> Floats:
        knots = self.learner.unpacked(self.reports).knots[..., BAND].astype(float)
        issued = forecasting.between_leads(knots, horizon, self.series.step)
        origins = np.searchsorted(self.times, self.times - horizon)
        found = self.times[origins] == self.times - horizon
        return np.where(found[:, None], issued[origins], np.nan)

    def _changes_of_plan(self, horizon: int) -> NDArray[np.intp]:
        """The rows at which a feature of 0 and 1 is not as it was so long before."""
        if self.future is None:
            return np.empty(0, np.intp)
        changed = np.zeros(len(self.times), bool)
        earlier = self.future.features_at(self.times - horizon, self.series.features)
        for name, values in self.future.features_at(self.times, self.series.features).items():
            changed |= (values + earlier[name] == 1) & (values * earlier[name] == 0)
        return np.flatnonzero(changed)

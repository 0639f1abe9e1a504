"""A forecast: the outlook under each hypothesis, mixed, and joined to the online part's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online.correction import within
from bone_core.forecasting.online.learner import Present
from bone_core.forecasting.outlook import mixture, program, within_hours
from bone_core.forecasting.outlook.mixture import View
from bone_core.forecasting.outlook.program import TODAY, Question
from bone_core.forecasting.outlook.regression import NO_FIT
from bone_core.forecasting.outlook.series import Series
from bone_core.forecasting.outlook.sheet import Basis, Sheet, sheet_of, with_loads
from bone_core.forecasting.results import LEVELS, MEDIAN, Floats, Forecast, widened
from bone_core.forecasting.timeline.grid import HOUR

_HALF_LIFE = tuned.CORRECTION_HALF_LIFE_HOURS * HOUR
_FADED = -np.log2(tuned.NEGLIGIBLE_SHARE) * _HALF_LIFE  # after which a correction is dropped

Wanted = tuple[Basis, NDArray[np.int64]]  # the times are consecutive steps


def between_leads(knots: Floats, leads: NDArray[np.int64] | int, step: int) -> Floats:
    """On a line from the online part's knots for the next step to those for an hour ahead."""
    along = np.asarray(leads - step)[..., None] / max(HOUR - step, 1)
    return np.asarray((1 - along) * knots[..., 0, :] + along * knots[..., -1, :])


def next_hour(series: Series, present: Present, times: NDArray[np.int64]) -> Floats:
    return between_leads(present.report.knots.astype(float), times - present.last, series.step)


def forecasts(wanted: Sequence[Wanted]) -> list[Forecast]:
    """The network is asked for all of them at once, and for each of their hypotheses."""
    drafts = [_Draft.of(basis, times) for basis, times in wanted]
    answers = iter(program.quantiles([one.question for draft in drafts for one in draft.outlooks]))
    return [_finished(draft, [next(answers) for _ in draft.outlooks]) for draft in drafts]


def usual_load(basis: Basis, times: NDArray[np.int64]) -> Floats:
    """At these times of day, on the last weeks' days of the same kind."""
    sheet = sheet_of(basis, times, times)
    return sheet.table.usual().ravel()[sheet.coming_seconds // HOUR]


class _Outlook(NamedTuple):
    """Under one hypothesis."""

    view: View
    weight: float
    loads: Floats  # the past ones, as it sees them
    question: Question

    @staticmethod
    def of(basis: Basis, sheet: Sheet, view: View, weight: float) -> "_Outlook":
        step = basis.series.step
        loads = view.of(sheet.past_times, sheet.past_loads)
        if view == View() or np.isnan(loads).all():
            loads = sheet.past_loads
        table = sheet.table if loads is sheet.past_loads else with_loads(sheet, loads, step)
        cells, _ = within_hours.neighbours(sheet.coming_seconds, step)
        days = np.unique(np.clip(cells // 24, TODAY, len(table.dates) - 1))
        fit = NO_FIT if view.alone else basis.fit
        return _Outlook(view, weight, loads, Question(table, fit, days))

    def knots(self, answer: Floats, sheet: Sheet, step: int) -> Floats:
        """Of the steps to forecast, from the network's answer for their days."""
        table, _, days = self.question
        hourly = np.zeros((len(table.dates), 24, len(LEVELS)))
        hourly[days] = answer
        if step < HOUR:
            hourly = np.where(np.isnan(table.load[..., None]), hourly, table.load[..., None])
        knots = within_hours.smooth(hourly.reshape(-1, len(LEVELS)), sheet.coming_seconds, step)
        if step < HOUR:
            knots = within_hours.shaped(
                knots, sheet.coming_seconds, table, sheet.past_seconds, self.loads, step
            )
        return self.view.in_its_unit(knots)


class _Draft(NamedTuple):
    """A forecast that waits for the network."""

    basis: Basis
    times: NDArray[np.int64]
    needed: NDArray[np.int64]  # those, and last the one at which the online part hands over
    sheet: Sheet
    outlooks: list[_Outlook]

    @staticmethod
    def of(basis: Basis, times: NDArray[np.int64]) -> "_Draft":
        handover = basis.present.last + HOUR
        needed = np.append(times, handover) if times[0] < handover + _FADED else times
        sheet = sheet_of(basis, needed, times)
        views = mixture.views(basis.present, basis.series.step)
        outlooks = [_Outlook.of(basis, sheet, view, weight) for view, weight in views.items()]
        return _Draft(basis, times, needed, sheet, outlooks)


def _finished(draft: _Draft, answers: list[Floats]) -> Forecast:
    basis, times, needed, sheet, outlooks = draft
    series = basis.series
    present = basis.present
    pairs = zip(outlooks, answers, strict=True)
    parts = [outlook.knots(answer, sheet, series.step) for outlook, answer in pairs]
    knots = mixture.mixed(parts, [outlook.weight for outlook in outlooks]) * sheet.factors[:, None]
    if sheet.unlearnt.any():
        knots = widened(knots, tuned.UNSEEN_CHANGE * abs(knots[:, MEDIAN]) * sheet.unlearnt)

    # The online part knows the latest readings best, but nothing of a change of plan.
    handover = present.last + HOUR
    online = next_hour(series, present, np.minimum(needed, handover))
    fading = np.exp2((handover - times) / _HALF_LIFE)
    correction = (online[-1, MEDIAN] - knots[-1, MEDIAN]) * fading * (times < handover + _FADED)
    outlook = knots[: len(times)]
    corrected = outlook + correction[:, None] * (handover < sheet.plan_holds_until)
    joined = np.where(times[:, None] <= handover, online[: len(times)], corrected)
    knots = np.where(times[:, None] < sheet.plan_holds_until, joined, outlook)
    knots = within(knots, present.report.screened.bounds.astype(float))
    warnings = sheet.warnings + series.calendar.warnings(int(times[-1]))
    return Forecast(times, knots, warnings)

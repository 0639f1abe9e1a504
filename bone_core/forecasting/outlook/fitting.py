"""When a series' regressions are fitted, and on what."""

import hashlib
from typing import NamedTuple

import numpy as np

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online import revisions
from bone_core.forecasting.online.learner import Present
from bone_core.forecasting.outlook import regression
from bone_core.forecasting.outlook.copies import is_the_load_again
from bone_core.forecasting.outlook.regression import Fit
from bone_core.forecasting.outlook.series import Series
from bone_core.forecasting.outlook.table import Places
from bone_core.forecasting.readings import Readings
from bone_core.forecasting.timeline import events
from bone_core.forecasting.timeline.events import HOLIDAY
from bone_core.forecasting.timeline.grid import DAY, DAYS_A_WEEK

# From the last reading, back to the first of its fit.
LONGEST_REACH = (tuned.FIT_DAYS + DAYS_A_WEEK + 2) * DAY


class FitSpan(NamedTuple):
    """A fit is made of the readings from `start` to before `end`. `key` fingerprints all else.

    So a fit can be kept for as long as its span, those readings and their weather stay the same.
    """

    start: int
    end: int
    key: str


def span(series: Series, present: Present) -> FitSpan:
    """It follows from the readings' dates alone, so that a backtest fits when the service does."""
    calendar = series.calendar
    today = series.today(present.last)
    beginning = revisions.beginning(present.revisions)
    young = present.last - beginning < tuned.YOUNG_DAYS * DAY
    end_day = today if young else today - today % DAYS_A_WEEK
    after_events = [
        min(event.end - 1, present.last)
        for event in calendar.events
        if event.name != HOLIDAY and event.start <= present.last
    ]
    if after_events:
        end_day = np.clip(calendar.day_of(max(after_events)) + 1, end_day, today).item()
    end = calendar.midnight(end_day)
    start = min(max(calendar.midnight(end_day - tuned.FIT_DAYS), beginning), end)

    bearing = [row for row in present.revisions.tolist() if row[0] < end and row[1] > start]
    known = [event for event in calendar.events if event.start < end + DAY]
    basis = series.step, calendar.timezone, calendar.country, series.features, known, bearing
    return FitSpan(start, end, hashlib.sha256(repr(basis).encode()).hexdigest()[:16])


def fit(series: Series, present: Present, log: Readings) -> Fit:
    start, end, _ = span(series, present)
    readings = log.between(start, end)
    end_day = series.calendar.day_of(end)
    first_day = series.calendar.day_of(readings.times.item(0)) if readings else end_day - 1
    places = Places.of(series.calendar.clock(readings.times), first_day, end_day - first_day)
    loads = readings.loads * revisions.factors(present.revisions, readings.times)
    follows = np.diff(readings.times) == series.step
    columns = {
        name: values
        for name in series.features
        if not is_the_load_again(values := readings.to_learn_from(name), readings.loads, follows)
    }

    # An event that has only just begun would be learnt from a part of a day.
    begun = [event for event in series.calendar.events if min(event.end, event.start + DAY) <= end]
    for name in events.names(series.calendar.events):
        if name in events.names(begun):
            columns[series.event_column(name)] = series.event_flags(name, readings.times)
        else:
            loads[series.event_flags(name, readings.times) > 0] = np.nan
    return regression.fit(series.table(places, first_day, loads, columns))

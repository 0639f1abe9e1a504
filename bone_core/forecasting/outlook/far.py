"""Weeks to a year ahead, where the last weeks tell little and the weather is not known.

A coming day is forecast from the past days that are nearest to it in the year. The regression
moves each of them to all that is known of the coming day, which is mostly its calendar, and leaves
it the weather that it had. How the level has changed from year to year says how far it has moved
since then, and how far it may yet move.
"""

from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.online import revisions
from bone_core.forecasting.online.correction import within
from bone_core.forecasting.outlook import coming, inputs, within_hours
from bone_core.forecasting.outlook.program import TODAY
from bone_core.forecasting.outlook.regression import LASTING, Fit
from bone_core.forecasting.outlook.sheet import Basis, Sheet, sheet_of
from bone_core.forecasting.outlook.table import Cells, Table
from bone_core.forecasting.results import BAND, LEVELS, MEDIAN, Floats, Forecast
from bone_core.forecasting.timeline.calendar import Dates
from bone_core.forecasting.timeline.grid import DAY, DAYS_A_WEEK, DAYS_A_YEAR, HOUR

_SEASON = DAYS_A_YEAR / 4
_WEEKS_OF_A_YEAR = 52 * DAYS_A_WEEK  # days, so that a day is compared with one of its weekday
_MONTH = 4 * DAYS_A_WEEK  # likewise. A level is a mean over so many days.
_SIMILAR_DAYS = round(1 / LEVELS[BAND[0]])  # the fewest that reach the ends of the band
_NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


class Drift(NamedTuple):
    """How unsure the level is. Rows are days, from today."""

    variance: Floats  # it never falls
    share: Cells  # of each hour's variance


class Far(NamedTuple):
    knots: Floats
    drift: Drift
    warnings: tuple[str, ...]


def forecast(basis: Basis, times: NDArray[np.int64]) -> Far:
    series = basis.series
    beginning = max(revisions.beginning(basis.present.revisions), basis.log.times.item(0))
    today = series.today(basis.present.last) - series.calendar.day_of(beginning)
    today = min(max(today, TODAY), tuned.FIT_DAYS)  # its row, after as many past days as there are
    sheet = sheet_of(basis._replace(shift={}), times, times, today)
    table = sheet.table
    effects = _effects(table, basis.fit)
    sources, distances = _nearest_days(table, today)
    loads = _moved(table, basis.fit, effects, basis.shift, sources, today)

    residuals = (table.load - sum(effects.values()))[: today + 1]
    years_back = ((today + np.arange(len(sources))[:, None] - sources) / DAYS_A_YEAR).round()
    change = _yearly_change(residuals)
    staying = _staying(change, len(sources))
    loads += _level_since(change, staying, years_back)

    # Within a fortnight it is the same season, and three months on it is wholly another.
    unseen = np.clip((distances.min(1) - tuned.RECENT_DAYS) / _SEASON, 0, 1)
    with_weather = (table.load - effects[_CALENDAR])[: today + 1]
    variance = _level_variance(with_weather, len(sources))
    variance += (tuned.UNSEEN_CHANGE * np.nanmean(abs(table.load)) * unseen[:, None]) ** 2
    hourly, share = _widened(_quantiles(loads), variance)
    hourly = _with_means(within(hourly, basis.present.report.screened.bounds), loads.mean(1))
    drift = Drift(np.maximum.accumulate(variance.mean(1)), share)
    warnings = sheet.warnings + coming.idle_shifts(basis.fit, basis.shift)
    warnings += _unknown_seasons(table, unseen)
    return Far(_at_steps(hourly, sheet, today, series.step), drift, warnings)


_CALENDAR = "\ncalendar"  # no column has this name


def _effects(table: Table, fit: Fit) -> dict[str, Cells]:
    """What the calendar and each column add to the load, by the lasting regression."""
    terms = inputs.inputs(table, fit.columns) * fit.weights[..., LASTING - 1]
    names = [_CALENDAR, *(column.name for column in fit.columns)]
    spans = [slice(inputs.DAILY), *inputs.spans(fit.columns)]
    return {name: terms[..., span].sum(-1) for name, span in zip(names, spans, strict=True)}


def _nearest_days(table: Table, today: int) -> tuple[NDArray[np.intp], Floats]:
    """For each day from today on, the rows of the past days nearest in the year, and how near.

    A workday takes days off only if there are too few of its own kind, and the other way round.
    """
    hours = np.isfinite(table.load).sum(1)
    past = np.flatnonzero(2 * hours > hours.max())
    days = np.arange(today, len(table.dates))[:, None]
    distances = abs((days - past + DAYS_A_YEAR / 2) % DAYS_A_YEAR - DAYS_A_YEAR / 2)
    day_off = Dates.of(table.dates).day_off
    ranking = distances + DAYS_A_YEAR * (day_off[days] != day_off[past])
    nearest = np.argsort(ranking, axis=1)[:, :_SIMILAR_DAYS]
    return past[nearest], np.take_along_axis(distances, nearest, 1)


def _moved(
    table: Table,
    fit: Fit,
    effects: Mapping[str, Cells],
    shift: Mapping[str, float],
    sources: NDArray[np.intp],
    today: int,
) -> Floats:
    """[days, sources, 24]: the loads of past days, had they been the coming ones."""
    filled = np.where(np.isnan(table.load), table.usual(), table.load)
    loads = (filled - sum(effects.values()))[sources] + effects[_CALENDAR][today:, None]
    if shift:
        effects = _effects(coming.shifted(table, fit, shift), fit)
    for column in fit.columns:
        known = np.isfinite(column.plausible(table.columns[column.name][today:, None]))
        effect = effects[column.name]
        loads += np.where(known, effect[today:, None], effect[sources])
    return np.asarray(loads)


def _levels(cells: Cells) -> Cells:
    """Each hour's mean over the month up to each day. NaN unless a week of that is known."""

    def sums(values: Floats) -> Floats:
        running = np.cumsum(np.pad(values, ((_MONTH, 0), (0, 0))), axis=0)
        return np.asarray(running[_MONTH:] - running[:-_MONTH])

    counts = sums(np.isfinite(cells).astype(float))
    return np.asarray(sums(np.nan_to_num(cells)) / np.where(counts < DAYS_A_WEEK, np.nan, counts))


def _yearly_change(cells: Cells) -> Cells:
    """Of the level, since a year before."""
    earlier = np.full(cells.shape, np.nan)
    earlier[_WEEKS_OF_A_YEAR:] = cells[:-_WEEKS_OF_A_YEAR]
    return _levels(cells - earlier)


def _staying(change: Cells, days: int) -> Floats:
    """For each lead in days, the share of a change that has stayed so long: its autocorrelation."""
    spectrum = abs(np.fft.rfft(np.nan_to_num(change), len(change) + days, axis=0)) ** 2
    products = np.fft.irfft(spectrum.sum(1), len(change) + days)[:days]
    return np.asarray(np.minimum.accumulate(products / (products[0] or 1)).clip(0))


def _level_since(change: Cells, staying: Floats, years_back: Floats) -> Floats:
    """[days, sources, 24]: what brings the days of earlier years to the level that is expected."""
    since_last_year = staying[:, None, None] * np.nan_to_num(change[-1])
    year_before = _mean(change)
    years = years_back[..., None]
    return np.asarray((years >= 1) * since_last_year + (years >= 2) * year_before)


def _level_variance(cells: Cells, days: int) -> Cells:
    """It grows to that of the yearly changes, at the pace at which they have been undone.

    For as long as the history shows no such change, the level's departures from its mean stand in.
    """
    change = _yearly_change(cells)
    departures = _levels(cells) - _mean(cells)
    surprises = np.where(np.isnan(change), departures, change)[-_WEEKS_OF_A_YEAR:]
    return np.asarray((1 - _staying(surprises, days)[:, None] ** 2) * _mean(surprises**2))


def _mean(cells: Cells) -> Floats:
    """Of each hour, or 0 where it is never known."""
    return np.asarray(np.nansum(cells, 0) / np.maximum(np.isfinite(cells).sum(0), 1))


def _quantiles(loads: Floats) -> Floats:
    """[days, 24, levels]. Of n loads, the k-th lowest has k in n + 1 of all loads below it."""
    count = loads.shape[1]
    places = np.array(LEVELS) * (count + 1) - 1
    weights = [np.interp(places, np.arange(count), row) for row in np.eye(count)]
    return np.asarray(np.sort(loads.swapaxes(1, 2)) @ np.array(weights))


def _widened(knots: Floats, variance: Cells) -> tuple[Floats, Cells]:
    """With a normal error added, and the share of the band's variance that this is."""
    medians = knots[..., [MEDIAN]]
    added = np.sqrt(variance)[..., None] * _NORMAL
    offsets = np.sign(_NORMAL) * np.hypot(knots - medians, added)
    total = (offsets**2).sum(-1)
    share = np.divide((added**2).sum(-1), total, out=np.zeros(total.shape), where=total > 0)
    return medians + offsets, share.clip(0, 1)


def _with_means(knots: Floats, means: Cells) -> Floats:
    """Stretched from the lowest, as a few days tell a spiky load's mean better than its tail."""
    lowest = knots[..., 0]
    rows = knots.reshape(-1, len(LEVELS))
    above = Forecast(np.arange(len(rows)), rows).means.reshape(means.shape) - lowest
    stretch = np.divide(means - lowest, above, out=np.ones(means.shape), where=above > 0)
    return np.asarray(knots[..., :1] + stretch.clip(0, 2)[..., None] * (knots - knots[..., :1]))


def _at_steps(hourly: Floats, sheet: Sheet, today: int, step: int) -> Floats:
    seconds = sheet.coming_seconds - today * DAY
    knots = within_hours.smooth(hourly.reshape(-1, len(LEVELS)), seconds, step)
    if step < HOUR:
        start = (today - TODAY) * DAY
        window = sheet.table.days(today - TODAY, len(sheet.table.dates))
        recent = sheet.past_seconds >= start
        past = sheet.past_seconds[recent] - start
        coming_seconds = sheet.coming_seconds - start
        knots = within_hours.shaped(
            knots, coming_seconds, window, past, sheet.past_loads[recent], step
        )
    return np.sort(knots * sheet.factors[:, None])


def _unknown_seasons(table: Table, unseen: Floats) -> tuple[str, ...]:
    days = int(np.isfinite(table.load).any(1).sum())
    if not unseen.any():
        return ()
    return (
        f"The series has {days} days of history, and none near the season of "
        f"{np.count_nonzero(unseen)} of the days ahead. It cannot know what heating, cooling or "
        "holidays do then, so those days have wider bands.",
    )

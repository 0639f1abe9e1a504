"""`bone backtest`: a file replayed through the serving code."""

from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import pandas as pd
import typer

from .. import words
from ..errors import Invalid
from ..files import Series
from ..files.columns import listed
from ..overloads import Limits
from ..times import DAY, HOUR, format_duration
from . import modelling
from .files import check_outputs, describe, rows
from .place import At, fetch_weather
from .reading import Config, LoadFile, reads_file, refusals, zone_notes

if TYPE_CHECKING:
    from bone_core.forecasting import Forecaster, Readings, Trace

    from ..report import Scores

_FUTURE_WEATHER = (
    "Future weather is used: each forecast knew the features up to the step it was for, as if they "
    "had been forecast perfectly."
)


class _Schedule(NamedTuple):
    """When forecasts are made: a `horizon` ahead of each reading, or each day `at` a local time."""

    horizon: int
    at: time | None
    delay: int

    def __str__(self) -> str:
        late = f", with data {format_duration(self.delay)} late" if self.delay else ""
        if self.at is None:
            return f"{format_duration(self.horizon)} ahead{late}"
        return f"for all of tomorrow at {self.at:%H:%M}{late}"

    def longest_lead(self, step: int) -> int:
        """In whole steps; for a bid in whole days, which is what the naive forecasts need."""
        if self.at is None:
            return self.horizon + -(-self.delay // step) * step
        return -(-(2 * DAY - HOUR * self.at.hour - 60 * self.at.minute + self.delay) // DAY) * DAY

    def run(self, forecaster: "Forecaster", readings: "Readings", foresee: bool) -> "Trace":
        from bone_core.forecasting import backtest, backtest_bids

        if self.at is None:
            return backtest(forecaster, readings, self.longest_lead(forecaster.step), foresee)
        return backtest_bids(forecaster, readings, self.at, self.delay, foresee)


@reads_file
def backtest(
    file: LoadFile,
    horizon: Annotated[
        str | None, typer.Option(help="How far ahead to forecast, up to 8d.", show_default="1h")
    ] = None,
    issue_at: Annotated[
        str | None,
        typer.Option(metavar="HH:MM", help="Instead, forecast all of tomorrow at this local time."),
    ] = None,
    data_delay: Annotated[
        str | None, typer.Option(help="How much older the newest reading is at each forecast.")
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Score this column as a rival forecast; never learn it."
        ),
    ] = None,
    limit: Annotated[
        float | None, typer.Option(help="Count the days above this load that were hit and missed.")
    ] = None,
    lower_limit: Annotated[float | None, typer.Option(help="The same, downwards.")] = None,
    agent: modelling.Agent = None,
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write each reading with its forecast.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Write a report with charts.")
    ] = None,
    future_weather: Annotated[
        bool, typer.Option("--future-weather", help="Let each forecast know the coming features.")
    ] = False,
    observed: modelling.Weather = None,
    weather_forecast: modelling.WeatherForecast = None,
    weather_timezone: modelling.WeatherTimezone = None,
    at: At = None,
    config: Config = None,
) -> None:
    """Forecast each reading of a file before learning it, and compare with naive forecasts."""
    from bone_core.forecasting import Readings

    from ..device import use_device
    from ..report import Backtest, render
    from ..settings import load

    check_outputs([file.path, observed, weather_forecast], out, report)
    limits = _limits(limit, lower_limit)
    settings = load(config, agent=agent, timezone=file.options.timezone, country=file.country)
    table = file.read(compare=",".join(compare or ()))
    schedule = _schedule(horizon, issue_at, data_delay, {s.step for s in table.series.values()})
    modelling.add_weather(observed, file, table, weather_timezone)
    if at:
        modelling.lay_beneath(table, fetch_weather(at, settings, table), "--at: Open-Meteo")
    weather = modelling.weather_of(weather_forecast, file, table, weather_timezone)
    foresee = future_weather or bool(weather)
    use_device(settings.device)
    forecasters = {n: modelling.forecaster_of(one, settings) for n, one in table.series.items()}
    hints = dict.fromkeys(hint for one in forecasters.values() for hint in one.hints)
    notes = [*table.notes, f"Agent: {settings.agent}.", *hints]
    if weather_forecast:
        others = "exactly" if future_weather else "not at all"
        notes.append(
            f"Each forecast knew the coming {listed(weather)} as {weather_forecast.name} has it, "
            f"and any other feature {others}."
        )
    elif future_weather:
        notes.append(_FUTURE_WEATHER)
    elif at:
        notes.append("No forecast knew the coming weather. To let it, give --future-weather.")
    warnings = zone_notes(table, settings.timezone)
    typer.echo("\n".join([*notes, *warnings]))

    frames = []
    sections = {}
    for name, series in table.series.items():
        forecaster = forecasters[name]
        expected = modelling.weather_at(weather, series.times)
        if expected and future_weather:
            expected = series.features | expected
        readings = Readings(series.times, series.loads, series.features, expected)
        trace = schedule.run(forecaster, readings, foresee)
        exact = words.features_of(n for n in series.features if future_weather and n not in weather)
        run = Backtest(forecaster, readings, foresee, str(schedule), trace, exact, limits)
        scores = run.scores(series, schedule.longest_lead(series.step))
        typer.echo(f"\n{describe(name, series)}\n\n{_summary(scores, trace, schedule)}")
        if out:
            frames.append(_forecast_rows(name, series, trace))
        if report:
            sections[name] = run.section(scores) if scores else None
    if out:
        pd.concat(frames).to_csv(out, index=False)
    if report:
        if not any(sections.values()):
            raise Invalid("--report needs readings that lie a horizon apart. Give more.")
        if table.rejected:
            warnings.append(" ".join(refusals(table, "Rows")))
        holidays = settings.country or "no country; give --country for those"
        notes.insert(0, f"It knew the public holidays of {holidays}.")
        page = render("backtest.html", file.path.name, sections, notes, warnings)
        report.write_text(page, "utf-8")


def _limits(limit: float | None, lower_limit: float | None) -> Limits:
    for flag, value in {"--limit": limit, "--lower-limit": lower_limit}.items():
        if value is not None and not np.isfinite(value):
            raise Invalid(f"{flag}: expected a number.")
    if limit is not None and lower_limit is not None and lower_limit >= limit:
        raise Invalid("--lower-limit: it must be below --limit.")
    return limit, lower_limit


def _schedule(horizon: str | None, at: str | None, delay: str | None, steps: set[int]) -> _Schedule:
    from bone_core.forecasting import NEAR_HORIZON

    if horizon and at:
        raise Invalid("--issue-at forecasts all of tomorrow, so it takes no --horizon.")
    try:
        clock = None if at is None else datetime.strptime(at, "%H:%M").time()
    except ValueError:
        raise Invalid("--issue-at: expected a local time such as 08:00.") from None
    late = modelling.duration("--data-delay", delay) if delay and delay.strip("0hmind") else 0
    schedule = _Schedule(modelling.horizon_of(horizon or "1h", steps, NEAR_HORIZON), clock, late)
    if max(map(schedule.longest_lead, steps)) > NEAR_HORIZON:
        raise Invalid(
            f"--data-delay: forecasts go {format_duration(NEAR_HORIZON)} past the newest reading, "
            f"which is too short to forecast {schedule}."
        )
    return schedule


def _summary(scores: "Scores | None", trace: "Trace", schedule: _Schedule) -> str:
    if scores is None:
        return "  Nothing to score: no two readings lie a horizon apart."

    def share(name: str) -> str:
        return f"{scores.percent(name):.2f}".replace("nan", "-")

    scope = "after the warm-up" if scores.warm else "while still warming up"
    changes = sum(event.kind == "regime_change" for event in trace.events)
    rivals = {scores.rival: "the best naive forecast's"} | {
        name: f"that of {name}" for name in scores.others
    }
    lines = [
        f"Forecasts {schedule}, on {len(scores.rows):,} readings {scope}:",
        f"{'':36}{'mean error':>12}{'% of load':>11}",
        *(f"{n:36}{scores.mae(n):>12,.6g}{share(n):>11}" for n in scores.ranking),
        "",
        *(
            f"BONE's error is {scores.ratio_to(name):.2f} times {whose}."
            if scores.mae(name)
            else f"There is no error in {name!r} to compare with."
            for name, whose in rivals.items()
        ),
        f"The 5-95 % band held {100 * scores.covered.mean():.1f} % of the readings.",
        *scores.told_overloads(),
        f"Regime changes: {changes}. Data faults: {len(trace.events) - changes}.",
    ]
    return "\n".join(line and f"  {line}" for line in lines)


def _forecast_rows(name: str, series: Series, trace: "Trace") -> pd.DataFrame:
    detected = [event.detected for event in trace.events if event.kind == "regime_change"]
    change_event = np.zeros(len(series.times), int)
    change_event[np.searchsorted(series.times, detected)] = 1
    columns = ("forecast", "q05", "q95", "changepoint_probability")
    forecasts = {column: getattr(trace, column) for column in columns}
    return rows(
        name,
        series.times,
        {"actual": series.loads, **forecasts, "change_event": change_event}
        | {f"compared.{column}": values for column, values in series.rivals.items()},
    )

"""The forecaster of one series."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bone_core import Agent
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.peaks import persistence
from bone_core.forecasting.readings import Readings, check_sizes
from bone_core.forecasting.results import Floats, Forecast, State, Trace
from bone_core.forecasting.runtime import rows, tables, xla
from bone_core.forecasting.runtime.kernels import Future, Kernels, kernels
from bone_core.forecasting.runtime.records import OUTPUT
from bone_core.forecasting.runtime.tables import SPAN, Reader, Tables
from bone_core.forecasting.screening.health import Trouble
from bone_core.forecasting.stages.next_step import Ensemble, Paper, Predictor, Single
from bone_core.forecasting.timeline import countries, events
from bone_core.forecasting.timeline.calendar import Calendar, page_of
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES, CalendarEvent
from bone_core.forecasting.timeline.grid import HOUR, STEPS, Grid

_PRESETS: dict[str, Predictor] = {"default": Ensemble(), "paper": Paper()}


@dataclass(frozen=True)
class Forecaster:
    """A series' settings. It holds no state: its methods take one, and `learn` gives the next.

    `step` is in seconds. `agent` has the last word at every lead: "default", "paper", or a function
    from the number of inputs to an `Agent`. `features` names up to 32 features, in any order. A
    `sensitivity` above 1 raises more events. `calendar` lists the events known ahead.
    """

    step: int = HOUR
    timezone: str = "UTC"
    country: str | None = None
    agent: Literal["default", "paper"] | Callable[[int], Agent] = "default"
    sensitivity: float = 1.0
    features: tuple[str, ...] = ()
    calendar: tuple[CalendarEvent, ...] = ()
    _calendar: Calendar = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.step not in STEPS:
            raise ValueError(f"step must be 5, 10, 15, 20, 30 or 60 minutes, not {self.step} s")
        if not 0.1 <= self.sensitivity <= 10:
            raise ValueError(f"sensitivity must be from 0.1 to 10, not {self.sensitivity}")
        if not callable(self.agent) and self.agent not in _PRESETS:
            raise ValueError(f"agent must be 'default', 'paper' or a function, not {self.agent!r}")
        object.__setattr__(self, "features", tuple(self.features))
        object.__setattr__(self, "calendar", tuple(self.calendar))
        calendar = Calendar(self.step, self.timezone, self.country, self.calendar)
        object.__setattr__(self, "_calendar", calendar)

    @property
    def layout(self) -> str:
        """A fingerprint of the state's arrays. A state saved under another cannot be read."""
        return self._kernels.layout

    @property
    def page_count(self) -> int:
        """Pages are numbered from 0 to below this."""
        return tables.front(self._grid.day)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The features that the model reads, in their places. "" is an empty place.

        A state can go on under other `features` only if each name here keeps its place.
        """
        return (*self.features, *[""] * COLUMNS)[:COLUMNS]

    @property
    def hints(self) -> list[str]:
        """Sentences on what in these settings may not be as the user thinks."""
        hints = countries.hints(self.country) if self.country else []
        if unread := [name for name in self.features if name not in self.columns]:
            hints.append(
                f"The model reads {COLUMNS} features, which leaves out "
                f"{', '.join(unread)}. List the features to use."
            )
        return hints

    def init(self) -> State:
        return State(None, b"", {})

    def pages(self, last: int, horizon: int = HOUR) -> list[int]:
        """The pages that `forecast` reads."""
        times_of_day = page_of(self._slots(self._coming(last, horizon))).tolist()
        return sorted(set(map(tables.front, times_of_day)))

    def next_pages(self, last: int, count: int = 1) -> list[int]:
        """The pages that `learn_steps` reads, for so many steps after `last`."""
        return list(_next_pages(self._calendar, last, count))

    def learn(
        self, state: State, readings: Readings, horizon: int = HOUR, future_features: bool = False
    ) -> tuple[State, Trace]:
        """Forecast, then learn, for each of some readings later than `state.last`.

        The trace holds what was forecast `horizon` seconds before each; beyond the plain hour
        ahead, only from within these readings. With `future_features` those forecasts knew the
        coming features: as `readings.expected` has them if it has any, else exactly.
        """
        future = readings.as_foreseen(horizon) if future_features else None
        readings = readings[~np.isnan(readings.loads)]
        lead = 0 if horizon == HOUR and future is None else self._grid.lead(horizon)
        state, times, outputs = self._run(state, readings, lead, future)
        if lead:
            outputs["issued"] = rows.looked_up(outputs["band"], times, times - lead * self.step)
        found = list(chain(*rows.events(times, outputs, self.step).values()))
        own = outputs[np.searchsorted(times, readings.times)]
        return state, rows.trace(readings.times, own, found)

    def forecast(
        self, state: State, horizon: int = HOUR, future: Readings | None = None, skip: int = 0
    ) -> Forecast:
        """Every step up to `horizon` seconds after the last reading, or after `skip` steps more.

        `future` gives features for any of those steps, or around them; its loads are not read.
        """
        return self._start_forecast(state, horizon, future, skip)()

    def trouble(self, state: State) -> Trouble | None:
        """Why the forecasts from a state are not to be trusted, if they are not."""
        return tables.trouble(self._kernels, state)

    def explain(
        self, state: State, horizon: int = HOUR, future: Readings | None = None, skip: int = 0
    ) -> dict[str, Floats]:
        """Parts that add up to the medians of `forecast`.

        "usual" is the load on similar days, and "recent" what the latest readings add to it. Then
        "calendar", each feature and each name of `calendar` are switched on in turn, and a part is
        what that changes. One that changes nothing is left out.
        """
        times = self._coming(state.last, horizon) + skip * self.step
        reader, as_usual = self._reader(state), np.ones(COLUMNS, bool)
        full, _ = self._screened(reader, self._future(times, future), skip)
        slots = self._calendar.slots(times, ordinary=True)
        slots[:, -MAX_EVENT_NAMES:] = np.nan

        def outlooks() -> Floats:
            made = reader.outlooks(full._replace(slots=slots), 1 + skip, as_usual)
            return np.concatenate(xla.fetched(made))[: len(times)]

        plain = outlooks()
        parts = {
            "usual": plain[:, -1],
            "recent": Forecast(times, plain[:, :-1]).medians - plain[:, -1],
        }

        def switched_on(name: str) -> None:
            change = Forecast(times, outlooks()[:, :-1]).medians - sum(parts.values())
            if not np.allclose(change, 0, atol=1e-9 * abs(plain).max()):
                parts[name] = parts.get(name, 0) + change

        slots[:, :-MAX_EVENT_NAMES] = full.slots[:, :-MAX_EVENT_NAMES]
        switched_on("calendar")
        for column, name in enumerate(self.columns):
            if np.isfinite(full.weather[:, column]).any():
                as_usual[column] = False
                switched_on(name)
        for column, name in enumerate(events.names(self.calendar), -MAX_EVENT_NAMES):
            slots[:, column] = full.slots[:, column]
            if np.isfinite(slots[:, column]).any():
                switched_on(name)
        return parts

    def influence(self, state: State) -> dict[str, float]:
        """The features in use, largest first, with their shares of the effect that all have."""
        shares = self._reader(state).describe()[2].tolist()
        used = [pair for pair in zip(self.columns, shares, strict=True) if all(pair)]
        return dict(sorted(used, key=lambda pair: -pair[1]))

    def runlengths(self, state: State) -> tuple[NDArray[np.int64], Floats]:
        """How many steps the present regime may have lasted, rising, and the weight of each."""
        *_, lengths, weights = self._reader(state).describe()
        distinct, which = np.unique(lengths[weights > 0], return_inverse=True)
        merged = np.bincount(which, weights[weights > 0])
        return distinct.astype(np.int64), merged / merged.sum()

    @property
    def _grid(self) -> Grid:
        return Grid.of(self.step)

    @cached_property
    def _kernels(self) -> Kernels:
        return kernels(Single(self.agent) if callable(self.agent) else _PRESETS[self.agent])

    def _reader(self, state: State) -> Reader:
        return Reader(self._kernels, self._grid, state)

    def _start_forecast(
        self, state: State, horizon: int, future: Readings | None, skip: int
    ) -> Callable[[], Forecast]:
        """Set the kernels going, and give the function that awaits their results."""
        times = self._coming(state.last, horizon) + skip * self.step
        reader = self._reader(state)
        plausible, warnings = self._screened(reader, self._future(times, future), skip)
        warnings += self._calendar.warnings(int(times[-1]))
        made = reader.outlooks(plausible, 1 + skip, np.zeros(COLUMNS, bool))

        def finish() -> Forecast:
            knots = np.concatenate(xla.fetched(made))[: len(times), :-1]
            return Forecast(times, knots, warnings, persistence(knots[: self._grid.day + 1]))

        return finish

    def _coming(self, last: int | None, horizon: int) -> NDArray[np.int64]:
        if last is None:
            raise ValueError("there is nothing to forecast from: learn a reading first")
        return last + self.step * np.arange(1, self._grid.lead(horizon) + 1)

    def _future(self, times: NDArray[np.int64], given: Readings | None) -> Future:
        features = given.features_at(times) if given else {}
        check_sizes(*features.values())
        weather = rows.weather(self.features, features, len(times))
        return Future(self._slots(times), weather)

    def _slots(self, consecutive: NDArray[np.int64]) -> NDArray[np.float32]:
        return rows.slots_from(self._calendar, int(consecutive[0]), len(consecutive))

    def _screened(
        self, reader: Reader, future: Future, skip: int
    ) -> tuple[Future, tuple[str, ...]]:
        """Without implausible weather. Much of it in a column points to a wrong unit for all."""
        beyond_an_hour = skip + len(future.weather) > self._grid.hour
        if not self.features or (np.isnan(future.weather).all() and not beyond_an_hour):
            return future, ()
        weather, warnings = future.weather.copy(), []
        about = reader.describe()[:3]
        for name, values, low, high, share in zip(self.features, weather.T, *about, strict=False):
            wrong, given = (values < low) | (values > high), np.isfinite(values)
            if wrong.any():
                out = given if wrong.sum() > tuned.WRONG_UNIT_SHARE * given.sum() else wrong
                warnings.append(
                    f"The coming {name} was left out for {out.sum()} of {given.sum()} steps: "
                    f"{values[wrong][0]:.6g} is implausible for this series, which takes "
                    f"{low:.4g} to {high:.4g}. Check its unit and its codes for missing values."
                )
                values[out] = np.nan
            if beyond_an_hour and share > tuned.NOTABLE_INFLUENCE and given.mean() < 0.5:
                warnings.append(
                    f"No coming {name} was given for {(~given).sum()} of {len(given)} steps. "
                    "The load depends on it, so the forecast is less sure."
                )
        return future._replace(weather=weather), tuple(warnings)

    def _run(
        self, state: State, readings: Readings, lead: int = 0, given: Readings | None = None
    ) -> tuple[State, NDArray[np.int64], NDArray[np.void]]:
        """The new state, the steps that were taken, gaps included, and their outputs."""
        self._check(readings, state.last)
        if not readings:
            return state, readings.times, np.empty(0, OUTPUT)
        times, fresh = rows.bridged(readings.times, state.last, self.step)
        own = Tables(self._kernels, self._grid, [state], [[0, n] for n in range(self._grid.day)])
        starts, outputs = {*range(0, len(times), SPAN), *np.flatnonzero(fresh).tolist()}, []
        for start, stop in pairwise([*sorted(starts), len(times)]):
            inputs = self._inputs(readings, times[start:stop], fresh[start])
            coming = times[start] + self.step * np.arange(1, stop - start + lead)
            outputs.append(own.step(inputs, lead, self._future(coming, given) if lead else None))
        return own.states([int(times[-1])])[0], times, np.concatenate(outputs)

    def _inputs(
        self, readings: Readings, times: NDArray[np.int64], fresh: bool
    ) -> NDArray[np.void]:
        """For consecutive steps, of which only the first can be `fresh`."""
        readings = readings[slice(*np.searchsorted(readings.times, [times[0], times[-1] + 1]))]
        inputs, present = tables.inputs(len(times)), np.searchsorted(times, readings.times)
        own = inputs[: len(times)]
        own["series"], own["sensitivity"], own["next"] = 0, self.sensitivity, range(len(times))
        own["slots"], own["fresh"] = rows.slots(self._calendar, times), fresh & (own["next"] == 0)
        own["pages"], own["load"], own["weather"] = page_of(own["slots"]), np.nan, np.nan
        own["load"][present] = readings.loads
        for track, table in enumerate(readings.tables):
            own["weather"][present, track] = rows.weather(self.features, table, len(readings))
        return inputs

    def _check(self, readings: Readings, last: int | None) -> None:
        gaps = np.diff(readings.times, prepend=readings.times[:0] if last is None else last)
        if np.any(gaps <= 0) or np.any(gaps % self.step):
            raise ValueError(f"times must rise, by whole steps of {self.step} s")
        check_sizes(
            readings.loads, *(column for table in readings.tables for column in table.values())
        )


@lru_cache(maxsize=4096)
def _next_pages(calendar: Calendar, last: int, count: int) -> tuple[int, ...]:
    times = range(last + calendar.step, last + (count + 1) * calendar.step, calendar.step)
    each = [rows.slots_at(calendar, time)[1] for time in times]
    fronts = {tables.front(n) for own in each for n in own}
    return tuple(sorted(fronts | {tables.back(own[0]) for own in each}))

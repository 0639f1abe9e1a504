"""The forecaster of one series."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from bone_core import Agent
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.features.weather import COLUMNS, Conditions
from bone_core.forecasting.model import Model, Step
from bone_core.forecasting.predictors.next_step import Ensemble, Paper, Predictor, Single
from bone_core.forecasting.readings import Readings, check_sizes
from bone_core.forecasting.results import Floats, Forecast, Trace
from bone_core.forecasting.runtime import rows, xla
from bone_core.forecasting.runtime.kernels import (
    OUTPUT,
    ROWS,
    TARGETS,
    Future,
    Kernels,
    Row,
    kernels,
    words_of,
)
from bone_core.forecasting.screening.health import TROUBLES, Trouble
from bone_core.forecasting.timeline import countries, events
from bone_core.forecasting.timeline.calendar import Calendar, page_of
from bone_core.forecasting.timeline.events import MAX_EVENT_NAMES, CalendarEvent
from bone_core.forecasting.timeline.grid import HOUR, MAX_HORIZON, STEPS, Grid
from bone_core.forecasting.uncertainty.peaks import persistence

_PRESETS: dict[str, Predictor] = {"default": Ensemble(), "paper": Paper()}


class State(NamedTuple):
    """All that a series has learnt, up to the reading at `last`.

    There is a page for each step of the local day. One that is absent has never been written.
    """

    last: int | None
    shared: bytes
    pages: Mapping[int, bytes]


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
    def page_front(self) -> int:
        """`forecast` reads only this many leading bytes of a page. The rest are for learning."""
        return self._kernels.page_front

    @property
    def page_count(self) -> int:
        """Pages are numbered from 0 to below this."""
        return self._grid.day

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
        return State(None, self._kernels.stored(np.frombuffer(self._kernels.blank[0], "<u4")), {})

    def pages(self, last: int, horizon: int = HOUR) -> list[int]:
        """The pages that `forecast` reads."""
        return sorted(set(page_of(self._slots(self._coming(last, horizon))).tolist()))

    def next_pages(self, last: int, count: int = 1) -> list[int]:
        """The pages that `learn_steps` reads, for so many steps after `last`."""
        times = range(last + self.step, last + (count + 1) * self.step, self.step)
        return list({n: None for at in times for n in rows.slots_at(self._calendar, at)[1]})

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
        lead = None if horizon == HOUR and future is None else self._grid.lead(horizon)
        state, times, outputs = self._run(state, readings, lead, future)
        if lead is not None:
            outputs["issued"] = rows.looked_up(outputs["band"], times, times - lead * self.step)
        found = rows.events(times, outputs, self.step)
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
        return (None, *TROUBLES)[int.from_bytes(state.shared[4:8], "little")]

    def explain(
        self, state: State, horizon: int = HOUR, future: Readings | None = None, skip: int = 0
    ) -> dict[str, Floats]:
        """Parts that add up to the medians of `forecast`.

        "usual" is the load on similar days, and "recent" what the latest readings add to it. Then
        "calendar", each feature and each name of `calendar` are switched on in turn, and a part is
        what that changes. One that changes nothing is left out.
        """
        times, as_usual = (
            self._coming(state.last, horizon) + skip * self.step,
            np.ones(COLUMNS, bool),
        )
        full, _ = self._screened(state, self._future(times, future, 1 + skip))
        slots = self._calendar.slots(times, ordinary=True)
        slots[:, -MAX_EVENT_NAMES:] = np.nan

        def outlooks() -> Floats:
            tables = self._outlooks(state, full._replace(slots=slots), as_usual)
            return np.concatenate(xla.fetched(tables))[: len(times)]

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
        shares = xla.fetched(self._kernels.columns(self._whole(state)))[-1].tolist()
        used = [pair for pair in zip(self.columns, shares, strict=True) if all(pair)]
        return dict(sorted(used, key=lambda pair: -pair[1]))

    def runlengths(self, state: State) -> tuple[NDArray[np.int64], Floats]:
        """How many steps the present regime may have lasted, rising, and the weight of each."""
        lengths, weights = xla.fetched(self._kernels.runlengths(self._whole(state)))
        distinct, which = np.unique(lengths[weights > 0], return_inverse=True)
        merged = np.bincount(which, weights[weights > 0])
        return distinct.astype(np.int64), merged / merged.sum()

    @property
    def _grid(self) -> Grid:
        return Grid(self.step)

    @cached_property
    def _kernels(self) -> Kernels:
        predictor = Single(self.agent) if callable(self.agent) else _PRESETS[self.agent]
        return kernels(Model(self._grid, predictor))

    def _whole(self, state: State) -> NDArray[np.uint32]:
        words: NDArray[np.uint32] = self._kernels.shareds([state.shared], 1)[0]
        return words

    def _start_forecast(
        self, state: State, horizon: int, future: Readings | None, skip: int
    ) -> Callable[[], Forecast]:
        """Set the kernels going, and give the function that awaits their results."""
        times = self._coming(state.last, horizon) + skip * self.step
        plausible, warnings = self._screened(state, self._future(times, future, 1 + skip))
        warnings += self._calendar.warnings(int(times[-1]))
        tables = self._outlooks(state, plausible)

        def finish() -> Forecast:
            knots = np.concatenate(xla.fetched(tables))[: len(times), :-1]
            return Forecast(times, knots, warnings, persistence(knots[: self._grid.day + 1]))

        return finish

    def _coming(self, last: int | None, horizon: int) -> NDArray[np.int64]:
        if last is None:
            raise ValueError("there is nothing to forecast from: learn a reading first")
        return last + self.step * np.arange(1, self._grid.lead(horizon) + 1)

    def _future(self, times: NDArray[np.int64], given: Readings | None, lead: int = 1) -> Future:
        features = given.features_at(times) if given else {}
        check_sizes(*features.values())
        weather = rows.weather(self.features, features, len(times))
        return Future(self._slots(times), weather, lead)

    def _slots(self, consecutive: NDArray[np.int64]) -> NDArray[np.float32]:
        return rows.slots_from(self._calendar, int(consecutive[0]), len(consecutive))

    def _screened(self, state: State, future: Future) -> tuple[Future, tuple[str, ...]]:
        """Without implausible weather. Much of it in a column points to a wrong unit for all."""
        beyond_an_hour = future.lead + len(future.weather) - 1 > self._grid.hour
        if not self.features or (np.isnan(future.weather).all() and not beyond_an_hour):
            return future, ()
        weather, warnings = future.weather.copy(), []
        about = xla.fetched(self._kernels.columns(self._whole(state)))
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

    def _outlooks(
        self, state: State, future: Future, as_usual: NDArray[np.bool_] | None = None
    ) -> list[Array]:
        """In tables of `TARGETS` rows: each coming step's knots, and then its usual load."""
        as_usual = np.zeros(COLUMNS, bool) if as_usual is None else as_usual
        shared, weather, tables = self._whole(state), Conditions.unknown(COLUMNS), []
        for start in range(0, len(future.slots), TARGETS):
            numbers = page_of(future.slots[start : start + TARGETS]).tolist()
            fronts = [self._kernels.page(state.pages, n)[: self.page_front] for n in numbers]
            pages = words_of(fronts, TARGETS)
            chunk = Future(*rows.window(future[:2], start, TARGETS), start + future.lead)
            table, weather = self._kernels.outlooks(
                shared, pages, chunk, len(numbers), as_usual, weather
            )
            tables.append(table)
        return tables

    def _run(
        self,
        state: State,
        readings: Readings,
        lead: int | None = None,
        given: Readings | None = None,
    ) -> tuple[State, NDArray[np.int64], NDArray[np.void]]:
        """The new state, the steps that were taken, gaps included, and their outputs."""
        self._check(readings, state.last)
        if not readings:
            return state, readings.times, np.empty(0, OUTPUT)
        times, fresh = rows.bridged(readings.times, state.last, self._grid)
        weather = np.stack(
            [rows.weather(self.features, table, len(readings)) for table in readings.tables], 1
        )
        loads, weather = (
            rows.looked_up(v, readings.times, times) for v in (readings.loads, weather)
        )
        sensitivity = np.full(len(times), float(self.sensitivity))
        step = Step(loads, weather[:, 0], weather[:, 1:].swapaxes(1, 2), fresh, sensitivity)
        slots = rows.slots(self._calendar, times)
        table = Row(step, slots, np.pad(page_of(slots), [(0, 0), (1, 0)]))

        day = [self._kernels.page(state.pages, page) for page in range(self._grid.day)]
        shareds, pages = self._kernels.tables([state.shared], day)
        outputs, future = np.empty(len(times), OUTPUT), None
        starts = {*range(0, len(times), ROWS), *np.flatnonzero(fresh).tolist()}
        for start, stop in pairwise([*sorted(starts), len(times)]):
            if lead is not None:
                coming = times[start] + self.step * np.arange(1, ROWS + lead)
                room = ROWS + MAX_HORIZON // self.step
                future = Future(*rows.window(self._future(coming, given)[:2], 0, room), lead)
            chunk = rows.window(table, start, ROWS)
            shareds, pages, output = self._kernels.loop(shareds, pages, chunk, stop - start, future)
            outputs[start:stop] = np.asarray(output).view(OUTPUT)[: stop - start, 0]
        shareds, pages = xla.fetched([shareds, pages])
        written = {page: pages[page].tobytes() for page in np.unique(page_of(slots[:, 0])).tolist()}
        state = State(int(times[-1]), self._kernels.stored(shareds[0]), {**state.pages, **written})
        return state, times, outputs

    def _check(self, readings: Readings, last: int | None) -> None:
        gaps = np.diff(readings.times, prepend=readings.times[:0] if last is None else last)
        if np.any(gaps <= 0) or np.any(gaps % self.step):
            raise ValueError(f"times must rise, by whole steps of {self.step} s")
        check_sizes(
            readings.loads, *(column for table in readings.tables for column in table.values())
        )

"""The forecaster of one series."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core import Agent
from bone_core.forecasting import replaying
from bone_core.forecasting.online import correction, traces
from bone_core.forecasting.online.checkpoint import Checkpoint
from bone_core.forecasting.online.findings import Findings
from bone_core.forecasting.online.learner import Learner, Present, Progress, Steps, learner
from bone_core.forecasting.outlook import explaining, fitting, forecasting, sheet, whole
from bone_core.forecasting.outlook.dependence import PastErrors
from bone_core.forecasting.outlook.fitting import FitSpan
from bone_core.forecasting.outlook.forecasting import Wanted
from bone_core.forecasting.outlook.regression import NO_FIT, Fit
from bone_core.forecasting.outlook.series import Series
from bone_core.forecasting.outlook.sheet import Basis
from bone_core.forecasting.readings import Readings, check_sizes
from bone_core.forecasting.results import Floats, Forecast, Trace, Trouble
from bone_core.forecasting.timeline import countries, events
from bone_core.forecasting.timeline.calendar import Calendar
from bone_core.forecasting.timeline.events import CalendarEvent
from bone_core.forecasting.timeline.grid import DAY, HOUR, MAX_HORIZON, NEAR_HORIZON, STEPS

_PRESETS = {"default": correction.default, "paper": correction.paper}
_NO_READINGS = Readings(np.empty(0, np.int64), np.empty(0))


class State(NamedTuple):
    """All that a forecast is made from: a checkpoint, and the readings up to it.

    A store that has the `fit` for `Forecaster.fit_span` need give the log only from
    `Forecaster.window_start` on; and none of either, unless `Forecaster.reads_log`.
    """

    checkpoint: Checkpoint = Checkpoint()
    log: Readings = _NO_READINGS
    fit: Fit | None = None

    @staticmethod
    def of(checkpoint: Checkpoint, log: Readings) -> "State":
        """With as much of a log as its forecasts can read."""
        start = (checkpoint.last or 0) - fitting.LONGEST_REACH
        return State(checkpoint, log[np.searchsorted(log.times, start) :])

    @property
    def last(self) -> int | None:
        return self.checkpoint.last


@dataclass(frozen=True)
class Forecaster:
    """A series' settings. It holds no state: its methods take one, and `learn` gives the next.

    `step` is in seconds. `agent` corrects the next step: "default", "paper", or a function from the
    number of inputs to an `Agent`. `features` names the features to read, in any order. A
    `sensitivity` above 1 raises more events. `calendar` lists the events known ahead.
    """

    step: int = HOUR
    timezone: str = "UTC"
    country: str | None = None
    agent: Literal["default", "paper"] | Callable[[int], Agent] = "default"
    sensitivity: float = 1.0
    features: tuple[str, ...] = ()
    calendar: tuple[CalendarEvent, ...] = ()
    local_calendar: Calendar = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.step not in STEPS:
            raise ValueError(f"step must be 5, 10, 15, 20, 30 or 60 minutes, not {self.step} s")
        if not 0.1 <= self.sensitivity <= 10:
            raise ValueError(f"sensitivity must be from 0.1 to 10, not {self.sensitivity}")
        if not callable(self.agent) and self.agent not in _PRESETS:
            raise ValueError(f"agent must be 'default', 'paper' or a function, not {self.agent!r}")
        object.__setattr__(self, "features", tuple(self.features))
        object.__setattr__(self, "calendar", tuple(self.calendar))
        calendar = Calendar(self.timezone, self.country, self.calendar)
        object.__setattr__(self, "local_calendar", calendar)

    @property
    def layout(self) -> str:
        """A fingerprint of a checkpoint's arrays. One saved under another cannot be read."""
        return self.learner.layout

    @property
    def columns(self) -> tuple[str, ...]:
        """The features that it reads."""
        return self.features

    @property
    def hints(self) -> list[str]:
        """Sentences on what in these settings may not be as the user thinks."""
        return countries.hints(self.country) if self.country else []

    @property
    def learner(self) -> Learner:
        return learner(self.agent if callable(self.agent) else _PRESETS[self.agent], self.step)

    @property
    def series(self) -> Series:
        return Series(self.step, self.local_calendar, tuple(sorted(self.features)))

    def init(self) -> State:
        return State()

    def learn(
        self, state: State, readings: Readings, horizon: int = HOUR, future_features: bool = False
    ) -> tuple[State, Trace]:
        """Forecast, then learn, for each of some readings later than `state.last`.

        The trace holds what was forecast `horizon` seconds before each; beyond the plain hour
        ahead, only from within these readings. With `future_features` those forecasts knew the
        coming features: as `readings.expected` has them if it has any, else exactly.
        """
        self._lead(horizon, NEAR_HORIZON)
        replay = self.replay(state, readings, future_features)
        return State.of(replay.checkpoint, replay.log), replay.trace(horizon)

    def replay(
        self, state: State, readings: Readings, future_features: bool = False
    ) -> replaying.Replay:
        """Learn some readings, and keep what is needed to forecast from any of them."""
        check_sizes(*readings.columns)
        future = readings.as_foreseen() if future_features else None
        readings = readings[~np.isnan(readings.loads)]
        if readings:
            steps = Steps(np.array([len(readings)]), readings.times, readings.loads)
            progress = self.learner.learn([self], [state.checkpoint], steps)
        else:
            reports = np.empty((0, self.learner.programs.correction.outputs.words), np.uint32)
            progress = Progress([state.checkpoint], reports, {})
        return replaying.Replay(
            learner=self.learner,
            series=self.series,
            before=None if state.last is None else self.learner.present(state.checkpoint),
            checkpoint=progress.checkpoints[0],
            log=state.log.followed_by(readings),
            reports=progress.reports,
            findings=progress.findings.get(0, Findings()),
            future=future,
        )

    def forecast(
        self,
        state: State,
        horizon: int = HOUR,
        future: Readings | None = None,
        skip: int = 0,
        shift: Mapping[str, float] | None = None,
    ) -> Forecast:
        """Every step up to `horizon` seconds after the last reading, or after `skip` steps more.

        `future` gives features for any of those steps, or around them; its loads are not read.
        `shift` is added to the coming features, for a what-if.
        """
        [made] = forecast_together([Query(self, state, horizon, future, skip, shift)])
        return made

    def explain(
        self,
        state: State,
        horizon: int = HOUR,
        future: Readings | None = None,
        skip: int = 0,
        shift: Mapping[str, float] | None = None,
    ) -> dict[str, Floats]:
        """Parts that add up to the medians of `forecast`.

        "usual" is the load on similar days, and "recent" what the latest readings add to it. Then
        "calendar", each feature and each name of `calendar` are switched on in turn, and a part is
        what that changes. One that changes nothing is left out.
        """
        present = self.learner.present(state.checkpoint)
        self._lead(horizon, NEAR_HORIZON)
        times = self._coming(present.last, horizon, skip)
        return explaining.parts(self._basis(state, present, future, shift), times)

    def influence(self, state: State) -> dict[str, float]:
        """The features in use, largest first, with their shares of the effect that all have."""
        fit = state.fit or self.fit(state)
        sizes = zip((column.name for column in fit.columns), fit.shares, strict=True)
        used = {name: size for name, size in sizes if size and name in self.features}
        ranked = sorted(used, key=used.__getitem__, reverse=True)
        return {name: used[name] / sum(used.values()) for name in ranked}

    def trouble(self, state: State) -> Trouble | None:
        """Why the forecasts from a state are not to be trusted, if they are not."""
        if state.last is None:
            return None
        return traces.trouble(self.learner.present(state.checkpoint).report)

    def runlengths(self, state: State) -> tuple[NDArray[np.int64], Floats]:
        """How many steps the present regime may have lasted, rising, and the weight of each."""
        lengths, weights = self.learner.runlengths(state.checkpoint)
        distinct, which = np.unique(lengths[weights > 0], return_inverse=True)
        merged = np.bincount(which, weights[weights > 0])
        return distinct.astype(np.int64), merged / merged.sum()

    def reads_log(self, last: int, horizon: int, skip: int = 0) -> bool:
        """Whether a forecast goes beyond the next hour, or into a known event or out of one."""
        reach = horizon + skip * self.step
        return reach > HOUR or any(0 < edge - last <= reach for edge in events.edges(self.calendar))

    def window_start(self, last: int, reach: int = NEAR_HORIZON) -> int:
        """The time of the oldest reading that a forecast so far ahead reads, apart from its fit."""
        if reach > NEAR_HORIZON:
            return last - fitting.LONGEST_REACH
        return sheet.window_start(self.series, last)

    def fit_span(self, state: State) -> FitSpan:
        """Which readings `fit` reads. It needs no log."""
        return fitting.span(self.series, self.learner.present(state.checkpoint))

    def fit(self, state: State) -> Fit:
        """The regressions on calendar and weather that forecasts from this state use."""
        return fitting.fit(self.series, self.learner.present(state.checkpoint), state.log)

    def _basis(
        self,
        state: State,
        present: Present,
        future: Readings | None,
        shift: Mapping[str, float] | None,
    ) -> Basis:
        fit = state.fit or fitting.fit(self.series, present, state.log)
        return Basis(self.series, present, state.log, fit, future, shift=shift or {})

    def _coming(self, last: int, horizon: int, skip: int) -> NDArray[np.int64]:
        return last + self.step * (skip + np.arange(1, self._lead(horizon) + 1))

    def _lead(self, horizon: int, longest: int = MAX_HORIZON) -> int:
        if not 0 < horizon <= longest or horizon % self.step:
            raise ValueError(
                f"horizon must be whole steps of {self.step} s, up to {longest // DAY} days, "
                f"not {horizon} s"
            )
        return horizon // self.step


class Query(NamedTuple):
    """A forecaster, and the arguments of its `forecast`."""

    forecaster: Forecaster
    state: State
    horizon: int
    future: Readings | None = None
    skip: int = 0
    shift: Mapping[str, float] | None = None


def forecast_together(queries: Sequence[Query]) -> list[Forecast]:
    """`Forecaster.forecast` for many series, which share the calls of the outlook's network."""
    made: dict[int, Forecast] = {}
    from_the_log: dict[int, Wanted] = {}
    for place, (forecaster, state, horizon, future, skip, shift) in enumerate(queries):
        present = forecaster.learner.present(state.checkpoint)
        times = forecaster._coming(present.last, horizon, skip)
        if forecaster.reads_log(present.last, horizon, skip) or (future and state.log):
            from_the_log[place] = forecaster._basis(state, present, future, shift), times
        else:
            made[place] = _within_the_hour(forecaster.series, state, present, times)
    made.update(zip(from_the_log, whole.forecasts(list(from_the_log.values())), strict=True))
    return [made[place] for place in range(len(queries))]


def _within_the_hour(
    series: Series, state: State, present: Present, times: NDArray[np.int64]
) -> Forecast:
    knots = forecasting.next_hour(series, present, times)
    basis = Basis(series, present, state.log, state.fit or NO_FIT, None)
    dependence = PastErrors(basis) if state.log else None
    return Forecast(times, knots, series.calendar.warnings(int(times[-1])), dependence)

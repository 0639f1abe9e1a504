"""Readings of many series in, checkpoints and reports out: the host's side of the step."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from numpy.typing import NDArray

from bone_core._arrays import take
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting import layers
from bone_core.forecasting.compiling import program
from bone_core.forecasting.online import findings, moments, revisions
from bone_core.forecasting.online.checkpoint import Checkpoint, Codec
from bone_core.forecasting.online.correction import INPUTS, Recipe, Report
from bone_core.forecasting.online.findings import Findings
from bone_core.forecasting.online.hypotheses import SPIKE
from bone_core.forecasting.online.programs import Words, programs
from bone_core.forecasting.results import Floats
from bone_core.forecasting.timeline.calendar import Calendar
from bone_core.forecasting.timeline.grid import HOUR


class Settings(Protocol):
    @property
    def sensitivity(self) -> float: ...

    @property
    def local_calendar(self) -> Calendar: ...


class Steps(NamedTuple):
    """The next readings of many series: `counts[i]` rows for the i-th, in order."""

    counts: NDArray[np.int64]
    times: NDArray[np.int64]
    loads: NDArray[np.float64]


class Present(NamedTuple):
    """What the outlook is told of the online part."""

    last: int
    report: Any  # a `Report` of NumPy arrays
    revisions: Floats


class Progress(NamedTuple):
    checkpoints: list[Checkpoint]
    reports: Words  # a row for each reading
    findings: dict[int, Findings]  # by the series' index, if it has any


class Learner:
    """For all series with one agent and one step."""

    def __init__(self, recipe: Recipe, step: int) -> None:
        self.step = step
        self.programs = programs(recipe, HOUR // step)
        self.codec = Codec(self.programs)
        unpack = self.programs.correction.states.unpack
        self._agents_runlengths = program(
            lambda words: recipe(INPUTS).runlengths(take(unpack(words).agents, 0))
        )

    @cached_property
    def layout(self) -> str:
        """A fingerprint of the state's arrays, and of the network that filled them."""
        _, screening, correction = self.programs
        digest = hashlib.sha256(repr([screening.states, correction.states]).encode())
        digest.update(repr(correction.outputs).encode())
        for array in jax.tree.leaves(layers.shipped("next_step")):
            digest.update(array)
        return digest.hexdigest()[:16]

    def unpacked(self, reports: Words) -> Any:
        """As a `Report` of NumPy arrays."""
        report: Report = self.programs.correction.outputs.view(reports)
        return report

    def present(self, checkpoint: Checkpoint) -> Present:
        if checkpoint.last is None:
            raise ValueError("there is nothing to forecast from: learn a reading first")
        report = self.unpacked(self.codec.report(checkpoint))
        return Present(checkpoint.last, report, self.codec.revisions(checkpoint))

    def runlengths(self, checkpoint: Checkpoint) -> tuple[NDArray[Any], NDArray[Any]]:
        """And their weights: the agent's own, if it has any, or else screening's of regimes."""
        agents_own = self._agents_runlengths(self.codec.states([checkpoint]).correction[0])
        if agents_own is not None:
            return np.asarray(agents_own[0]), np.asarray(agents_own[1], float)
        weights, lengths, _ = self.present(checkpoint).report.screened.runs[:SPIKE].T
        return lengths - 1, weights.astype(float)

    def learn(
        self, settings: Sequence[Settings], checkpoints: list[Checkpoint], steps: Steps
    ) -> Progress:
        ends = np.cumsum(steps.counts)
        firsts = ends - steps.counts
        gaps = self._gaps(checkpoints, steps.times, firsts)

        # Each reading is the last of some rows. Those before it are blanks that bridge its gap.
        sizes = np.minimum(gaps, tuned.BRIDGED_HOURS * self.programs.hour + 1)
        readings = np.cumsum(sizes) - 1
        series = np.repeat(np.repeat(np.arange(len(ends)), steps.counts), sizes)
        steps_before = np.repeat(readings, sizes) - np.arange(len(series))
        times = np.repeat(steps.times, sizes) - self.step * steps_before
        rows = self._moments(settings, series, times)
        rows["load"] = np.nan
        rows["load"][readings] = steps.loads
        rows["elapsed"] = 1
        rows["elapsed"][readings - sizes + 1] += gaps - sizes

        states = self.codec.states(checkpoints)
        reports = self.programs.run(states, np.bincount(series), rows)
        verdicts = self.unpacked(reports).screened.verdict
        found = findings.by_series(verdicts, series, times, self.step)
        reports = reports[readings]
        after = []
        for index, (checkpoint, first, end) in enumerate(
            zip(checkpoints, firsts, ends, strict=True)
        ):
            if checkpoint.last is None:
                revised = revisions.initial(steps.times[first])
            else:
                revised = self.codec.revisions(checkpoint)
            for _, *revision in found[index].revisions if index in found else ():
                revised = revisions.extended(revised, *revision)
            arrays = reports[end - 1], states.screening[index], states.correction[index]
            after.append(self.codec.checkpoint(steps.times.item(end - 1), *arrays, revised))
        return Progress(after, reports, found)

    def _gaps(
        self, checkpoints: list[Checkpoint], times: NDArray[np.int64], firsts: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """For each reading, the steps since the one before."""
        before = np.empty_like(times)
        before[1:] = times[:-1]
        before[firsts] = [
            time - self.step if checkpoint.last is None else checkpoint.last
            for checkpoint, time in zip(checkpoints, times[firsts].tolist(), strict=True)
        ]
        gaps, remainders = np.divmod(times - before, self.step)
        if gaps.min() < 1 or remainders.any():
            raise ValueError(f"times must rise, by whole steps of {self.step} s")
        return np.asarray(gaps)

    def _moments(
        self, settings: Sequence[Settings], series: NDArray[np.intp], times: NDArray[np.int64]
    ) -> NDArray[np.void]:
        """A fleet has few calendars and few times, and each pair is looked up once."""
        numbers: dict[Calendar, int] = defaultdict(lambda: len(numbers))
        calendars = np.array([numbers[one.local_calendar] for one in settings])[series]
        rows = np.empty(len(times), moments.dtype(self.programs.hour))
        for calendar, number in numbers.items():
            chosen = np.flatnonzero(calendars == number)
            distinct, places = np.unique(times[chosen], return_inverse=True)
            rows[chosen] = moments.of_calendar(calendar, self.step, distinct)[places]
        rows["sensitivity"] = np.array([one.sensitivity for one in settings])[series]
        return rows


learner = lru_cache(maxsize=64)(Learner)

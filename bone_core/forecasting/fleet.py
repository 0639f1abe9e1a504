"""Serving: the next readings of many series at once."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeAlias

import numpy as np

from bone_core.forecasting.forecaster import Forecaster, State
from bone_core.forecasting.online import traces
from bone_core.forecasting.online.checkpoint import Checkpoint
from bone_core.forecasting.online.findings import Findings
from bone_core.forecasting.online.learner import Learner, Steps
from bone_core.forecasting.outlook import program
from bone_core.forecasting.readings import Reading, Readings, check_sizes
from bone_core.forecasting.results import Result, Trace

Job: TypeAlias = tuple[Forecaster, State, Reading]


def learn_steps(
    forecasters: Sequence[Forecaster], checkpoints: Sequence[Checkpoint], steps: Steps
) -> tuple[list[Checkpoint], Trace, dict[int, Findings]]:
    """The online part of `Forecaster.learn`, for many series. Gaps of any length are allowed.

    Gives the next checkpoints; one trace, with a row for each reading and no events; and by a
    series' index, the events and endings of those that have any.
    """
    if steps.counts.sum() != len(steps.times) or not steps.counts.all():
        raise ValueError("each series needs a count of 1 or more, and that many rows")
    if np.isnan(steps.loads).any():
        raise ValueError("a load is NaN: leave that reading out")
    check_sizes(steps.loads)
    groups: dict[Learner, list[int]] = defaultdict(list)
    for index, forecaster in enumerate(forecasters):
        groups[forecaster.learner].append(index)

    after = list(checkpoints)
    found: dict[int, Findings] = {}
    parts = []
    rows = []
    for learner, members in groups.items():
        in_group = np.zeros(len(after), bool)
        in_group[members] = True
        rows.append(np.flatnonzero(np.repeat(in_group, steps.counts)))
        chosen = Steps(steps.counts[members], steps.times[rows[-1]], steps.loads[rows[-1]])
        settings = [forecasters[index] for index in members]
        progress = learner.learn(settings, [after[index] for index in members], chosen)
        for index, checkpoint in zip(members, progress.checkpoints, strict=True):
            after[index] = checkpoint
        found |= {members[place]: findings for place, findings in progress.findings.items()}
        parts.append(traces.trace(chosen.times, learner.unpacked(progress.reports), Findings()))
    if len(parts) == 1:
        return after, parts[0], found
    return after, Trace.joined(parts).rows(np.argsort(np.concatenate(rows))), found


def learn_together(jobs: Sequence[Job]) -> list[tuple[State, Result]]:
    """`Forecaster.learn` for many series, with one reading for each."""
    if not jobs:
        return []
    forecasters, states, readings = zip(*jobs, strict=True)
    rows = [Readings.of(reading) for reading in readings]
    check_sizes(*chain.from_iterable(row.columns for row in rows))
    times = np.array([reading.time for reading in readings], np.int64)
    steps = Steps(np.ones_like(times), times, np.array([reading.load for reading in readings]))
    checkpoints, trace, found = learn_steps(forecasters, [one.checkpoint for one in states], steps)
    return [
        (
            State.of(checkpoint, state.log.followed_by(row)),
            trace.row(index)._replace(events=found.get(index, Findings()).events),
        )
        for index, (checkpoint, state, row) in enumerate(
            zip(checkpoints, states, rows, strict=True)
        )
    ]


def warm_up(forecaster: Forecaster) -> None:
    """Compile all that serving needs, for every forecaster with this agent and step."""
    job = forecaster, forecaster.init(), Reading(0, 1.0)
    with ThreadPoolExecutor(1) as beside:
        outlook = beside.submit(program.warm_up)
        [(state, _)] = learn_together([job])
        forecaster.runlengths(state)
        outlook.result()

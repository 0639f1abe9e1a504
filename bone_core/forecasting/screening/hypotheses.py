"""The table of the agent's hypotheses. A new kind of fault is a likelihood, and a line here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int
from numpy.typing import NDArray

from bone_core import State
from bone_core._types import Number
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.screening import faults, regimes
from bone_core.forecasting.timeline.grid import Grid
from bone_core.runs import Kind, Run, Runs, Score

Kinds = NDArray[np.bool_]  # a choice among NAMES

_UNKNOWN = 100  # the spread of a parameter that one reading is to decide


class Observation(NamedTuple):
    meter: faults.Meter
    load: regimes.Load


def _regime(
    score: Callable[[Run, regimes.Load], Score], hazard: Number, spread: Number = 1.0
) -> Kind[Observation]:
    def if_sound(run: Run, x: Observation) -> Score:
        own = score(run, x.load)
        return own._replace(log_likelihood=x.meter.as_sound + own.log_likelihood)

    return Kind(if_sound, hazard, 24 * tuned.RECENT_CHANGE_DAYS, spread)


def _fault(
    score: Callable[[Run, faults.Meter], Score], hazard: Number, hours: int = 24
) -> Kind[Observation]:
    return Kind(lambda run, x: score(run, x.meter), hazard, hours, _UNKNOWN)


REGIMES = {
    "usual": _regime(regimes.usual, 0),
    "rise": _regime(partial(regimes.stepped, 1), tuned.STEP_HAZARD),
    "fall": _regime(partial(regimes.stepped, -1), tuned.STEP_HAZARD),
    "shape": _regime(regimes.reshaped, tuned.SHAPE_HAZARD, tuned.SHAPE_SPREAD),
    "habit": _regime(regimes.habit, tuned.HABIT_HAZARD),
    "recalled": _regime(regimes.recalled, tuned.RETURN_HAZARD),
}
FAULTS = {
    "spike": _fault(faults.wild, tuned.SPIKE_HAZARD, hours=2),
    "garbled": _fault(faults.garbled, tuned.FAULT_HAZARD),
    "stuck": _fault(faults.stuck, tuned.FAULT_HAZARD),
    "scaled": _fault(faults.scaled, tuned.SCALE_HAZARD),
    "restored": _fault(faults.restored, tuned.RETURN_HAZARD),
    "negated": _fault(faults.negated, tuned.FAULT_HAZARD),
}
NAMES = (*REGIMES, *FAULTS)


def agent(grid: Grid, sensitivity: Number = 1.0) -> Runs[Observation]:
    return Runs(list(REGIMES.values()), list(FAULTS.values()), grid.hour, sensitivity)


def among(*names: str) -> Kinds:
    return np.isin(NAMES, names)


SOUND = among(*REGIMES)
ABRUPT, STEPS = among("scaled", "restored"), among("rise", "fall")
PATTERNS = among("shape", "habit")
CHANGES = ABRUPT | STEPS | PATTERNS


def lengths(runs: State, grid: Grid) -> Int[Array, " kinds"]:
    """The steps since each run's onset. A pattern begins a day before it shows."""
    return jnp.add(runs.psi, grid.day * PATTERNS.astype(np.int32))


def windows(grid: Grid) -> Int[Array, " kinds"]:
    """The steps for which a change of each kind counts as recent."""
    return jnp.where(ABRUPT, 1, tuned.RECENT_CHANGE_DAYS) * grid.day

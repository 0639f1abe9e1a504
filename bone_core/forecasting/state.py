"""What the model keeps of a series, and what arrives at a step.

The state has two parts. `Shared` changes at every step. There is a `Page` for each time of day,
and a step changes one, so a checkpoint rewrites little.
"""

from typing import Any, NamedTuple

from jaxtyping import Array, Int

from bone_core.forecasting.features.columns import Columns
from bone_core.forecasting.features.correction import UsualWeather
from bone_core.forecasting.features.history import History
from bone_core.forecasting.features.selection import Selection
from bone_core.forecasting.screening.health import Health
from bone_core.forecasting.screening.noise import Misses
from bone_core.forecasting.screening.screen import Screen
from bone_core.forecasting.screening.track_record import TrackRecord
from bone_core.forecasting.stages import leads, regression
from bone_core.forecasting.stages.bands import Turbulence
from bone_core.forecasting.stages.effects import Effects
from bone_core.forecasting.stages.next_step import Inputs


class Shared(NamedTuple):
    health: Health  # first, as its first fields are read from packed state
    history: History
    columns: Columns
    selection: Selection
    effects: Effects
    regression: regression.Shared
    inputs: Inputs  # for the next step
    next_step: Any
    leads: leads.Shared
    turbulence: Turbulence
    screen: Screen
    record: TrackRecord


class Page(NamedTuple):
    restarts: Int[Array, ""]  # first, likewise. A page from before the last one is blank.
    weather: UsualWeather
    regression: regression.Paged
    next_step: Any
    leads: leads.Paged
    misses: Misses


class Step(NamedTuple):
    """What arrives at a step: JAX scalars in the model, and on the way to it a row for each."""

    load: Any  # NaN where a gap is being bridged
    weather: Any
    expected_weather: Any  # as the user had forecast it: last, and early
    fresh: Any  # the first reading, or the first after a gap too long to bridge
    sensitivity: Any


# What only learning reads of a page. It is stored apart, so that a forecast fetches less.
FOR_LEARNING = (".regression", ".misses", ".origins", ".variances", ".correlations")

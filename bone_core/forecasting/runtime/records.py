"""What goes into a step and comes out of it. Each is one row of floats: arrays cost transfers."""

from collections.abc import Mapping
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bone_core.forecasting.bank import NEXT_STEP_INPUTS
from bone_core.forecasting.features.weather import COLUMNS
from bone_core.forecasting.results import LEVELS
from bone_core.forecasting.timeline.calendar import SLOT_SIZE

INPUT = np.dtype(
    [
        ("series", float),  # its row in the table of shared states
        ("pages", float, 3),  # likewise: its own, the next step's, and that of an hour later
        ("slots", float, (3, SLOT_SIZE)),
        ("load", float),
        ("weather", float, (3, COLUMNS)),  # as observed, as last expected, and as expected early
        ("fresh", float),
        ("sensitivity", float),
        ("next", float),  # the next step's row in the `Future`, if there is one
    ]
)

OUTPUT = np.dtype(
    [
        ("issued", float, 3),  # the band that was due for this step
        ("gauges", float, 6),
        ("trouble", float),
        ("signals", float, (2, 4)),
        ("ahead", float, len(LEVELS)),
        ("example", float, NEXT_STEP_INPUTS + 1),
        ("band", float, 3),  # for the step a horizon later, if one was asked for
    ]
)


def width(record: np.dtype[Any]) -> int:
    return record.itemsize // 8


def fields(row: Array, record: np.dtype[Any]) -> dict[str, Array]:
    return {
        name: row[offset // 8 :][: prod(dtype.shape)].reshape(dtype.shape)
        for name, (dtype, offset, *_) in (record.fields or {}).items()
    }


def row(values: Mapping[str, Any], record: np.dtype[Any]) -> Array:
    return jnp.concatenate([jnp.array(values[name], float).ravel() for name in record.names or ()])

"""The coming weather, as far as it can be believed."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.outlook.columns import filled
from bone_core.forecasting.outlook.regression import Fit
from bone_core.forecasting.outlook.table import Table
from bone_core.forecasting.readings import Readings, check_sizes
from bone_core.forecasting.results import Floats


def weather(
    fit: Fit,
    features: tuple[str, ...],
    future: Readings | None,
    times: NDArray[np.int64],
    asked: NDArray[np.bool_],
) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """The features that a fit reads, at some times; and warnings about those `asked` for."""
    names = [column.name for column in fit.columns if column.name in features]
    given = future.features_at(times, names) if future else {}
    check_sizes(*given.values())
    columns = {}
    warnings = []
    for column, share in zip(fit.columns, fit.shares, strict=True):
        if column.name not in names:
            continue
        values = given.get(column.name, np.full(len(times), np.nan))
        known = np.isfinite(values)
        wild = known & np.isnan(column.plausible(values))
        left_out = known if wild.sum() > tuned.STRAY_SHARE * known.sum() else wild
        columns[column.name] = np.where(left_out, np.nan, values)
        if left_out[asked].any():
            warnings.append(
                f"The coming {column.name} was left out for {left_out[asked].sum()} of "
                f"{known[asked].sum()} steps: {values[wild][0]:.6g} is implausible for this "
                f"series, which takes {column.low:.4g} to {column.high:.4g}. Check its unit and "
                "its codes for missing values."
            )
        if share > tuned.NEGLIGIBLE_SHARE and 2 * known[asked].sum() < asked.sum():
            warnings.append(
                f"No coming {column.name} was given for {(~known[asked]).sum()} of {asked.sum()} "
                "steps. The load depends on it, so the forecast is less sure."
            )
    return columns, tuple(warnings)


def shifted(table: Table, fit: Fit, shift: Mapping[str, float], start: int = 0) -> Table:
    """With amounts added to the weather from a cell on, or to the usual where it is unknown."""
    columns = dict(table.columns)
    for column in fit.columns:
        if shift.get(column.name) and not column.flag:
            cells = columns[column.name].copy()
            expected = filled(column.plausible(cells) - column.centre) + column.centre
            what_if = np.clip(expected + shift[column.name], column.low, column.high)
            cells.flat[start:] = what_if.flat[start:]
            columns[column.name] = cells
    return table._replace(columns=columns)


def idle_shifts(fit: Fit, shift: Mapping[str, float]) -> tuple[str, ...]:
    """A warning for each that changes nothing."""
    learnt = {column.name for column in fit.columns if not column.flag}
    return tuple(
        f"The shift of {name} changes nothing: the series has learnt no response to it."
        for name in shift
        if name not in learnt
    )

"""The bid test with stages taken out, on the sets whose weather is known exactly.

    python -m benchmarks.parts DATA_FOLDER

The stages before the stackers are replayed as for training: by the local clock, and unscreened.
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from benchmarks._data import Series, markdown, read_weather_sets
from bone_core.forecasting.features.history import Day, Moment
from bone_core.forecasting.stages import network
from training import corpus, fitting
from training.replay import Replayed, replay

FIRST_LEAD = 17  # hours from the last reading before 08:00 to the first of the next day
BATCH = 2048


def run_of(series: Series) -> corpus.Run:
    readings, forecaster = series.readings, series.forecaster
    table = pd.DataFrame({"load": readings.loads, **readings.features})
    table["timestamp"] = pd.to_datetime(readings.times, unit="s", utc=True)
    return corpus.run_of(series.name, table, forecaster.timezone, forecaster.country)


@jax.jit
def forecasts(data: Replayed, rows: np.ndarray, leads: np.ndarray) -> jax.Array:
    return jax.vmap(
        lambda row, lead: fitting.forecast(network.shipped(), data, row, lead, True).load
    )(rows, leads)


def by_network(data: Replayed, leads: np.ndarray) -> np.ndarray:
    rows = np.arange(-(-len(leads) // BATCH) * BATCH).clip(max=len(leads) - 1).reshape(-1, BATCH)
    data = jax.device_put(data)
    return np.concatenate([forecasts(data, own, leads[own]) for own in rows])[: len(leads)]


def without_regression(data: Replayed) -> Replayed:
    def blanked(table: np.ndarray, fields: tuple[str, ...], blank: float) -> np.ndarray:
        return np.where(["residual" in name or "effect" in name for name in fields], blank, table)

    return data._replace(
        regression=jnp.nan * data.regression,
        days=blanked(data.days, Day._fields, np.nan),
        moments=blanked(data.moments, Moment._fields, 0),
    )


def show(sets: list[Series], data: Replayed) -> None:
    rows = np.arange(len(data.loads))
    leads, run = rows % 24 + FIRST_LEAD, np.cumsum(data.ages == 0) - 1
    made = {
        "no stackers": by_network(data, leads),
        "nor regression": by_network(without_regression(data), leads),
        "nor network": data.regression[rows, (leads - 1) // 24, 1],
        "an hour ahead, by the network": by_network(data, np.ones_like(leads)),
    }
    errors = pd.DataFrame(made).sub(data.loads, axis=0).assign(load=data.loads).abs()
    means = errors[data.ages >= np.bincount(run)[run] / 2].groupby(pd.Series(run)).mean()
    table = (100 * means.div(means.pop("load"), axis=0)).set_axis([series.name for series in sets])
    ratios = table.iloc[:, :-1].div([series.peers["bid"]["lightgbm"] for series in sets], axis=0)
    table.loc["÷ LightGBM, geometric mean"] = np.exp(np.log(ratios).mean())
    print(markdown(table))


if __name__ == "__main__":
    exact = [one for one in read_weather_sets(Path(sys.argv[1])) if not one.readings.expected]
    show(exact, replay(map(run_of, exact)))

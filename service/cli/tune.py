"""`bone tune`: the hyperparameters that would have forecast a file best, as TOML."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from ..errors import Invalid
from .reading import LoadFile, only_series, reads_file, zone_notes

if TYPE_CHECKING:
    from bone_core.forecasting import Forecaster, Readings

_FEWEST_READINGS = 200

_Grid = dict[str, tuple[float, ...]]
_HAZARDS: _Grid = {"hazard": (1e-6, 1e-4, 1e-3, 1e-2)}
_DRIFTS: _Grid = {"drift": (1e-8, 1e-7, 1e-6, 1e-5, 1e-4)}
_MODEL_GRID: _Grid = {"noise": (0.03, 0.1, 0.3, 1.0), "prior_variance": (0.0007, 0.003, 0.012)}
_GRIDS: dict[str, _Grid] = {
    "c-static": {},
    "c-aci": _DRIFTS,
    "c-ou": {"rate": (0.999, 0.9999, 0.99999, 0.999999)},
    "c-lssm": {"transition": (0.999, 0.9999, 1.0), "drift": (1e-7, 1e-6, 1e-5)},
    "cpp-ou": {},
    "rl-pr": _HAZARDS,
    "rl-mmpr": _HAZARDS,
    "rl-oupr": _HAZARDS,
    "rl-pr-robust": _HAZARDS,
    "rlcc-pr": {"b": (1e2, 1e4, 1e6)},
    "cpt-mmpr": _HAZARDS,
    "cpl-sub": {},
    "cpl-mci": {"hazard": (1e-4, 1e-2), "retention": (0.1, 0.5)},
    "cpv-sub": {},
    "me-aci": {"switch": (1e-4, 1e-3, 1e-2)},
    "me-lssm": {"switch": (1e-4, 1e-2), "rate": (0.3, 3.0)},
    "vcl": {},
}


@reads_file
def tune(
    file: LoadFile,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The method to tune. Without it c-aci is tuned, and the default agent is "
            "recommended unless that beats it.",
        ),
    ] = None,
    last: Annotated[
        int, typer.Option(min=_FEWEST_READINGS, help="Tune on this many of the newest readings.")
    ] = 8760,
) -> None:
    """Sweep a method's hyperparameters over a file, and print the configuration to use."""
    from bone_core.forecasting import Forecaster, Readings

    from ..agents import AgentSpec
    from ..device import use_device
    from ..settings import load

    method = (agent or "c-aci").lower()
    if method not in _GRIDS:
        raise Invalid(f"--agent: {agent!r} cannot be tuned. Choose from {', '.join(_GRIDS)}.")
    settings = load(timezone=file.options.timezone, country=file.country)
    _, series = only_series(read := file.read(), "bone tune")
    for hint in zone_notes(read, settings.timezone):
        typer.echo(hint, err=True)
    readings = Readings(series.times, series.loads, series.features)[-last:]
    if len(readings) < _FEWEST_READINGS:
        raise Invalid(f"Tuning needs {_FEWEST_READINGS} readings; the file has {len(readings)}.")
    use_device(settings.device)
    default = Forecaster(
        series.step,
        settings.timezone or series.zone or "UTC",
        settings.country,
        features=tuple(series.features),
    )

    typer.echo(f"Tuning {method} on {len(readings):,} readings…", err=True)
    table = _sweep(method, default, readings)
    tuned = replace(default, agent=AgentSpec(table).recipe())
    tuned_error = _error(tuned, readings)
    default_error = _error(default, readings)
    typer.echo(
        f"# Mean absolute error an hour ahead, on the {len(readings):,} readings tuned on:\n"
        f"# {tuned_error:,.6g} for {method} as below, and {default_error:,.6g} for the default."
    )
    if agent or tuned_error < default_error:
        typer.echo(f"[agent]\n{_toml(table)}")
    else:
        typer.echo('agent = "default"\n\n# [agent]\n# ' + _toml(table).replace("\n", "\n# "))


def _sweep(method: str, forecaster: "Forecaster", readings: "Readings") -> dict[str, Any]:
    import jax

    from bone_core import tuning
    from bone_core.forecasting import design

    from ..agents import build

    def table(**setting: Any) -> dict[str, Any]:
        model = {"name": "linear"} | {key: setting.pop(key) for key in _MODEL_GRID}
        return {"name": method, **setting, "model": model}

    xs, ys = design(forecaster, readings)
    with jax.enable_x64(True):
        sweep = tuning.sweep(
            lambda **setting: build(table(**setting), xs.shape[1]),
            _GRIDS[method] | _MODEL_GRID,
            xs,
            ys,
            loss=tuning.absolute_error,
        )
    if np.isinf(sweep.losses).all():
        raise Invalid("No reading could be forecast from those before it. Give a denser series.")
    return table(**sweep.best)


def _error(forecaster: "Forecaster", readings: "Readings") -> float:
    from bone_core.forecasting import backtest

    return float(np.nanmean(np.abs(backtest(forecaster, readings).forecast - readings.loads)))


def _toml(table: dict[str, Any]) -> str:
    return "\n".join(f"{key} = {_value(value)}" for key, value in table.items())


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + _toml(value).replace("\n", ", ") + " }"
    return json.dumps(value)

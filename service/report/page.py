"""The backtest report: one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import orjson
import pandas as pd

from bone_core.forecasting import Forecaster, Readings, Trace
from service.report import probes
from service.report.scores import BONE, Scores
from service.times import format_duration
from service.web.assets import asset

_BAND = 0.9
_BAND_TOLERANCE = 0.05
_CLEAR_MARGIN = 0.05
_ENOUGH_DAYS = 28


@dataclass(frozen=True)
class _Verdict:
    tone: str
    headline: str
    caveats: list[str]


@dataclass(frozen=True)
class Run:
    """A backtest. `schedule` completes "Forecasts …", as in "1h ahead"."""

    forecaster: Forecaster
    readings: Readings
    future_features: bool
    schedule: str
    trace: Trace


def render(title: str, run: Run, scores: Scores, notes: Sequence[str]) -> str:
    """`notes` say how the file was read and the backtest run."""
    forecaster, readings, trace = run.forecaster, run.readings, run.trace
    times = pd.DatetimeIndex(scores.rows.index)
    days = len(times) * forecaster.step / 86_400
    charts = {
        "zone": forecaster.timezone,
        "step": forecaster.step,
        "times": readings.times,
        "actual": readings.loads.astype(np.float32),
        **{
            name: getattr(trace, name).astype(np.float32)
            for name in ("forecast", "q05", "q95", "changepoint_probability")
        },
        "events": [asdict(event) for event in trace.events],
        "rival": scores.rival,
        "worst": scores.errors(BONE).rolling("1D").sum().idxmax(),
        "hours": _breakdown(scores, times.hour),
        "months": _breakdown(scores, times.tz_localize(None).to_period("M")),
        "leads": probes.error_by_lead(forecaster, readings, run.future_features),
        "response": probes.temperature_response(forecaster, readings),
    }
    actual = scores.rows["actual"]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    return template.render(
        title=title,
        scores=scores,
        verdict=_verdict(scores, days),
        span=(times[0], times[-1]),
        schedule=run.schedule,
        charts=charts,
        future_features=run.future_features,
        step=format_duration(forecaster.step),
        forecaster=forecaster,
        readings=len(readings.times),
        changes=sum(event.kind == "regime_change" for event in trace.events),
        faults=sum(event.kind == "data_fault" for event in trace.events),
        below=(actual < scores.rows["q05"]).mean(),
        above=(actual > scores.rows["q95"]).mean(),
        notes=notes,
        data=_json(charts),
        style=asset("style.css").read_text("utf-8"),
        scripts=[
            *(asset(name).read_text("utf-8") for name in ("plotly.js", "charts.js")),
            (files(__package__) / "report.js").read_text("utf-8"),
        ],
    )


def _verdict(scores: Scores, days: float) -> _Verdict:
    coverage, caveats = scores.covered.mean(), []
    if not scores.warm:
        caveats.append("The file ends while the model is still warming up.")
    if days < _ENOUGH_DAYS:
        caveats.append("Under four weeks were scored. Try a longer file before you decide.")
    if abs(coverage - _BAND) > _BAND_TOLERANCE:
        width = "narrow" if coverage < _BAND else "wide"
        caveats.append(f"The band is too {width}: it should hold 90 % of readings.")
    if scores.ratio < 1 - _CLEAR_MARGIN:
        return _Verdict("fair" if caveats else "good", "BONE beat every naive forecast", caveats)
    if scores.ratio <= 1 + _CLEAR_MARGIN:
        return _Verdict("fair", "BONE did about as well as a naive forecast", caveats)
    return _Verdict("poor", "A naive forecast did better than BONE", caveats)


def _breakdown(scores: Scores, keys: "pd.Index[Any]") -> dict[str, list[Any]]:
    columns = {
        "error": scores.errors(BONE),
        "rival": scores.errors(scores.rival),
        "coverage": 100 * scores.covered,
    }
    means = pd.DataFrame(columns).groupby(keys).mean()
    return {"keys": [str(key) for key in means.index]} | {n: means[n].tolist() for n in columns}


def _json(data: dict[str, Any]) -> str:
    """JSON that is safe inside a script element. NaN becomes null."""
    text = orjson.dumps(data, pd.Timestamp.timestamp, orjson.OPT_SERIALIZE_NUMPY).decode()
    return text.replace("<", "\\u003c")

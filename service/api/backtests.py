"""GET /series/{id}/backtest: how a daily forecast of tomorrow would have done."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import time
from typing import Any

import numpy as np
import pandas as pd
from fastapi import APIRouter, Request, Response

from bone_core.forecasting import Readings, backtest_bids

from .. import words
from ..engine.engine import Engine
from ..engine.queries import series as queries
from ..engine.queries import stations
from ..engine.stored import grid, log
from ..engine.stored.head import Head
from ..errors import NotFound
from ..times import DAY, format_stamp
from . import query, replies, schemas
from .series import Id

router = APIRouter(prefix="/series/{id}", tags=["history"])

_ISSUE_AT = time(8)
_LONGEST = 366 * DAY
_WEEK = 7 * DAY
_MOST_ROWS = 600_000  # a year of minutes, which is as fine as a station's weather gets
_ONE_AT_A_TIME = ThreadPoolExecutor(1, "backtest")


@router.get("/backtest", response_model=schemas.Backtest)
async def get_backtest(
    request: Request, series: Id, start: query.Start = None, end: query.End = None
) -> Response:
    """Replay the last year of a span, forecasting each day at 08:00 on the day before.

    It starts from nothing, stores nothing, and knows the station's weather ahead as it came.
    """
    engine = replies.engine_of(request)
    head = await queries.head(engine, series)
    first, stop = grid.interval(head, start, end)
    stop = min(stop, (head.summary.last or 0) + 1)
    first = max(first, stop - _LONGEST)
    table = (await queries.history(engine, series, first, stop, _MOST_ROWS)).table
    weather = await _weather(engine, head.station, first - DAY, stop + DAY)
    await engine.models.compiled(head)
    replaying = _ONE_AT_A_TIME.submit(_backtest, head, table, weather)
    return replies.json({"series": series} | await asyncio.wrap_future(replaying))


async def _weather(engine: Engine, station: str | None, start: int, end: int) -> Readings:
    if station:
        with suppress(NotFound):
            head, table, _ = await stations.weather(engine, station, start, end, _MOST_ROWS)
            features = dict(zip(head.columns, table[:, 1:].T, strict=True))
            return Readings(table[:, 0].astype(np.int64), np.zeros(len(table)), features)
    return Readings(np.empty(0, np.int64), np.empty(0))


def _backtest(head: Head, table: log.Table, weather: Readings) -> dict[str, Any]:
    table = table[log.learnable(head, table)]
    times = table[:, log.TIME].astype(np.int64)
    loads = table[:, log.LOAD]
    known_ahead = {
        name: values
        for name, values in weather.features_at(times).items()
        if np.isfinite(values).any() and _is_read(head, name)
    }
    features = dict(known_ahead)
    for name, sent in zip(head.columns, table[:, log.FEATURES :].T, strict=False):
        if name in head.feature_columns and _is_read(head, name):
            features[name] = np.where(np.isnan(sent), features.get(name, np.nan), sent)

    last_week = pd.Series(loads, times + _WEEK).reindex(times).to_numpy()
    rows = pd.DataFrame({"load": loads, "last_week": last_week}, times)
    if rows["last_week"].notna().any():
        forecaster = replace(head.forecaster, features=tuple(sorted(features)))
        readings = Readings(times, loads, features, known_ahead)
        trace = backtest_bids(forecaster, readings, _ISSUE_AT, future_features=bool(known_ahead))
        rows = rows.assign(forecast=trace.forecast, q05=trace.q05, q95=trace.q95)[trace.ready]
    return _scores(rows.dropna()) | {"known_ahead": sorted(known_ahead)}


def _is_read(head: Head, column: str) -> bool:
    return head.features is None or words.feature_of(column) in head.features


def _scores(rows: pd.DataFrame) -> dict[str, Any]:
    if rows.empty:
        unknown = ("first_timestamp", "last_timestamp", "mae", "last_week_mae", "coverage")
        return {"count": 0, "points": []} | dict.fromkeys(unknown)
    shown = rows[rows.index > rows.index[-1] - _WEEK]
    return {
        "count": len(rows),
        "first_timestamp": format_stamp(int(rows.index[0])),
        "last_timestamp": format_stamp(int(rows.index[-1])),
        "mae": float((rows["forecast"] - rows["load"]).abs().mean()),
        "last_week_mae": float((rows["last_week"] - rows["load"]).abs().mean()),
        "coverage": float(rows["load"].between(rows["q05"], rows["q95"]).mean()),
        "points": shown.assign(timestamp=shown.index.map(format_stamp)).to_dict("records"),
    }

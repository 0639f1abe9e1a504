"""The load on calendar and weather: three ridge regressions, each shrunk towards the one before.

The pooled one serves all hours, and finds out by the evidence which columns matter. The lasting one
has weights for each hour, and the recent one follows the last weeks. All three read departures
from the last days' mean at that hour, so that a drifting level is not taken for weather.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.outlook import inputs as layout
from bone_core.forecasting.outlook.columns import Column
from bone_core.forecasting.outlook.ridge import Design, Products
from bone_core.forecasting.outlook.table import Cells, Table, decayed_sums
from bone_core.forecasting.results import Floats

MAX_INPUTS = 128  # the cost grows with their square: seven curves, or more words and flags

# The last axis of `Fit.effects`. The first is the part of the lasting one that the columns make.
COLUMNS_ALONE, POOLED, LASTING, RECENT = range(4)

# So much of the hour before is taken off, or any two slow swings would agree.
_WHITENING = np.float32(1 - 1 / tuned.ERROR_MEMORY_HOURS)
_NEGLIGIBLE_HALVINGS = 8

Rows = NDArray[np.float32]  # [days, 24, inputs]; or for the load, [days, 24, 1]


class Fit(NamedTuple):
    """The regressions' weights, and the columns that they read."""

    columns: tuple[Column, ...]
    shares: tuple[float, ...]  # each column's, of the variance that all explain
    days: float  # of readings
    weights: NDArray[np.float32]  # [24, inputs, the three regressions]

    def effects(self, table: Table) -> NDArray[np.float32]:
        """[days, 24, 4]: what calendar and weather add to the load, up to a constant an hour."""
        columns_alone = self.weights[..., LASTING - 1, None].copy()
        columns_alone[:, : layout.DAILY] = 0
        weights = np.concatenate([columns_alone, self.weights], axis=-1)
        by_hour = layout.inputs(table, self.columns).swapaxes(0, 1)
        return (by_hour @ weights).swapaxes(0, 1)

    def to_bytes(self) -> bytes:
        header = json.dumps([self.columns, self.shares, self.days]).encode()
        return header + b"\n" + self.weights.astype("<f4").tobytes()

    @staticmethod
    def from_bytes(stored: bytes) -> "Fit":
        header, _, weights = stored.partition(b"\n")
        columns, shares, days = json.loads(header)
        array = np.frombuffer(weights, "<f4").reshape(24, -1, 3)
        return Fit(tuple(map(Column._make, columns)), tuple(shares), days, array)


NO_FIT = Fit((), (), 0.0, np.zeros((24, layout.DAILY, 3), np.float32))


def fit(table: Table) -> Fit:
    """On all the days of a table, of which the last count the most."""
    known = np.isfinite(table.load)
    days = float(known.sum() / 24)
    if known.sum(0).max(initial=0) < 2:  # no hour has a departure yet
        return NO_FIT._replace(days=days)
    scale = abs(table.load[known]).max() or 1.0
    load = table.load / scale
    departures = _Departures(known)
    target = departures.of_load(load)
    columns = _useful_columns(table, departures, target)
    inputs = departures.of(layout.inputs(table, columns))
    regressions = _Regressions(inputs, layout.groups(columns))

    # Huber's method: outlying loads are drawn in towards a first fit, and all is fitted again.
    _, first_weights, _ = regressions.lasting(target)
    residuals = target[..., 0] - _effect(inputs, first_weights)
    sizes = np.sqrt(abs(residuals).sum(0) / np.maximum(known.sum(0) - 1, 1))
    bound = tuned.OUTLIER_THRESHOLD * sizes * sizes.mean()
    target = departures.of_load(load - (residuals - residuals.clip(-bound, bound)))
    pooled, lasting, variances = regressions.lasting(target)
    recent = regressions.recent(target, lasting, variances)

    weights = np.stack(np.broadcast_arrays(pooled, lasting, recent), axis=-1)
    sizes = _effect_sizes(inputs, columns, lasting) ** 2
    shares = tuple((sizes / (sizes.sum() or 1)).tolist())
    return Fit(columns, shares, days, (weights * scale).astype(np.float32))


class _Departures:
    """Values less their means at that hour of the days before. Zero where no load is known."""

    def __init__(self, known: NDArray[np.bool_]) -> None:
        self._known = known[..., None].astype(np.float32)
        weights = decayed_sums(self._known, tuned.LEVEL_HALF_LIFE_DAYS)[:-1]
        self._weights = np.maximum(weights, np.finfo(np.float32).eps)
        # A departure from the mean of few days is noisier, and is scaled down to count for less.
        self._trust = self._known[1:] * np.sqrt(weights / (weights + 1))

    def of(self, values: Rows) -> Rows:
        rows = values * self._known
        rows[1:] -= decayed_sums(rows, tuned.LEVEL_HALF_LIFE_DAYS)[:-1] / self._weights
        rows[1:] *= self._trust
        rows[0] = 0
        return np.asarray(rows)

    def of_load(self, load: Cells) -> Rows:
        centred = np.nan_to_num(load - np.nanmean(load))
        return self.of(centred[..., None].astype(np.float32))


class _Regressions:
    """On one set of inputs, for any target."""

    def __init__(self, inputs: Rows, groups: NDArray[np.intp]) -> None:
        aged = _aged(inputs, tuned.FIT_DAYS)
        self._inputs = inputs
        self._groups = groups
        self._whitened = Design(_whitened(aged))
        self._hourly = Design(aged.swapaxes(0, 1))

    def lasting(self, target: Rows) -> tuple[Floats, Floats, Floats]:
        """The pooled weights; those of each hour; and the prior variances of the latter."""
        aged = _aged(target, tuned.FIT_DAYS)
        whitened, pooled, pooled_variances = _pooled(self._whitened, aged, self._groups)
        hourly = self._hourly.products(aged.swapaxes(0, 1))

        # The pooled variances are relative to the whitened noise, which is the smaller.
        noise_ratio = tuned.ERROR_MEMORY_HOURS * whitened.error(pooled) / hourly.error(pooled)
        least = np.where(self._groups == 0, tuned.CALENDAR_PRIOR, tuned.WEIGHT_PRIOR)
        variances = noise_ratio * pooled_variances + least
        return pooled, hourly.solve(tuned.HOURLY_SHRINKAGE * pooled, variances), variances

    def recent(self, target: Rows, lasting: Floats, variances: Floats) -> Floats:
        design = Design(_aged(self._inputs, tuned.RECENT_DAYS).swapaxes(0, 1))
        products = design.products(_aged(target, tuned.RECENT_DAYS).swapaxes(0, 1))
        return products.solve(lasting, tuned.RECENT_DRIFT * variances)


def _useful_columns(table: Table, departures: _Departures, target: Rows) -> tuple[Column, ...]:
    """All that vary; or if those are too many, the ones that the evidence makes the most of."""
    described = (Column.of(name, cells) for name, cells in sorted(table.columns.items()))
    columns = [column for column in described if column]
    if len(layout.groups(columns)) <= MAX_INPUTS:
        return tuple(columns)
    inputs = departures.of(layout.inputs(table, columns))
    design = Design(_whitened(_aged(inputs, tuned.FIT_DAYS)))
    _, weights, _ = _pooled(design, _aged(target, tuned.FIT_DAYS), layout.groups(columns))
    sizes = _effect_sizes(inputs, columns, weights)
    least = tuned.NEGLIGIBLE_SHARE * sizes.max()
    ranked = [columns[n] for n in np.argsort(-sizes, kind="stable") if sizes[n] >= least]
    ends = [span.stop for span in layout.spans(ranked)]
    return tuple(column for column, end in zip(ranked, ends, strict=True) if end <= MAX_INPUTS)


def _aged(rows: Rows, half_life: float) -> Rows:
    """Scaled so that their products' weight halves in so many days. Negligible days are cut."""
    rows = rows[-round(_NEGLIGIBLE_HALVINGS * half_life) :]
    ages = np.arange(len(rows), dtype=np.float32)[::-1, None, None]
    return np.asarray(rows * np.exp2(-ages / np.float32(2 * half_life)))


def _whitened(rows: Rows) -> NDArray[np.float32]:
    """[hours of all days, columns]."""
    changes = rows[:, 1:] - _WHITENING * rows[:, :-1]
    return np.asarray(changes.reshape(-1, rows.shape[-1]))


def _pooled(
    whitened: Design, target: Rows, groups: NDArray[np.intp]
) -> tuple[Products, Floats, Floats]:
    """Its products, its weights and their prior variances."""
    sums = whitened.products(_whitened(target))
    products = Products(*(part / tuned.ERROR_MEMORY_HOURS for part in sums))
    seen = np.count_nonzero(target, (1, 2)).astype(float)
    count = decayed_sums(seen, tuned.FIT_DAYS)[-1] / tuned.ERROR_MEMORY_HOURS
    return products, *products.by_evidence(count + 1, groups)


def _effect(inputs: Rows, weights: Floats) -> NDArray[np.float32]:
    """[days, 24], from weights for all hours or for each."""
    by_hour = inputs.swapaxes(0, 1) @ weights[..., None].astype(np.float32)
    return np.asarray(by_hour[..., 0].T)


def _effect_sizes(inputs: Rows, columns: Sequence[Column], weights: Floats) -> Floats:
    """Each column's root sum of squares."""
    effects = (_effect(inputs[..., span], weights[..., span]) for span in layout.spans(columns))
    return np.array([np.linalg.norm(effect) for effect in effects])


def foreseen(table: Table, fitted: Fit) -> Cells:
    """For each hour, the share of the columns' effect whose values are known."""
    missing = np.zeros(table.load.shape)
    for column, share in zip(fitted.columns, fitted.shares, strict=True):
        missing += share * np.isnan(column.plausible(table.columns[column.name]))
    return 1 - missing

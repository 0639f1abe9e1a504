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
from bone_core.forecasting.outlook.ridge import Products
from bone_core.forecasting.outlook.table import Cells, Table, decayed_sums
from bone_core.forecasting.results import Floats

MAX_INPUTS = 128  # the cost grows with their square: seven curves, or more words and flags

# The last axis of `Fit.effects`. The first is the part of the lasting one that the columns make.
COLUMNS_ALONE, POOLED, LASTING, RECENT = range(4)

# So much of the hour before is taken off, or any two slow swings would agree.
_WHITENING = np.float32(1 - 1 / tuned.ERROR_MEMORY_HOURS)
_NEGLIGIBLE_HALVINGS = 8

Rows = NDArray[np.float32]  # [days, 24, inputs + 1], with the load last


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
    if known.sum(0).max(initial=0) < 2:  # no hour has a departure yet
        return NO_FIT._replace(days=float(known.sum() / 24))
    scale = abs(table.load[known]).max() or 1.0
    load = table.load / scale
    columns = _useful_columns(table, load)
    rows = _departures(layout.inputs(table, columns), load)
    groups = layout.groups(columns)

    # Huber's method: outlying loads are drawn in towards a first fit, and all is fitted again.
    first_weights = _solve(rows, groups)[..., LASTING - 1]
    residuals = rows[..., -1] - np.einsum("dhi,hi->dh", rows[..., :-1], first_weights)
    sizes = np.sqrt(abs(residuals).sum(0) / np.maximum(known.sum(0) - 1, 1))
    bound = tuned.OUTLIER_THRESHOLD * sizes * sizes.mean()
    load = load - (residuals - residuals.clip(-bound, bound))
    rows[..., -1:] = _departures(np.empty((len(load), 24, 0), np.float32), load)
    weights = _solve(rows, groups)

    sizes = _effect_sizes(rows, columns, weights[..., LASTING - 1]) ** 2
    shares = tuple((sizes / (sizes.sum() or 1)).tolist())
    return Fit(columns, shares, float(known.sum() / 24), (weights * scale).astype(np.float32))


def _useful_columns(table: Table, load: Cells) -> tuple[Column, ...]:
    """All that vary; or if those are too many, the ones that the evidence makes the most of."""
    described = (Column.of(name, cells) for name, cells in sorted(table.columns.items()))
    columns = [column for column in described if column]
    if len(layout.groups(columns)) <= MAX_INPUTS:
        return tuple(columns)
    rows = _departures(layout.inputs(table, columns), load)
    _, weights, _ = _pooled(_aged(rows, tuned.FIT_DAYS), layout.groups(columns))
    sizes = _effect_sizes(rows, columns, weights)
    least = tuned.NEGLIGIBLE_SHARE * sizes.max()
    ranked = [columns[n] for n in np.argsort(-sizes, kind="stable") if sizes[n] >= least]
    ends = [span.stop for span in layout.spans(ranked)]
    return tuple(column for column, end in zip(ranked, ends, strict=True) if end <= MAX_INPUTS)


def _departures(inputs: NDArray[np.float32], load: Cells) -> Rows:
    """Inputs and load, less their means at that hour of the days before. Zero where unknown."""
    known = np.isfinite(load)[..., None].astype(np.float32)
    centred = np.nan_to_num(load - np.nanmean(load))[..., None]
    rows = np.concatenate([inputs, centred], axis=-1, dtype=np.float32) * known
    sums = decayed_sums(rows, tuned.LEVEL_HALF_LIFE_DAYS)[:-1]
    weights = decayed_sums(known, tuned.LEVEL_HALF_LIFE_DAYS)[:-1]
    # A departure from the mean of few days is noisier, and is scaled down to count for less.
    trust = known[1:] * np.sqrt(weights / (weights + 1))
    rows[1:] -= sums / np.maximum(weights, np.finfo(np.float32).eps)
    rows[1:] *= trust
    rows[0] = 0
    return np.asarray(rows)


def _aged(rows: Rows, half_life: float) -> Rows:
    """Scaled so that their products' weight halves in so many days. Negligible days are cut."""
    rows = rows[-round(_NEGLIGIBLE_HALVINGS * half_life) :]
    ages = np.arange(len(rows), dtype=np.float32)[::-1, None, None]
    return np.asarray(rows * np.exp2(-ages / np.float32(2 * half_life)))


def _pooled(rows: Rows, groups: NDArray[np.intp]) -> tuple[Products, Floats, Floats]:
    """Its products, its weights and their prior variances."""
    whitened = rows[:, 1:] - _WHITENING * rows[:, :-1]
    sums = Products.of(whitened.reshape(-1, rows.shape[-1]))
    products = Products(*(part / tuned.ERROR_MEMORY_HOURS for part in sums))
    seen = (rows[..., -1] != 0).sum(1, dtype=float)
    count = decayed_sums(seen, tuned.FIT_DAYS)[-1] / tuned.ERROR_MEMORY_HOURS
    return products, *products.by_evidence(count + 1, groups)


def _solve(rows: Rows, groups: NDArray[np.intp]) -> Floats:
    """[24, inputs, the three regressions]."""
    lasting_rows = _aged(rows, tuned.FIT_DAYS)
    recent_rows = _aged(rows, tuned.RECENT_DAYS)
    whitened, pooled, pooled_variances = _pooled(lasting_rows, groups)
    hourly = Products.of(lasting_rows.swapaxes(0, 1))

    # The pooled variances are relative to the whitened noise, which is the smaller.
    noise_ratio = tuned.ERROR_MEMORY_HOURS * whitened.error(pooled) / hourly.error(pooled)
    least = np.where(groups == 0, tuned.CALENDAR_PRIOR, tuned.WEIGHT_PRIOR)
    variances = noise_ratio * pooled_variances + least
    lasting = hourly.solve(tuned.HOURLY_SHRINKAGE * pooled, variances)
    recent = Products.of(recent_rows.swapaxes(0, 1)).solve(lasting, tuned.RECENT_DRIFT * variances)
    return np.stack(np.broadcast_arrays(pooled, lasting, recent), axis=-1)


def _effect_sizes(rows: Rows, columns: Sequence[Column], weights: Floats) -> Floats:
    """Each column's root sum of squares."""
    terms = rows[..., :-1] * weights.astype(np.float32)
    return np.array([np.linalg.norm(terms[..., span].sum(-1)) for span in layout.spans(columns)])


def foreseen(table: Table, fitted: Fit) -> Cells:
    """For each hour, the share of the columns' effect whose values are known."""
    missing = np.zeros(table.load.shape)
    for column, share in zip(fitted.columns, fitted.shares, strict=True):
        missing += share * np.isnan(column.plausible(table.columns[column.name]))
    return 1 - missing

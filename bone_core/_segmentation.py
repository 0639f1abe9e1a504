"""Segmentation in one call: RL-PR over straight lines, with its noise found from the series."""

from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Array
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from bone_core import models
from bone_core._agent import Agent
from bone_core._arrays import choose
from bone_core._part import part
from bone_core._types import Signal, Square
from bone_core.auxiliary import RL
from bone_core.posteriors import Conjugate
from bone_core.priors import Context, Prior
from bone_core.weighting import TopK

_Values: TypeAlias = NDArray[np.float64]

_HYPOTHESES = 64
_PROTECTED = 16  # steps that a new regime gets to prove itself
# Variances are shares of the series' own, around its overall trend. The noise is never taken as
# less than the least of these, or every bend of a smooth curve would count as a change.
_NOISES = 2.0 ** np.linspace(-5, 2, 15)
# A priori, a regime's level and its rise over the series' length, in the series' deviations.
_LEVEL_AND_SLOPE = np.array([2.0, 4.0])
# Residuals' lag-one correlation widens the noise, up to this. More is a sign of a missed change.
_MOST_CORRELATION = 0.5
_PARAMETERS_OF_A_CHANGE = 4  # its level and slope, and its time, which counts twice
_MEDIAN_WINDOW = 5  # so one or two wild values in a row are outliers, and three are a regime
_OUTLIER = 3.0  # times the 90th percentile of distances from that median: 5 σ of Gaussian noise
_SHORTEST_SCAN = 512  # lengths are padded to a power of two, so that few need compiling


class Segmentation(NamedTuple):
    """`changes` are the indices at which new regimes begin.

    Row t of the other two is the runlength posterior, given the values up to t: the runlength
    `runlengths[t, k]` has probability `weights[t, k]`.
    """

    changes: list[int]
    runlengths: NDArray[np.int32]
    weights: NDArray[np.floating[Any]]


def segment(values: ArrayLike) -> Segmentation:
    """Find where a series' level or slope changes. It may be in any unit, with NaN for gaps.

    The series is segmented under each of some noise variances, and BIC picks one. The noise is then
    set to its residuals' long-run variance, so that seasons and slow waves count as noise too.
    """
    # Twice, for a huge outlier hides lesser ones.
    ys = _standardised(_without_outliers(_without_outliers(_series(values))))
    changes = [_segmentation(ys, noise).changes for noise in _NOISES]
    pick = min(range(len(_NOISES)), key=lambda n: _bic(ys, changes[n]))
    for _ in _NOISES:
        variance, correlation = _residual_moments(ys, changes[pick])
        correlation = min(correlation, _MOST_CORRELATION)
        long_run = variance * (1 + correlation) / (1 - correlation) + _NOISES[0]
        pick = int(np.abs(np.log(_NOISES / long_run)).argmin())
    return _segmentation(ys, _NOISES[pick])


@part
class _Line(Prior):
    """θ is a level and a slope. Between changes the level moves by the slope."""

    transition: Square

    signals: ClassVar[tuple[Signal, ...]] = ("change",)

    def __call__(self, belief: Any, keep: Array, context: Context) -> Any:
        return choose(keep == 0, context.initial, belief.evolve(self.transition, 0.0, 0.0, None))


def _segmentation(ys: _Values, noise: float) -> Segmentation:
    """A priori there is one change. Each regime began where it seemed to have at its end."""
    count = len(ys)
    agent = Agent(
        models.linear(2, noise=noise, prior_variance=_LEVEL_AND_SLOPE**2),
        RL(_HYPOTHESES, 1 / (count + 1)),
        _Line(np.array([[1.0, 1 / count], [0.0, 1.0]])),
        Conjugate(),
        TopK(_PROTECTED),
    )
    padded = np.full(max(_SHORTEST_SCAN, 1 << (count - 1).bit_length()), np.nan)
    padded[:count] = ys
    levels = np.tile([1.0, 0.0], (len(padded), 1))
    *_, posterior = agent.scan(agent.init(), levels, padded, runlengths=True)
    assert posterior is not None
    runlengths, weights = (np.asarray(part)[:count] for part in posterior)
    runlengths = np.minimum(runlengths, np.arange(count, dtype=np.int32)[:, None])

    starts = [count]
    while starts[-1] > 0:
        last = starts[-1] - 1
        starts.append(last - int(runlengths[last, weights[last].argmax()]))
    return Segmentation(sorted(starts[1:-1]), runlengths, weights)


def _bic(ys: _Values, changes: list[int]) -> float:
    """Of straight lines with AR(1) residuals."""
    variance, correlation = _residual_moments(ys, changes)
    innovation = variance * (1 - correlation**2) + _NOISES[0]
    count = np.isfinite(ys).sum()
    return float(
        count * np.log(innovation) + _PARAMETERS_OF_A_CHANGE * len(changes) * np.log(count)
    )


def _residual_moments(ys: _Values, changes: list[int]) -> tuple[float, float]:
    """The variance around each regime's line, and the lag-one correlation if it is positive."""
    bounds = pairwise([0, *changes, len(ys)])
    residuals = np.concatenate([_detrended(ys[start:end]) for start, end in bounds])
    residuals = residuals[np.isfinite(residuals)]
    squares = float(residuals @ residuals)
    return squares / len(residuals), max(residuals[1:] @ residuals[:-1], 0.0) / (squares or 1.0)


def _detrended(ys: _Values) -> _Values:
    line = np.vander(np.linspace(-1, 1, len(ys)), 2)
    seen = np.isfinite(ys)
    return np.asarray(ys - line @ np.linalg.lstsq(line[seen], ys[seen])[0])


def _standardised(ys: _Values) -> _Values:
    residuals = _detrended(ys)
    rounding = 1e-12 * np.nanmax(np.abs(ys))  # all that is left of an exact line
    deviation = np.nanstd(residuals)
    return residuals / deviation if deviation > rounding else 0 * residuals


def _without_outliers(ys: _Values) -> _Values:
    """Hampel's filter: values far from their running median become NaN."""
    seen = np.flatnonzero(np.isfinite(ys))
    around = np.pad(_detrended(ys)[seen], _MEDIAN_WINDOW // 2, mode="reflect")
    windows = sliding_window_view(around, _MEDIAN_WINDOW)
    distance = np.abs(windows[:, _MEDIAN_WINDOW // 2] - np.median(windows, axis=1))
    usual = max(np.quantile(distance, 0.9), np.sqrt(_NOISES[0]) * around.std())
    kept = seen[distance <= _OUTLIER * usual]
    return np.where(np.isin(np.arange(len(ys)), kept), ys, np.nan)


def _series(values: ArrayLike) -> _Values:
    ys = np.asarray(values, np.float64)
    if ys.ndim != 1:
        raise ValueError(f"segment takes one series, a flat list of numbers, not shape {ys.shape}")
    if not np.isfinite(ys).any():
        raise ValueError("segment needs at least one finite value")
    return np.where(np.isfinite(ys), ys, np.nan)

"""Ridge regression on sums of products, with priors that the evidence can choose.

Prior variances are relative to the noise, so the target needs no scale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.results import Floats

# The products are summed in single precision. Each input is given this much more than its own
# square, so that their rounding cannot make the matrix of two like inputs singular.
_ROUNDING = 1e-5
_LEAST_ERROR = 1e-4  # of the target's square, likewise
_EVIDENCE_ROUNDS = 4


class Products(NamedTuple):
    """Σ xxᵀ, Σ xy and Σ y², over the rows of one regression or of each of a stack."""

    gram: Floats
    cross: Floats
    square: Floats

    def solve(self, prior_mean: Floats, prior_variances: Floats) -> Floats:
        """The posterior mean of the weights."""
        unexplained = self.cross[..., None] - self.gram @ prior_mean[..., None]
        correction = np.linalg.solve(self._precision(prior_variances), unexplained)
        return np.asarray(prior_mean + correction[..., 0])

    def error(self, weights: Floats) -> float:
        """The sum of the squared residuals under one vector of weights."""
        square = self.square.sum()
        error = square - 2 * np.sum(self.cross @ weights) + np.sum(self.gram @ weights @ weights)
        return float(max(error, _LEAST_ERROR * square, np.finfo(np.float32).tiny))

    def by_evidence(self, count: float, groups: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The weights, and a prior variance for each, from `count` independent rows.

        MacKay's (1992) update: a group's variance is the sum of its squared weights, over the
        number of them that the data determine. Half a weight of `WEIGHT_PRIOR` is added to both.
        """
        variances = np.ones(len(groups))
        for _ in range(_EVIDENCE_ROUNDS):
            covariance = np.linalg.inv(self._precision(variances))
            weights = covariance @ self.cross
            determined = np.bincount(groups, 1 - np.diag(covariance) / variances)
            squares = np.bincount(groups, weights**2) * count / self.error(weights)
            variances = ((squares + tuned.WEIGHT_PRIOR / 2) / (determined + 1 / 2))[groups]
        return weights, variances

    def _precision(self, prior_variances: Floats) -> Floats:
        precision = self.gram.copy()
        diagonal = np.einsum("...ii->...i", precision)
        diagonal += 1 / prior_variances + _ROUNDING * diagonal
        return precision


class Design:
    """The inputs of a regression, as [..., rows, inputs]. Their products serve for any target."""

    def __init__(self, inputs: NDArray[np.floating]) -> None:
        self._inputs = inputs
        self._gram = (inputs.swapaxes(-1, -2) @ inputs).astype(float)

    def products(self, target: NDArray[np.floating]) -> Products:
        """With a target of [..., rows, 1]."""
        cross = target.swapaxes(-1, -2) @ self._inputs
        square = np.square(target, dtype=float).sum((-1, -2))
        return Products(self._gram, cross[..., 0, :].astype(float), square)

"""The forecaster's filters keep one triangle of their covariance, and must lose nothing by it."""

import jax
import numpy as np
import pytest

from bone_core import methods, models
from bone_core.forecasting.runtime.triangle import TriangularConjugate


@pytest.mark.parametrize("drift", [0.01, np.linspace(0, 0.02, 5)], ids=["scalar", "diagonal"])
def test_it_is_the_kalman_filter(drift):
    random, prior = np.random.default_rng(0), np.linspace(0.5, 2, 5)
    xs, ys = random.normal(size=(40, 5)), random.normal(size=40)
    mean, covariance = np.zeros(5), np.diag(prior)
    for x, y in zip(xs, ys, strict=True):
        covariance = covariance + drift * np.eye(5)
        gain = covariance @ x / (x @ covariance @ x + 0.3)
        mean, covariance = mean + gain * (y - x @ mean), covariance - np.outer(gain, x @ covariance)

    with jax.enable_x64(True):
        model = models.linear(5, noise=0.3, prior_variance=prior)
        agent = methods.c_aci(model, drift=drift, posterior=TriangularConjugate())
        beliefs = agent.scan(agent.init(), xs, ys)[0].beliefs
        np.testing.assert_allclose(beliefs.mean[0], mean)
        np.testing.assert_allclose(beliefs.upper[0], covariance[np.triu_indices(5)])

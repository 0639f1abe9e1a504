"""The bank's filters, against a Kalman filter in plain NumPy. They keep correlations in 16 bits."""

import jax
import numpy as np
import pytest

from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.bank import Kind

PRIOR = np.linspace(0.5, 2, 5)


def kalman(xs, ys, prior, drift, noise):
    mean, covariance = np.zeros(len(prior)), np.diag(prior)
    for x, y in zip(xs, ys, strict=True):
        covariance = covariance + np.diag(np.minimum(drift, prior - np.diag(covariance)))
        spread, error = x @ covariance @ x, y - x @ mean
        widened = noise * (1 + error**2 / (spread + noise) / tuned.OUTLIER_THRESHOLD**2)
        gain = covariance @ x / (spread + widened)
        mean, covariance = mean + gain * error, covariance - np.outer(gain, x @ covariance)
    return mean, covariance


def learnt(kind, xs, ys, **options):
    return jax.lax.scan(lambda own, row: kind.step(own, *row, **options), kind.init(), (xs, ys))[0]


def covariance_of(own):
    correlations = np.eye(len(own.mean))
    lower = np.tril_indices(len(own.mean), -1)
    correlations[lower] = correlations.T[lower] = own.correlations[: len(lower[0])] / 32767
    return correlations * np.sqrt(np.outer(own.variances, own.variances))


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    with jax.enable_x64(True):
        yield random.normal(size=(40, 5)) + random.normal(size=(40, 1)), random.normal(size=40)


@pytest.mark.parametrize("drift", [np.full(5, 0.01), np.linspace(0, 0.02, 5)])
def test_it_is_the_robust_kalman_filter(data, drift):
    mean, covariance = kalman(*data, PRIOR, drift, 0.3)
    own = learnt(Kind(PRIOR, drift), *data, noise=0.3**0.5)
    np.testing.assert_allclose(own.mean, mean, atol=1e-3)
    np.testing.assert_allclose(covariance_of(own), covariance, atol=1e-4)


def test_observations_that_overlap_count_as_one(data):
    xs, ys = data[0], 0.01 * data[1]
    kind = Kind(PRIOR, 0 * PRIOR)
    thrice = learnt(kind, xs.repeat(3, 0), ys.repeat(3), overlap=3.0)
    np.testing.assert_allclose(thrice.mean, learnt(kind, xs, ys).mean, atol=2e-5)


def test_an_input_that_is_never_used_stays_as_it_began(data):
    kind = Kind(PRIOR, np.full(5, 0.01))
    own = learnt(kind, data[0] * [1, 1, 1, 1, 0], data[1])
    assert own.mean[4] == 0
    np.testing.assert_array_equal(covariance_of(own)[4], [0, 0, 0, 0, PRIOR[4]])


def test_rounding_leaves_no_variance_negative_where_inputs_are_alike_and_noise_is_tiny():
    random = np.random.default_rng(0)
    xs = random.normal(size=(5000, 3)) @ random.normal(size=(3, 40))
    with jax.enable_x64(True):
        own = learnt(Kind(np.ones(40), np.zeros(40)), xs, xs[:, 0], noise=1e-4)
    assert np.einsum("ti,ij,tj->t", xs, covariance_of(own), xs).min() > 0
    np.testing.assert_allclose(xs @ np.asarray(own.mean), xs[:, 0], atol=1e-3)


def test_a_filter_that_drops_an_input_is_as_if_it_had_never_read_it(data):
    xs, ys, kind = data[0], 0.01 * data[1], Kind(PRIOR, 0 * PRIOR)
    mean, covariance = kalman(xs[:, :4], ys, PRIOR[:4], 0, 1)
    own, _ = kind.step(learnt(kind, xs, ys), xs[0], np.nan, dropped=np.arange(5) == 4)
    np.testing.assert_allclose(own.mean, [*mean, 0], atol=1e-5)
    expected = np.pad(covariance, (0, 1)) + np.diag([0, 0, 0, 0, PRIOR[4]])
    np.testing.assert_allclose(covariance_of(own), expected, atol=1e-4)

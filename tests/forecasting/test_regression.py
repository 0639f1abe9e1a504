"""The outlook's mathematics, against plain loops and closed forms."""

import numpy as np
import pytest
from scipy import stats

from bone_core.forecasting import LEVELS
from bone_core.forecasting.online import revisions
from bone_core.forecasting.outlook.mixture import mixed
from bone_core.forecasting.outlook.ridge import Design
from bone_core.forecasting.outlook.table import decayed_sums


@pytest.mark.parametrize("half_life", [0.5, 7, 700])
def test_decayed_sums_are_the_recursion(half_life):
    values = np.random.default_rng(0).random((300, 2))
    expected = values.copy()
    for row in range(1, 300):
        expected[row] += 0.5 ** (1 / half_life) * expected[row - 1]
    np.testing.assert_allclose(decayed_sums(values, half_life), expected, rtol=1e-4)


def test_a_ridge_is_least_squares_with_its_prior_as_more_rows():
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, 6))
    mean = random.normal(size=5)
    variances = random.uniform(0.01, 2, 5)
    xs = np.vstack([rows[:, :5], np.diag(variances**-0.5)])
    ys = np.append(rows[:, 5], mean * variances**-0.5)
    weights = Design(rows[:, :5]).products(rows[:, 5:]).solve(mean, variances)
    np.testing.assert_allclose(weights, np.linalg.lstsq(xs, ys)[0], atol=1e-4)


def test_the_evidence_gives_an_idle_group_a_narrow_prior():
    random = np.random.default_rng(0)
    xs = random.normal(size=(400, 20))
    ys = xs[:, :10] @ random.normal(0, 2, 10) + random.normal(size=400)
    _, variances = Design(xs).products(ys[:, None]).by_evidence(400, np.repeat([0, 1], 10))
    assert variances[0] == pytest.approx(4, rel=0.5)
    assert variances[10] < 0.02


def test_a_mixtures_knots_are_where_its_distribution_function_has_their_levels():
    parts = [stats.logistic.ppf([LEVELS], centre) for centre in (-3, 6)]
    [knots] = mixed(parts, [0.3, 0.7])
    levels = 0.3 * stats.logistic.cdf(knots, -3) + 0.7 * stats.logistic.cdf(knots, 6)
    np.testing.assert_allclose(levels, LEVELS, atol=0.002)


def test_revisions_multiply_and_an_evicted_one_hides_what_it_bore_on():
    listed = revisions.extended(revisions.initial(2), -np.inf, 5, 10.0)
    listed = revisions.extended(listed, 3, 4, np.nan)
    expected = [np.nan, np.nan, 10, np.nan, 10, 1]
    np.testing.assert_array_equal(revisions.factors(listed, np.arange(6)), expected)
    for start in range(10, 9 + revisions.MOST):
        listed = revisions.extended(listed, start, start + 1, 2.0)
    np.testing.assert_array_equal(revisions.factors(listed, np.arange(6)), [np.nan] * 5 + [1])
    assert len(listed) <= revisions.MOST + 1

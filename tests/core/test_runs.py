"""The agent over kinds of runs, against sums over every history that it could have had."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from bone_core.runs import Kind, Runs, Score

HAZARDS, LENGTHS, SPREAD, WILD = (0.02, 0.1), (20, 3), 2.0, 0.03


def normal(error, deviation):
    return jax.scipy.stats.norm.logpdf(error, scale=deviation)


def shifted(run, x):
    """The mean is θ. It can begin at one step only, so pruning loses nothing."""
    fit = normal(x["y"] - run.mean, jnp.sqrt(1 + run.variance))
    return Score(jnp.where((run.length > 0) | x["shift"], fit, jnp.nan), 1, 1, x["y"] - run.mean)


def wild(run, x):
    return Score(jnp.where((run.length > 0) | x["fault"], np.log(WILD), jnp.nan), jnp.nan)


AGENT = Runs(
    [
        Kind(lambda run, x: Score(normal(x["y"], 1.0)), 0, 1e9),
        Kind(shifted, HAZARDS[0], LENGTHS[0], SPREAD),
    ],
    [Kind(wild, HAZARDS[1], LENGTHS[1])],
    hour=1,
)


@jax.jit
def stepped(state, y, shift, fault):
    return AGENT.step(state, {"y": y, "shift": shift, "fault": fault}, jnp.isfinite(y))[0]


def learnt(ys, shift=None, fault=None):
    state = AGENT.init()
    for step, y in enumerate(ys):
        state = stepped(state, y, step == shift, step == fault)
    return state


@pytest.mark.parametrize("kind", [1, 2])
def test_the_weights_are_the_exact_posterior(kind):
    ys, onset = np.array([0.3, -0.5, 2.9, 2.1, 0.4, 2.6]), 2
    hazard, ending = HAZARDS[kind - 1], 1 / LENGTHS[kind - 1]
    exact = np.zeros(3)
    for inside in map(np.array, product([False, True], repeat=len(ys))):
        n = inside.sum()
        if not inside[onset : onset + n].all() or n > len(ys) - onset:
            continue
        weight = stats.norm.pdf(ys[~inside]).prod()
        if n:
            joint = stats.multivariate_normal(np.zeros(n), np.eye(n) + SPREAD**2)
            weight *= joint.pdf(ys[inside]) if kind == 1 else WILD**n
            weight *= hazard * (1 - ending) ** (n - 1) * (1 if inside[-1] else ending)
        exact[kind * inside[-1]] += weight
    state = learnt(ys, *((onset, None) if kind == 1 else (None, onset)))
    np.testing.assert_allclose(state.weights, exact / exact.sum(), atol=1e-5)
    assert state.psi[kind] == len(ys) - 1 - onset


def test_a_runs_belief_is_that_from_its_own_readings():
    state = learnt([0.3, 2.9, 2.1, 2.6], shift=1)
    precision = 3 + SPREAD**-2
    assert state.beliefs.mean[1, 0] == pytest.approx(7.6 / precision, rel=1e-5)
    assert state.beliefs.covariance[1, 0, 0] == pytest.approx(1 / precision, rel=1e-5)


def test_a_missing_reading_only_makes_the_runs_older():
    before, after = learnt([0.3, 2.9], shift=1), learnt([0.3, 2.9, np.nan], shift=1)
    np.testing.assert_array_equal(after.weights, before.weights)
    np.testing.assert_array_equal(after.psi, before.psi + 1)

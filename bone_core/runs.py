"""A runlength agent whose hypotheses are of different kinds, each with a likelihood of its own.

ψ is a kind of run and its length. At each step every run goes on or ends, and a new one of each
kind may begin (M.2), from that kind's initial prior (M.3). Bayes' rule weighs them, and the
heaviest of each kind survives (A.2). Each has one parameter, with a Kalman update (A.1).
"""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from bone_core._agent import State
from bone_core._arrays import choose, normalise
from bone_core._types import Number, PerHypothesis, Scalar
from bone_core.auxiliary import Branches
from bone_core.beliefs import Gaussian
from bone_core.likelihoods import Evidence

X = TypeVar("X")

IMPOSSIBLE = -100.0  # a log-likelihood; finite, so that the odds among the losers survive


class Run(NamedTuple):
    """One hypothesis, before a reading."""

    length: Int[Array, ""]  # 0 if the reading would be its first
    mean: Scalar  # of its parameter θ
    variance: Scalar
    weight: Scalar  # after the last reading; 0 for a new run


class Score(NamedTuple):
    """What a run makes of a reading; and of θ, that residual = slope · (θ − mean) + noise."""

    log_likelihood: ArrayLike
    factor: ArrayLike = 1.0  # the reading over the load; NaN if it says nothing of the load
    slope: ArrayLike = 0.0
    residual: ArrayLike = 0.0
    noise: ArrayLike = 1.0


class Kind(NamedTuple, Generic[X]):
    score: Callable[[Run, X], Score]
    hazard: Number  # an hour
    hours: Number  # that it lasts, on average
    spread: Number = 1.0  # the standard deviation of θ, which is 0 on average


class Runs(NamedTuple, Generic[X]):
    """The first of the `regimes` is the usual one: it never ends, and the others end in it.

    A fault interrupts whichever regime holds, and ends in that same one.
    """

    regimes: Sequence[Kind[X]]
    faults: Sequence[Kind[X]]
    hour: Number  # steps
    sensitivity: Number = 1.0  # multiplies the hazards

    def init(self) -> State:
        size = len(self._kinds)
        log_weights = jnp.full(size, IMPOSSIBLE).at[0].set(0)
        return State(self._initial, log_weights, jnp.zeros(size, jnp.int32), None, None)

    def step(self, state: State, x: X, observed: Array) -> tuple[State, PerHypothesis]:
        """Also gives each survivor's `Score.factor`. Unless `observed`, runs only grow."""
        branches = self._branch(state)
        priors = jax.tree.map(lambda *both: jnp.stack(both), state.beliefs, self._initial)
        moments = priors.mean[..., 0], priors.covariance[..., 0, 0]
        runs = Run._make((branches.runlength, *moments, branches.keep * state.weights))
        scores = [
            _scored(kind, Run(*(field[:, n] for field in runs)), x)
            for n, kind in enumerate(self._kinds)
        ]
        score = Score(*jnp.stack(scores, 2).swapaxes(0, 1))
        log_weights = branches.log_weight + jnp.fmax(score.log_likelihood, IMPOSSIBLE)

        def heavier(pair: Array) -> Array:
            new = log_weights[1] > log_weights[0]
            return jax.vmap(jnp.where)(new, pair[1], pair[0])

        prior, score, lengths = jax.tree.map(heavier, (priors, score, runs.length))
        evidence = jnp.stack([score.slope, score.residual, 1 / jnp.square(score.noise)])
        slopes, residuals, precisions = jnp.where(jnp.isfinite(evidence), evidence, 0)[..., None]
        beliefs = jax.vmap(Gaussian.condition)(
            prior, Evidence(slopes[..., None], residuals, precisions)
        )
        after = State(beliefs, normalise(log_weights.max(0)), lengths, None, None)
        older = state._replace(psi=state.psi + 1)
        return choose(observed, after, older), jnp.asarray(score.factor)

    def _branch(self, state: State) -> Branches:
        """A row of the runs that go on, and a row of new ones."""
        count = len(self.regimes)
        size = len(self._kinds)
        hazards, hours = jnp.array([(kind.hazard, kind.hours) for kind in self._kinds], float).T
        hazards = hazards * self.sensitivity / self.hour
        ending = 1 / (hours * self.hour)
        faults = state.weights[count:]
        sound = jnp.log(state.weights[:count].sum() + faults @ ending[count:])
        before = state.log_weights.at[:count].set(sound + normalise(state.log_weights[:count]))
        grown = before + jnp.log1p(-ending)
        usual = jax.nn.logsumexp(before[:count] + jnp.log(ending[:count].at[0].set(1)))
        new = jnp.log(hazards) + jnp.where(np.arange(size) < count, sound, 0)
        return Branches(
            parent=jnp.tile(jnp.arange(size), (2, 1)),
            keep=jnp.array([[1.0], [0.0]]),
            log_weight=jnp.stack([grown.at[0].set(usual), new]),
            runlength=jnp.stack([state.psi + 1, jnp.zeros_like(state.psi)]),
        )

    @property
    def _kinds(self) -> list[Kind[X]]:
        return [*self.regimes, *self.faults]

    @property
    def _initial(self) -> Gaussian:
        spreads = jnp.array([kind.spread for kind in self._kinds], float)
        return Gaussian(jnp.zeros((len(spreads), 1)), spreads[:, None, None] ** 2)


def _scored(kind: Kind[X], runs: Run, x: X) -> Float[Array, "runs fields"]:
    return jax.vmap(lambda run: jnp.array(kind.score(run, x), float))(runs)

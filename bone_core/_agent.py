"""The one step that composes the five choices."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, overload

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, UInt32

from bone_core._arrays import each, normalise, repeat, take
from bone_core._compatibility import objections
from bone_core._part import part
from bone_core._support import require_support
from bone_core._types import Input, MaybeKey, Output, Parameters, PerHypothesis, Scalar
from bone_core.auxiliary import Auxiliary, Branches
from bone_core.beliefs import Window
from bone_core.distributions import Distribution, Mixture
from bone_core.models import Model
from bone_core.posteriors import Posterior
from bone_core.priors import Context, Prior
from bone_core.weighting import Scores, Weighting

# Scores are held above this, so that one that overflows still outranks an unused slot.
_WORST_SCORE = -1e20
_NUMERIC = (jax.Array, np.ndarray, np.generic, float, int)


class State(NamedTuple):
    """A bank of k weighted hypotheses. Its shapes never change; what a method lacks is None."""

    beliefs: Any  # the last posteriors; every leaf has a leading axis k
    log_weights: PerHypothesis
    psi: Any  # the auxiliary variable's values, likewise
    window: Window | None  # past observations, for the Sub prior
    key: UInt32[Array, " 2"] | None  # for posteriors that draw random numbers

    @property
    def weights(self) -> PerHypothesis:
        return jnp.exp(self.log_weights)


class Info(NamedTuple):
    """What one step saw. The first three describe the prediction, made before learning from y."""

    mean: Output
    variance: Output
    log_prob: Scalar  # 0 for a missing y
    keep: Scalar  # its mean after y, before pruning: with runlengths, P(no change at this step)
    observed: Bool[Array, ""]


@part
class Agent:
    """A method: five choices. One that cannot work raises `ValueError`, with the reason.

    The agent is a pytree of its hyperparameters, and its functions are pure, so all of them work
    under `jit`, `scan`, `vmap` and `grad`. Called plainly, they compile themselves. Floats take
    JAX's ambient width.
    """

    model: Model
    auxiliary: Auxiliary
    prior: Prior
    posterior: Posterior
    weighting: Weighting

    def __post_init__(self) -> None:
        choices = self.model, self.auxiliary, self.prior, self.posterior, self.weighting
        if reasons := list(dict.fromkeys(objections(*choices))):
            raise ValueError("; ".join(reasons))

    def init(self, key: PRNGKeyArray | None = None) -> State:
        """The state before any data. Only random posteriors use the key."""
        carried = for_belief = window = None
        if self.posterior.traits.random:
            carried, for_belief = jax.random.split(jax.random.key(0) if key is None else key)
            carried = jax.random.key_data(carried)
        if size := self.auxiliary.memory:
            window = Window.empty(size, self.model.input_shape, self.model.output_shape)
        beliefs = repeat(self.posterior.init(self.model, for_belief), self.auxiliary.size)
        psi, log_weights = self.auxiliary.init()
        return State(beliefs, log_weights, psi, window, carried)

    def predict(self, state: State, x: ArrayLike) -> Mixture:
        """The distribution of the next y, under the next step's priors."""
        predicted: Mixture = _call(Agent._predict, self, state, _array(x))
        return predicted

    def step(self, state: State, x: ArrayLike, y: ArrayLike) -> tuple[State, Info]:
        """Branch (M.2), form priors (M.3), score, select (A.2) and update (A.1, M.1).

        If y is NaN, or any of x is, time passes and nothing is learnt. Of a Gaussian vector y,
        the entries that are there are learnt from. A y that the likelihood cannot give is refused.
        """
        y = _array(y)
        _require_shape("y", np.shape(y), self.model.output_shape)
        require_support(self.model.likelihood, y)
        result: tuple[State, Info] = _call(Agent._step, self, state, _array(x), y)
        return result

    @overload
    def scan(self, state: State, xs: ArrayLike, ys: ArrayLike) -> tuple[State, Info]: ...
    @overload
    def scan(
        self, state: State, xs: ArrayLike, ys: ArrayLike, *, runlengths: Literal[True]
    ) -> tuple[State, Info, tuple[Int[Array, "n k"], Float[Array, "n k"]] | None]: ...
    def scan(
        self, state: State, xs: ArrayLike, ys: ArrayLike, *, runlengths: bool = False
    ) -> tuple[Any, ...]:
        """`step` along the leading axis. The infos are stacked, and if asked the `runlengths`."""
        ys = _array(ys)
        _require_shape("y", np.shape(ys)[1:], self.model.output_shape)
        require_support(self.model.likelihood, ys)
        state, (infos, each_step) = _scan(self, state, _array(xs), ys, runlengths)
        return (state, infos, each_step) if runlengths else (state, infos)

    def sample(self, state: State, key: PRNGKeyArray) -> Parameters:
        """A draw of θ from the next step's mixture of priors, as Thompson sampling needs."""
        which, draw = jax.random.split(key)
        branches = self.auxiliary.branch(state.psi, state.log_weights)
        chosen = take(branches, jax.random.categorical(which, branches.log_weight))
        theta: Parameters = self._prior(state, chosen.parent, chosen.keep).sample(draw)
        return theta

    def runlengths(self, state: State) -> tuple[Int[Array, " k"], PerHypothesis] | None:
        """Each hypothesis' runlength and weight, or None if the method has no runlengths.

        A runlength may occur more than once. Unused slots have weight 0.
        """
        lengths = self.auxiliary.runlengths(state.psi)
        return None if lengths is None else (lengths, state.weights)

    def _predict(self, state: State, x: ArrayLike) -> Mixture:
        branches = self.auxiliary.branch(state.psi, state.log_weights)
        x = _checked("x", x, self.model.input_shape)
        return Mixture(normalise(branches.log_weight), self._predictions(state, branches, x))

    def _step(self, state: State, x: ArrayLike, y: ArrayLike) -> tuple[State, Info]:
        x = _checked("x", x, self.model.input_shape)
        y = _checked("y", y, self.model.output_shape)
        has_input = jnp.isfinite(x).all()
        observed = has_input & jnp.isfinite(y).any()
        x = jnp.where(has_input, x, 0.0)
        y = jnp.where(observed, y, 0.0)
        weight = observed.astype(float)
        keys = _Keys.of(state)

        def score(branches: Branches) -> Scores:
            def one(predicted: Distribution) -> Scores:
                log_score = jnp.fmax(self.posterior.score(predicted, y), _WORST_SCORE)
                error = jnp.where(jnp.isfinite(y), y - predicted.mean, 0.0)
                return Scores(
                    weight * log_score, weight * jnp.fmin(jnp.sum(error**2), -_WORST_SCORE)
                )

            return each(one, self._predictions(state, branches, x))

        branches = self.weighting.weigh(self.auxiliary.branch(state.psi, state.log_weights), score)
        branches = branches._replace(log_weight=normalise(branches.log_weight))
        expected = jnp.minimum(jnp.tensordot(jnp.exp(branches.log_weight), branches.keep, 1), 1.0)
        survivors = self.weighting.prune(branches, self.auxiliary.size)

        def learn(parent: Int[Array, ""], keep: Array) -> tuple[Any, Any]:
            keep = self.prior.revise(keep, expected)
            belief = self._prior(state, parent, keep)
            belief = self.posterior.update(self.model, belief, x, y, weight, keys.update)
            return belief, self.auxiliary.advance(take(state.psi, parent), keep)

        beliefs, psi = each(learn, survivors.parent, survivors.keep)
        window = None if state.window is None else state.window.push(x, y, weight)
        predicted = self._predict(state, x)
        info = Info(
            mean=jnp.where(has_input, predicted.mean, jnp.nan),
            variance=jnp.where(has_input, predicted.variance, jnp.nan),
            log_prob=jnp.where(observed, predicted._log_prob(y), 0.0),
            keep=expected.mean(),
            observed=observed,
        )
        return State(beliefs, normalise(survivors.log_weight), psi, window, keys.carried), info

    def _predictions(self, state: State, branches: Branches, x: Input) -> Distribution:
        def one(parent: Int[Array, ""], keep: Array) -> Distribution:
            return self.posterior.predict(self.model, self._prior(state, parent, keep), x)

        return each(one, branches.parent, branches.keep)

    def _prior(self, state: State, parent: Int[Array, ""], keep: Array) -> Any:
        keys = _Keys.of(state)
        initial = self.posterior.init(self.model, keys.reset)

        def refit(shares: Float[Array, " w"]) -> Any:
            def relearn(belief: Any, row: tuple[Any, ...]) -> tuple[Any, None]:
                return self.posterior.update(self.model, belief, *row), None

            assert state.window is not None
            inputs, targets, weights = state.window
            row_keys = None if keys.prior is None else jax.random.split(keys.prior, len(shares))
            rows = inputs, targets, weights * shares, row_keys
            return jax.lax.scan(relearn, initial, rows, reverse=True)[0]

        context = Context(
            initial=initial,
            initial_mean=self.model.initial_mean,
            initial_variance=self.model.prior_variance,
            bank=state.beliefs,
            weights=state.weights,
            slot=parent,
            refit=refit,
            key=keys.prior,
        )
        return self.prior(take(state.beliefs, parent), keep, context)


class _Keys(NamedTuple):
    """One step's random numbers. They follow from the state, so `predict` and `step` agree."""

    carried: MaybeKey = None
    reset: MaybeKey = None
    prior: MaybeKey = None
    update: MaybeKey = None

    @staticmethod
    def of(state: State) -> "_Keys":
        return _Keys() if state.key is None else _Keys(*jax.random.split(state.key, 4))


@partial(jax.jit, static_argnames="runlengths")
def _scan(agent: Agent, state: State, xs: Array, ys: Array, runlengths: bool) -> tuple[State, Any]:
    def step(state: State, row: tuple[Array, Array]) -> tuple[State, Any]:
        state, info = agent._step(state, *row)
        return state, (info, agent.runlengths(state) if runlengths else None)

    return jax.lax.scan(step, state, (xs, ys))


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run compiled if every leaf is a plain number or array. Under a trace, join that trace."""
    plain = all(
        isinstance(leaf, _NUMERIC) and not isinstance(leaf, jax.core.Tracer)
        for leaf in jax.tree.leaves(arguments)
    )
    return _compiled(function, *arguments) if plain else function(*arguments)


@partial(jax.jit, static_argnums=0)
def _compiled(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _array(value: ArrayLike) -> ArrayLike:
    """Values from outside JAX stay outside: it takes longer to move one there than to step."""
    inside = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
    return jnp.asarray(value) if inside else np.asarray(value, float)


def _require_shape(name: str, given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if given != shape:
        raise ValueError(
            f"{name} has shape {given}, but the model takes {shape}. Give one "
            "observation at a time, or use `scan`; give a class label as a one-hot vector"
        )


def _checked(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    _require_shape(name, np.shape(value), shape)
    return jnp.asarray(value, float)

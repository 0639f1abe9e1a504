"""Predictors of the next step. Each keeps one state for all times of day, and may keep one each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from bone_core import Agent, State, methods, models
from bone_core._arrays import push
from bone_core._types import Scalar
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting.averages import TINY, Average, bounded, clipped, filled, smoothed
from bone_core.forecasting.bank import (
    NEXT_LOCAL,
    NEXT_POOLED,
    NEXT_STACKER,
    NEXT_STEP_INPUTS,
    Filter,
)
from bone_core.forecasting.features.lags import Design, Temperature

Recipe = Callable[[int], Agent]  # from the number of inputs
COLUMNS = tuned.SELECTED_COLUMNS


class Inputs(NamedTuple):
    """All that a predictor may read, as of the last step."""

    design: Design
    weather: Float[Array, " columns"]  # the selected ones
    anomalies: Float[Array, " columns"]
    temperature: Temperature


class Predictor(Protocol):
    @property
    def recipe(self) -> Recipe | None:
        """The agent for the stackers of the later leads, unless they keep their own."""

    def init(self) -> tuple[Any, Any]:
        """The shared state, and that of each time of day."""

    def predict(self, shared: Any, paged: Any, inputs: Inputs) -> Scalar:
        """The next load."""

    def learn(
        self, shared: Any, paged: Any, inputs: Inputs, load: Scalar, noise: Scalar
    ) -> tuple[Any, Any]:
        """From the load that followed, or NaN. `noise` is the error to expect."""

    def runlengths(self, shared: Any) -> tuple[Int[Array, " k"], Float[Array, " k"]] | None: ...


class _Shared(NamedTuple):
    pooled: Filter
    stacker: Filter
    errors: Float[Array, " 2"]


class _Paged(NamedTuple):
    local: Filter
    error: Scalar
    bias: Scalar


@dataclass(frozen=True)
class Ensemble:
    """The default: one filter for all times of day, one for each, and a stacker on top of them.

    The stacker also reads their recent errors, and the selected columns.
    """

    recipe: None = None

    def init(self) -> tuple[_Shared, _Paged]:
        pooled, local, stacker = NEXT_POOLED.init(), NEXT_LOCAL.init(), NEXT_STACKER.init()
        return _Shared(pooled, stacker, jnp.zeros(2)), _Paged(local, jnp.zeros(()), jnp.zeros(()))

    def predict(self, shared: _Shared, paged: _Paged, inputs: Inputs) -> Scalar:
        blend, evidence = self._blend(shared, paged, inputs)
        return inputs.design.load(blend + shared.stacker.mean @ evidence)

    def learn(
        self, shared: _Shared, paged: _Paged, inputs: Inputs, load: Scalar, noise: Scalar
    ) -> tuple[_Shared, _Paged]:
        x, y = inputs.design.x, inputs.design.target(load)
        noise = noise / inputs.design.unit
        blend, evidence = self._blend(shared, paged, inputs)
        error = bounded(y - blend)
        bias = smoothed(paged.bias, error, 1 / tuned.NEXT_BIAS_RATE)
        return (
            _Shared(
                NEXT_POOLED.step(shared.pooled, x, y, noise)[0],
                NEXT_STACKER.step(shared.stacker, evidence, y - blend, noise)[0],
                push(shared.errors, error),
            ),
            _Paged(NEXT_LOCAL.step(paged.local, x, y, noise)[0], error, bias),
        )

    def runlengths(self, shared: _Shared) -> None:
        return None

    def _blend(self, shared: _Shared, paged: _Paged, inputs: Inputs) -> tuple[Scalar, Array]:
        pooled, local = shared.pooled.mean @ inputs.design.x, paged.local.mean @ inputs.design.x
        own = jnp.stack([pooled - local, paged.error, paged.bias])
        evidence = jnp.concatenate([own, shared.errors, inputs.anomalies])
        return local + tuned.NEXT_POOLED_SHARE * (pooled - local), evidence


@dataclass(frozen=True)
class Single:
    """One agent of the user's choice, for all times of day, on the same features."""

    recipe: Recipe

    def init(self) -> tuple[State, None]:
        return self.recipe(NEXT_STEP_INPUTS).init(), None

    def predict(self, shared: State, paged: None, inputs: Inputs) -> Scalar:
        predicted = self.recipe(NEXT_STEP_INPUTS).predict(shared, inputs.design.x)
        return inputs.design.load(bounded(predicted.mean))

    def learn(
        self, shared: State, paged: None, inputs: Inputs, load: Scalar, noise: Scalar
    ) -> tuple[State, None]:
        y = clipped(inputs.design.target(load))
        return self.recipe(NEXT_STEP_INPUTS).step(shared, inputs.design.x, y)[0], None

    def runlengths(self, shared: State) -> tuple[Array, Array] | None:
        return self.recipe(NEXT_STEP_INPUTS).runlengths(shared)


class _Network(NamedTuple):
    agent: State
    means: Average  # of the load, then of each feature
    variances: Average


@dataclass(frozen=True)
class Paper:
    """The BONE paper's recipe: RL[1]-OUPR on a small network that sees the weather alone."""

    @staticmethod
    def recipe(inputs: int) -> Agent:
        return methods.rl_oupr(models.mlp(inputs))

    def init(self) -> tuple[_Network, None]:
        unknown = Average.of(jnp.zeros(1 + COLUMNS))
        return _Network(self.recipe(COLUMNS).init(), unknown, unknown), None

    def predict(self, shared: _Network, paged: None, inputs: Inputs) -> Scalar:
        design = self._design(shared, inputs)
        return design.load(bounded(self.recipe(COLUMNS).predict(shared.agent, design.x).mean))

    def learn(
        self, shared: _Network, paged: None, inputs: Inputs, load: Scalar, noise: Scalar
    ) -> tuple[_Network, None]:
        design = self._design(shared, inputs)
        agent, _ = self.recipe(COLUMNS).step(shared.agent, design.x, clipped(design.target(load)))
        values = jnp.append(load, inputs.weather)
        of_load, of_weather = tuned.PAPER_MEMORIES
        memory = jnp.array([of_load] + [of_weather] * COLUMNS)
        means = shared.means.add(values, memory)
        squares = (values - means.value) * (values - shared.means.value)
        return _Network(agent, means, shared.variances.add(squares, memory)), None

    def runlengths(self, shared: _Network) -> tuple[Array, Array] | None:
        return self.recipe(COLUMNS).runlengths(shared.agent)

    @staticmethod
    def _design(shared: _Network, inputs: Inputs) -> Design:
        deviations = jnp.sqrt(jnp.maximum(shared.variances.value, 0))
        x = clipped(filled(inputs.weather / deviations[1:]), tuned.PAPER_INPUT_LIMIT)
        return Design(x, filled(shared.means.known[0], inputs.design.base), deviations[0] + TINY)

"""Auxiliary variables whose hypotheses are a fixed set, each running its own filter."""

from typing import ClassVar

import jax.numpy as jnp

from bone_core._part import part, require, static
from bone_core._types import Number, PerHypothesis, Signal
from bone_core.auxiliary._base import Auxiliary, Branches


@part
class C(Auxiliary):
    """Constant: one regime for ever."""

    signal: ClassVar[Signal] = "constant"

    def branch(self, psi: None, log_weights: PerHypothesis) -> Branches:
        return Branches(jnp.zeros(1, jnp.int32), jnp.ones(1), log_weights)


@part
class ME(Auxiliary):
    """Mixture of experts: which of K holds now. `priors.PerExpert` says how they differ.

    With probability `switch` the expert is drawn afresh: νₖ ← (1 − switch) νₖ + switch / K.
    This is the fixed share of Herbster and Warmuth. Every expert learns from every observation.
    """

    experts: int = static(default=3)
    switch: Number = 0.01

    signal: ClassVar[Signal] = "constant"

    def __post_init__(self) -> None:
        require(self, experts="[1, inf)", switch="[0, 1]")

    @property
    def size(self) -> int:
        return self.experts

    def init(self) -> tuple[None, PerHypothesis]:
        return None, jnp.full(self.experts, -jnp.log(self.experts), float)

    def branch(self, psi: None, log_weights: PerHypothesis) -> Branches:
        stay = jnp.log1p(jnp.negative(self.switch))
        arrive = jnp.log(self.switch / self.experts)
        shared = jnp.logaddexp(log_weights + stay, arrive)
        return Branches(jnp.arange(self.experts, dtype=jnp.int32), jnp.ones(self.experts), shared)

"""Auxiliary variables that keep a part of the past: of the belief, or of each observation."""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bone_core._arrays import push
from bone_core._part import part, require, static
from bone_core._types import Number, PerHypothesis, Scalar, Signal
from bone_core.auxiliary._base import Auxiliary, Branches, first_only, merge


@part
class CPP(Auxiliary):
    """The fraction υ in [0, 1] of the belief to keep. ψ is the last one chosen.

    Only y can show that something should be forgotten, so a prediction takes υ = 1.
    """

    signal: ClassVar[Signal] = "fraction"
    continuous: ClassVar[bool] = True

    def init(self) -> tuple[PerHypothesis, PerHypothesis]:
        return jnp.ones(1), jnp.zeros(1)

    def branch(self, psi: PerHypothesis, log_weights: PerHypothesis) -> Branches:
        return Branches(jnp.zeros(1, jnp.int32), jnp.ones(1), log_weights)

    def advance(self, psi: Scalar, keep: Scalar) -> Scalar:
        return keep


@part
class CPV(Auxiliary):
    """The share in the present regime of each of the last `window` observations, newest first.

    An observation enters with share 1. A prediction takes the shares last chosen.
    """

    window: int = static(default=16)

    signal: ClassVar[Signal] = "shares"
    continuous: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require(self, window="[1, inf)")

    @property
    def memory(self) -> int:
        return self.window

    def init(self) -> tuple[Float[Array, "1 window"], PerHypothesis]:
        return jnp.ones((1, self.window)), jnp.zeros(1)

    def branch(self, psi: Float[Array, "1 window"], log_weights: PerHypothesis) -> Branches:
        return Branches(jnp.zeros(1, jnp.int32), psi, log_weights)

    def advance(self, psi: Array, keep: Float[Array, " window"]) -> Float[Array, " window"]:
        return push(keep, 1.0)


@part
class CPLSubset(Auxiliary):
    """CPL for the Sub prior: which of the last `window` observations are of the present regime.

    An observation enters with its bit set. A change has probability `hazard`: half of it for a
    new regime, which clears every bit, and half for a return to what was set aside, which flips
    every bit. So any subset can arise, and a regime that comes back is remembered.
    """

    hypotheses: int = static(default=4)
    hazard: Number = 0.01
    window: int = static(default=32)

    signal: ClassVar[Signal] = "shares"

    def __post_init__(self) -> None:
        require(self, hypotheses="[1, inf)", hazard="(0, 1)", window="[1, inf)")

    @property
    def size(self) -> int:
        return self.hypotheses

    @property
    def memory(self) -> int:
        return self.window

    def init(self) -> tuple[Bool[Array, "k window"], PerHypothesis]:
        return jnp.ones((self.hypotheses, self.window), bool), first_only(self.hypotheses)

    def branch(self, psi: Bool[Array, "k window"], log_weights: PerHypothesis) -> Branches:
        stay = jnp.log1p(jnp.negative(self.hazard))
        change = jnp.log(self.hazard / 2)
        subsets = jnp.concatenate([psi, ~psi, jnp.zeros_like(psi[:1])])
        weights = jnp.concatenate([log_weights + stay, log_weights + change, change[None]])
        parents = jnp.arange(len(subsets), dtype=jnp.int32) % self.hypotheses
        equal = jnp.all(subsets[:, None] == subsets, axis=-1)
        return Branches(parents, subsets.astype(float), merge(equal, weights))

    def advance(self, psi: Array, keep: Float[Array, " window"]) -> Bool[Array, " window"]:
        return push(keep > 0, True)

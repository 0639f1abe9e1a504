"""Auxiliary variables under which each step either is a change or is not.

A runlength of 0 means that the latest observation was the first of its regime. Where several
pasts lead to the same ψ they merge, and the heaviest of them is the parent.
"""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from bone_core._arrays import push
from bone_core._part import part, require, static
from bone_core._types import Number, PerHypothesis, Scalar, Signal
from bone_core.auxiliary._base import Auxiliary, Branches, first_only, merge


class Counts(NamedTuple):
    runlength: Int[Array, " k"]
    changes: Int[Array, " k"]
    steps: Int[Array, " k"]


class Times(NamedTuple):
    runlength: Int[Array, " k"]
    times: Int[Array, "k changes"]
    steps: Int[Array, " k"]


class Bits(NamedTuple):
    runlength: Int[Array, " k"]
    bits: Bool[Array, "k window"]


@part
class _Changes(Auxiliary):
    hypotheses: int = static(default=8)

    signal: ClassVar[Signal] = "change"

    @property
    def size(self) -> int:
        return self.hypotheses

    def runlengths(self, psi: Counts | Times | Bits) -> Int[Array, " k"]:
        return psi.runlength

    def _zeros(self) -> Int[Array, " k"]:
        return jnp.zeros(self.hypotheses, jnp.int32)


@part
class RL(_Changes):
    """Runlength: steps since the last change, which comes with probability `hazard` a step."""

    hazard: Number = 0.01

    def __post_init__(self) -> None:
        require(self, hypotheses="[1, inf)", hazard="[0, 1)")

    def init(self) -> tuple[Int[Array, " k"], PerHypothesis]:
        return self._zeros(), first_only(self.hypotheses)

    def branch(self, psi: Int[Array, " k"], log_weights: PerHypothesis) -> Branches:
        heaviest = jnp.argmax(log_weights).astype(jnp.int32)
        grown = log_weights + jnp.log1p(jnp.negative(self.hazard))
        return _fork(psi, grown, heaviest[None], jnp.log(self.hazard)[None])

    def advance(self, psi: Int[Array, ""], keep: Scalar) -> Int[Array, ""]:
        return _grow(psi, keep)

    def runlengths(self, psi: Int[Array, " k"]) -> Int[Array, " k"]:  # type: ignore[override]
        return psi


@part
class RLCC(_Changes):
    """Runlength and count of changes c. After t steps the hazard is (c + a) / (t + a + b).

    That is the posterior mean of an unknown hazard with the prior Beta(a, b).
    """

    a: Number = 1.0
    b: Number = 99.0

    def __post_init__(self) -> None:
        require(self, hypotheses="[1, inf)", a="(0, inf)", b="(0, inf)")

    def init(self) -> tuple[Counts, PerHypothesis]:
        return Counts(self._zeros(), self._zeros(), self._zeros()), first_only(self.hypotheses)

    def branch(self, psi: Counts, log_weights: PerHypothesis) -> Branches:
        hazard = (psi.changes.astype(float) + self.a) / (psi.steps.astype(float) + self.a + self.b)
        changed = merge(psi.changes[:, None] == psi.changes, log_weights + jnp.log(hazard))
        return _fork(
            psi.runlength, log_weights + jnp.log1p(jnp.negative(hazard)), _all(changed), changed
        )

    def advance(self, psi: Counts, keep: Scalar) -> Counts:
        return Counts(_grow(psi.runlength, keep), psi.changes + (keep == 0), psi.steps + 1)


@part
class CPT(_Changes):
    """Change times. Each hypothesis is one segmentation, so none merge.

    `psi.times` lists the last `changes` of them, newest first, counting steps from 0; −1 is none.
    """

    hazard: Number = 0.01
    changes: int = static(default=16)

    def __post_init__(self) -> None:
        require(self, hypotheses="[1, inf)", hazard="[0, 1)", changes="[1, inf)")

    def init(self) -> tuple[Times, PerHypothesis]:
        times = jnp.full((self.hypotheses, self.changes), -1, jnp.int32)
        return Times(self._zeros(), times, self._zeros()), first_only(self.hypotheses)

    def branch(self, psi: Times, log_weights: PerHypothesis) -> Branches:
        return _fork_each(psi.runlength, log_weights, self.hazard)

    def advance(self, psi: Times, keep: Scalar) -> Times:
        times = jnp.where(keep == 0, push(psi.times, psi.steps), psi.times)
        return Times(_grow(psi.runlength, keep), times, psi.steps + 1)


@part
class CPL(_Changes):
    """Change locations: one bit a step, set at a change. For the Sub prior see `CPLSubset`.

    `psi.bits` holds the last `window` of them, newest first.
    """

    hazard: Number = 0.01
    window: int = static(default=32)

    def __post_init__(self) -> None:
        require(self, hypotheses="[1, inf)", hazard="[0, 1)", window="[1, inf)")

    def init(self) -> tuple[Bits, PerHypothesis]:
        bits = jnp.zeros((self.hypotheses, self.window), bool)
        return Bits(self._zeros(), bits), first_only(self.hypotheses)

    def branch(self, psi: Bits, log_weights: PerHypothesis) -> Branches:
        return _fork_each(psi.runlength, log_weights, self.hazard)

    def advance(self, psi: Bits, keep: Scalar) -> Bits:
        return Bits(_grow(psi.runlength, keep), push(psi.bits, keep == 0))


def _grow(runlength: Array, keep: Scalar) -> Array:
    return jnp.where(keep == 0, 0, runlength + 1)


def _all(bank: Array) -> Int[Array, " k"]:
    return jnp.arange(len(bank), dtype=jnp.int32)


def _fork(runlengths: Array, grown: Array, parents: Array, changed: Array) -> Branches:
    """Every hypothesis grows, with log-weights `grown`, and `parents` change, with `changed`."""
    return Branches(
        parent=jnp.concatenate([_all(grown), parents]),
        keep=jnp.concatenate([jnp.ones(len(grown)), jnp.zeros(len(changed))]),
        log_weight=jnp.concatenate([grown, changed]),
        runlength=jnp.concatenate([runlengths + 1, jnp.zeros_like(parents)]),
    )


def _fork_each(runlengths: Array, log_weights: PerHypothesis, hazard: Number) -> Branches:
    grown = log_weights + jnp.log1p(jnp.negative(hazard))
    changed = log_weights + jnp.log(hazard)
    return _fork(runlengths, grown, _all(changed), changed)

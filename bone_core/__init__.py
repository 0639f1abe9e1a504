"""Bayesian online learning in non-stationary environments, in JAX.

An `Agent` is five independent choices, one from each of `models`, `auxiliary`, `priors`,
`posteriors` and `weighting`. `methods` holds the well-known combinations.
"""

from bone_core import (
    auxiliary,
    beliefs,
    distributions,
    likelihoods,
    methods,
    models,
    posteriors,
    priors,
    runs,
    tuning,
    weighting,
)
from bone_core._agent import Agent, Info, State
from bone_core._part import part, static
from bone_core._segmentation import Segmentation, segment
from bone_core._standardisation import Standardiser

__all__ = [
    "Agent",
    "Info",
    "Segmentation",
    "Standardiser",
    "State",
    "auxiliary",
    "beliefs",
    "distributions",
    "likelihoods",
    "methods",
    "models",
    "part",
    "posteriors",
    "priors",
    "runs",
    "segment",
    "static",
    "tuning",
    "weighting",
]

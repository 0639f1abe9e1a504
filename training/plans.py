"""How long each network is trained, and on how much."""

from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from bone_core.forecasting import layers
from training import fitting, measured, next_step, outlook, runs

LEARNING_RATE = 3e-3
HELD_OUT_BATCHES = 100


class Plan(NamedTuple):
    lessons: ModuleType
    corpus_size: int  # in stretches, or in runs
    steps: int
    as_measured: float  # the share of the runs with nothing simulated in them
    held_out_size: int  # of the corpus that each held-out source is scored on


# The outlook's network learns a corpus by heart if it sees each stretch more than some ten times.
PLANS = {
    "outlook": Plan(outlook, 440_000, 80_000, as_measured=0.1, held_out_size=1300),
    "next_step": Plan(next_step, 30_000, 170_000, as_measured=0.45, held_out_size=60),
}


def carry_out(name: str, data: Path, out: Path, effort: float, seed: int) -> dict[str, Any]:
    """Train one network and save its weights. Gives the record of what made them."""
    full = PLANS[name]
    plan = full._replace(
        corpus_size=round(effort * full.corpus_size),
        steps=round(effort * full.steps),
        held_out_size=max(round(min(effort, 1) * full.held_out_size), 1),
    )
    training, held_out = measured.read(data)
    weights = _trained(plan, training, seed)
    origin = {
        "command": f"python -m training DATA --only {name} --effort {effort} --seed {seed}",
        "data": measured.digests(data),
        "corpus_size": plan.corpus_size,
        "steps": plan.steps,
        "jax": jax.__version__,
        "held_out": _held_out_scores(plan, weights, held_out),
    }
    layers.save(weights, origin, out / f"{name}.npz")
    return origin


def _trained(plan: Plan, sources: measured.Sources, seed: int) -> layers.Weights:
    lessons = plan.lessons
    random = np.random.default_rng(seed)

    def draw(days: int) -> runs.Run:
        if random.random() < plan.as_measured:
            return runs.as_measured(random, sources, days)
        return runs.draw(random, sources, days)

    corpus = lessons.corpus(random, plan.corpus_size, draw)

    def next_batch() -> Any:
        return lessons.batch(random, corpus)

    example = jax.tree.map(lambda rows: rows[0], next_batch())
    weights = jax.jit(lessons.initial_weights)(jax.random.key(seed), example)
    return fitting.descend(weights, lessons.loss, next_batch, plan.steps, LEARNING_RATE)


def _held_out_scores(plan: Plan, weights: layers.Weights, held_out: measured.Sources) -> Any:
    """For each source, on its series as they were measured."""
    random = np.random.default_rng(0)

    def scores(source: str) -> dict[str, float]:
        def draw(days: int) -> runs.Run:
            return runs.as_measured(random, {source: held_out[source]}, days)

        corpus = plan.lessons.corpus(random, plan.held_out_size, draw)
        batches = [plan.lessons.batch(random, corpus) for _ in range(HELD_OUT_BATCHES)]
        return fitting.score(weights, plan.lessons.loss, batches)

    return {source: scores(source) for source in held_out}

"""How long each network is trained, and on how much."""

from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from bone_core.forecasting import layers
from training import fitting, measured, next_step, outlook, rare_cases, runs

HELD_OUT_BATCHES = 100


class Round(NamedTuple):
    """Of descent, on a corpus of its own."""

    corpus_size: int  # in stretches, or in runs
    steps: int
    learning_rate: float
    as_measured: float  # the share of the runs with nothing simulated in them
    rare_cases: float = 0.0  # the share of the runs that come from `rare_cases`

    def scaled(self, effort: float) -> "Round":
        corpus_size = round(effort * self.corpus_size)
        return self._replace(corpus_size=corpus_size, steps=round(effort * self.steps))


class Plan(NamedTuple):
    lessons: ModuleType
    rounds: list[Round]
    held_out_size: int  # of the corpus that each held-out source is scored on


# The outlook's network learns a corpus by heart if it sees each stretch more than some ten times.
PLANS = {
    "outlook": Plan(
        outlook,
        [
            Round(440_000, steps=80_000, learning_rate=3e-3, as_measured=0.1),
            Round(24_000, steps=2600, learning_rate=2e-4, as_measured=0.1, rare_cases=0.35),
        ],
        held_out_size=1300,
    ),
    "next_step": Plan(
        next_step,
        [Round(30_000, steps=170_000, learning_rate=3e-3, as_measured=0.45)],
        held_out_size=60,
    ),
}


def carry_out(
    name: str, data: Path, out: Path, work: Path, resume: bool, effort: float, seed: int
) -> dict[str, Any]:
    """Train one network and save its weights. Gives the record of what made them."""
    plan = PLANS[name]
    rounds = [full.scaled(effort) for full in plan.rounds]
    training, held_out = measured.read(data)
    first_round = work / f"{name}.npz"
    if not (resume and first_round.exists()):
        layers.save(_trained(plan.lessons, rounds[0], training, None, seed), {}, first_round)
    learnt = [layers.load(first_round)]
    for number, later in enumerate(rounds[1:], 1):
        learnt.append(_trained(plan.lessons, later, training, learnt[-1], seed + number))
    # The mean of a network and its fine-tuning keeps much of the strengths of both.
    weights = jax.tree.map(lambda *arrays: np.mean(arrays, axis=0), *learnt)
    origin = {
        "command": f"python -m training DATA --only {name} --effort {effort} --seed {seed}",
        "data": measured.digests(data),
        "rounds": [one._asdict() for one in rounds],
        "jax": jax.__version__,
        "held_out": _held_out_scores(plan, weights, held_out),
    }
    layers.save(weights, origin, out / f"{name}.npz")
    return origin


def _trained(
    lessons: ModuleType,
    plan: Round,
    sources: measured.Sources,
    weights: layers.Weights | None,
    seed: int,
) -> layers.Weights:
    random = np.random.default_rng(seed)

    def draw(days: int) -> runs.Run:
        chance = random.random()
        if chance < plan.as_measured:
            return runs.as_measured(random, sources, days)
        if chance < plan.as_measured + plan.rare_cases:
            return rare_cases.draw(random, sources, days)
        return runs.draw(random, sources, days)

    corpus = lessons.corpus(random, plan.corpus_size, draw)

    def next_batch() -> Any:
        return lessons.batch(random, corpus)

    if weights is None:
        example = jax.tree.map(lambda rows: rows[0], next_batch())
        weights = jax.jit(lessons.initial_weights)(jax.random.key(seed), example)
    return fitting.descend(weights, lessons.loss, next_batch, plan.steps, plan.learning_rate)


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

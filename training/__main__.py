"""Remake the network's weights from a folder of measured series. See docs/forecasting.md.

python -m training DATA_FOLDER [--out FILE] [--steps N] [--seed N]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from bone_core import forecasting
from bone_core.forecasting.stages.network import Weights
from training import corpus, fitting, simulation
from training.corpus import Run
from training.replay import Replayed, replay

STEPS = 50_000
RUNS = {12: 2400, 36: 1600, 156: 360, 648: 130}  # how many there are of so many days
HELD_OUT_SHARE = 0.15  # of those numbers


def runs(series: list[Run], share: float, random: Generator) -> Iterator[Run]:
    """A source is drawn by the square root of its number of series."""
    sources = pd.Series([one.source for one in series])
    chances = sources.map(sources.value_counts()).to_numpy() ** -0.5
    for days, count in RUNS.items():
        for index in random.choice(len(series), round(share * count), p=chances / chances.sum()):
            if run := corpus.cut(series[index], days, random):
                yield simulation.varied(run, random)


def scores(weights: Weights, data: Replayed, sources: np.ndarray) -> pd.DataFrame:
    """The error as a share of a plain forecast's, by source and by days of history."""
    rows, errors = fitting.scored(weights, data, 100_000)
    edges = [0, *(end for _, end in fitting.AGE_SHARES)]
    ages = pd.cut(data.ages[rows] // 24, edges, right=False)
    source = sources[np.cumsum(data.ages == 0)[rows] - 1]
    return pd.Series(errors).groupby([source, ages]).mean().unstack().round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", default=Path(forecasting.__file__).with_name("prior.npz"))
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    series = list(corpus.read(args.folder))
    for_corpus, for_test, for_fit = np.random.default_rng(args.seed).spawn(3)
    held_out = list(runs([one for one, held in series if held], HELD_OUT_SHARE, for_test))
    data = replay(runs([one for one, held in series if not held], 1, for_corpus))
    weights = fitting.fit(data, args.steps, for_fit)
    np.savez(args.out, **weights)
    print(scores(weights, replay(held_out), np.array([run.source for run in held_out])))


if __name__ == "__main__":
    main()

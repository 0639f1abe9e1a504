"""What the command that remakes the weights is built of, on a few simulated towns."""

import jax
import numpy as np
import pandas as pd
import pytest

from bone_core.forecasting import layers, simulate
from training import fitting, measured, next_step, outlook, runs


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("towns")
    towns = [simulate(1_704_067_200, 70 * 24, seed=seed) for seed in range(8)]
    rows = [
        pd.DataFrame({"timestamp": pd.to_datetime(town.times, unit="s", utc=True)}).assign(
            series=n, load=town.loads, timezone="Europe/Paris", country="FR", **town.features
        )
        for n, town in enumerate(towns)
    ]
    pd.concat(rows).to_parquet(folder / "towns.parquet")
    return measured.read(folder)


def corpus_of(lessons, sources, count):
    random = np.random.default_rng(0)
    return lessons.corpus(random, count, lambda days: runs.draw(random, sources[0], min(days, 70)))


def test_some_series_are_held_out(sources):
    training, held_out = sources
    assert len(training["towns"]) == 7
    assert len(held_out["towns"]) == 1


def test_descent_learns_weights_of_the_shipped_shapes(sources):
    random = np.random.default_rng(0)
    corpus = corpus_of(next_step, sources, 20)
    batches = [next_step.batch(random, corpus, 64) for _ in range(10)]
    example = jax.tree.map(lambda rows: rows[0], batches[0])
    first = jax.jit(next_step.initial_weights)(jax.random.key(0), example)
    learnt = fitting.descend(
        first, next_step.loss, lambda: next_step.batch(random, corpus, 64), 150, 4e-3
    )
    assert jax.tree.map(np.shape, learnt) == jax.tree.map(np.shape, layers.shipped("next_step"))
    before, after = (fitting.score(weights, next_step.loss, batches) for weights in (first, learnt))
    assert after["error"] < 0.9 * before["error"]


def test_the_shipped_outlook_fits_the_examples_that_training_makes(sources):
    corpus = corpus_of(outlook, sources, 100)
    again = corpus_of(outlook, sources, 100)
    np.testing.assert_array_equal(corpus.load, again.load)
    batch = outlook.batch(np.random.default_rng(0), corpus, 256)
    scores = fitting.score(layers.shipped("outlook"), outlook.loss, [batch])
    assert scores["error"] < 1
    assert 0.8 < scores["coverage"] < 0.97

"""The command that remakes the weights, on a few simulated towns."""

import numpy as np
import pandas as pd
import pytest

from bone_core.forecasting import simulate
from bone_core.forecasting.stages import network

pytest.importorskip("optax")
from training import __main__ as command
from training import corpus, fitting, replay


def test_it_learns_weights_of_the_shipped_shapes(tmp_path, monkeypatch, quick_kernels):
    towns = [simulate(1_704_067_200, 50 * 24, seed=seed) for seed in range(4)]
    rows = [
        pd.DataFrame({"timestamp": pd.to_datetime(town.times, unit="s", utc=True)}).assign(
            series=n, load=town.loads, timezone="Europe/Paris", country="FR", **town.features
        )
        for n, town in enumerate(towns)
    ]
    pd.concat(rows).to_parquet(tmp_path / "towns.parquet")
    series, held_out = zip(*corpus.read(tmp_path), strict=True)
    assert held_out == (True, False, False, False)
    assert list(series[0].features) == ["temperature"]

    monkeypatch.setattr(command, "RUNS", {36: 16})
    random = np.random.default_rng(0)
    data = replay.replay(command.runs(series, 1, random))
    first, learnt = fitting.initial(data, random), fitting.fit(data, 100, random)
    assert {k: v.shape for k, v in learnt.items()} == {
        k: v.shape for k, v in network.shipped().items()
    }
    before, after = (fitting.scored(weights, data, 2000)[1].mean() for weights in (first, learnt))
    assert after < 0.9 * before

"""What the measured series lack, simulated: heating, cooling, sun, wind, shifts and faults."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter  # type: ignore[import-untyped]

from bone_core.forecasting.results import Floats
from training.corpus import Run


def varied(run: Run, random: Generator) -> Run:
    """A measured run as it is, or with something simulated added to it, or in its place."""
    kinds = {_as_measured: 0.56, _with_weather: 0.3, _with_external: 0.08, _scheduled: 0.06}
    run = list(kinds)[random.choice(len(kinds), p=list(kinds.values()))](run, random)
    return _with_faults(run, random) if random.random() < 0.15 else run


def _as_measured(run: Run, random: Generator) -> Run:
    return run._replace(features={k: v for k, v in run.features.items() if random.random() < 0.8})


def _with_weather(run: Run, random: Generator) -> Run:
    """Heating and cooling, and perhaps sun and wind. The weather is reported with errors."""
    count, hour = len(run.loads), np.arange(len(run.loads)) % 24
    season = np.cos(2 * np.pi * (np.arange(count) / 8766 + random.random()))
    height = np.maximum(0.4 * season - np.cos(2 * np.pi * (hour + random.normal()) / 24), 0)
    sun = height / (1 + np.exp(-1.5 * _noise(count, 15, random) - 0.5))
    temperature = random.uniform(8, 20) + random.uniform(4, 12) * season + 8 * _lagged(sun, 3)
    temperature += random.uniform(2, 4.5) * _lagged(_noise(count, 60, random), 5)
    wind = np.hypot(_noise(count, 30, random), _noise(count, 30, random) + 0.5)

    felt = 0.6 * _lagged(temperature, random.uniform(1, 5)) + 0.4 * _lagged(temperature, 30)
    use = 1 + random.uniform(0, 0.7) * np.cos(2 * np.pi * (hour - random.uniform(8, 20)) / 24)
    heating = np.logaddexp(0, (random.uniform(11, 17) - felt) / 2) * random.random()
    cooling = np.logaddexp(0, (felt - random.uniform(17, 24)) / 2) * 2 * random.random()
    effects = {
        "temperature": (temperature, (heating + cooling) * use, 0.8),
        "radiation": (sun, -sun, 0.4),
        "wind": (wind, -(np.clip(wind / random.uniform(1.6, 2.8), 0, 1) ** 3), 0.25),
    }
    loads, features = run.loads, {}
    usual_error = np.nanmean(abs(loads[168:] - loads[:-168]))
    for name, (values, effect, chance) in effects.items():
        if random.random() < chance:
            size = usual_error * np.exp(random.uniform(-0.7, 2.2))
            loads = loads + effect * size / (np.std(effect[24:] - effect[:-24]) + effect.std() / 3)
            error = random.uniform(0, 0.6) ** 1.5 * np.std(values[24:] - values[:-24])
            errors = error * _noise(count, random.uniform(2, 12), random)
            features[name] = values + errors * (height if name == "radiation" else 1)
    return run._replace(source="simulated weather", loads=loads, features=features)


def _with_external(run: Run, random: Generator) -> Run:
    """Another party's forecast: the load, with errors that last for hours or days."""
    count, loads = len(run.loads), run.loads
    errors = _noise(count, random.uniform(3, 40), random) + 0.4 * _noise(count, 300, random)
    size = random.uniform(0.15, 0.7) * np.nanmean(abs(loads[24:] - loads[:-24]))
    return run._replace(
        source="simulated external forecast", features={"external": loads + size * errors}
    )


def _scheduled(run: Run, random: Generator) -> Run:
    """A site that works in shifts: by the week, or to a plan that it may or may not announce."""
    count = len(run.loads)
    day, hour = np.divmod(24 * run.first_day + np.arange(count), 24)
    start, length = random.integers(4, 10), random.integers(6, 15)
    shifts, features = 1 * ((day + 3) % 7 < random.choice([5, 5, 6, 7])), {}
    if planned := random.random() < 0.5:
        shifts = shifts * np.repeat(random.integers(3, size=count // 24), 24)
    working = (hour >= start) & (hour < start + length * shifts)
    if planned and random.random() < 0.8:
        words = {f"shifts={n}": 1.0 * (shifts == n) for n in range(3)}
        features = words if random.random() < 0.5 else {"working": 1.0 * working}
    noise = np.exp(random.uniform(-5, -2)) * _noise(count, random.choice([0.1, 3, 20]), random)
    loads = (working + random.choice([0, 0.1, 0.5, 2])) * (1 + noise)
    return run._replace(source="simulated shifts", loads=loads, features=features)


def _with_faults(run: Run, random: Generator) -> Run:
    """Gaps, and small steps of level. Larger faults never reach the network."""
    loads = run.loads.copy()
    for _ in range(1 + len(loads) // 2000):
        gap, step = random.integers(1, len(loads), size=2)
        loads[gap : gap + round(96 ** random.random())] = np.nan
        loads[step:] *= np.exp(random.normal(0, 0.08))
    return run._replace(loads=loads)


def _noise(count: int, hours: float, random: Generator) -> Floats:
    """An autoregression of variance 1, which forgets in about so many hours."""
    kept = np.exp(-1 / hours)
    draws = random.normal(size=count) * np.r_[1, np.full(count - 1, np.sqrt(1 - kept**2))]
    return np.asarray(lfilter([1], [1, -kept], draws))


def _lagged(values: Floats, hours: float) -> Floats:
    kept = np.exp(-1 / hours)
    return np.asarray(values[0] + lfilter([1 - kept], [1, -kept], values - values[0]))

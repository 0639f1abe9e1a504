"""Why a forecast is what it is: each thing known ahead is switched on in turn."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bone_core.forecasting.outlook.forecasting import forecasts, usual_load
from bone_core.forecasting.outlook.sheet import Basis
from bone_core.forecasting.readings import Readings
from bone_core.forecasting.results import Floats
from bone_core.forecasting.timeline import events
from bone_core.forecasting.timeline.events import HOLIDAY


def parts(basis: Basis, times: NDArray[np.int64]) -> dict[str, Floats]:
    """They add up to the medians."""
    features = sorted(column.name for column in basis.fit.columns)
    given = {*basis.shift, *(basis.future.features if basis.future else ())}
    features = [name for name in features if name in given]
    event_names = events.names(basis.series.calendar.events)
    stages = [("recent", _knowing(basis, [], [])._replace(holidays=False))]
    stages += [("calendar", _knowing(basis, [], []))]
    stages += [(name, _knowing(basis, features[:n], [])) for n, name in enumerate(features, 1)]
    stages += [
        (name, _knowing(basis, features, event_names[:n])) for n, name in enumerate(event_names, 1)
    ]
    medians = usual_load(basis, times)
    found = {"usual": medians, "recent": np.zeros(len(times))}
    staged = forecasts([(known, times) for _, known in stages])
    for (name, _), made in zip(stages, staged, strict=True):
        change = made.medians - medians
        if change.any():
            found[name] = found.get(name, 0) + change
        medians = made.medians
    return found


def _knowing(basis: Basis, features: list[str], event_names: list[str]) -> Basis:
    """With only these of what is to come. Any other event ends with the last reading."""
    last = basis.present.last
    kept = []
    for event in basis.series.calendar.events:
        if event.name in (HOLIDAY, *event_names) or event.end <= last:
            kept.append(event)
        elif event.start <= last:
            kept.append(event._replace(end=last + 1))
    series = basis.series._replace(calendar=replace(basis.series.calendar, events=tuple(kept)))
    future = basis.future
    if future:
        columns = {name: future.features[name] for name in features if name in future.features}
        future = Readings(future.times, future.loads, columns)
    shift = {name: amount for name, amount in basis.shift.items() if name in features}
    return basis._replace(series=series, future=future, shift=shift)

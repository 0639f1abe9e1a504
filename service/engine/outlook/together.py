"""A total and all its members, with means that add up.

What a total's mean has beyond its meters' is shared among those, by the widths of their bands.
Inner totals come first, so the outermost keeps the forecast that it has by itself.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bone_core.forecasting import Forecast
from bone_core.forecasting.results import BAND, Floats

from ...errors import Corrupt, NotFound, TooLarge
from ..engine import Engine
from ..stored.head import Head
from ..stored.record import Record
from . import like, members
from .members import averaged
from .request import Request
from .tree import Tree, direct_weights

MAX_POINTS = 2_000_000
"""Of a total and its members together. They are all held until the last is made."""


class Made(NamedTuple):
    head: Head
    forecast: Forecast


async def forecasts(
    engine: Engine, tree: Tree, outermost: Forecast, shift: Mapping[str, float]
) -> dict[str, Made | Corrupt | NotFound]:
    """By id: the outermost total, and each series that counts in it during its forecast."""
    top = tree.totals[tree.top].head
    times = outermost.times
    names = tree.weights(tree.top, times).keys() - {tree.top}
    room = MAX_POINTS - len(times)

    async def look(record: Record) -> Made:
        nonlocal room

        async def make(span: Request) -> Forecast:
            made, _ = await like.forecast(engine, record, span._replace(shift=shift))
            return made

        room -= len(times) * top.step // record.head.step
        _check_room(room)
        end = times.item(-1) + top.step
        return Made(record.head, await members.covering(engine, record, times.item(0), end, make))

    _check_room(room - len(names) * len(times))
    found = await members.each(engine, names, look)
    found[tree.top] = Made(top, outermost)
    made = {name: one for name, one in found.items() if isinstance(one, Made)}
    means = await engine.models.beside_forecasts(_agreeing, tree, made)
    for name, (head, alone) in made.items():
        moved = alone.moved(means[name] - alone.means, means[name] >= 0)
        found[name] = Made(head, replace(moved, given_means=means[name]))
    return dict(sorted(found.items()))


def _check_room(room: int) -> None:
    if room < 0:
        raise TooLarge(
            f"total: with its members it would have over {MAX_POINTS:,} points. Ask for a shorter "
            "horizon, or for a total within it."
        )


def _agreeing(tree: Tree, made: dict[str, Made]) -> dict[str, Floats]:
    """The means, once they add up."""
    means = {name: one.forecast.means for name, one in made.items()}
    inside_out = [name for name in reversed(tree.totals) if name in made]
    for total in inside_out:
        _share_out(tree, total, made, means)
    for total in inside_out:
        times = made[total].forecast.times
        weights = direct_weights(tree.totals[total], times)
        means[total] = np.zeros(len(times))
        for name in (name for name in weights if name in made):
            conversion = made[name].head.conversion_to(made[total].head)
            means[total] += weights[name] * conversion * averaged(means[name], len(times))
    return means


def _share_out(tree: Tree, total: str, made: dict[str, Made], means: dict[str, Floats]) -> None:
    """Move the means of a total's meters, until they add up to its own."""
    times = made[total].forecast.times
    steps = len(times)
    every = tree.weights(total, times)
    names = [name for name in every if name in made and name not in tree.totals]
    if not names:
        return
    weights = np.array([np.broadcast_to(every[name], steps) for name in names])
    weights = weights * [[made[name].head.conversion_to(made[total].head)] for name in names]
    before = np.array([averaged(means[name], steps) for name in names])
    knots = [made[name].forecast.knots for name in names]
    bands = [np.ptp(one[:, BAND], axis=1) for one in knots]
    widths = np.array([averaged(band, steps) for band in bands])
    floors = np.array([[0 if one.min() >= 0 else -np.inf] for one in knots])

    # A meter that is never negative gives no more than it has, and the others make up for it.
    after = before.copy()
    shares = np.sign(weights) * widths
    while True:
        left_over = means[total] - (weights * after).sum(0)
        whole = (weights * shares).sum(0)
        after += shares * np.divide(left_over, whole, out=np.zeros(steps), where=whole > 0)
        exhausted = after < floors
        if not exhausted.any():
            break
        after[exhausted] = 0
        shares[exhausted] = 0

    for name, old, new, (floor,) in zip(names, before, after, floors, strict=True):
        fine = means[name].reshape(steps, -1)
        if floor == 0:  # in proportion, so that none of its finer steps goes below zero either
            shape = np.divide(fine, old[:, None], out=np.ones_like(fine), where=old[:, None] > 0)
            means[name] = (shape * new[:, None]).ravel()
        else:
            means[name] = (fine + (new - old)[:, None]).ravel()

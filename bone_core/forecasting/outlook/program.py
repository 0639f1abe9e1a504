"""The network, compiled: from tables and their fits to the quantiles of whole days."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from bone_core._arrays import take
from bone_core.forecasting import hyperparameters as tuned
from bone_core.forecasting import layers
from bone_core.forecasting.compiling import on_cpu, padded, program
from bone_core.forecasting.outlook import regression
from bone_core.forecasting.outlook.network import Network
from bone_core.forecasting.outlook.regression import NO_FIT, Fit
from bone_core.forecasting.outlook.table import Table
from bone_core.forecasting.outlook.window import PAST_DAYS, Targets, Window
from bone_core.forecasting.results import LEVELS, MEDIAN, Floats
from bone_core.forecasting.timeline.calendar import Calendar

TODAY = PAST_DAYS - 1  # its row in a table
_TARGETS = 2  # days for each window: a bid takes today and tomorrow
BATCH = 8  # windows in one call. Each shape would be compiled by itself, so fewer are padded.

_Example = tuple[Window, Targets]


class Question(NamedTuple):
    table: Table
    fit: Fit
    days: NDArray[np.int64]  # some of the table's rows, from today on


def quantiles(questions: Sequence[Question]) -> list[Floats]:
    """[days, 24, levels] for each."""
    scales = [_scale(question.table) for question in questions]
    examples = list(map(_examples, questions, scales))
    made = iter(_answers([example for several in examples for example in several]))
    answers = []
    for question, scale, several in zip(questions, scales, examples, strict=True):
        days = np.concatenate([next(made) for _ in several], dtype=float)
        answers.append(_with_margin(np.sort(scale * days[: len(question.days)])))
    return answers


def warm_up() -> None:
    table = Table(0, Calendar().dates(0, PAST_DAYS), np.ones((PAST_DAYS, 24)), {})
    quantiles([Question(table, NO_FIT, np.array([TODAY]))])


def _with_margin(knots: Floats) -> Floats:
    """Both sides move by a share of the narrower one, which leaves the mean where it was."""
    offsets = knots - knots[..., [MEDIAN]]
    narrower = np.minimum(abs(offsets), abs(offsets[..., ::-1]))
    return np.asarray(knots + tuned.BAND_MARGIN * np.sign(offsets) * narrower)


def _scale(table: Table) -> float:
    """The network has learnt from loads, so a meter that only ever exports is turned over."""
    window = table.load[:PAST_DAYS]
    loads = window[np.isfinite(window)]
    return float(abs(loads).mean() * (1 if loads.max() > 0 else -1))


def _examples(question: Question, scale: float) -> list[_Example]:
    table, fit, days = question
    unit = scale or 1
    effects = fit.effects(table)
    effects = (effects - effects[TODAY].mean(0)) / np.float32(unit)
    foreseen = regression.foreseen(table, fit).astype(np.float32)
    window = Window(
        (table.load[:PAST_DAYS] / unit).astype(np.float32),
        effects[:PAST_DAYS],
        table.dates[:PAST_DAYS],
        np.float32(fit.days),
    )
    in_pairs = np.resize(days.astype(np.int32), (-(-len(days) // _TARGETS), _TARGETS))
    return [
        (window, Targets(rows - TODAY, effects[rows], table.dates[rows], foreseen[rows]))
        for rows in in_pairs
    ]


def _answers(examples: list[_Example]) -> list[NDArray[np.float32]]:
    answers: list[NDArray[np.float32]] = []
    for start in range(0, len(examples), BATCH):
        batch = examples[start : start + BATCH]
        made = _network()(jax.tree.map(_stacked, *batch), np.int32(len(batch)))
        answers += list(np.asarray(made)[: len(batch)])
    return answers


def _stacked(*arrays: NDArray[Any]) -> NDArray[Any]:
    return padded(np.array(arrays), BATCH)


@cache
def _network() -> Callable[[_Example, np.int32], Array]:
    weights = layers.shipped("outlook")

    def answer(example: _Example) -> Any:
        made: Any = Network().apply(weights, *example)
        return made[0]

    def outlook(batch: _Example, count: Array) -> Any:
        """A CPU takes them one after another, and so spends nothing on the padding."""
        if not on_cpu():
            return jax.vmap(answer)(batch)

        def answer_next(place: Array, answers: Array) -> Array:
            return answers.at[place].set(answer(take(batch, place)))

        blank = jnp.zeros((BATCH, _TARGETS, 24, len(LEVELS)))
        return jax.lax.fori_loop(0, count, answer_next, blank)

    return program(outlook)

"""The forecaster stays small: in state, in operations, in tuned numbers and in weights."""

import ast
import json
from importlib.resources import files
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params

from bone_core.forecasting import hyperparameters, layers
from bone_core.forecasting.compiling import in_single_precision
from bone_core.forecasting.online import moments
from bone_core.forecasting.outlook.network import Network
from bone_core.forecasting.outlook.window import PAST_DAYS, Targets, Window


def operations(jaxpr):
    """Those of inner programs count each time that they are called."""
    inner = (list(jaxprs_in_params(equation.params)) for equation in jaxpr.eqns)
    return sum(sum(map(operations, programs)) if programs else 1 for programs in inner)


def test_an_hourly_reading_rewrites_at_most_five_kilobytes(trained):
    state, _ = trained
    assert state.last % 86400 == 23 * 3600  # when it holds the most of today's loads
    assert len(state.checkpoint.agent) <= 5000


@in_single_precision
def traced(forecaster):
    _, screening, correction = forecaster.learner.programs
    rows = np.zeros(2, moments.dtype(1))
    given = moments.Moment._make(rows[name] for name in moments.Moment._fields)
    drafts = np.zeros((2, screening.outputs.words), np.uint32)
    counts = np.ones(1, np.int32)
    dates = np.zeros((PAST_DAYS, 6), np.int8)
    window = Window(np.ones((PAST_DAYS, 24)), np.ones((PAST_DAYS, 24, 4)), dates, 1.0)
    targets = Targets(np.arange(2), np.ones((2, 24, 4)), dates[:2], np.ones((2, 24)))
    return [
        jax.make_jaxpr(screening.loop)(screening.initial[None], given, counts - 1, counts),
        jax.make_jaxpr(correction.loop)(correction.initial[None], drafts, counts - 1, counts),
        jax.make_jaxpr(Network().apply)(layers.shipped("outlook"), window, targets),
    ]


def test_all_programs_trace_to_at_most_eight_thousand_operations(forecaster):
    counts = [operations(closed.jaxpr) for closed in traced(forecaster)]
    assert min(counts) > 100
    assert sum(counts) <= 8000, counts


def test_there_are_at_most_sixty_tuned_numbers():
    sizes = [np.size(value) for name, value in vars(hyperparameters).items() if name.isupper()]
    assert 40 < sum(sizes) <= 60


def test_no_other_module_hides_a_tuned_number():
    """Beside the networks, a number in a formula is a count, an hour, a size or a tolerance."""
    package = Path(hyperparameters.__file__).parent
    buffer_sizes = 16, 128, 1024, 8192
    hidden = [
        f"{path.name}:{node.lineno}"
        for path in [*package.glob("online/*.py"), *package.glob("outlook/*.py")]
        if path.name not in ("network.py", "window.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        for statement in function.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant) and type(node.value) in (int, float)
        if node.value not in (0, 0.5, 1, 2, 3, 12, 24, *buffer_sizes) and node.value > 1e-3
    ]
    assert hidden == []


@pytest.mark.parametrize("name", ["next_step", "outlook"])
def test_the_weights_are_small_and_say_what_made_them(name):
    path = files("bone_core.forecasting") / "weights" / f"{name}.npz"
    assert len(path.read_bytes()) < 1_000_000
    with np.load(path) as stored:
        origin = json.loads(stored["origin"].item())
    assert origin["command"].startswith("python -m training")
    assert origin["data"]


def test_products_are_asked_for_in_full_precision():
    """On a GPU they would otherwise be in TensorFloat-32, which has three digits."""
    square = jax.make_jaxpr(in_single_precision(lambda matrix: matrix @ matrix))(
        np.eye(2, dtype="f4")
    )
    assert "HIGHEST" in str(square)

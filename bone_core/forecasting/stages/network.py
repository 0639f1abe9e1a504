"""The learnt prior: a small network, trained on other series, that keeps no state of its own.

Attention heads weigh the past days. A perceptron then says how much to take of each head's means
and of the query's values. So the forecast is a weighted sum of the series' own numbers, and a load
that has never moved is forecast as itself. `training/` makes the weights.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import relu
from jaxtyping import Array, Float

from bone_core._types import Scalar
from bone_core.forecasting.features.tokens import Query, Tokens

Weights = Mapping[str, Any]  # a matrix for each layer, whose last row is the bias
Keys = Float[Array, "days key"]
Map = Callable[[Callable[[Array], Any]], Callable[[Array], Any]]

HEADS = 4
_NEVER = -1e9  # the logit of a day that is not known
_LOG_SCALES = (-7, 3)  # the least and the greatest error to expect, in units


class Prior(NamedTuple):
    load: Scalar
    scale: Scalar  # its mean absolute error, as expected


@cache
def shipped() -> Weights:
    with resources.files("bone_core.forecasting").joinpath("prior.npz").open("rb") as file:
        return dict(np.load(file))


def _in_turn(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda rows: jax.lax.map(function, rows)


def encode(weights: Weights, tokens: Tokens, each: Map = _in_turn) -> Keys:
    """A key for each day. `each` maps over rows: `jax.vmap` to train, and a loop in the forecaster,
    where XLA is quick to compile and to run a matrix times a vector, and at nothing larger.
    """

    def key(features: Array) -> Array:
        return relu(_layer(weights["keys"], relu(_layer(weights["tokens"], features))))

    keys: Keys = each(key)(tokens.features.astype(jnp.float32))
    return keys


def predict(
    weights: Weights, tokens: Tokens, keys: Keys, query: Query, each: Map = _in_turn
) -> Prior:
    values, context = (
        tokens.values.astype(keys.dtype),
        relu(_layer(weights["query"], query.features)),
    )
    apart = abs(values[:, 1] - query.values[0].astype(keys.dtype))  # in the weather's effect

    def head(asked: Array) -> tuple[Array, Array, Array]:
        logits = keys @ asked[1:] - asked[0] * apart / (1 + apart)
        attention = jax.nn.softmax(jnp.where(tokens.known, logits, _NEVER)) * tokens.known
        means = attention @ values
        return attention @ keys, means, jnp.sum(attention * abs(values[:, 0] - means[0]))

    read, means, spreads = each(head)(_layer(weights["attention"], context).reshape(HEADS, -1))
    summary = jnp.append(means, spreads)
    hidden = jnp.concatenate([context, read.ravel(), 2 * summary / (1 + abs(summary) / 2)])
    for name in ("hidden", "deep"):
        hidden = relu(_layer(weights[name], hidden))
    output = _layer(weights["output"], hidden).astype(float)

    mixture, shares, log_scale = output[: HEADS + 1], output[HEADS + 1 : -1], output[-1]
    change = jnp.sum(jax.nn.softmax(mixture) * jnp.append(means[:, 0], query.values[1]))
    change += jnp.sum(shares * jnp.append(means[:, 1:], query.values))
    scale = jnp.exp(jnp.clip(log_scale, *_LOG_SCALES))
    return Prior(tokens.base + tokens.unit * change, tokens.unit * scale)


def _layer(weights: Array, x: Array) -> Array:
    return x.astype(jnp.float32) @ weights[:-1] + weights[-1]

"""A series' agent as configuration: a name, a name with hyperparameters, or five choices.

Every table is a `name` and the keyword arguments of what it names in `bone_core`:

    "rl-oupr"
    {"name": "rl-oupr", "hazard": 0.001, "model": {"name": "mlp", "hidden": [8]}}
    {"model": "linear", "auxiliary": {"name": "rl", "hypotheses": 4}, "prior": "pr",
     "posterior": "conjugate", "weighting": "top-k"}
"""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import jax
from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    RootModel,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import from_json

from bone_core import Agent, auxiliary, likelihoods, methods, models, posteriors, priors, weighting

from . import own_agents

_PRESETS: tuple[Literal["default", "paper"], ...] = ("default", "paper")
_CHOICES = ("model", "auxiliary", "prior", "posterior", "weighting")

# A specification is checked, and its state measured, at the number of inputs that it gets.
_INPUTS = 38
_MAX_STATE_BYTES = 1_000_000
_MAX_LIST = 8
# Bounds on the cost of a step, and on what single precision can store. The parts check the rest.
_USUAL_RANGES: dict[type, tuple[float, float]] = {int: (0, 64), float: (-1e6, 1e6)}
_RANGES: dict[str, tuple[float, float]] = {
    "particles": (0, 4096),
    "seed": (0, 2**31 - 1),
    **dict.fromkeys(("window", "buffer"), (0, 256)),
    **dict.fromkeys(("noise", "prior_variance"), (1e-6, 1e6)),
    **dict.fromkeys(("transition", "transitions"), (-1, 1)),
}

# Where the library's defaults, made for weights of order 1, do not suit a small correction.
_LOAD_DEFAULTS: dict[str, Any] = {
    "noise": 0.09,
    "prior_variance": 0.003,
    "hazard": 0.001,
    "b": 999.0,
    "drift": 1e-6,
    "drifts": (1e-8, 1e-6, 1e-4),
    "transition": 0.9999,
    "transitions": (1.0, 0.9999, 0.99),
    "learning_rate": 0.001,
}


def _mlp(
    inputs: int,
    hidden: tuple[int, ...] = (4,),
    noise: float = 1.0,
    prior_variance: float = 1.0,
    seed: int = 0,
) -> models.Model:
    if min(hidden) < 1:
        raise ValueError("every hidden layer needs a width of at least 1")
    key = jax.random.key(seed)
    likelihood = likelihoods.Gaussian(noise)
    return models.mlp(inputs, hidden, key=key, likelihood=likelihood, prior_variance=prior_variance)


def _robust(posterior: posteriors.Posterior | None = None, threshold: float = 3.0) -> Any:
    if isinstance(posterior, posteriors.Robust):
        raise ValueError("the posterior inside robust is robust already: lower `threshold` instead")
    return posteriors.Robust(posterior or posteriors.Linearised(), threshold)


_CATALOGUE: dict[str, Mapping[str, Callable[..., Any]]] = {
    "agent": methods.NAMED,
    "model": {"linear": models.linear, "mlp": _mlp},
    "auxiliary": {
        "c": auxiliary.C,
        "rl": auxiliary.RL,
        "rlcc": auxiliary.RLCC,
        "cpt": auxiliary.CPT,
        "cpl": auxiliary.CPL,
        "cpp": auxiliary.CPP,
        "cpv": auxiliary.CPV,
        "me": auxiliary.ME,
    },
    "prior": {
        "static": priors.Static,
        "aci": priors.ACI,
        "lssm": priors.LSSM,
        "ou": priors.OU,
        "pr": priors.PR,
        "mmpr": priors.MMPR,
        "mci": priors.MCI,
        "sub": priors.Sub,
        "oupr": priors.OUPR,
    },
    "posterior": {
        "conjugate": posteriors.Conjugate,
        "unknown-noise": posteriors.UnknownNoise,
        "beta-bernoulli": posteriors.BetaBernoulli,
        "linearised": posteriors.Linearised,
        "low-rank": posteriors.LowRank,
        "variational": posteriors.Variational,
        "particle-filter": posteriors.ParticleFilter,
        "replay-sgd": posteriors.ReplaySGD,
        "robust": _robust,
    },
    "weighting": {
        "top-k": weighting.TopK,
        "greedy": weighting.Greedy,
        "loss-based": weighting.LossBased,
        "empirical-bayes": weighting.EmpiricalBayes,
    },
}

_BUILT_IN = frozenset({*_PRESETS, *methods.NAMED})

_UNSUITED_MODELS = {
    **dict.fromkeys(("logistic", "softmax", "bernoulli"), "predicts a class, not a load"),
    **dict.fromkeys(("lstm", "arima"), "reads a window of past values, not the load features"),
}


class AgentSpec(RootModel[str | dict[str, JsonValue]]):
    """`default`, `paper`, a named method or one of the configuration's `agents`; or a table with
    `name` and hyperparameters; or a table with the five choices `model`, `auxiliary`, `prior`,
    `posterior` and `weighting`."""

    model_config = ConfigDict(frozen=True)

    root: str | dict[str, JsonValue] = "default"

    @field_validator("root", mode="before")
    @classmethod
    def _unwrap(cls, value: Any) -> Any:
        """A flag or a variable gives a table as JSON text. A table of just a name is that name."""
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = from_json(value)
        if isinstance(value, dict) and set(value) == {"name"}:
            value = value["name"]
        if not isinstance(value, str | dict):
            raise ValueError("an agent is a name, such as 'rl-oupr', or a table")
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if isinstance(recipe := self.recipe(), _Recipe):
            _check(recipe)
        return self

    def recipe(self) -> Literal["default", "paper"] | Callable[[int], Agent]:
        """What `Forecaster(agent=...)` takes. Equal specifications give equal recipes."""
        for preset in _PRESETS:
            if self.root == preset:
                return preset
        if isinstance(self.root, str) and self.root in own_agents.LOADED:
            return own_agents.LOADED[self.root]
        return _Recipe(json.dumps(self.root, sort_keys=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AgentSpec) and self.recipe() == other.recipe()

    def __hash__(self) -> int:
        return hash(self.recipe())

    def __str__(self) -> str:
        return self.root if isinstance(self.root, str) else json.dumps(self.root)


def load_own(sources: Mapping[str, str]) -> None:
    for name, source in sources.items():
        if name in _BUILT_IN:
            raise ValueError(f"{name} is built in. Give yours another name")
        own_agents.load(name, source, _check)


@lru_cache(maxsize=256)
def own_name(stored: str) -> str | None:
    """Given a series' agent as it is stored, in JSON: its name, if it is one of the user's own."""
    spec = json.loads(stored)
    return spec if isinstance(spec, str) and spec not in _BUILT_IN else None


def why_missing(stored: str) -> str | None:
    if (name := own_name(stored)) is None or name in own_agents.LOADED:
        return None
    return (
        f"Its agent {name!r} is missing from `agents` in the service's configuration. The default "
        "agent stands in, and readings are kept. Name it there again, or give the series another."
    )


def stored_recipe(stored: str) -> Literal["default", "paper"] | Callable[[int], Agent]:
    return "default" if why_missing(stored) else AgentSpec.model_validate_json(stored).recipe()


@dataclass(frozen=True)
class _Recipe:
    text: str

    def __call__(self, inputs: int) -> Agent:
        return build(json.loads(self.text), inputs)


def build(spec: str | dict[str, Any], inputs: int) -> Agent:
    """The agent that a name or a table describes. Its real numbers may be tracers."""
    if isinstance(spec, dict) and "name" not in spec:
        return _spell(spec, inputs)
    name, options = _split("agent", spec)
    model = _model(options.pop("model", "linear"), inputs)
    method = _find("agent", name)
    if model.form == "linear" and "posterior" in inspect.signature(method).parameters:
        # Series differ tenfold in noise, and under a fixed one a noisy series is all changes.
        options.setdefault("posterior", "unknown-noise")
    agent: Agent = _call(method, name, options, model)
    return agent


@lru_cache(maxsize=256)
def _check(recipe: Callable[[int], Agent]) -> None:
    """Build the agent from shapes alone, so that an oversized one costs nothing."""
    state = jax.eval_shape(lambda: recipe(_INPUTS).init())
    size = 4 * sum(leaf.size for leaf in jax.tree.leaves(state))
    if size > _MAX_STATE_BYTES:
        raise ValueError(
            f"this agent's state would take {size:,} bytes a series, and the limit is "
            f"{_MAX_STATE_BYTES:,}: keep fewer hypotheses, or use the low-rank posterior"
        )


def _spell(spec: dict[str, Any], inputs: int) -> Agent:
    wrong = [f"{key} is missing" for key in _CHOICES if key not in spec]
    wrong += [f"{key!r} is unknown" for key in spec if key not in _CHOICES]
    if wrong:
        raise ValueError(f"give a `name`, or all of {', '.join(_CHOICES)}: {', '.join(wrong)}")
    prior = _prior(spec["prior"])
    name, options = _split("auxiliary", spec["auxiliary"])
    subset = name == "cpl" and isinstance(prior, priors.Sub)
    variable = _call(auxiliary.CPLSubset if subset else _find("auxiliary", name), name, options)
    if name == "me":
        if not isinstance(prior, priors.PerExpert):
            raise ValueError("me needs a list of priors, one for each expert")
        if "experts" not in options:
            variable = replace(variable, experts=len(prior.priors))
    model = _model(spec["model"], inputs)
    posterior, weights = (_part(kind, spec[kind]) for kind in ("posterior", "weighting"))
    return Agent(model, variable, prior, posterior, weights)


def _model(spec: Any, inputs: int) -> models.Model:
    name, options = _split("model", spec)
    if name in _UNSUITED_MODELS:
        raise ValueError(f"the model {name} {_UNSUITED_MODELS[name]}: use linear or mlp")
    model: models.Model = _call(_find("model", name), name, options, inputs)
    return model


def _prior(spec: Any) -> Any:
    if not isinstance(spec, list):
        return _part("prior", spec)
    if not 1 <= len(spec) <= _MAX_LIST:
        raise ValueError(f"give from 1 to {_MAX_LIST} priors, one for each expert")
    return priors.PerExpert(tuple(_part("prior", member) for member in spec))


def _part(kind: str, spec: Any) -> Any:
    name, options = _split(kind, spec)
    return _call(_find(kind, name), name, options)


def _split(kind: str, spec: Any) -> tuple[str, dict[str, Any]]:
    options = dict(spec) if isinstance(spec, dict) else {"name": spec}
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise ValueError(f"the {kind} must be a name, or a table with a `name`")
    return name.lower(), options


def _find(kind: str, name: str) -> Callable[..., Any]:
    if name in _CATALOGUE[kind]:
        return _CATALOGUE[kind][name]
    whole = [*_PRESETS, *own_agents.LOADED] if kind == "agent" else []
    if name in whole:
        raise ValueError(f"the preset {name} takes no hyperparameters")
    known = [*whole, *_CATALOGUE[kind]]
    raise ValueError(f"unknown {kind} {name[:40]!r}: choose from {', '.join(known)}")


def _call(make: Callable[..., Any], name: str, options: dict[str, Any], *given: Any) -> Any:
    """Call with options that `make`'s signature has, each of the type of its default."""
    defaults = {
        key: parameter.default
        for key, parameter in list(inspect.signature(make).parameters.items())[len(given) :]
        if key != "outputs"
    }
    arguments = {key: _LOAD_DEFAULTS[key] for key in defaults if key in _LOAD_DEFAULTS}
    for key, value in options.items():
        if key not in defaults:
            takes = ", ".join(defaults) or "none"
            raise ValueError(f"{name} has no hyperparameter {key[:40]!r}: it takes {takes}")
        try:
            arguments[key] = _typed(key, value, defaults[key])
        except ValidationError as error:
            raise ValueError(f"{key} of {name}: {error.errors()[0]['msg']}") from None
    return make(*given, **arguments)


def _typed(key: str, value: Any, default: Any) -> Any:
    if isinstance(value, jax.core.Tracer):
        return value
    if key == "posterior":
        return _part(key, value)
    if isinstance(default, tuple):
        if not isinstance(value, list) or not 1 <= len(value) <= _MAX_LIST:
            raise ValueError(f"{key} must be a list of 1 to {_MAX_LIST} numbers")
        return tuple(_typed(key, member, default[0]) for member in value)
    kind: Any = type(default)
    if kind in _USUAL_RANGES:
        low, high = _RANGES.get(key, _USUAL_RANGES[kind])
        kind = Annotated[kind, Field(ge=low, le=high, allow_inf_nan=False)]
    return TypeAdapter(kind).validate_python(value)

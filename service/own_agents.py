"""Agents of the user's own, which the configuration names as `module:function`.

They are kept for the process, as its imports are. Requests and stored series hold only their names.
"""

import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass

from bone_core import Agent


@dataclass(frozen=True)
class OwnAgent:
    name: str
    make: Callable[[int], Agent]

    def __call__(self, inputs: int) -> Agent:
        agent = self.make(inputs)
        if not isinstance(agent, Agent):
            raise TypeError(f"it returns a {type(agent).__name__}, not a bone_core.Agent")
        return agent


LOADED: dict[str, OwnAgent] = {}


def load(name: str, source: str, check: Callable[[OwnAgent], None]) -> None:
    """Raises `ValueError` with the cause, whatever the user's code raises."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError(f"{name[:40]!r}: a name is up to 40 small letters, digits, _ and -")
    if not re.fullmatch(r"[\w.]+:[\w.]+", source):
        raise ValueError(f"{name}: expected MODULE:FUNCTION, such as my_module:make")
    try:
        check(agent := OwnAgent(name, pkgutil.resolve_name(source)))
    except Exception as error:
        remedy = ". Put the module beside the configuration file, or install it"
        raise ValueError(
            f"{name}: cannot use {source}: {type(error).__name__}: {error}"
            + remedy * isinstance(error, ModuleNotFoundError)
        ) from None
    LOADED[name] = agent

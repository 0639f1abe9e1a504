"""A line in the log for each request that changes anything but readings and weather."""

import logging
from contextlib import suppress
from urllib.parse import parse_qsl

import orjson
import structlog
from starlette.types import Scope

from ..logs import AUDIT
from . import access

_FEEDS = ("/update", "/weather", "/inspect")
"""The ends of the routes that bring readings and weather."""
_TABLES = ("points", "weather")
"""Fields of a body that are told by their length."""

_log = structlog.wrap_logger(
    None,
    wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    logger_factory_args=(AUDIT,),
)


def note(scope: Scope, route: str, body: bytes, status: int) -> None:
    """After a 5xx the change may have been made, so those are noted too."""
    if access.writes(scope) and not route.endswith(_FEEDS) and not 300 <= status < 500:
        _log.info(
            "audit",
            key=access.key_of(scope).name,
            method=scope["method"],
            path=scope["path"],
            query=parse_qsl(scope["query_string"].decode("latin-1")),
            body=_brief(body),
            status=status,
        )


def _brief(body: bytes) -> object:
    with suppress(ValueError, AttributeError, TypeError):
        return {k: len(v) if k in _TABLES else v for k, v in orjson.loads(body).items()}
    return None

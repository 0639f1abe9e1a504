"""Who may ask what: a request's key, and the names under which a service without one answers.

A key that is held to prefixes is refused everywhere but on a route with an `{id}`, which is checked
here, and on those in `_NARROWED`, which see to it themselves.
"""

import ipaddress
from collections.abc import Mapping
from functools import lru_cache

from starlette.requests import Request
from starlette.types import Scope

from ..errors import Forbidden, Unauthenticated
from ..settings import Settings
from .keys import Key, Keyring

_OPEN = frozenset({"/", "/docs", "/openapi.json", "/healthz", "/readyz"})
_NARROWED = frozenset(
    {
        "/update",
        "/forecast",
        "/forecasts",
        "/series",
        "/events",
        "/attention",
        "/key",
        "/inspect",
        "/scores",
        "/stations",
    }
)
_ASKED_FOR = (b"application/json", b"application/octet-stream", b"text/csv")
_KEY = "bone.key"
_WRITES = "bone.writes"
_ANYONE = Key(None, "write")
_NO_ONE = Key(None, "read", ())


class Access:
    def __init__(self, settings: Settings, keys: Keyring) -> None:
        self._keys = keys if settings.is_keyed else None
        self._hosts = {"localhost", *(host.lower() for host in settings.allowed_hosts)}
        self._any_host = settings.is_keyed or (settings.allow_open and not settings.allowed_hosts)

    def admit(self, scope: Scope, headers: Mapping[bytes, bytes]) -> bool:
        """Refuse a request, or say whether its route has data. The others need no key."""
        method = scope["method"]
        path = scope["path"]
        if not self._any_host:
            self._check_host(headers.get(b"host", b""))
        if path in _OPEN or path.startswith("/static/"):
            return False
        scope[_KEY] = self._key(headers.get(b"authorization", b""))
        if method not in ("GET", "HEAD"):
            _check_site(method, headers)
            if path not in ("/forecast", "/forecasts"):  # which see to it themselves
                require_write_key(scope)
        return True

    def _check_host(self, header: bytes) -> None:
        """A web page can point its own name at this machine, and would then pass for local."""
        if (name := _name_in(header)) and name not in self._hosts:
            raise Forbidden(
                f"Without a key, the service does not answer as {name[:100]!r}. Set BONE_API_KEY, "
                "or add that name to BONE_ALLOWED_HOSTS."
            )

    def _key(self, header: bytes) -> Key:
        if self._keys is None:
            return _ANYONE
        scheme, _, secret = header.partition(b" ")
        if scheme.lower() == b"bearer" and (key := self._keys.find(secret.strip())):
            return key
        raise Unauthenticated("The key is missing or wrong. Send `Authorization: Bearer KEY`.")


def key_of(scope: Scope) -> Key:
    key: Key = scope.get(_KEY, _NO_ONE)
    return key


def require_write_key(scope: Scope) -> None:
    if (key := key_of(scope)).access != "write":
        raise Forbidden(f"The key {key.name!r} can only read. Use one that can write.")
    scope[_WRITES] = True


def writes(scope: Scope) -> bool:
    """Whether the request has needed a key that can write, and had one."""
    return _WRITES in scope


async def hold_to_prefixes(request: Request) -> None:
    """A dependency of every route."""
    if _KEY in request.scope and (key := key_of(request.scope)).is_held:
        if "id" in request.path_params:
            key.require(request.path_params["id"])
        elif request.scope["route"].path not in _NARROWED:
            raise Forbidden(
                f"This route tells of all series, and the key {key.name!r} is held to some. Use "
                "one without prefixes."
            )


def _check_site(method: str, headers: Mapping[bytes, bytes]) -> None:
    """No other site's page may have a browser write.

    Over plain HTTP a browser does not name the site. It still asks first, and in vain, for all but
    a POST with no type or with one of a form's.
    """
    site = headers.get(b"sec-fetch-site")
    kind = headers.get(b"content-type", b"").lower()
    unasked = method == "POST" and b"origin" in headers and not kind.startswith(_ASKED_FOR)
    if site in (b"cross-site", b"same-site") or (unasked and not site):
        raise Forbidden("The service takes no writes from another site's page.")


@lru_cache(16)
def _name_in(header: bytes) -> str | None:
    """The name in a Host header, or None for an address, which nobody can point elsewhere."""
    host = header.decode("latin-1").lower()
    host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host
    return None

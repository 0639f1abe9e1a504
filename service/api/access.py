"""Who may ask what: the keys, and the names under which a service without one answers."""

import hmac
import ipaddress
from collections.abc import Mapping
from functools import lru_cache

from starlette.types import Scope

from ..errors import Forbidden, Unauthenticated
from ..settings import Settings

_OPEN = frozenset({"/", "/docs", "/openapi.json", "/healthz", "/readyz"})
_MAY_WRITE = "bone.may_write"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._write_key, self._read_key = (
            key.get_secret_value().encode() if key else None
            for key in (settings.api_key, settings.read_key)
        )
        self._hosts = {"localhost", *(host.lower() for host in settings.allowed_hosts)}
        self._any_host = bool(
            settings.api_key or (settings.allow_open and not settings.allowed_hosts)
        )

    def admit(self, scope: Scope, headers: Mapping[bytes, bytes]) -> bool:
        """Refuse a request, or say whether its route has data. The others need no key."""
        method, path = scope["method"], scope["path"]
        if not self._any_host:
            self._check_host(headers.get(b"host", b""))
        if path in _OPEN or path.startswith("/static/"):
            return False
        scope[_MAY_WRITE] = self._may_write(headers.get(b"authorization", b""))
        if method not in ("GET", "HEAD") and path != "/forecast":
            require_write_key(scope)
        return True

    def _check_host(self, header: bytes) -> None:
        """A web page can point its own name at this machine, and would then pass for local."""
        if (name := _name_in(header)) and name not in self._hosts:
            raise Forbidden(
                f"Without a key, the service does not answer as {name[:100]!r}. Set BONE_API_KEY, "
                "or add that name to BONE_ALLOWED_HOSTS."
            )

    def _may_write(self, header: bytes) -> bool:
        if self._write_key is None:
            return True
        scheme, _, key = header.partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if hmac.compare_digest(key, self._write_key):
            return True
        if self._read_key is None or not hmac.compare_digest(key, self._read_key):
            raise Unauthenticated("The key is missing or wrong. Send `Authorization: Bearer KEY`.")
        return False


def require_write_key(scope: Scope) -> None:
    if not scope[_MAY_WRITE]:
        raise Forbidden("This key can only read. Use the key in BONE_API_KEY.")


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

"""What every request passes first: access, the limits on size, load and time, and the stopwatch."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache

import structlog
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import TooLarge, TooSlow, Unavailable, Unsupported
from ..instruments import Instruments
from ..settings import Settings
from . import audit
from .access import Access
from .replies import refusal

Endpoint = Callable[[Request], Awaitable[Response]]

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})
_STATION_WEATHER = re.compile("/stations/[^/]+/weather")
_BODIES_PENDING = 4
_OTHER_BODY_BYTES = 2 << 20
_SLOWEST = 16 << 10
"""Bytes a second. A body earns time at this rate, so a slow line passes and a trickle does not."""

_log = structlog.get_logger()


class Gate:
    """Wraps the application. It calls the `busiest` endpoints itself, sparing them the routing."""

    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        settings: Settings,
        instruments: Instruments,
        busiest: Mapping[tuple[str, str], Endpoint],
    ) -> None:
        self._app = app
        self._settings = settings
        self._instruments = instruments
        self._busiest = busiest
        self._access = access
        self._timer = lru_cache(None)(instruments.request_seconds.labels)
        self._pending_requests = 0
        self._pending_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        method = scope["method"]
        path = scope["path"]
        headers = dict(scope["headers"])
        endpoint = self._busiest.get((method, path))
        status = 0
        unaudited: bytes | None = None

        def route() -> str:
            return str(path if endpoint else getattr(scope.get("route"), "path", "other"))

        def audit_once() -> None:
            nonlocal unaudited
            if unaudited is not None:
                audit.note(scope, route(), unaudited, status)
                unaudited = None

        async def reply(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            audit_once()  # before the reply, so that no confirmed change lacks its line
            await send(message)

        async def answer(body: bytes) -> None:
            nonlocal unaudited
            unaudited = body
            read = _replaying(body, receive)
            app = await endpoint(Request(scope, read)) if endpoint else self._app
            await app(scope, read, reply)

        try:
            if self._access.admit(scope, headers) and path != "/metrics":
                await self._holding_room(path, headers, receive, answer)
            else:
                await answer(b"")  # it holds nothing, so no stranger can crowd out a write
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if not status:  # otherwise the application has answered, and logged it
                await refusal(error, scope)(scope, receive, reply)
        finally:
            audit_once()

        seconds = time.perf_counter() - started
        self._timer(method if method in _METHODS else "other", route(), status).observe(seconds)
        if self._settings.log_level == "debug":
            _log.debug("request", method=method, path=path, status=status, seconds=seconds)
        return None

    async def _holding_room(
        self,
        path: str,
        headers: Mapping[bytes, bytes],
        receive: Receive,
        answer: Callable[[bytes], Awaitable[None]],
    ) -> None:
        if self._pending_requests >= self._settings.max_pending:
            raise self._overloaded()
        body = bytearray()
        self._pending_requests += 1
        try:
            length = int(headers.get(b"content-length", 0))
            if length or b"transfer-encoding" in headers:
                self._check_room(path, length, length)
                _check_type(headers.get(b"content-type", b""), path)
                await self._read(path, receive, body)
            await answer(bytes(body))
        finally:
            self._pending_requests -= 1
            self._pending_bytes -= len(body)

    async def _read(self, path: str, receive: Receive, body: bytearray) -> None:
        patience = self._settings.request_timeout
        now = asyncio.get_running_loop().time
        deadline = now() + patience
        more = True
        while more:
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise TooSlow(
                    "The body stalled or came too slowly, and nothing was stored. Send it again."
                ) from None
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            part = message.get("body", b"")
            more = message.get("more_body", False)
            body += part
            self._pending_bytes += len(part)
            self._check_room(path, len(body), 0)
            deadline = min(deadline + len(part) / _SLOWEST, now() + patience)

    def _check_room(self, path: str, size: int, coming: int) -> None:
        largest = self._settings.max_body_bytes
        limit = largest if _takes_files(path) else min(largest, _OTHER_BODY_BYTES)
        if size > limit:
            raise TooLarge(f"The body is over the limit of {limit:,} bytes. Send it in parts.")
        if self._pending_bytes + coming > _BODIES_PENDING * largest:
            raise self._overloaded()

    def _overloaded(self) -> Unavailable:
        self._instruments.overloaded.inc()
        return Unavailable("The service is overloaded, and took nothing in. Try again shortly.")


def _takes_files(path: str) -> bool:
    return path in ("/update", "/inspect") or bool(_STATION_WEATHER.fullmatch(path))


def _check_type(header: bytes, path: str) -> None:
    """Browsers send other types from any page without asking, so this also stops forged writes."""
    kind = header.partition(b";")[0].strip().lower()
    if path == "/inspect":
        if kind not in (b"application/octet-stream", b"text/csv"):
            raise Unsupported("Send the file as `Content-Type: application/octet-stream`.")
    elif kind != b"application/json" and not (kind == b"text/csv" and _takes_files(path)):
        raise Unsupported(
            "Send `Content-Type: application/json`, or text/csv to /update or a station."
        )


def _replaying(body: bytes, then: Receive) -> Receive:
    messages: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return messages.pop() if messages else await then()

    return receive

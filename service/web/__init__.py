"""The live page and the API's own. They hold no data: their scripts ask, with the user's key."""

import base64
import hashlib
import re
from functools import cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from ..errors import NotFound
from .assets import STATIC, assets

__all__ = ["router"]

_TYPES = {".js": "text/javascript", ".css": "text/css"}
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
_assets = cache(assets)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> Response:
    return _page("index.html")


@router.get("/docs")
async def docs() -> Response:
    return _page("docs.html")


@router.get("/static/{name:path}")
async def static(request: Request, name: str) -> Response:
    if not (path := _assets().get(name)):
        raise NotFound("The page has no such file.")
    response = FileResponse(path, 200, _HEADERS, _TYPES[path.suffix], stat_result=path.stat())
    if request.headers.get("if-none-match") == response.headers["etag"]:
        return Response(status_code=304)
    return response


def _page(name: str) -> Response:
    """Scripts and requests are held to this origin, and no other may frame the page's buttons.

    Plotly styles its charts inline, and an import map can only be inline.
    """
    text = (STATIC / name).read_text("utf-8")
    maps = re.findall(r'<script type="importmap">(.*?)</script>', text, re.DOTALL)
    digests = (base64.b64encode(hashlib.sha256(one.encode()).digest()).decode() for one in maps)
    scripts = " ".join(["'self'", *(f"'sha256-{digest}'" for digest in digests)])
    policy = (
        f"default-src 'self'; script-src {scripts}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    )
    return HTMLResponse(text, headers=_HEADERS | {"Content-Security-Policy": policy})

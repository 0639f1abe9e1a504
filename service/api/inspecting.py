"""POST /inspect: how a file is read."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response

from ..errors import Invalid
from ..files import FileError, ReadOptions
from ..files.preview import preview
from . import query, replies
from .schemas import Inspection

router = APIRouter(tags=["readings"])

_ONE_AT_A_TIME = ThreadPoolExecutor(1, "inspect")
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_OPENAPI = {
    "requestBody": {"required": True, "content": _FILE},
    "parameters": [
        {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        for name, schema in ReadOptions.model_json_schema()["properties"].items()
    ],
}


@router.post("/inspect", response_model=Inspection, openapi_extra=_OPENAPI)
async def inspect_file(request: Request) -> Response:
    """Read a file of any form that `bone inspect` does, and store nothing."""
    options = query.validated(ReadOptions, dict(request.query_params))
    arguments = await request.body(), options, replies.engine_of(request).settings.max_rows
    try:
        found = await asyncio.wrap_future(_ONE_AT_A_TIME.submit(preview, *arguments))
    except FileError as error:
        raise Invalid(str(error)) from None
    return Response(found, media_type="application/json")

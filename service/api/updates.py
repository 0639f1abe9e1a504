"""POST /update: readings as JSON or CSV."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from .. import files
from ..engine.ingest import Origin, ingest
from ..engine.update.placing import Outcome
from ..errors import Invalid
from . import observations, query, replies, tables
from .access import key_of
from .requests import OBSERVATION, Observation
from .schemas import Updated

router = APIRouter(tags=["readings"])

_MOST_NOTES = 50


def _openapi() -> dict[str, Any]:
    """The route reads its own request, to judge row by row; this describes what it takes."""
    one = TypeAdapter(Observation).json_schema()
    options = files.ReadOptions.model_json_schema()["properties"]
    json = {"schema": {"anyOf": [one, {"type": "array", "items": one}]}, "example": OBSERVATION}
    csv = {"schema": {"type": "string"}, "example": "timestamp,load\n2025-03-07T10:00:00Z,5712\n"}
    return {
        "requestBody": {"required": True, "content": {"application/json": json, "text/csv": csv}},
        "parameters": [
            {"name": name, "in": "query", "description": f"CSV: {s['description']}", "schema": s}
            for name, s in options.items()
        ],
    }


@router.post("/update", response_model=Updated, openapi_extra=_openapi())
async def update(request: Request) -> Response:
    """Store and learn one observation, an array of them for any mix of series, or a CSV file.

    200: every row is durably stored, and sending it again changes nothing. 422: the rows in
    `rejected` were refused and the others stored. 503: send it all again.
    """
    engine = replies.engine_of(request)
    key = key_of(request.scope)
    body = await request.body()
    outcome = Outcome()
    origins: dict[str, Origin] = {}
    is_csv = request.headers.get("content-type", "").lower().startswith("text/csv")
    if is_csv:
        rows, origins = await tables.from_csv(engine, key, body, _options(request), outcome)
    else:
        rows = await observations.from_json(engine, body, outcome)
        if request.scope["query_string"]:
            if others := request.query_params.keys() - {"measure"}:
                raise Invalid(
                    f"{min(others)[:60]}: but for `measure`, query parameters are for text/csv. In "
                    "JSON, each row names its `series`."
                )
            measure = _options(request).measure
            origins = dict.fromkeys(rows, Origin(measure, False, {"measure": measure}))
    for name in [name for name in rows if not key.reaches(name)] if key.is_held else ():
        reason = f"series: {key.refusal(name)}"
        outcome.rejected += [(row.position, reason) for row in rows.pop(name)]
    if not origins:  # neither a file's reader nor the sender has said what the rows are
        await observations.refuse_coarse(engine, rows, outcome)
    if not is_csv:
        await observations.check_readings(engine, rows, origins)
    await ingest(engine, rows, outcome, origins)

    reply: Updated = {
        "applied": outcome.applied,
        "duplicates": outcome.duplicates,
        "corrected": outcome.corrected,
        "expired": outcome.expired,
        "rejected": [{"index": at, "reason": reason} for at, reason in sorted(outcome.rejected)],
        "series": {name: replies.progress(summary) for name, summary in outcome.series.items()},
    }
    if outcome.notes:
        reply["notes"] = outcome.notes[:_MOST_NOTES]
    if not outcome.rejected:
        return replies.json(reply)
    index, reason = min(outcome.rejected)
    detail = f"Rows refused: {len(outcome.rejected)}; any others are stored. Row {index}: {reason}"
    return replies.problem(422, detail, **reply)


def _options(request: Request) -> files.ReadOptions:
    query.check(request.query_params.multi_items(), files.ReadOptions.model_fields)
    return query.validated(files.ReadOptions, dict(request.query_params))

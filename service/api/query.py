"""Query strings. One that a route would partly ignore is refused: it asks another question."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ValidationError

from ..errors import Invalid
from ..fields import Prefixes, explain
from ..times import Stamp
from .access import key_of

Model = TypeVar("Model", bound=BaseModel)

Start = Annotated[Stamp | None, Query(description="The first time to include.")]
End = Annotated[Stamp | None, Query(description="The first time to leave out.")]
After = Annotated[str, Query(max_length=128, description="The last page's `next`.")]


async def _prefixes(
    request: Request,
    prefix: Annotated[str, Query(max_length=128, description="Only ids that start so.")] = "",
) -> Prefixes:
    return key_of(request.scope).within(prefix)


Prefix = Annotated[Prefixes, Depends(_prefixes)]
"""The parameter `prefix`, narrowed to what the request's key reaches."""


async def refuse_undescribed(request: Request) -> None:
    """A dependency of every route. It holds the query to the API's own description."""
    if request.scope["query_string"]:
        operations = request.app.openapi()["paths"].get(request.scope["route"].path, {})
        described = operations.get(request.method.lower(), {}).get("parameters", [])
        schemas = {one["name"]: one["schema"] for one in described if one["in"] == "query"}
        lists = [name for name, schema in schemas.items() if schema.get("type") == "array"]
        check(request.query_params.multi_items(), schemas, lists)


def check(
    pairs: Iterable[tuple[str, str]], known: Collection[str], repeatable: Collection[str] = ()
) -> None:
    for name, count in Counter(name for name, _ in pairs).items():
        if name not in known:
            takes = ", ".join(sorted(known)) or "none"
            raise Invalid(
                f"{name[:60]}: there is no such field in this query, which takes {takes}."
            )
        if count > 1 and name not in repeatable:
            raise Invalid(f"{name}: it is given {count} times. Give it once.")


def validated(model: type[Model], fields: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise Invalid(explain(error.errors())) from None


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def link_to_next(request: Request, **changes: str | None) -> dict[str, str]:
    """The header that leads to the next page, if there is one."""
    if None in changes.values():
        return {}
    return {"Link": f'<?{request.url.include_query_params(**changes).query}>; rel="next"'}

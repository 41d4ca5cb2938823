"""The query parameters that filter events."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from sammi.event_types import EVENT_TYPES
from sammi_services.api.authorization import ScopeDep
from sammi_services.api.dependencies import ContextDep
from sammi_services.api.errors import make_validation_error
from sammi_services.api.parameters import find_unknown_parameters
from sammi_services.store.feed.event_filter import DETAIL_FIELDS, EventFilter, Selection, SubscriptionFilter

_PARAMETER_BY_FIELD = {"cameras": "camera", "tags": "tag", "types": "type", "phases": "phase"}
_ALLOWED_PARAMETERS = {
    *_PARAMETER_BY_FIELD.values(),
    *DETAIL_FIELDS,
    *("since", "until", "order", "limit", "cursor", "reviews", "generation"),
}
_ROUTE_PARAMETERS = {"list_events": {"review", "format"}}  # allowed only on one route, by its name
_LIST_HINT = " Repeat it, or separate values with commas."

DetailValues = Annotated[list[str] | None, Query(max_length=100, description="Only this value. Repeat it for more.")]


class QueryFilter(SubscriptionFilter):
    """A `SubscriptionFilter` that also selects by fields of an event's data."""

    details: dict[str, frozenset[str]]

    def build_selection(self, tags_by_camera: Mapping[str, list[str]]) -> Selection:
        return super().build_selection(tags_by_camera)._replace(details=self.details)


async def _parse_event_filter(
    request: Request,
    camera: Annotated[list[str] | None, Query(description="Only these cameras." + _LIST_HINT)] = None,
    tag: Annotated[list[str] | None, Query(description="Only cameras that now have a tag. Repeat it for more.")] = None,
    type: Annotated[list[str] | None, Query(description=f"Only these of {', '.join(EVENT_TYPES)}.{_LIST_HINT}")] = None,
    phase: Annotated[list[str] | None, Query(description="Only these of start, update, end." + _LIST_HINT)] = None,
    label: DetailValues = None,
    zone: DetailValues = None,
    line: DetailValues = None,
    reviews: Annotated[bool, Query(description="Also return reviews and withdrawals.")] = False,
) -> QueryFilter:
    # Ignoring a misspelt filter would return every event.
    allowed_names = _ALLOWED_PARAMETERS | _ROUTE_PARAMETERS.get(request.scope["route"].name, set())
    if unknown_names := find_unknown_parameters(request, allowed_names):
        filter_names = ", ".join([*_PARAMETER_BY_FIELD.values(), *DETAIL_FIELDS])
        raise make_validation_error(unknown_names[0], f"unknown parameter; the filters are {filter_names}")
    details = {"label": label, "zone": zone, "line": line}
    # A tag may contain a comma, so the unsplit value is included too.
    tags = [part for value in tag or () for part in {value, *value.split(",")} if part.strip()]
    fields = {
        "cameras": _split_values(camera),
        "tags": tags,
        "types": _split_values(type),
        "phases": _split_values(phase),
        "details": {name: values for name, values in details.items() if values},
        "reviews": reviews,
    }
    try:
        return QueryFilter.model_validate(fields)
    except ValidationError as error:
        field_errors = [
            field_error | {"loc": ("query", _PARAMETER_BY_FIELD[str(field_error["loc"][0])])}
            for field_error in error.errors()
        ]
        raise RequestValidationError(field_errors) from None


EventFilterDep = Annotated[EventFilter, Depends(_parse_event_filter)]


async def resolve_filter(context: ContextDep, event_filter: EventFilterDep) -> Selection:
    """Return `event_filter` with its tags resolved to cameras. Raises RedisUnavailableError."""
    return event_filter.build_selection(await context.tags.get_tags() if event_filter.tags else {})


async def resolve_scoped_filter(context: ContextDep, scope: ScopeDep, event_filter: EventFilterDep) -> Selection:
    """Return the result of `resolve_filter`, limited to the cameras in `scope`. Raises RedisUnavailableError."""
    return scope.restrict_selection(await resolve_filter(context, event_filter))


SelectionDep = Annotated[Selection, Depends(resolve_scoped_filter)]


def _split_values(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]

"""YuniKorn's routes that tell what happened, and its check of a configuration."""

from collections.abc import Callable
from functools import partial

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hindcast.cli.server.followers import Stream
from hindcast.cli.server.replies import json_reply, position, read_body, service_of, whole_number
from hindcast.core.config import check_config
from hindcast.core.errors import InputError
from hindcast.core.yunikorn.rest.fields import present
from hindcast.store.service.yunikorn_events import MinuteCounts

MAX_BATCH_RECORDS = 10_000


def event_batch(request: Request) -> Response:
    start, count = whole_number(request, "start", 0), whole_number(request, "count", MAX_BATCH_RECORDS)
    if not count:
        raise InputError("count: expected 1 or more.")
    batch = service_of(request).yunikorn_events.batch(
        start, min(count, MAX_BATCH_RECORDS), position(request, "at")
    )
    return json_reply(
        {
            "InstanceUUID": batch.instance,
            "LowestID": batch.lowest,
            "HighestID": max(batch.total - 1, 0),
            "EventRecords": list(map(msgspec.Raw, batch.records)) or None,
        }
    )


def event_stream(request: Request) -> Response:
    service, followers, at = service_of(request), request.app.state.followers, position(request, "at")
    recent = whole_number(request, "count", 0)
    batch = service.yunikorn_events.batch(0, 0, at)
    lines = followers.lines(
        partial(service.yunikorn_events.lines, at=at),
        max(batch.total - recent, batch.lowest),
        wait=at is None and service.end_idx is None,
        opening=msgspec.json.encode({"InstanceUUID": batch.instance}),
    )
    return Stream(followers, lines)


def _history(field: str, figure: Callable[[MinuteCounts], int]) -> Callable[[Request], Response]:
    def endpoint(request: Request) -> Response:
        minutes = service_of(request).yunikorn_events.minutes(position(request, "at"))
        return json_reply([{"timestamp": minute.at_ns, field: str(figure(minute))} for minute in minutes])

    return endpoint


async def validate_config(request: Request) -> Response:
    try:
        text = (await read_body(request)).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"the body: {error}") from None
    errors = (await run_in_threadpool(check_config, text)).errors
    reason = "; ".join(f"line {error.line}: {error.message}" for error in errors)
    return json_reply({"allowed": not errors} | present(reason=reason))


ROUTES = [
    Route("/ws/v1/events/batch", event_batch),
    Route("/ws/v1/events/stream", event_stream),
    Route("/ws/v1/history/apps", _history("totalApplications", lambda minute: minute.applications)),
    Route("/ws/v1/history/containers", _history("totalContainers", lambda minute: minute.containers)),
    Route("/ws/v1/validate-conf", validate_config, methods=["POST"]),
]

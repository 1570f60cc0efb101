"""The routes that a resource manager uses, and the probes."""

import asyncio
import codecs
import re
from contextlib import suppress

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hindcast.cli.server.followers import Stream
from hindcast.cli.server.replies import JSON, json_reply, position, read_body, refusal, reply, service_of
from hindcast.core.errors import InputError
from hindcast.store.service.event_lines import encode, event_row

MAX_BATCH = 10_000
MAX_KEY_CHARS = 255

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


async def post_requests(request: Request) -> Response:
    # A web page can post a form or plain text anywhere, but JSON only with the server's consent.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise HTTPException(415, f"send the requests with Content-Type: {JSON}.")
    service = service_of(request)
    if service.scheduler is None:
        why = "was imported or is only being browsed"
        if service.end_idx is not None:
            why = f"is served as of event {service.end_idx}"
        raise HTTPException(409, f"{service.name} {why}, so it is read-only.")
    if service.scheduler.manager:
        raise HTTPException(
            409, f"{service.name} schedules for Kubernetes, and takes no requests from elsewhere."
        )
    key = request.headers.get("idempotency-key")
    if key is not None and not re.fullmatch(f"[ -~]{{1,{MAX_KEY_CHARS}}}", key):
        raise InputError(f"Idempotency-Key: expected 1 to {MAX_KEY_CHARS} printable ASCII characters.")
    body = await read_body(request)
    with suppress(msgspec.DecodeError, RecursionError):  # the scheduler's reader names the fault better
        if len(_split(body.removeprefix(codecs.BOM_UTF8))) > MAX_BATCH:
            raise HTTPException(413, f"the batch is longer than the limit of {MAX_BATCH:,} requests.")
    with request.app.state.metrics.request_seconds.time():
        answer = await asyncio.wrap_future(service.scheduler.submit(body, key))
    return reply(encode({"last_idx": answer.last_idx, "decisions": list(map(event_row, answer.decisions))}))


async def follow_events(request: Request) -> Response:
    service, followers = service_of(request), request.app.state.followers
    wait = request.query_params.get("wait", "true")
    if wait not in ("true", "false"):
        raise InputError("wait: expected true or false.")
    start = await run_in_threadpool(service.event_lines.start_of, position(request, "from") or "0")
    growing = service.end_idx is None
    return Stream(
        followers, followers.lines(service.event_lines.lines, start, wait=growing and wait == "true")
    )


async def liveness(request: Request) -> Response:
    writer = service_of(request).scheduler or request.app.state.capture
    return json_reply({"alive": True}) if not writer or writer.alive else refusal(503, "not alive")


async def readiness(request: Request) -> Response:
    service = service_of(request)
    if (capture := request.app.state.capture) is not None:
        ready = capture.is_recording
    elif service.scheduler is None:
        ready = await run_in_threadpool(service.event_lines.is_reachable)
    else:
        ready = service.scheduler.is_ready
    return json_reply({"ready": True}) if ready else refusal(503, "not ready")


ROUTES = [
    Route("/v1/requests", post_requests, methods=["POST"]),
    Route("/v1/events", follow_events),
    Route("/healthz", liveness),
    Route("/readyz", readiness),
]

"""JSON replies, errors in YuniKorn's shape, and query parameters."""

import re
from collections.abc import Mapping

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hindcast.core.errors import HindcastError, InputError, LogError
from hindcast.core.text.input_limits import MIB
from hindcast.store.log.database.text import storable
from hindcast.store.service.durable_scheduler import Busy, KeyReused
from hindcast.store.service.service import Service

MAX_BODY_BYTES = 8 * MIB
JSON = "application/json"
NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}  # names in a reply are other people's text

_STATUSES = {KeyReused: 422, InputError: 400, Busy: 429, LogError: 503}


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def reply(body: bytes, media_type: str = JSON) -> Response:
    return Response(body, media_type=media_type, headers=NO_SNIFFING)


def json_reply(value: object) -> Response:
    return reply(msgspec.json.encode(value))


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"status_code": status, "message": storable(message), "description": storable(message)}
    retry = {"Retry-After": "1"} if status in (429, 503) else {}
    return Response(msgspec.json.encode(body), status, {**NO_SNIFFING, **retry, **(headers or {})}, JSON)


def status_of(error: HindcastError | HTTPException) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


async def explain_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, HindcastError):
        return refusal(status_of(error), str(error))
    return refusal(500, "Hindcast failed, and applied nothing; its standard error has the details.")


async def read_body(request: Request) -> bytes:
    """Refused as soon as it is known to be too long, whether or not its length was announced."""
    too_large = HTTPException(413, f"the body is larger than the limit of {MAX_BODY_BYTES // MIB} MiB.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def whole_number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name)
    if text and not re.fullmatch("[0-9]{1,20}", text):
        raise InputError(f"{name}: expected a whole number, not {text[:40]!r}.")
    return int(text) if text else default


def position(request: Request, name: str) -> str | None:
    """An index or a time. In a query, the `+` of a zone arrives as a space unless it was escaped."""
    text = request.query_params.get(name)
    return text and re.sub(r"([T ][0-9:.,]+) ([0-9]{2}(?::?[0-9]{2})?)$", r"\1+\2", text[:100])

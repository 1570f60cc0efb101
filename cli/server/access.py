"""Who may talk to the service."""

import hmac
import re
from base64 import b64decode
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from hindcast.cli.server.replies import refusal

PROBES = ("/healthz", "/readyz")  # they tell nothing but yes or no, so they need no token
_HOST = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::[0-9]*)?")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


class Access:
    """Middleware. On loopback, a foreign `Host` means a web page whose name was made to resolve here."""

    def __init__(self, app: ASGIApp, token: str | None, loopback: bool) -> None:
        self._app, self._loopback = app, loopback
        self._digest = None if token is None else sha256(token.encode()).digest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._objection(scope) or self._app)(scope, receive, send)

    def _objection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self._loopback:
            host = _HOST.fullmatch(headers.get("host", "localhost"))
            if not host or not is_loopback(host[1] or host[2] or ""):
                return refusal(403, "the Host header must be localhost or a loopback address.")
        if self._digest is not None and scope["path"] not in PROBES:
            # A browser sends Basic credentials by itself, even when another site asks, so they only read.
            reads = scope["method"] in ("GET", "HEAD")
            offered = _offered_token(headers.get("authorization", ""), basic=reads)
            # Digests have one length, so the time taken does not even tell the token's.
            if not hmac.compare_digest(sha256(offered).digest(), self._digest):
                if reads and "text/html" in headers.get("accept", ""):
                    advice = "sign in with any user name, and the token as the password."
                    return refusal(401, advice, {"WWW-Authenticate": 'Basic realm="Hindcast"'})
                return refusal(401, "a valid bearer token is required.", {"WWW-Authenticate": "Bearer"})
        return None


def _offered_token(authorization: str, basic: bool) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if basic and scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(credentials).partition(b":")[2].strip()
    return credentials.strip().encode() if scheme.lower() == "bearer" else b""

"""Decides who may use the page and the API."""

import hmac
from collections.abc import Awaitable, Callable
from ipaddress import ip_address

import httpx
from fastapi import Request, Response
from fastapi.responses import JSONResponse

from stream.settings import Settings
from stream.web.health import PROBES
from ttt_core.errors import TttError

MAX_BODY_BYTES = 1 << 18
HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def check_exposure(settings: Settings) -> None:
    """Refuse to serve beyond this machine without a token."""
    loopback = _is_address(settings.host) and ip_address(settings.host).is_loopback
    if not (loopback or settings.host == "localhost" or settings.token):
        raise TttError(
            f"On {settings.host}, others could read the page and change it. "
            "Set TTT_TOKEN to a secret of 16 characters or more, or stay on 127.0.0.1."
        )


class Guard:
    """Middleware that refuses requests from other sites' scripts, and those that lack the token."""

    def __init__(self, settings: Settings) -> None:
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        self._public = httpx.URL(settings.page_url or "")
        self._names = {"localhost", settings.host.lower(), self._public.host} - {""}

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if refusal := self._refusal(request):
            response: Response = JSONResponse({"detail": refusal[1]}, refusal[0])
        else:
            response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        path, headers = request.scope["path"], request.headers
        if path in PROBES:
            return None
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # A hostile site can point its own host name at our address, so unknown names are refused.
        # It cannot do that with a bare IP address.
        if name not in self._names and not _is_address(name):
            return 403, "This host name is not ours. The operator can set page_url to it."
        origin = headers.get("origin")
        if origin and origin.partition("://")[2] not in (
            host,
            self._public.netloc.decode() or host,
        ):
            return 403, "Requests from other sites are refused."
        if self._token and path.startswith("/api/"):
            offered = headers.get("authorization", "").partition(" ")[2].encode()
            if not hmac.compare_digest(offered, self._token):
                return 401, "Send the operator's token as: Authorization: Bearer TOKEN"
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, f"A body needs a Content-Length, of at most {MAX_BODY_BYTES:,} bytes."
        return None


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True

"""What every request passes before any route or any of its body is read."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenroom.formats.limits import MAX_FILE_BYTES, MAX_JSON_BYTES, MB
from greenroom.server.problems import Problem, is_openai
from greenroom.server.tokens import OwnerToken

MAX_BODY_BYTES = 8 * MB
_LARGER_BODIES = {
    "/api/import": MAX_FILE_BYTES + MB,
    "/api/characters": MAX_JSON_BYTES,
    "/api/worldbooks": MAX_JSON_BYTES,
    "/api/stories": MAX_JSON_BYTES,
    "/v1/": MAX_JSON_BYTES,
}
_RESPONSE_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; "
        b"frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Guard:
    """Checks Host, Origin, token and size. Pages look at `request.state.signed_in` themselves."""

    def __init__(
        self,
        app: ASGIApp,
        token: OwnerToken,
        allowed_hosts: Collection[str],
        allowed_origins: Collection[str],
    ) -> None:
        self._app, self._token = app, token
        self._hosts = {"localhost", *(host.lower() for host in allowed_hosts)}
        self._origins = set(allowed_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        headers, path = Headers(scope=scope), scope["path"]
        invited = is_openai(path) and headers.get("origin", "").lower() in self._origins
        cors = _cors(headers["origin"]) if invited else []

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_RESPONSE_HEADERS, *cors]
            await send(message)

        signed_in = scope.setdefault("state", {})["signed_in"] = self._signed_in(headers, path)
        larger = (size for start, size in _LARGER_BODIES.items() if path.startswith(start))
        limit = next(larger, MAX_BODY_BYTES)
        if invited and scope["method"] == "OPTIONS":
            await _preflight(headers)(scope, receive, send_with_headers)
        elif problem := self._refusal(headers, path, signed_in, limit, invited):
            challenge = {"WWW-Authenticate": "Bearer"} if problem.status == 401 else None
            await problem.response(challenge, path=path)(scope, receive, send_with_headers)
        else:
            await self._app(scope, _limited(receive, limit), send_with_headers)

    def _refusal(
        self, headers: Headers, path: str, signed_in: bool, limit: int, invited: bool
    ) -> Problem | None:
        host = headers.get("host", "")
        if not self._is_ours(host):
            detail = "This server does not answer to that host name. Add it to `allowed_hosts`."
            return Problem.saying(403, "unknown_host", detail)
        origin, is_api = headers.get("origin"), path.startswith("/api") or is_openai(path)
        # Another port of this machine is the same site, and would be sent the cookie.
        from_elsewhere = is_api and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        foreign = from_elsewhere or (origin and origin.partition("://")[2].lower() != host.lower())
        if foreign and not invited:
            detail = "Pages of other sites may not call this server. Open its own page."
            if is_openai(path):
                detail = "Pages of that site may not call this server. Add it to `allowed_origins`."
            return Problem.saying(403, "foreign_origin", detail)
        if is_api and not signed_in:
            detail = (
                "Send `Authorization: Bearer TOKEN`. The token is GREENROOM_TOKEN, or else is in "
                "the file `token` in the home folder."
            )
            return Problem.saying(401, "unauthorized", detail)
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > limit:
            return Problem.saying(413, "too_large", _too_large(limit))
        return None

    def _is_ours(self, host: str) -> bool:
        """DNS rebinding needs a name, so a bare address is always safe to answer to."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _signed_in(self, headers: Headers, path: str) -> bool:
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._token.matches(offered.strip())
        cookie = cookie_parser(headers.get("cookie", "")).get(self._token.cookie_name)
        return cookie is not None and not is_openai(path) and self._token.matches_cookie(cookie)


def _cors(origin: str) -> list[tuple[bytes, bytes]]:
    return [
        (b"access-control-allow-origin", origin.encode("latin-1")),
        (b"access-control-expose-headers", b"*"),
        (b"vary", b"origin"),
    ]


def _preflight(headers: Headers) -> Response:
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST",
        "Access-Control-Allow-Headers": headers.get("access-control-request-headers", ""),
        "Access-Control-Allow-Private-Network": "true",
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=allowed)


def _too_large(limit: int) -> str:
    return f"The request is larger than this route's limit of {limit // MB} MB. Send less at once."


def _limited(receive: Receive, limit: int) -> Receive:
    """A chunked body has no length to check beforehand."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting

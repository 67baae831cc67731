"""What every request passes before any route or any of its body is read."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenroom.engine.room import Greenroom
from greenroom.engine.users import THE_OWNER
from greenroom.errors import Forbidden, StoreError
from greenroom.formats.limits import MAX_FILE_BYTES, MAX_JSON_BYTES, MB
from greenroom.server.problems import Problem, is_openai
from greenroom.server.tokens import OwnerToken
from greenroom.store.users import User

USER_HEADER = "X-Greenroom-User"
# What follows /api/. Whatever is not listed, now or later, is the owner's alone.
_FOR_USERS = {
    *("chats", "mirror", "import", "ledger", "scenarios", "status"),
    *("characters", "worldbooks", "stories", "personas", "presets", "portraits"),
    *("me", "users", "keys", "billing"),
}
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
    """Checks Host, Origin, token and size.

    Routes find the user in `request.state.caller`. Pages, which are the owner's alone, look at
    `request.state.signed_in` themselves.
    """

    def __init__(self, app: ASGIApp, room: Greenroom, token: OwnerToken) -> None:
        self._app, self._token, self._users = app, token, room.users
        self._hosts = {"localhost", *(host.lower() for host in room.settings.allowed_hosts)}
        self._origins = set(room.settings.allowed_origins)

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

        if invited and scope["method"] == "OPTIONS":
            await _preflight(headers)(scope, receive, send_with_headers)
            return
        larger = (size for start, size in _LARGER_BODIES.items() if path.startswith(start))
        limit = next(larger, MAX_BODY_BYTES)
        problem = (
            self._from_elsewhere(headers, path, invited)
            or await self._not_allowed(scope, headers)
            or _announced_too_large(headers, limit)
        )
        if problem:
            challenge = {"WWW-Authenticate": "Bearer"} if problem.status == 401 else None
            await problem.response(challenge, path=path)(scope, receive, send_with_headers)
        else:
            await self._app(scope, _limited(receive, limit), send_with_headers)

    def _from_elsewhere(self, headers: Headers, path: str, invited: bool) -> Problem | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_ours(host):
            detail = "This server does not answer to that host name. Add it to `allowed_hosts`."
            return Problem.saying(403, "unknown_host", detail)
        # Another port of this machine is the same site, and would be sent the cookie.
        other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        other_origin = origin and origin.partition("://")[2].lower() != host.lower()
        if not invited and (other_origin or (other_site and _needs_token(path))):
            fix = "Add it to `allowed_origins`." if is_openai(path) else "Open its own page."
            detail = f"Pages of another site may not call this server. {fix}"
            return Problem.saying(403, "foreign_origin", detail)
        return None

    async def _not_allowed(self, scope: Scope, headers: Headers) -> Problem | None:
        path = scope["path"]
        try:
            caller = await self._caller(headers, path)
        except StoreError:
            return Problem.saying(503, StoreError.code, "Keys cannot be checked now. Try again.")
        scope.setdefault("state", {}).update(caller=caller, signed_in=caller is THE_OWNER)
        if not _needs_token(path):
            return None
        if caller is None:
            detail = (
                "Send `Authorization: Bearer TOKEN`, with an API key or the owner's token. That "
                "is GREENROOM_TOKEN, or else is in the file `token` in the home folder."
            )
            return Problem.saying(401, "unauthorized", detail)
        if (caller is not THE_OWNER or USER_HEADER in headers) and not _is_for_users(path):
            detail = "That is for the server's owner alone. Use the owner's token."
            return Problem.saying(403, Forbidden.code, detail)
        return None

    def _is_ours(self, host: str) -> bool:
        """DNS rebinding needs a name, so a bare address is always safe to answer to."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    async def _caller(self, headers: Headers, path: str) -> User | None:
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            offered = offered.strip()
            return THE_OWNER if self._token.matches(offered) else await self._users.by_key(offered)
        cookie = cookie_parser(headers.get("cookie", "")).get(self._token.cookie_name)
        by_cookie = cookie and not is_openai(path) and self._token.matches_cookie(cookie)
        return THE_OWNER if by_cookie else None


def _needs_token(path: str) -> bool:
    return path.startswith(("/api", "/metrics")) or is_openai(path)


def _is_for_users(path: str) -> bool:
    subject = path.removeprefix("/api/").partition("/")[0]
    return is_openai(path) or subject in _FOR_USERS


def _announced_too_large(headers: Headers, limit: int) -> Problem | None:
    length = headers.get("content-length", "")
    too_large = length.isdecimal() and int(length) > limit
    return Problem.saying(413, "too_large", _too_large(limit)) if too_large else None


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

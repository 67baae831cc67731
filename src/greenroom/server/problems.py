"""Errors as RFC 9457 problem documents, and under /v1 as OpenAI's error object."""

import math
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from greenroom import errors
from greenroom.engine.failures import reason_for
from greenroom.engine.validation import describe
from greenroom.transcript.text import storable

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[BaseException], int] = {
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Rejected: 422,
    errors.CapReached: 429,
    errors.RateLimited: 429,
    errors.SetupError: 503,
    errors.StoreError: 503,
    errors.ModelTimeout: 504,
    errors.ModelError: 502,
}
_OUR_CODES = {413: errors.TooLarge.code, 422: errors.InvalidInput.code}
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def is_openai(path: str) -> bool:
    return path == "/v1" or path.startswith("/v1/")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and the fix."""
    code: str

    @classmethod
    def saying(cls, status: int, code: str, detail: str) -> Problem:
        detail = storable(detail)
        return cls(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)

    @classmethod
    def of(cls, error: BaseException) -> Problem:
        status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)
        code = error.code if isinstance(error, errors.GreenroomError) else "internal"
        return cls.saying(status, code, reason_for(error))

    def for_openai(self) -> dict[str, object]:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = _OPENAI_TYPES.get(self.status, usual)
        return {"error": {"message": self.detail, "type": kind, "param": None, "code": self.code}}

    def response(self, headers: Mapping[str, str] | None = None, *, path: str = "") -> Response:
        """In the shape that the callers of `path` expect."""
        if is_openai(path):
            # OpenAI has no 422, and front ends know a bad request by 400.
            status = 400 if self.status == 422 else self.status
            return JSONResponse(self.for_openai(), status, headers)
        return Response(self.model_dump_json(), self.status, headers, MEDIA_TYPE)


def answer_errors_with_problems(app: FastAPI) -> None:
    @app.exception_handler(errors.GreenroomError)
    async def ours(request: Request, error: errors.GreenroomError) -> Response:
        wait = (
            error.retry_after if isinstance(error, errors.RateLimited | errors.CapReached) else None
        )
        wait = 1 if isinstance(error, errors.ShuttingDown) else wait
        headers = {"Retry-After": str(math.ceil(wait))} if wait else None
        return Problem.of(error).response(headers, path=request.scope["path"])

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        detail = f"{describe(error.errors())}. See /docs for what this route takes."
        return Problem.saying(422, errors.InvalidInput.code, detail).response(
            path=request.scope["path"]
        )

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        code = _OUR_CODES.get(error.status_code) or HTTPStatus(error.status_code).name.lower()
        hint = " See /docs for the routes." if error.status_code in (404, 405) else ""
        detail = f"{error.detail.rstrip('.')}.{hint}"
        return Problem.saying(error.status_code, code, detail).response(
            error.headers, path=request.scope["path"]
        )

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return Problem.of(error).response(path=request.scope["path"])

"""Errors, as RFC 9457 problems."""

from collections.abc import Callable
from dataclasses import asdict
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wavelease.base.text import storable
from wavelease.errors import Code, PlanError, WaveleaseError, invalid_request

MEDIA_TYPE = "application/problem+json"
REFUSAL = {
    "description": "A problem, with a stable `code`.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}

_STATUS: dict[str, int] = {
    Code.INVALID_PLAN: 422,
    Code.INVALID_REPOSITORY: 422,
    Code.INVALID_REQUEST: 422,
    Code.TOO_LARGE: 413,
    Code.NOT_FOUND: 404,
    Code.UNAUTHENTICATED: 401,
    Code.FORBIDDEN: 403,
    Code.RATE_LIMITED: 429,
    Code.UNAVAILABLE: 503,
    Code.INTERNAL: 500,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str | dict[str, str]
    """What happened, in words. For `forbidden`, an object: `message`, `scope` and `required`."""
    problems: list[dict[str, str | int | None]] | None = None
    """For `invalid_plan`: the `message`, `line` and `task` of each."""


def respond(error: WaveleaseError, status: int | None = None) -> JSONResponse:
    status = status or _status(error)
    message = storable(str(error))
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=error.code,
        detail={"message": message, **error.detail} if error.detail else message,
        problems=[asdict(one) for one in error.problems] if isinstance(error, PlanError) else None,
    )
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
    return JSONResponse(problem.model_dump(exclude_none=True), status, headers, MEDIA_TYPE)


def install(
    app: FastAPI, as_page: Callable[[Request, WaveleaseError, int], Response | None]
) -> None:
    """`as_page` answers where a person is browsing."""

    def answer(request: Request, error: WaveleaseError, status: int | None = None) -> Response:
        return as_page(request, error, status or _status(error)) or respond(error, status)

    @app.exception_handler(WaveleaseError)
    async def refused(request: Request, error: WaveleaseError) -> Response:
        return answer(request, error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return answer(request, invalid_request(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        codes = {404: Code.NOT_FOUND, 413: Code.TOO_LARGE}
        code = codes.get(error.status_code, Code.INVALID_REQUEST)
        response = answer(request, WaveleaseError(code, error.detail), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> Response:
        return respond(WaveleaseError(Code.INVALID_REQUEST, "The request was cut short."))

    @app.exception_handler(Exception)
    async def broken(request: Request, _: Exception) -> Response:
        error = WaveleaseError(Code.INTERNAL, "The coordinator failed; its log says why.")
        return answer(request, error)


def _status(error: WaveleaseError) -> int:
    return _STATUS.get(error.code, HTTPStatus.CONFLICT)

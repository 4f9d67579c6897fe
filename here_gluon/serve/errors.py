"""Error responses, and their declarations in the OpenAPI document."""

from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from here_gluon.errors import UserError
from here_gluon.explain.render.view import sanitize_for_display
from here_gluon.serve.schema import MAX_REQUEST_BYTES, ErrorResponse

CLIENT_CLOSED_REQUEST = 499  # nginx's code. No client receives it.
MAX_REPORTED_ERROR_COUNT = 3

# Media types are explicit, because FastAPI would otherwise use that of the route's successful response.
_JSON = {"application/json": {"schema": ErrorResponse.model_json_schema()}}
_TEXT = {"text/plain": {"schema": {"type": "string"}}}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    400: {
        "description": "The Host header is not allowed (text), or the body is not UTF-8 (JSON).",
        "content": _JSON | _TEXT,
    },
    413: {"description": f"The request has more than {MAX_REQUEST_BYTES:,} bytes.", "content": _JSON | _TEXT},
    422: {"description": "The request is invalid, or exceeds a limit.", "content": _JSON},
    503: {"description": "The server has too many open connections.", "content": _TEXT},
}


async def _handle_user_error(request: Request, error: UserError) -> Response:
    return JSONResponse({"detail": str(error)}, 422)


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    """Unlike FastAPI's handler, do not echo the input, which may be huge or not serializable."""
    if isinstance(error.body, bytes):
        return JSONResponse({"detail": "Send JSON, with the header Content-Type: application/json."}, 422)
    errors = error.errors()[:MAX_REPORTED_ERROR_COUNT]
    messages = (f"{'.'.join(map(str, e['loc'][1:] or e['loc']))}: {e['msg']}" for e in errors)
    return JSONResponse({"detail": "; ".join(map(sanitize_for_display, messages))}, 422)


async def _handle_disconnect(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=CLIENT_CLOSED_REQUEST)


EXCEPTION_HANDLERS: dict[Any, Any] = {
    UserError: _handle_user_error,
    RequestValidationError: _handle_validation_error,
    ClientDisconnect: _handle_disconnect,
}

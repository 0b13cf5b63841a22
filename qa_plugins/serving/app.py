"""The web app, and its JSON API."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from qa_plugins.answering.answers import Answer, Failure
from qa_plugins.answering.reader import Reader
from qa_plugins.errors import InputError
from qa_plugins.serving import schemas
from qa_plugins.serving.connections import (
    SMALL_BODY_BYTES,
    Bodies,
    Gatekeeper,
    error_response,
    json_response,
    parse_json,
    while_connected,
)
from qa_plugins.serving.page import Attention, add_page
from qa_plugins.serving.questions import Answerer, Question
from qa_plugins.serving.queues import OverloadedError, SizedQueues

if TYPE_CHECKING:
    from qa_plugins.documents.collection import Documents

MAX_ROWS = 1000
MAX_WINDOWS = 50_000


def create_app(
    reader: Reader,
    allowed_hosts: Sequence[str] = ("*",),
    *,
    documents: "Documents | None" = None,
    attention: Attention | None = None,
    root_path: str = "",
) -> FastAPI:
    """Under `root_path`, it answers whether or not a proxy has taken that off the path."""
    # FastAPI's own documentation pages load their scripts from outside.
    app = FastAPI(title="qa_plugins", docs_url=None, redoc_url=None)
    app.add_middleware(Gatekeeper, hosts=allowed_hosts, prefix=root_path)
    bodies = Bodies()
    _add_error_rows(app)
    _add_api(app, bodies, Answerer(reader, documents))
    add_page(app, bodies, attention, documents)
    generate = app.openapi
    app.openapi = lambda: schemas.without_private_fields(generate())  # type: ignore[method-assign]
    return app


def _add_api(app: FastAPI, bodies: Bodies, answerer: Answerer) -> None:
    queues = SizedQueues(answerer.answer)
    row = schemas.Question.model_json_schema()
    content = {"schema": {"anyOf": [row, {"type": "array", "items": row, "maxItems": MAX_ROWS}]}}

    def read(body: bytes, options: schemas.Options) -> tuple[list[Question], float, bool]:
        given = parse_json(body)
        several = isinstance(given, list)
        if several and len(given) > MAX_ROWS:
            raise HTTPException(413, f"the request has over {MAX_ROWS:,} rows")
        questions = [answerer.read(row, options) for row in (given if several else [given])]
        windows = sum(map(answerer.windows, questions))
        if windows > MAX_WINDOWS:
            message = f"the request is about {windows:,.0f} windows of work; the limit is"
            raise HTTPException(413, f"{message} {MAX_WINDOWS:,}")
        return questions, windows, several

    @app.post(
        "/answer",
        response_model=Answer | list[Answer | Failure],
        responses={status: {"model": Failure} for status in (400, 408, 413, 422, 500, 503)},
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": content}}},
    )
    async def answer(request: Request, options: Annotated[schemas.Options, Query()]) -> Response:
        """One row gives one row. A list gives a list, with an error row in a bad row's place."""
        body = await bodies.read(request)
        questions, windows, several = (
            read(body, options)
            if len(body) <= SMALL_BODY_BYTES
            else await asyncio.to_thread(read, body, options)
        )
        rows = await while_connected(request, queues.run(questions, windows))
        if several:
            return json_response(rows)
        return json_response(rows[0], 422 if "error" in rows[0] else 200)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}


def _add_error_rows(app: FastAPI) -> None:
    async def reply(request: Request, error: Exception) -> Response:
        match error:
            case HTTPException():
                return error_response(error.status_code, error.detail, **(error.headers or {}))
            case RequestValidationError():
                return error_response(422, schemas.problems(error))
            case InputError():
                return error_response(422, str(error))
            case OverloadedError():
                busy = "the server is busy; try again shortly"
                return error_response(503, busy, **{"Retry-After": "1"})
            case ClientDisconnect():
                return Response(status_code=499)  # which nobody reads
        return error_response(500, "the server failed on this request; its log says why")

    expected = HTTPException, RequestValidationError, InputError, OverloadedError, ClientDisconnect
    for kind in (*expected, Exception):  # only the last is logged
        app.add_exception_handler(kind, reply)

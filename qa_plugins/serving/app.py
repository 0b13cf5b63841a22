"""The routes."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from qa_plugins.analysis.inspection import inspect
from qa_plugins.answering.answers import DEFAULT_THRESHOLD, Failure, decide
from qa_plugins.answering.nbest import NBest
from qa_plugins.answering.reader import Reader
from qa_plugins.datasets.examples import BadRow
from qa_plugins.datasets.layouts import example_from
from qa_plugins.datasets.reading import read_examples
from qa_plugins.errors import MAX_TOP_K
from qa_plugins.serving import schemas
from qa_plugins.serving.batcher import Batcher, OverloadedError

MAX_BODY_BYTES = 20_000_000
MAX_ROWS = 1000
_MAX_ARRIVING_BYTES = 10 * MAX_BODY_BYTES  # of all requests together
_STATIC = Path(__file__).with_name("static")
_SAMPLE = Path(__file__).parents[1] / "sample" / "questions.jsonl"

TopK = Annotated[int | None, Query(ge=1, le=MAX_TOP_K)]
Threshold = Annotated[float, Query(ge=0, le=1)]


def _json(content: Any, status: int = 200, **headers: str) -> Response:
    return Response(
        json.dumps(content), status, headers, "application/json"
    )  # ASCII, so always valid


def _error(status: int, message: str, **headers: str) -> Response:
    return _json({"id": None, "error": message}, status, **headers)


class _Bodies:
    """Reads JSON bodies within a limit for each, and one for all that are arriving."""

    def __init__(self) -> None:
        self._arriving = 0

    async def read(self, request: Request) -> Any:
        body, declared = bytearray(), int(request.headers.get("content-length", 0))
        too_large = HTTPException(413, f"the request is over {MAX_BODY_BYTES:,} bytes")
        if declared > MAX_BODY_BYTES:
            raise too_large
        try:
            async for chunk in request.stream():
                body += chunk
                self._arriving += len(chunk)
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
                if self._arriving > _MAX_ARRIVING_BYTES and len(body) > 2**16:
                    raise OverloadedError
            return json.loads(body)
        except (ValueError, RecursionError, ClientDisconnect) as error:
            raise HTTPException(400, f"the body is not valid JSON: {error}") from None
        finally:
            self._arriving -= len(body)


def create_app(reader: Reader, allowed_hosts: Sequence[str] = ("*",)) -> FastAPI:
    batcher, bodies, calibration = Batcher(reader), _Bodies(), reader.calibration

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        batcher.close()

    # FastAPI's own documentation pages load their scripts from outside.
    app = FastAPI(title="qa_plugins", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=list(allowed_hosts))
    _add_error_rows(app)

    def to_row(found: NBest | BadRow, top_k: int | None, threshold: float) -> dict[str, Any]:
        if isinstance(found, BadRow):
            return Failure(found.id, str(found)).to_json()
        result = decide(found, calibration, threshold, top_k is not None)
        # Its batch may have been asked for more candidates than it was.
        return replace(result, candidates=result.candidates and result.candidates[:top_k]).to_json()

    question = schemas.Question.model_json_schema()
    body = {
        "schema": {"anyOf": [question, {"type": "array", "items": question, "maxItems": MAX_ROWS}]}
    }

    @app.post(
        "/answer",
        response_model=schemas.Answer | list[schemas.Answer | schemas.Error],
        responses={status: {"model": schemas.Error} for status in (400, 413, 422, 503)},
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": body}}},
    )
    async def answer(
        request: Request, top_k: TopK = None, no_answer_threshold: Threshold = DEFAULT_THRESHOLD
    ) -> Response:
        """One row gives one row. A list gives a list, with an error row in a bad row's place."""
        given = await bodies.read(request)
        several = isinstance(given, list)
        if several and len(given) > MAX_ROWS:
            raise HTTPException(413, f"the request has over {MAX_ROWS:,} rows")
        rows = await batcher.run(
            [example_from(row) for row in (given if several else [given])],
            top_k or 1,
            lambda found: [to_row(each, top_k, no_answer_threshold) for each in found],
        )
        return _json(rows) if several else _json(rows[0], 422 if "error" in rows[0] else 200)

    @app.post("/inspect", include_in_schema=False)
    async def inspect_one(request: Request) -> Response:
        """What the page shows: the answer, its rivals, and the attention behind it."""

        def finish(found: list[NBest | BadRow]) -> dict[str, Any]:
            row = to_row(found[0], 5, DEFAULT_THRESHOLD)
            if isinstance(found[0], NBest):
                seen = inspect(reader, found[0])
                maps = {
                    each.title: each.weights[0].astype(float).round(4).tolist()
                    for each in seen.similarities
                }
                sides = {"start": seen.start.tolist(), "end": seen.end.tolist()}
                row["attention"] = {
                    "question": seen.question,
                    "passage": seen.passage,
                    "spaced": seen.spaced,
                    "maps": maps,
                } | sides
            return row

        row = await batcher.run([example_from(await bodies.read(request))], 5, finish)
        return _json(row, 422 if "error" in row else 200)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    examples = [
        {"question": e.question, "context": e.contexts[0]}
        for e in read_examples(str(_SAMPLE), False)
    ]

    @app.get("/examples", include_in_schema=False)
    async def list_examples() -> list[dict[str, str]]:
        return examples

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        policy = {
            "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"
        }
        return Response(
            (_STATIC / "index.html").read_bytes(), headers=policy, media_type="text/html"
        )

    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


def _add_error_rows(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return _error(error.status_code, error.detail, **(error.headers or {}))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return _error(
            422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        )

    @app.exception_handler(OverloadedError)
    async def overloaded(request: Request, error: OverloadedError) -> Response:
        return _error(503, "the server is busy; try again shortly", **{"Retry-After": "1"})

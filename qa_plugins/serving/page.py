"""The page, and the routes that only it uses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from qa_plugins.answering.nbest import Entry, NBest
from qa_plugins.answering.spans import CharSpan
from qa_plugins.datasets.examples import Example
from qa_plugins.datasets.reading import read_examples
from qa_plugins.documents.extraction import extract
from qa_plugins.errors import InputError, NotInstalledError
from qa_plugins.serving.connections import (
    MAX_BODY_BYTES,
    Bodies,
    json_response,
    parse_json,
    while_connected,
)
from qa_plugins.serving.queues import BatchQueue, Checkpoint
from qa_plugins.serving.schemas import validated

if TYPE_CHECKING:
    from qa_plugins.analysis.inspection import Inspection
    from qa_plugins.documents.collection import Documents

Attention = Callable[[NBest, bool], "Inspection"]  # with the maps, which need torch, or without

_STATIC = Path(__file__).with_name("static")
_SAMPLE = Path(__file__).parents[1] / "sample" / "questions.jsonl"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_MAX_WAITING = 8  # uploads, and attention views


class _Subject(BaseModel):
    question: str
    context: str
    start: int
    end: int


def add_page(
    app: FastAPI, bodies: Bodies, attention: Attention | None, documents: "Documents | None"
) -> None:
    routes = APIRouter(include_in_schema=False)
    static = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}
    examples = [
        {"question": each.question, "context": each.contexts[0]}
        for each in read_examples(str(_SAMPLE), False)
    ]
    counts = documents and {"files": len(documents.sources), "skipped": len(documents.skipped)}
    # Both can take seconds, so they stay out of the way of questions.
    uploads = BatchQueue(_read_files, _MAX_WAITING)
    views = BatchQueue(lambda given, _: [_view(attention, each) for each in given], _MAX_WAITING)

    @routes.get("/static/{name}")
    async def file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name].read_bytes(), 200, _HEADERS, _MEDIA_TYPES[static[name].suffix])

    @routes.get("/")
    async def page() -> Response:
        return await file("index.html")

    @routes.get("/setup")
    async def setup() -> Response:
        return json_response(
            {"examples": examples, "documents": counts, "max_bytes": MAX_BODY_BYTES}
        )

    @routes.post("/text")
    async def text(request: Request, name: str) -> Response:
        """The body is a file, whose prose comes back."""
        upload = name, await bodies.read(request)
        return json_response(*await while_connected(request, uploads.run([upload])))

    @routes.post("/attention")
    async def view(request: Request) -> Response:
        body = await bodies.read(request)
        return json_response(*await while_connected(request, views.run([body])))

    app.include_router(routes)


def _read_files(uploads: Sequence[tuple[str, bytes]], checkpoint: Checkpoint) -> list[Any]:
    return [_prose(name, content) for name, content in uploads]


def _prose(name: str, content: bytes) -> list[dict[str, Any]]:
    pieces = extract(name, content)
    if sum(len(piece.text) for piece in pieces) > MAX_BODY_BYTES:
        raise InputError(f"it holds over {MAX_BODY_BYTES:,} characters, too many to ask about")
    return [{"text": piece.text, "page": piece.page} for piece in pieces]


def _view(attention: Attention | None, body: bytes) -> dict[str, Any]:
    """For the window around a span. The no-answer token is left out, as it is not in the text."""
    if attention is None:
        raise HTTPException(501, "this server was started without it")
    subject = validated(_Subject, parse_json(body))
    if not 0 <= subject.start < subject.end <= len(subject.context):
        raise InputError("'start' and 'end' must lie in the context")
    span = Entry(CharSpan(0, subject.start, subject.end), 1.0)
    nbest = NBest(Example(subject.question, (subject.context,)), (span,), 0.0)
    try:
        seen, missing = attention(nbest, True), None
    except NotInstalledError as error:
        seen, missing = attention(nbest, False), str(error)
    return {
        "missing": missing,
        "question": seen.question_offsets,
        "spans": seen.offsets[1:],
        "dropped": seen.dropped[1:],
        "maps": {each.title: _shares(each.weights[0]) for each in seen.similarities},
        "start": _shares(seen.start),
        "end": _shares(seen.end),
    }


def _shares(weights: np.ndarray) -> list[Any]:
    in_text = weights[..., 1:].astype(float)
    return (in_text / in_text.sum(-1, keepdims=True).clip(1e-300)).round(4).tolist()

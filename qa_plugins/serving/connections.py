"""What clients may do: whom they address, how much they send, and that they may leave."""

import asyncio
import json
from collections.abc import Coroutine, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from qa_plugins.serving.queues import OverloadedError

MAX_BODY_BYTES = 20_000_000
SMALL_BODY_BYTES = 2**16
_MAX_ARRIVING_BYTES = 10 * MAX_BODY_BYTES  # of all requests together
_STALLED_SECONDS = 30

Result = TypeVar("Result")


def json_response(content: Any, status: int = 200, **headers: str) -> Response:
    """In ASCII, so that half a surrogate pair can be sent too."""
    return Response(json.dumps(content), status, headers, "application/json")


def error_response(status: int, message: str, **headers: str) -> Response:
    return json_response({"id": None, "error": message}, status, **headers)


class Gatekeeper:
    """Middleware that checks a request's host and path, and replies if a shutdown cuts it off.

    Without that check, another site could reach a private server by pointing its name at loopback.
    """

    def __init__(self, app: ASGIApp, hosts: Sequence[str], prefix: str) -> None:
        self._app, self._hosts, self._prefix = app, hosts, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        host = host_name(Request(scope).headers.get("host", ""))
        own_address = (scope.get("server") or [None])[0]
        if host != own_address and not any(fnmatchcase(host, each) for each in self._hosts):
            message = f"this server does not answer to the name {host!r}; see --allow-host"
            return await error_response(400, message)(scope, receive, send)
        if self._prefix:
            scope["root_path"] = self._prefix
            if not f"{scope['path']}/".startswith(f"{self._prefix}/"):
                scope["path"] = self._prefix + scope["path"]
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:
            await error_response(503, "the server is shutting down")(scope, receive, send)


def host_name(host: str) -> str:
    """Of a Host header: without its port, or the brackets around an IPv6 address."""
    host = host.lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


class Bodies:
    """Reads bodies within a limit for each, and one for all that are arriving."""

    def __init__(self) -> None:
        self._arriving = 0

    async def read(self, request: Request) -> bytes:
        body, chunks = bytearray(), request.stream()
        too_large = HTTPException(413, f"the request is over {MAX_BODY_BYTES / 1e6:.0f} MB")
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        try:
            while True:
                async with asyncio.timeout(_STALLED_SECONDS):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return bytes(body)
                body += chunk
                self._arriving += len(chunk)
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
                if self._arriving > _MAX_ARRIVING_BYTES and len(body) > SMALL_BODY_BYTES:
                    raise OverloadedError
        except TimeoutError:
            raise HTTPException(408, "the body stopped arriving", {"Connection": "close"}) from None
        finally:
            self._arriving -= len(body)


def parse_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not valid JSON: {error}") from None


async def while_connected(request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    """Cancels the work if the client leaves. The body must have been read."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()

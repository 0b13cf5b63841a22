"""`qa serve`, and `allennlp qa-serve`."""

import argparse
import ipaddress
import os
import re
import signal
import socket
import sys
import threading
from functools import partial
from typing import NoReturn

from qa_plugins.commands.common import DEFAULT_MODEL, MODEL_HELP, Command, add_device
from qa_plugins.commands.documents import add_documents, open_documents
from qa_plugins.errors import InputError
from qa_plugins.memory import share_heap_between_threads

_GRACE_SECONDS = 2  # for the requests under way at a shutdown
_EXIT_SECONDS = 1  # and then for threads


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL, help=MODEL_HELP)
    add_documents(parser)
    add_device(parser)
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="also answer to this name, as behind a proxy; it may hold *, and be repeated",
    )
    parser.add_argument(
        "--root-path", default="", metavar="PREFIX", help="the path under which a proxy shows it"
    )


def _run(args: argparse.Namespace) -> None:
    signal.signal(signal.SIGTERM, _terminate)  # uvicorn passes it on, once it has shut down

    import uvicorn

    from qa_plugins.analysis.inspection import inspect
    from qa_plugins.loading import load
    from qa_plugins.serving.app import create_app

    share_heap_between_threads()
    with _listen(args.host, args.port) as listener:
        address, port = listener.getsockname()[:2]
        hosts = _allowed_hosts(address, args.allow_host)
        prefix = f"/{args.root_path.strip('/')}".rstrip("/")
        reader = load(args.model, cuda_device=args.cuda_device)
        app = create_app(
            reader,
            hosts,
            documents=open_documents(args.documents),
            attention=partial(inspect, reader),
            root_path=prefix,
        )
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, timeout_graceful_shutdown=_GRACE_SECONDS
        )
        name = f"[{address}]" if ":" in address else address
        print(f"serving http://{name}:{port}{prefix}/", file=sys.stderr, flush=True)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    # Connections inherit this. Without it, a reply waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allowed_hosts(address: str, given: list[str]) -> list[str]:
    from qa_plugins.serving.connections import host_name

    for name in given:
        if not re.fullmatch(r"([\w.*-]+|\[[\da-f:.]+\])(:\d+)?", name, re.ASCII | re.IGNORECASE):
            raise InputError(f"--allow-host takes one name, such as qa.example.com, not {name!r}")
    if given or ipaddress.ip_address(address).is_loopback:
        return ["localhost", *map(host_name, given)]
    return ["*"]


def _terminate(*_: object) -> NoReturn:
    """Being told to stop is no failure. Python would wait for a thread deep in one long call."""
    deadline = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    sys.exit(0)


COMMAND = Command("serve", "Serve a page and a JSON API.", _add_arguments, _run)

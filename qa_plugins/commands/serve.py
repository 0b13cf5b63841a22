"""`qa serve`, and `allennlp qa-serve`."""

import argparse
import ipaddress
import socket
import sys

from qa_plugins.commands.common import DEFAULT_MODEL, MODEL_HELP, Command, add_device
from qa_plugins.errors import InputError
from qa_plugins.memory import share_heap_between_threads


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL, help=MODEL_HELP)
    add_device(parser)
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")


def _run(args: argparse.Namespace) -> None:
    import uvicorn

    from qa_plugins.loading import load
    from qa_plugins.serving.app import create_app

    share_heap_between_threads()
    family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    try:
        listener = socket.create_server((args.host, args.port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {args.host}, port {args.port}: {error}") from error
    # Connections inherit this. Without it, a reply waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    name = f"[{address}]" if family == socket.AF_INET6 else address
    # Another site could otherwise reach a private server by pointing its own name at loopback.
    hosts = ["localhost", name] if ipaddress.ip_address(address).is_loopback else ["*"]
    app = create_app(load(args.model, cuda_device=args.cuda_device), hosts)
    print(f"serving http://{name}:{port}/", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


COMMAND = Command("serve", "Serve a page and a JSON API.", _add_arguments, _run)

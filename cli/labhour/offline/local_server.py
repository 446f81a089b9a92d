"""A model and tools at one address on this laptop."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.serving import WSGIRequestHandler, make_server

from labhour_core.errors import Refusal

_HOST = "127.0.0.1"


class _Handler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Stay quiet: the screen is for the command's own lines."""


@contextmanager
def serving(model: WSGIApplication, tools: WSGIApplication, port: int = 0) -> Iterator[str]:
    """Gives the address. The model answers below /v1."""

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return (model if environ["PATH_INFO"].startswith("/v1/") else tools)(environ, start_response)

    try:
        # werkzeug would exit on a busy port, and on Windows would share it with whoever has it.
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        message = f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        raise Refusal("port_unavailable", message) from None
    with listener:
        port = listener.getsockname()[1]
        server = make_server(
            _HOST, port, dispatch, threaded=True, request_handler=_Handler, fd=listener.fileno()
        )
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"http://{_HOST}:{port}"
        finally:
            server.shutdown()

"""`labhour tools`: a lab's tools and scripted model on this laptop, with no class behind them."""

import socket
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.serving import WSGIRequestHandler, make_server

from labhour import output
from labhour.commands import runs
from labhour.labs import find_lab
from labhour_core.agent_env import agent_variables
from labhour_core.catalog import Lab
from labhour_core.errors import Refusal
from labhour_proxy.offline import create_offline_app
from labhour_tools.routes import Scope, tools_app

_HOST = "127.0.0.1"


def define_tools(parser: ArgumentParser) -> None:
    parser.add_argument("lab", metavar="LAB")
    parser.add_argument("--port", type=_port, default=8765, help="0 picks a free one (default: 8765)")
    runs(parser, serve)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


def serve(args: Namespace) -> int:
    lab = find_lab(args.lab, Path.cwd())
    try:
        # werkzeug would exit on a busy port, and on Windows would share it with whoever has it.
        listener = socket.create_server((_HOST, args.port))
    except OSError as error:
        message = f"Port {args.port} cannot be used ({error.strerror}). Choose another with --port."
        raise Refusal("port_unavailable", message) from None
    with listener, suppress(KeyboardInterrupt):
        port = listener.getsockname()[1]
        app = _both(lab)
        server = make_server(_HOST, port, app, threaded=True, request_handler=_Handler, fd=listener.fileno())
        url = f"http://{_HOST}:{port}"
        variables = agent_variables(f"{url}/v1", "offline", url)
        output.done(args.json, {"lab": lab.name, "url": url, "env": variables}, _welcome(lab, url, variables))
        sys.stdout.flush()
        server.serve_forever()
    return output.DONE


def _both(lab: Lab) -> WSGIApplication:
    model = create_offline_app(lab)
    tools = tools_app(lambda _: Scope([lab]), lambda: None)

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return (model if environ["PATH_INFO"].startswith("/v1/") else tools)(environ, start_response)

    return dispatch


def _welcome(lab: Lab, url: str, variables: dict[str, str]) -> str:
    return "\n".join(
        [
            f"{lab.name}: the fixture tools and the scripted model are at {url}. Ctrl-C stops them.",
            *(f"  POST {tool.route}  ({tool.name})" for tool in Scope([lab]).tools()),
            "  POST /mcp",
            "\nIn another terminal, for bash or zsh:",
            *(f"  export {name}={value}" for name, value in variables.items()),
            "\nFor PowerShell:",
            *(f'  $env:{name} = "{value}"' for name, value in variables.items()),
        ]
    )


class _Handler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Stay quiet, so that the lines to paste stay on the screen."""

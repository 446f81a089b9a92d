"""`labhour tools`: a lab's tools and scripted model on this laptop, with no class behind them."""

import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path

from labhour.commands import runs
from labhour.offline.labs import find_lab
from labhour.offline.local_server import serving
from labhour.printing import output
from labhour_core.errors import Refusal
from labhour_core.labs.agent_env import agent_variables
from labhour_core.labs.catalog import Lab
from labhour_proxy.offline import OfflineModel, create_offline_app
from labhour_tools.routes import Scope, tools_app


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
    if lab.is_world:
        message = (
            f"{lab.name} sets a task for each run. Use: labhour eval {lab.name} --offline -- python agent.py"
        )
        raise Refusal("invalid_request", message)
    model, tools = create_offline_app(OfflineModel(lab)), tools_app(lambda _: Scope([lab]), lambda: None)
    with suppress(KeyboardInterrupt), serving(model, tools, args.port) as url:
        variables = agent_variables(f"{url}/v1", "offline", url)
        output.done(args.json, {"lab": lab.name, "url": url, "env": variables}, _welcome(lab, url, variables))
        sys.stdout.flush()
        while True:
            time.sleep(60)  # which Ctrl-C ends on Windows too
    return output.DONE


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

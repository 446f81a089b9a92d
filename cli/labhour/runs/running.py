"""Running a student's command inside a session."""

import os
import shutil
import signal
import subprocess
import sys
from argparse import REMAINDER, Action, ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from labhour import config
from labhour.client import Client, Session
from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs import jsonio
from labhour_core.inputs.text import decode
from labhour_core.labs.agent_env import agent_variables


class _Command(Action):
    def __call__(
        self, parser: ArgumentParser, args: Namespace, words: Any, option: str | None = None
    ) -> None:
        args.command = words[1:] if words[:1] == ["--"] else words
        if not args.command:
            parser.error("name the command to run, as in: -- python agent.py")


def add_run_arguments(parser: ArgumentParser) -> None:
    """Adds `envelope` and `command`."""
    parser.add_argument(
        "--envelope", type=Path, default=Path("envelope.json"), metavar="FILE", help="default: envelope.json"
    )
    parser.add_argument("command", nargs=REMAINDER, action=_Command, metavar="-- CMD", help="your agent")


def read_envelope(path: Path) -> Any:
    if not path.exists():
        message = (
            f"{path} does not exist. Go to the lab's folder, where `labhour start` writes envelope.json "
            "once you are signed in and the exercise is open, or name your own with --envelope."
        )
        raise Unchecked("file_missing", message, str(path))
    return jsonio.parse(decode(path.read_bytes(), str(path)), str(path))


def own_envelope(path: Path | None = None) -> Any:
    """That file's, else envelope.json's, else None."""
    usual = Path("envelope.json")
    return read_envelope(path or usual) if path or usual.exists() else None


def run_in_session(
    client: Client, envelope: Any, command: Sequence[str], *, stdout_to_stderr: bool = False
) -> tuple[Session, int]:
    """The session, which is closed by then, and the command's exit code."""
    program = find_program(command[0])
    session = client.open_session(envelope)
    output.warn(f"labhour: session {session.session_id}")
    env = agent_environment(agent_variables(session.base_url, session.api_key, session.tools_url))
    env["LABHOUR_SESSION"] = session.session_id
    try:
        stdout = sys.stderr if stdout_to_stderr else None
        return session, wait_for(subprocess.Popen([program, *command[1:]], env=env, stdout=stdout))
    finally:
        try:
            client.close_session(session)
        except Unchecked as cause:
            output.warn(f"labhour: the session was left open. {cause.message}")
        except Refusal:
            pass  # the agent closed it


def agent_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """This process's own with these added, but never the student's key."""
    return {name: value for name, value in os.environ.items() if name != config.KEY} | dict(variables)


def find_program(name: str) -> str:
    # After `uv tool install`, the Python that runs labhour may be the only one that a student has.
    found = shutil.which(name) or (sys.executable if name in ("python", "python3") else None)
    if found is None:
        raise Unchecked("file_missing", f"There is no program named {name}, or it is not executable.", name)
    return found


def wait_for(child: subprocess.Popen[bytes]) -> int:
    """Ctrl-C reaches the child by itself, and the child decides what it means."""
    before = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: child.terminate()),
    }
    try:
        status = child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status

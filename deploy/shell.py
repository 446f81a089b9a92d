"""Running other programs."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from deploy import ROOT, STATE
from labhour.printing import output
from labhour_core.errors import Refusal


def say(text: str) -> None:
    output.warn(text)


def attempt(
    *command: str | Path, env: Mapping[str, str] | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    """Never raises: a program that is missing or hangs is one more way to fail."""
    try:
        return subprocess.run(
            command,
            env=env,
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]} is not installed")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", f"{command[0]} does not answer")


def run(doing: str, *command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """The program's output. On failure, the end of that output is shown."""
    result = attempt(*command, env=env)
    if result.returncode:
        say("\n".join((result.stdout + result.stderr).splitlines()[-20:]))
        raise Refusal("step_failed", f"Could not {doing}, for the reason above.")
    return result.stdout


def last_line(result: subprocess.CompletedProcess[str]) -> str:
    return (result.stderr.strip().splitlines() or ["no reason given"])[-1].rstrip(".")


def uv(doing: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> None:
    """Offline first, and wherever venv.sh found or put uv."""
    program = shutil.which("uv") or STATE / "uv/bin/uv"
    if attempt(program, "--offline", *arguments, env=env).returncode:
        run(doing, program, *arguments, env=env)


def is_root() -> bool:
    return os.geteuid() == 0

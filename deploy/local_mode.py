"""A class as `labhour serve` in the background, where there is no Docker engine."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from deploy import ROOT, STATE, config, home, live, tools
from deploy.config import Values
from deploy.shell import say, uv
from labhour_core.errors import Refusal
from labhour_ops.serving.folder import ClassFolder
from labhour_ops.serving.host import SERVICES, check_ports, write_private


def _place(values: Values) -> Path:
    """The folder that has the class's data, its log, and what its server was started with."""
    return STATE if home.IN_THE_CHECKOUT.exists() else home.folder(values)


def served_by(values: Values) -> int | None:
    return ClassFolder(_place(values) / "class").served_by()


def _started(values: Values) -> dict[str, Any]:
    """What the running server was started with, or nothing."""
    record = _place(values) / "serve.json"
    started: dict[str, Any] = json.loads(record.read_text()) if record.exists() else {}
    return started if served_by(values) else {}


def _fingerprint(values: Values) -> str:
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode() + (ROOT / "uv.lock").read_bytes())
    # A server whose .venv was deleted under it is not to be relied on.
    digest.update(str(Path(sys.prefix, "pyvenv.cfg").stat().st_mtime_ns).encode())
    for folder in ("cli", "grader", "labs", "ops", "services", "shared"):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(path.read_bytes())
    return digest.hexdigest()


def preflight(values: Values) -> tools.Steps:
    check_ports(config.parse(values), ours=_started(values).get("ports", []))
    return tools.plan_redis()


def prepare(values: Values) -> Values:
    settings = config.parse(values)
    if settings.trust_patches:
        # With no container, students' code runs on this Python.
        uv("install the sandbox's packages", "sync", "--frozen", "--inexact", "--no-dev", "--group=sandbox")
        if more := settings.sandbox_packages.split():
            uv("install LABHOUR_SANDBOX_PACKAGES", "pip", "install", "--python", sys.executable, *more)
    return values


def leave_the_checkout(values: Values) -> None:
    """In either mode, since a class that went into containers left its earlier data there."""
    new = home.folder(values) / "class"
    if home.IN_THE_CHECKOUT.exists():
        say(f"Moving the class's data out of the checkout, to {new}.")
        down(values)
    home.move(home.IN_THE_CHECKOUT, new)


def up(values: Values) -> None:
    """As with containers, a running class is left alone unless its settings or code have changed."""
    settings, place = config.parse(values), _place(values)
    folder, log_file = ClassFolder(place / "class"), place / "serve.log"
    folder.create()
    values = values | live.for_processes(values)
    wanted = {"fingerprint": _fingerprint(values), "ports": [settings.port(name) for name in SERVICES]}
    if _started(values) == wanted and folder.class_env.exists():
        return
    down(values)
    folder.class_env.unlink(missing_ok=True)
    write_private(folder.key_file, f"{values['LABHOUR_KEY']}\n")
    write_private(place / "serve.json", json.dumps(wanted))
    if log_file.exists():
        log_file.replace(log_file.with_suffix(".log.1"))
    say("Starting `labhour serve` in the background.")
    command = [sys.executable, "-P", "-m", "labhour", "serve", "--data", str(folder.path)]
    with log_file.open("ab") as log:
        server = subprocess.Popen(
            [*command, *(["--trust-patches"] if settings.trust_patches else [])],
            env=config.environment(values),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while not folder.class_env.exists():
        if server.poll() is not None:
            say("\n".join(log_file.read_text(errors="replace").splitlines()[-20:]))
            raise Refusal("start_failed", f"The class did not start. The whole log is in {log_file}.")
        time.sleep(0.1)


def down(values: Values) -> None:
    if pid := served_by(values):
        os.kill(pid, signal.SIGTERM)
        while served_by(values):
            time.sleep(0.1)


def logs(values: Values, services: list[str]) -> int:
    follow = ["-n", "100", "-F"] if sys.stdout.isatty() else ["-n", "+1"]
    with subprocess.Popen(
        ["tail", *follow, _place(values) / "serve.log"], stdout=subprocess.PIPE, text=True, errors="replace"
    ) as tail:
        for line in tail.stdout or ():
            if not services or any(name in line for name in services):
                print(line, end="", flush=True)
    return tail.returncode

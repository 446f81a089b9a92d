"""A class as `labhour serve` in the background, where there is no Docker engine."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

from deploy import ROOT, STATE, config, live, tools
from deploy.config import Values
from deploy.shell import say, uv
from labhour_core.errors import Refusal
from labhour_ops.serving.folder import ClassFolder
from labhour_ops.serving.host import SERVICES, check_ports, write_private

FOLDER = ClassFolder(STATE / "class")
LOG = STATE / "serve.log"
_STARTED = STATE / "serve.json"


def _started() -> dict[str, Any]:
    """What the running server was started with, or nothing."""
    started: dict[str, Any] = json.loads(_STARTED.read_text()) if _STARTED.exists() else {}
    return started if FOLDER.served_by() else {}


def _fingerprint(values: Values) -> str:
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode() + (ROOT / "uv.lock").read_bytes())
    for folder in ("cli", "grader", "labs", "ops", "services", "shared"):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(path.read_bytes())
    return digest.hexdigest()


def preflight(values: Values) -> tools.Steps:
    check_ports(config.parse(values), ours=_started().get("ports", []))
    return tools.plan_redis()


def prepare(values: Values) -> Values:
    FOLDER.create()
    settings = config.parse(values)
    if settings.trust_patches:
        # With no container, students' code runs on this Python.
        uv("install the sandbox's packages", "sync", "--frozen", "--inexact", "--no-dev", "--group=sandbox")
        if more := settings.sandbox_packages.split():
            uv("install LABHOUR_SANDBOX_PACKAGES", "pip", "install", "--python", sys.executable, *more)
    return values


def up(values: Values) -> None:
    """As with containers, a running class is left alone unless its settings or code have changed."""
    settings = config.parse(values)
    values = values | live.for_processes(values)
    wanted = {"fingerprint": _fingerprint(values), "ports": [settings.port(name) for name in SERVICES]}
    if _started() == wanted and FOLDER.class_env.exists():
        return
    down(values)
    FOLDER.class_env.unlink(missing_ok=True)
    write_private(FOLDER.key_file, f"{values['LABHOUR_KEY']}\n")
    write_private(_STARTED, json.dumps(wanted))
    if LOG.exists():
        LOG.replace(LOG.with_suffix(".log.1"))
    say("Starting `labhour serve` in the background.")
    command = [sys.executable, "-P", "-m", "labhour", "serve", "--data", str(FOLDER.path)]
    with LOG.open("ab") as log:
        server = subprocess.Popen(
            [*command, *(["--trust-patches"] if settings.trust_patches else [])],
            env=config.environment(values),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while not FOLDER.class_env.exists():
        if server.poll() is not None:
            say("\n".join(LOG.read_text(errors="replace").splitlines()[-20:]))
            raise Refusal("start_failed", f"The class did not start. The whole log is in {LOG}.")
        time.sleep(0.1)


def down(values: Values) -> None:
    if pid := FOLDER.served_by():
        os.kill(pid, signal.SIGTERM)
        while FOLDER.served_by():
            time.sleep(0.1)


def logs(values: Values, services: list[str]) -> int:
    follow = ["-n", "100", "-F"] if sys.stdout.isatty() else ["-n", "+1"]
    with subprocess.Popen(
        ["tail", *follow, LOG], stdout=subprocess.PIPE, text=True, errors="replace"
    ) as tail:
        for line in tail.stdout or ():
            if not services or any(name in line for name in services):
                print(line, end="", flush=True)
    return tail.returncode

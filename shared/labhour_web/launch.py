"""Turns this process into a service's gunicorn."""

import os
import resource
import sys
from contextlib import suppress
from typing import NoReturn

from labhour_core.errors import Refusal
from labhour_core.models.upstreams import ModelsFile
from labhour_core.settings import Service, Settings, bracketed

# A call has connections to its client, its upstream and Redis. macOS allows at most the second figure.
_OPEN_FILES = (20_000, 10_240)


def _allow_open_files() -> None:
    """A shell on macOS allows 256, which is too few for one class."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < most:
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
            return


def launch(service: Service, factory: str) -> NoReturn:
    """Exec, so that gevent patches a worker before it has imported anything."""
    try:
        settings = Settings.from_env()
        if settings.models and not settings.wired_offer:
            ModelsFile.read(settings.models)
    except Refusal as refusal:
        sys.exit(refusal.message)
    _allow_open_files()
    options = [
        "--config",
        "python:labhour_web.gunicorn_conf",
        "--bind",
        f"{bracketed(settings.bind)}:{settings.port(service)}",
    ]
    if service == "proxy":
        # It reads no forwarded header, so gunicorn need not work out whose to believe.
        options += ["--forwarded-allow-ips=*", "--forwarder-headers="]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "gunicorn", *options, factory])

"""Turns this process into a service's gunicorn."""

import os
import sys
from typing import NoReturn

from labhour_core.errors import Refusal
from labhour_core.settings import Service, Settings


def launch(service: Service, factory: str) -> NoReturn:
    """Exec, so that gevent patches a worker before it has imported anything."""
    try:
        settings = Settings.from_env()
    except Refusal as refusal:
        sys.exit(refusal.message)
    host = f"[{settings.bind}]" if ":" in settings.bind else settings.bind
    options = [
        "--config",
        "python:labhour_web.gunicorn_conf",
        "--bind",
        f"{host}:{settings.port(service)}",
    ]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "gunicorn", *options, factory])

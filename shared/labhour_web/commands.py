"""Telling a `labhour` command that it is too old for the class, before a reply can puzzle it."""

import re

from flask import request
from flask.typing import ResponseReturnValue

from labhour_core.release import OLDEST_COMMAND
from labhour_core.settings import Settings


def refuse_old_command() -> ResponseReturnValue | None:
    """For `before_request`. Every release's command shows an error of this form, from any service."""
    if not _is_too_old():
        return None
    request.environ.setdefault("labhour.log", {})["code"] = "upgrade_needed"
    oldest, lines = ".".join(map(str, OLDEST_COMMAND)), _install_lines(Settings.from_env().repository)
    message = (
        f"This class needs labhour {oldest} or later, and yours is older. Run:\n\n{lines}\n\n"
        "Then repeat this. Your sign-in and your work stay."
    )
    return {"error": {"code": "upgrade_needed", "message": message}}, 426


def _is_too_old() -> bool:
    agent = request.environ.get("HTTP_USER_AGENT", "")
    if agent.startswith("labhour/"):
        # 0.2 called itself labhour/2.
        stated = re.match(r"labhour/(\d{1,9})\.(\d{1,9})\.(\d{1,9})", agent)
        return not stated or tuple(map(int, stated.groups())) < OLDEST_COMMAND
    # 0.1 did not name itself, and had no cookie. It always begins at /api, which is for the command alone.
    return agent.startswith("python-requests/") and request.path.startswith("/api/") and not request.cookies


def _install_lines(repository: str) -> str:
    if not repository:
        return "  uv tool upgrade labhour\n\nIf you used pip, repeat your `pip install` with --upgrade."
    return (
        f"  uv tool install --upgrade git+{repository}\n\n"
        f"or, if you used pip:\n\n  pip install --upgrade git+{repository}"
    )

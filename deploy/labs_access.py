"""Letting the containers read the instructor's labs, which no other user of the machine need be able to read.

The services run as the folder's owner. Where that is root, they run as a user of their own, in a group that
no account has, and an access list opens the folder to that group.
"""

import sys
from functools import partial

from deploy import tools
from deploy.config import Config
from deploy.shell import attempt, is_root, run
from labhour_core.errors import Refusal

# compose.yaml has these too.
OWN_USER = 10001
READERS = 60901


def _owner(settings: Config) -> int | None:
    """Elsewhere than on Linux, the engine reads the folder as whoever started it."""
    return settings.labs.stat().st_uid if settings.labs and sys.platform == "linux" else None


def user(settings: Config) -> int:
    return _owner(settings) or OWN_USER


def plan(settings: Config) -> tools.Steps:
    if _owner(settings) != 0 or not is_root():
        return []
    # The second entry is for what is added later. If the disk has no access lists, `check` tells.
    entries = f"group:{READERS}:rX,default:group:{READERS}:rX"
    return [*tools.plan_setfacl(), partial(attempt, "setfacl", "-R", "-m", entries, str(settings.labs))]


def check(settings: Config, image: str) -> None:
    """By trying, as the services will."""
    if _owner(settings) is None:
        return
    options = [
        f"--user={user(settings)}:{OWN_USER}",
        f"--group-add={READERS}",
        f"--volume={settings.labs}:/labs:ro",
    ]
    search = [
        "find",
        "/labs",
        "-name",
        ".*",
        "-prune",
        "-o",
        "!",
        "-type",
        "l",
        "!",
        "-readable",
        "-print",
        "-quit",
    ]
    command = ["docker", "run", "--rm", "--network=none", "--cap-drop=ALL", *options, image, *search]
    if unread := run("look at the labs from a container", *command).strip():
        message = (
            f"The containers cannot read {settings.labs}{unread.removeprefix('/labs')}. They run as the "
            "folder's owner, unless that is root. "
            f"Give all of it to your own account: sudo chown -R $USER '{settings.labs}'"
        )
        raise Refusal("labs_unreadable", message)

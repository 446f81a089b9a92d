"""The repository that this labhour came from, so that a class can tell students what to install."""

import json
import re
import subprocess
from importlib.metadata import distribution
from urllib.parse import urlsplit
from urllib.request import url2pathname


def repository() -> str:
    """Empty where it came from a wheel, or from a folder that only this machine has."""
    installed = json.loads(distribution("labhour").read_text("direct_url.json") or "{}")
    if "dir_info" not in installed:
        return for_students(installed["url"]) if "vcs_info" in installed else ""
    checkout = url2pathname(urlsplit(installed["url"]).path)
    command = ["git", f"--git-dir={checkout}/.git", "config", "remote.origin.url"]
    try:
        return for_students(subprocess.run(command, capture_output=True, text=True).stdout.strip())
    except FileNotFoundError:
        return ""


def for_students(remote: str) -> str:
    """Without the instructor's own login or token, and over HTTPS where they use SSH."""
    host, path = r"([A-Za-z0-9.-]+)", r"([\w./~-]+)"
    if found := re.fullmatch(rf"(https?)://(?:[^/]*@)?{host}(:\d+)?/{path}", remote):
        return "{}://{}{}/{}".format(*found.groups(""))
    found = re.fullmatch(rf"ssh://(?:[^/]*@)?{host}(?::\d+)?/{path}", remote) or re.fullmatch(
        rf"[\w.-]+@{host}:/?{path}", remote
    )
    return "https://{}/{}".format(*found.groups()) if found else ""

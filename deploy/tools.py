"""Programs that set-up installs where that needs no password, and otherwise says how to install.

Each `plan_` function changes nothing. It refuses, or returns the steps that are left to take.
"""

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from deploy.shell import attempt, is_root, run, say
from labhour_core.errors import Refusal
from labhour_ops.serving.host import redis_server

Steps = list[Callable[[], object]]


def take(steps: Steps) -> None:
    for step in steps:
        step()


def _has_apt() -> bool:
    return is_root() and bool(shutil.which("apt-get"))


@cache
def _update_apt() -> None:
    # One source that is out of reach fails the update, and may not matter to the install.
    attempt("apt-get", "update")


def _apt(*packages: str) -> None:
    say(f"Installing {' and '.join(packages)} with apt-get.")
    _update_apt()
    command = ["apt-get", "install", "--yes", "--no-install-recommends", *packages]
    run(f"install {packages[0]}", *command, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def _install(what: str, *command: str) -> None:
    say(f"Installing {what} with {Path(command[0]).name}.")
    run(f"install {what}", *command)


def plan_redis() -> Steps:
    if not shutil.which("redis-server"):
        if _has_apt():
            return [partial(_apt, "redis-server")]
        if is_root() and shutil.which("dnf"):
            return [partial(_install, "Redis", "dnf", "install", "--assumeyes", "redis")]
        if shutil.which("brew"):
            return [partial(_install, "Redis", "brew", "install", "redis")]
    redis_server()
    return []


def plan_chromium() -> Steps:
    if shutil.which("chromium") or shutil.which("chromium-browser"):
        return []
    # Ubuntu's package of that name only installs a snap.
    if _has_apt() and platform.freedesktop_os_release()["ID"] == "debian":
        return [partial(_apt, "chromium")]
    return [
        partial(
            _install, "Chromium", str(Path(sys.executable).with_name("playwright")), "install", "chromium"
        )
    ]


def plan_mmdebstrap() -> Steps:
    if shutil.which("mmdebstrap"):
        return []
    if _has_apt():
        return [partial(_apt, "mmdebstrap", "debian-archive-keyring")]
    if shutil.which("apt-get"):
        fix = "Run: sudo apt-get install mmdebstrap debian-archive-keyring"
    else:
        fix = "Run `make base-image` on Debian, and bring it here with `docker save` and `docker load`."
    raise Refusal("tool_missing", f"Without a registry, the base image needs mmdebstrap. {fix}")


def plan_setfacl() -> Steps:
    if shutil.which("setfacl"):
        return []
    if _has_apt():
        return [partial(_apt, "acl")]
    raise Refusal("tool_missing", "Labs that root owns need setfacl. Install the package acl.")


def plan_compose() -> Steps:
    if attempt("docker", "compose", "version").returncode == 0:
        return []
    if shutil.which("micromamba"):
        return [_install_compose]
    message = "Docker's Compose plugin is not installed. Install it: https://docs.docker.com/compose/install/"
    raise Refusal("tool_missing", message)


def _install_compose() -> None:
    plugins = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "cli-plugins"
    say(f"Installing Docker's Compose plugin from conda-forge in {plugins}.")
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / "compose"
        command = ["micromamba", "create", "--yes", "--channel", "conda-forge", "docker-compose>=2.24"]
        run("install Compose", *command, "--prefix", prefix)
        plugins.mkdir(parents=True, exist_ok=True)
        (plugins / "docker-compose").unlink(missing_ok=True)
        shutil.copy(prefix / "bin/docker-compose", plugins)

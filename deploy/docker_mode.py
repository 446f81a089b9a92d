"""A class in containers."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tzlocal import get_localzone_name

from deploy import ROOT, config, images, labs_access, live, tls, tools
from deploy.config import Values
from deploy.shell import attempt, run, say
from labhour_core.errors import Refusal
from labhour_ops.serving.host import check_ports
from labhour_ops.serving.origin import repository

# Settings come through the environment: Compose would read a `$` in .env as a variable.
COMPOSE = ("docker", "compose", "--file", str(ROOT / "compose.yaml"), "--env-file", os.devnull)
_START_SECONDS = 240


def compose(values: Mapping[str, str]) -> list[str]:
    return [*COMPOSE, *(["--file", str(tls.FOLDER / "compose.yaml")] if values.get("LABHOUR_TLS") else [])]


def engine_problem() -> tuple[str, str] | None:
    """The cause and the fix, if there is no engine to use."""
    result = attempt("docker", "version", "--format", "{{.Server.Version}}", timeout=30)
    if result.returncode == 0:
        return None
    if result.returncode == 127:
        return "Docker is not installed", "Install Docker"
    if "permission denied" in result.stderr.lower():
        return "this user may not use the Docker engine", "Join the `docker` group and log in again"
    return "the Docker engine is not running", "Start Docker"


def require_engine() -> None:
    if problem := engine_problem():
        raise Refusal(
            "engine_stopped", "This class lives in Docker, but {}. {}, then try again.".format(*problem)
        )


def preflight(values: Values) -> tools.Steps:
    settings = config.parse(values)
    require_engine()
    label = f"label=com.docker.compose.project={settings.name}"
    published = run("list containers", "docker", "ps", "--filter", label, "--format", "{{.Ports}}")
    ours = [int(port) for port in re.findall(r":(\d+)->", published)]
    check_ports(settings, ours)
    tls.check_port(settings, ours)
    return tools.plan_compose() + labs_access.plan(settings)


def prepare(values: Values) -> Values:
    """Build the images. The bases are recorded, since a Redis cannot read the files of a newer one."""
    settings = config.parse(values)
    python, redis = images.choose_bases(settings.python_image, settings.redis_image)
    say("Building the images.")
    images.build(settings.name, python, redis, settings.sandbox_packages.split())
    if settings.tls:
        tls.build(settings.name, python)
    labs_access.check(settings, f"labhour:{settings.name}")
    user = str(labs_access.user(settings))
    return values | {"LABHOUR_PYTHON_IMAGE": python, "LABHOUR_REDIS_IMAGE": redis, "LABHOUR_UID": user}


def environment(values: Mapping[str, str]) -> Values:
    wired = tls.with_addresses(values) | live.for_containers(values) | tls.for_compose(config.parse(values))
    return config.environment(wired) | {"TZ": _host_zone(), "LABHOUR_REPOSITORY": repository()}


def _host_zone() -> str:
    try:
        return get_localzone_name() or "UTC"
    except (LookupError, ValueError):
        return "UTC"


def up(values: Values) -> None:
    env = environment(values)
    if labs := values.get("LABHOUR_LABS"):
        env["LABHOUR_LABS_IDENTITY"] = str(Path(labs).stat().st_ino)
    for upstream in live.upstreams(values).values():
        if (url := live.on_the_host(upstream.url)) != upstream.url:
            say(f"The proxy reaches your model server as {url}. If it cannot, see docs/upstreams.md.")
    say("Starting the containers.")
    _give_blobs_to_the_services(values, env)
    options = ["--detach", "--remove-orphans", "--wait", f"--wait-timeout={_START_SECONDS}"]
    try:
        run("start the containers", *compose(values), "up", *options, env=env)
    except Refusal:
        say(attempt(*compose(values), "logs", "--tail=8", env=env).stdout)
        raise
    tls.AUTHORITY.unlink(missing_ok=True)
    if tls.signs_its_own(config.parse(values)):
        reading = ["exec", "-T", "caddy", "cat", tls.AUTHORITY_INSIDE]
        tls.AUTHORITY.write_text(run("read Caddy's authority", *compose(values), *reading, env=env))


def _give_blobs_to_the_services(values: Values, env: Values) -> None:
    """Their user follows the labs folder's owner, and so can change."""
    once = [*compose(values), "run", "--rm", "--no-deps", "-T"]
    owner = run("look at the class's disk", *once, "tools", "stat", "--format=%u", "/blobs", env=env)
    if owner.split()[-1] == values["LABHOUR_UID"]:
        return
    run("stop the services", *compose(values), "stop", "proxy", "tools", "console", "grader", env=env)
    # The engine resets the owner of an empty volume. chown takes the top folder last, so it can be cut short.
    script = f"touch /blobs/owned && chown -R {values['LABHOUR_UID']} /blobs"
    rights = ["--user=0", "--cap-add=CHOWN", "--cap-add=DAC_OVERRIDE"]
    run("hand over the class's disk", *once, *rights, "tools", "sh", "-c", script, env=env)


def _by_name(values: Values) -> list[str]:
    """By name alone, so that a mistake in .env cannot keep a class running, or hide its logs."""
    return ["docker", "compose", "--env-file", os.devnull, "--project-name", values["LABHOUR_CLASS"]]


def down(values: Values) -> None:
    require_engine()
    run("stop the containers", *_by_name(values), "down", "--remove-orphans", env=config.environment({}))


def logs(values: Values, services: list[str]) -> int:
    require_engine()
    follow = ["--follow", "--tail=100"] if sys.stdout.isatty() else []
    command = [*_by_name(values), "logs", "--no-log-prefix", *follow, *services]
    return subprocess.call(command, env=config.environment({}))

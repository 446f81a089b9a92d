"""The processes of a served class, and what each may know. compose.yaml says the same of containers.

Children run in the class's folder and name their sockets by relative paths, since a socket's path
holds only about 100 bytes.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from labhour_core.models.upstreams import wiring
from labhour_ops.serving.host import SERVICES, StackSettings, redis_server
from labhour_ops.serving.origin import repository
from labhour_web.health import answers

REDIS_CONF = Path(__file__).with_name("redis.conf")
_INHERITED = ("PATH", "HOME", "LANG", "LC_", "TZ", "TMPDIR", "PYTHON", "SSL_CERT_", "LD_LIBRARY_PATH")
_ONLY_FOR = {"proxy": {"wired_upstreams", "upstream_ca"}, "console": {"key"}}


@dataclass(frozen=True)
class Child:
    name: str
    command: Sequence[str]
    env: Mapping[str, str]
    is_healthy: Callable[[], bool]


def tiers(settings: StackSettings, folder: Path, key: str, trust_patches: bool) -> list[list[Child]]:
    """Each tier needs the ones before it: they start in this order and stop in the reverse."""
    upstreams = settings.upstreams(os.environ)
    keys = {upstream.key_env for upstream in upstreams.values()}
    plain = {name: os.environ[name] for name in os.environ.keys() - keys if name.startswith(_INHERITED)}
    wired = wiring(settings.offer, upstreams)
    values = {
        **settings.model_dump(exclude={"graders", "redis_memory", "models", "upstream_url", "upstream_key"}),
        **{name.removeprefix("LABHOUR_").lower(): value for name, value in wired.items()},
        "upstream_ca": settings.upstream_ca and settings.upstream_ca.resolve(),
        "key": key,
        "repository": repository(),
        "has_upstream": bool(upstreams),
        "labs": settings.labs and settings.labs.resolve(),
        "redis_url": "unix://?path=redis.sock",
        "blobs": folder / "blobs",
        "proxy_host": settings.local_host,
        "tools_host": settings.local_host,
        "sandbox_socket": "sandbox.sock" if trust_patches else None,
    }

    def env(service: str) -> dict[str, str]:
        hidden = {name for owner, names in _ONLY_FOR.items() if owner != service for name in names}
        given = {name: value for name, value in values.items() if value and name not in hidden}
        return plain | {f"LABHOUR_{name.upper()}": str(value) for name, value in given.items()}

    def checks_itself(name: str, env: Mapping[str, str], *options: str) -> Child:
        command = _module(name, *options)
        return Child(name, command, env, partial(_succeeds, [*command, "--health"], env, folder))

    base = [_redis(settings, folder, plain)]
    if trust_patches:
        base.append(checks_itself("sandbox", plain, "--socket", "sandbox.sock", "--trusted"))
    web = [
        Child(name, _module(name), env(name), partial(answers, settings.local_host, settings.port(name), 5))
        for name in SERVICES
    ]
    return [base, [*web, *(checks_itself("grader", env("grader")) for _ in range(settings.graders))]]


def _module(name: str, *options: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"labhour_{name}", *options]


def _redis(settings: StackSettings, folder: Path, env: Mapping[str, str]) -> Child:
    # Redis moves into --dir before it binds the socket.
    command = [redis_server(), str(REDIS_CONF), "--dir", "redis", "--unixsocket", "../redis.sock"]
    command += ["--unixsocketperm", "600", "--port", "0", "--maxmemory", settings.redis_memory]
    # Redis 7.2 exits if LANG names a locale that the machine lacks.
    env = {**env, "LC_ALL": "C"}
    return Child("redis", [*command, "--loglevel", "warning"], env, partial(_pongs, folder))


def _pongs(folder: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        try:
            connection.connect(os.path.relpath(folder / "redis.sock"))
            connection.sendall(b"PING\r\n")
            return connection.recv(64).startswith(b"+PONG")
        except OSError:
            return False


def _succeeds(command: Sequence[str], env: Mapping[str, str], folder: Path) -> bool:
    return subprocess.run(command, env=env, cwd=folder, capture_output=True).returncode == 0

"""Hands the class's live models to the services, in either mode."""

import hashlib
import stat
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from deploy import config
from deploy.config import Values
from labhour_core.errors import Refusal
from labhour_core.models.upstreams import DOCKER_HOST, LOOPBACK, Upstream, Upstreams, wiring
from labhour_ops.serving.host import check_certificates


def upstreams(values: Mapping[str, str]) -> Upstreams:
    return config.parse(values).upstreams(config.variables(values))


def _authorities(values: Mapping[str, str]) -> Path | None:
    """A container has not the host's certificates, so it is given those that the shell names too."""
    secure = any(upstream.url.startswith("https:") for upstream in upstreams(values).values())
    named = values.get("LABHOUR_UPSTREAM_CA") or (secure and config.variables(values).get("SSL_CERT_FILE"))
    return Path(named).resolve() if named and Path(named).is_file() else None


def check(values: Mapping[str, str]) -> None:
    check_certificates(config.parse(values))
    path = _authorities(values)
    in_docker = values.get("LABHOUR_MODE") == "docker" and sys.platform == "linux"
    if path and in_docker and not path.stat().st_mode & stat.S_IROTH:
        raise Refusal("invalid_setting", f"The proxy's user cannot read {path}. Run: chmod o+r '{path}'")


def for_processes(values: Mapping[str, str]) -> Values:
    wired = wiring(config.parse(values).offer, upstreams(values))
    if path := _authorities(values):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        wired |= {"LABHOUR_UPSTREAM_CA": str(path), "UPSTREAM_CA_SHA256": digest}
    return wired


def for_containers(values: Mapping[str, str]) -> Values:
    moved = {name: _from_a_container(upstream) for name, upstream in upstreams(values).items()}
    wired = for_processes(values) | wiring(config.parse(values).offer, moved)
    if url := values.get("LABHOUR_UPSTREAM_URL"):
        wired["LABHOUR_UPSTREAM_URL"] = on_the_host(url)
    return wired | {"LABHOUR_HAS_UPSTREAM": "true" if moved else ""}


def on_the_host(url: str) -> str:
    """Inside a container, localhost is the container. A server "on localhost" is on the host."""
    parts = urlsplit(url)
    if parts.hostname not in LOOPBACK:
        return url
    user, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{user}{at}{DOCKER_HOST}{f':{parts.port}' if parts.port else ''}").geturl()


def _from_a_container(upstream: Upstream) -> Upstream:
    proxy = upstream.proxy and on_the_host(upstream.proxy)
    return upstream.model_copy(update={"url": on_the_host(upstream.url), "proxy": proxy})

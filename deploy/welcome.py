"""What `make up` prints at the end."""

import socket
import sys

from deploy import ROOT, tls
from deploy.config import Config
from deploy.shell import attempt
from labhour_core.settings import bracketed
from labhour_ops.serving.host import SERVICES

_WHAT = {"console": "pages, sign-in and submissions", "proxy": "models", "tools": "the labs' tools"}


def _room_host(settings: Config) -> str:
    if settings.bind not in ("0.0.0.0", "::"):
        return bracketed(settings.bind)
    ask = ("ipconfig", "getifaddr", "en0") if sys.platform == "darwin" else ("hostname", "-I")
    return next((word for word in attempt(*ask).stdout.split() if word.count(".") == 3), socket.gethostname())


def welcome(settings: Config) -> str:
    host = _room_host(settings)
    urls = {name: settings.address(name, host) for name in SERVICES}
    closed = host.startswith(("127.", "[::1]")) and not settings.public_console_url
    lines = [
        f"The class is up, {'in containers' if settings.mode == 'docker' else 'as local processes'}.",
        "",
        *(f"  {name:<8} {url:<28} {_WHAT[name]}" for name, url in urls.items()),
        "",
        f"Sign in at {urls['console']} with the instructor's key:  grep LABHOUR_KEY .env",
        "In this folder the command is signed in already:  .venv/bin/labhour roster import FILE",
        "Only this machine can reach the class. To open it to the room:  make up LABHOUR_BIND=0.0.0.0"
        if closed
        else f"The class is open to the room. Students run:  labhour login {urls['console']} KEY",
    ]
    kept = "Its data, and a copy of .env, are" if settings.mode == "local" else "A copy of .env is"
    lines.append(f"{kept} in {settings.data}, outside this checkout.")
    if settings.labs and settings.labs.is_relative_to(ROOT):
        lines.append(f"Your labs are inside it, in {settings.labs}, where `git clean` would delete them.")
    if settings.tls and tls.AUTHORITY.exists():
        lines.append(
            f"Caddy signed its own certificate, so students must trust {tls.AUTHORITY}. See docs/tls.md."
        )
    if settings.tls and settings.bind in ("0.0.0.0", "::"):
        lines.append("The class can be reached without TLS too. To end that:  make up LABHOUR_BIND=")
    if not settings.offer.models:
        lines.append("No live model is set, so the scripted one answers. See docs/upstreams.md.")
    if settings.mode == "local" and not settings.trust_patches:
        lines.append("Without containers, patches are not run and get `error`. See docs/install.md.")
    return "\n".join(lines)

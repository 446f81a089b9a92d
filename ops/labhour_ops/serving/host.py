"""What `labhour serve` and `make up` both ask of the machine they run on."""

import errno
import os
import secrets
import shutil
import socket
import ssl
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from labhour_core.errors import Refusal
from labhour_core.settings import Service, Settings, bracketed

SERVICES: tuple[Service, ...] = ("console", "proxy", "tools")
_INSTALLERS = {"brew": "brew install redis", "dnf": "sudo dnf install redis"}


def _memory(size: str) -> str:
    size = size.lower().replace(" ", "")
    if size[-2:] not in ("mb", "gb") or not size[:-2].isdecimal() or not int(size[:-2]):
        raise ValueError("must be a size such as 512mb or 2gb")
    return size


class StackSettings(Settings):
    graders: Annotated[int, Field(ge=1, le=32)] = 1
    redis_memory: Annotated[str, AfterValidator(_memory)] = "1gb"

    @property
    def local_host(self) -> str:
        """How this machine reaches the stack."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.bind, self.bind)

    def local_url(self, service: Service) -> str:
        return f"http://{bracketed(self.local_host)}:{self.port(service)}"


def new_instructor_key() -> str:
    return f"lhi_{secrets.token_hex(24)}"


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and never readable by anyone else, not even for a moment."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def redis_server() -> str:
    if found := shutil.which("redis-server"):
        return found
    commands = (command for tool, command in _INSTALLERS.items() if shutil.which(tool))
    fix = next(commands, "sudo apt-get install redis-server")
    raise Refusal("tool_missing", f"redis-server is not installed. Run: {fix}")


def check_labs(settings: Settings) -> None:
    if settings.labs and not settings.labs.is_dir():
        message = f"LABHOUR_LABS is {settings.labs}, which is not a folder. Correct it, or leave it empty."
        raise Refusal("invalid_setting", message)


def check_certificates(settings: Settings) -> None:
    if settings.upstream_ca:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.upstream_ca)
        except OSError:
            message = (
                f"LABHOUR_UPSTREAM_CA is {settings.upstream_ca}, which is not a file of certificates"
                " in PEM form (BEGIN CERTIFICATE). Correct it, or leave it empty."
            )
            raise Refusal("invalid_setting", message) from None


def check_ports(settings: Settings, ours: Collection[int] = ()) -> None:
    """`ours` are the ports that this same class already holds."""
    taken: dict[int, str] = {}
    for service in SERVICES:
        port, name = settings.port(service), f"LABHOUR_{service.upper()}_PORT"
        if port in taken:
            raise Refusal("invalid_setting", f"{taken[port]} and {name} are both {port}. Change one.")
        taken[port] = name
        _try_port(settings.bind, 0 if port in ours else port, name)


def _try_port(host: str, port: int, name: str) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except PermissionError:
            raise Refusal("invalid_setting", f"Port {port} needs root. Set {name} above 1023.") from None
        except (OSError, TypeError) as error:
            if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
                message = (
                    f"Port {port} is in use. Stop the program that has it, or set {name} to a free port."
                )
                raise Refusal("port_in_use", message) from None
            message = f"LABHOUR_BIND is {host}, which is not this machine. Use 127.0.0.1 or 0.0.0.0."
            raise Refusal("invalid_setting", message) from None

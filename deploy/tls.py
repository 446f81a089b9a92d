"""LABHOUR_TLS: Caddy in front of the three services, on one address. docs/tls.md describes it."""

import ipaddress
import shutil
import socket
import ssl
import tarfile
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, NoReturn
from urllib.parse import urlsplit

import certifi
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from deploy import ROOT, STATE, config, images, tools
from deploy.config import Config, Values
from deploy.shell import run, say
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import plain_text, read_doc, read_file
from labhour_ops.serving.host import SERVICES

FOLDER = ROOT / "deploy" / "caddy"
IMAGE = "labhour-caddy"
OFFICIAL = "caddy:2.10"
AUTHORITY = STATE / "class-ca.crt"
AUTHORITY_INSIDE = "/certificates/caddy/pki/authorities/local/root.crt"
_CONTEXT = STATE / "caddy"
_PRIVATE_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".test")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, settings: Config) -> "Address":
        parts = urlsplit(f"//{settings.tls}")
        return cls(parts.hostname or "", parts.port or 443)

    @property
    def url(self) -> str:
        return f"https://{self.host}" + (f":{self.port}" if self.port != 443 else "")

    @property
    def ip(self) -> ipaddress.IPv4Address | None:
        with suppress(ValueError):
            return ipaddress.IPv4Address(self.host)
        return None

    @property
    def is_loopback(self) -> bool:
        return self.ip.is_loopback if self.ip else f".{self.host}".endswith(".localhost")

    @property
    def local_ip(self) -> str:
        return str(self.ip) if self.ip and self.is_loopback else "127.0.0.1"

    @property
    def may_be_public(self) -> bool:
        """Whether a public authority could check it, which it does on port 443."""
        return self.port == 443 and "." in self.host and not (self.ip or self.host.endswith(_PRIVATE_NAMES))


def _refuse(message: str) -> NoReturn:
    raise Refusal("invalid_setting", message)


def check(values: Mapping[str, str]) -> None:
    settings = config.parse(values)
    if not settings.tls:
        if settings.tls_cert or settings.tls_key:
            _refuse("A certificate needs LABHOUR_TLS too: the class's address, such as lab.example.edu.")
        return
    if settings.mode != "docker":
        _refuse("LABHOUR_TLS needs containers. Without them, put a server in front: see docs/tls.md.")
    if settings.public_console_url or settings.public_proxy_url or settings.public_tools_url:
        _refuse("LABHOUR_TLS gives the class its address, so leave the LABHOUR_PUBLIC_ settings empty.")
    if Address.of(settings).port in map(settings.port, SERVICES):
        _refuse("LABHOUR_TLS names the port of one of the class's services. Choose another.")
    _given_certificate(settings)


def check_port(settings: Config, ours: Collection[int]) -> None:
    """By calling it, since only root may try to listen on 443."""
    port = Address.of(settings).port
    if settings.tls and port not in ours:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=2):
            message = (
                f"Port {port} is in use. Stop the program that has it, or end LABHOUR_TLS with a free :PORT."
            )
            raise Refusal("port_in_use", message)


def _pem(path: Path) -> bytes:
    try:
        text: str = read_doc(read_file(path), str(path), plain_text).value
    except Unchecked as cause:
        _refuse(f"{cause.message} A certificate and its key must be in PEM form.")
    return text.encode()


def _given_certificate(settings: Config) -> Values:
    """The instructor's certificate and key, checked, and written as Caddy reads them."""
    if not settings.tls_cert:
        if settings.tls_key:
            _refuse("LABHOUR_TLS_KEY needs LABHOUR_TLS_CERT too.")
        return {}
    key_file = settings.tls_key or settings.tls_cert
    try:
        chain = x509.load_pem_x509_certificates(_pem(settings.tls_cert))
    except ValueError:
        _refuse(
            f"LABHOUR_TLS_CERT: {settings.tls_cert} holds no certificate in PEM form (BEGIN CERTIFICATE)."
        )
    try:
        key = serialization.load_pem_private_key(_pem(key_file), None)
    except TypeError:
        _refuse(f"LABHOUR_TLS_KEY: {key_file} has a passphrase. Make a copy without: openssl pkey -in FILE")
    except (ValueError, UnsupportedAlgorithm):
        _refuse(f"LABHOUR_TLS_KEY: {key_file} holds no key in PEM form (BEGIN PRIVATE KEY).")
    chain.sort(key=lambda one: one.public_key() != key.public_key())
    if chain[0].public_key() != key.public_key():
        _refuse(f"LABHOUR_TLS_KEY: {key_file} is not the key of the certificate in {settings.tls_cert}.")
    _check_fit(chain[0], Address.of(settings))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {
        "TLS_CERTIFICATE": "".join(one.public_bytes(pem).decode() for one in chain),
        "TLS_KEY": private.decode(),
    }


def _check_fit(certificate: x509.Certificate, address: Address) -> None:
    if certificate.not_valid_after_utc < datetime.now(UTC):
        _refuse(f"LABHOUR_TLS_CERT expired on {certificate.not_valid_after_utc:%Y-%m-%d}. Renew it.")
    names = []
    with suppress(x509.ExtensionNotFound):
        listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        names = [str(name.value).lower() for name in listed]
    if not {address.host, f"*.{address.host.partition('.')[2]}"}.intersection(names):
        _refuse(f"LABHOUR_TLS_CERT is for {', '.join(names) or 'no host'}, and not for {address.host}.")


def with_addresses(values: Mapping[str, str]) -> Values:
    """These follow from LABHOUR_TLS, so they are never written to .env."""
    settings = config.parse(values)
    if not settings.tls:
        return dict(values)
    url = Address.of(settings).url
    urls = {"CONSOLE": url, "PROXY": url, "TOOLS": f"{url}/tools"}
    return {**values, **{f"LABHOUR_PUBLIC_{name}_URL": own for name, own in urls.items()}}


def for_compose(settings: Config) -> Values:
    if not settings.tls:
        return {}
    address, given = Address.of(settings), _given_certificate(settings)
    return given | {
        "TLS_HOST": address.host,
        "TLS_PORT": str(address.port),
        "TLS_BIND": address.local_ip if address.is_loopback else "0.0.0.0",
        "TLS_SOURCE": "given" if given else "public" if address.may_be_public else "internal",
    }


def build(tag: str, python_image: str) -> None:
    _CONTEXT.mkdir(parents=True, exist_ok=True)
    program = _CONTEXT / "caddy"
    if not program.exists():
        with tempfile.TemporaryDirectory(dir=STATE) as scratch:
            official = python_image != images.OWN_BASE and not images.pull(OFFICIAL)
            (_from_its_image if official else _from_debian)(Path(scratch, "caddy"))
            Path(scratch, "caddy").replace(program)
    for name in ("Caddyfile", "Dockerfile"):
        shutil.copy(FOLDER / name, _CONTEXT)
    program.chmod(0o755)
    (_CONTEXT / "Caddyfile").chmod(0o644)
    images.docker_build("caddy", _CONTEXT, f"--build-arg=PYTHON_IMAGE={python_image}", f"--tag={IMAGE}:{tag}")


def _from_its_image(target: Path) -> None:
    container = run("open Caddy's image", "docker", "create", OFFICIAL).strip()
    try:
        copied = target.with_name("copied")
        run("copy Caddy", "docker", "cp", f"{container}:/usr/bin/caddy", copied)
        # Its bytes alone: the file asks for a capability, without which it would not start.
        shutil.copyfile(copied, target)
    finally:
        run("close Caddy's image", "docker", "rm", "--volumes", container)


def _from_debian(target: Path) -> None:
    tools.take(tools.plan_mmdebstrap())
    say("Fetching Caddy from Debian's packages, once.")
    archive = target.with_name("caddy.tar")
    run("fetch Caddy", "mmdebstrap", "--variant=extract", "--include=caddy", "bookworm", archive)
    with tarfile.open(archive) as files:
        program = files.extractfile("./usr/bin/caddy")
        assert program
        target.write_bytes(program.read())


def signs_its_own(settings: Config) -> bool:
    """Whether the running Caddy shows a certificate of its own authority, which students must be given."""
    if not settings.tls or settings.tls_cert:
        return False
    address = Address.of(settings)
    shown = ssl.get_server_certificate((address.local_ip, address.port), timeout=30)
    return "Caddy Local Authority" in x509.load_pem_x509_certificate(shown.encode()).issuer.rfc4514_string()


def trusting() -> Values:
    """For the commands that `make` runs, which reach the class by its address."""
    if not AUTHORITY.exists():
        return {}
    bundle = STATE / "class-ca-bundle.crt"
    bundle.write_text(certifi.contents() + AUTHORITY.read_text())
    return dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(bundle))

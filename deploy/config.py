"""A checkout's settings: .env, with what was given to `make` laid over it."""

import difflib
import io
import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from dotenv.parser import parse_stream
from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import PydanticBaseSettingsSource, SettingsConfigDict

from deploy import ROOT
from labhour_core.errors import Refusal
from labhour_core.inputs.text import decode
from labhour_ops.serving.host import StackSettings, new_instructor_key, write_private

ENV_FILE = ROOT / ".env"
Values = dict[str, str]

_HEADER = """\
# This checkout's class. Keep this file private. Run `make up` after a change.
# docs/install.md lists the settings, such as:
# LABHOUR_BIND=0.0.0.0
# LABHOUR_UPSTREAM_URL=https://api.openai.com/v1
# LABHOUR_UPSTREAM_KEY=
# LABHOUR_UPSTREAM_MODEL=
"""


def _requirements(text: str) -> str:
    """With spaces between them, however they were typed."""
    joined = re.sub(r"\s*([<>=!~]=|[<>])\s*", r"\1", text)
    found = re.findall(r"(?:\[[^\]]*\]|,(?=[<>=!~])|[^\s,])+", joined)
    for each in found:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*(\[[\w, .-]+\])?(,?([<>=!~]=|[<>])[\w.*+!]+)*", each):
            raise ValueError(f"{each} is not a package's name on PyPI, such as langgraph or numpy==2.2.0")
    return " ".join(each.replace(" ", "") for each in found)


def _address(text: str) -> str:
    """However it was typed, a host and perhaps a port."""
    address = text.lower().removeprefix("https://").rstrip("/")
    found = re.fullmatch(r"([a-z0-9][a-z0-9.-]{0,252})(?::([1-9][0-9]{0,4}))?", address)
    if (
        not found
        or int(found[2] or 1) > 65535
        or address in ("true", "false", "on", "off", "yes", "no", "0", "1")
    ):
        raise ValueError("must be the class's address, such as lab.example.edu or 192.168.1.20:8443")
    return address


class Config(StackSettings):
    model_config = SettingsConfigDict(validate_default=False)

    mode: Literal["docker", "local"] | None = None
    trust_patches: bool = False
    python_image: str = ""
    redis_image: str = ""
    sandbox_packages: Annotated[str, AfterValidator(_requirements)] = ""
    tls: Annotated[str, AfterValidator(_address)] = ""
    tls_cert: Path | None = None
    tls_key: Path | None = None

    url: str = ""
    key: Annotated[SecretStr, Field(min_length=20)] = SecretStr("")
    home: str = ""
    data: Path | None = None
    uid: Annotated[int, Field(ge=1)] | None = None
    name: Annotated[str, Field(alias="class", pattern="^[a-z0-9][a-z0-9_-]{0,62}$")] = ""
    redis_password: Annotated[str, Field(pattern="^[A-Za-z0-9_]+$")] = ""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, *_: object, init_settings: PydanticBaseSettingsSource, **__: object
    ) -> tuple[PydanticBaseSettingsSource]:
        """Only what `parse` is given: the shell's LABHOUR_KEY may be that of another class."""
        return (init_settings,)


def _names(*fields: str) -> set[str]:
    return {f"LABHOUR_{field.upper()}" for field in fields}


_WIRING = _names("redis_url", "blobs", "proxy_host", "tools_host", "sandbox_socket")
_WIRING |= _names("wired_offer", "wired_upstreams", "repository")
_OWN = _names("url", "key", "home", "data", "uid", "class", "redis_password")
_KNOWN = _names(*(field.alias or name for name, field in Config.model_fields.items())) - _WIRING


def _text(path: Path) -> str:
    return decode(path.read_bytes(), str(path)).replace("\r\n", "\n") if path.exists() else _HEADER


def read(path: Path = ENV_FILE) -> Values:
    return {name: value for name, value in read_all(path).items() if name.upper().startswith("LABHOUR_")}


def variables(values: Mapping[str, str], path: Path = ENV_FILE) -> Values:
    """Where upstreams' keys and HTTPS_PROXY are looked up: .env, then the shell."""
    return {**os.environ, **read_all(path), **values}


def read_all(path: Path = ENV_FILE) -> Values:
    values = {}
    for line in parse_stream(io.StringIO(_text(path))):
        if line.error or (line.key and line.value is None):
            written = line.original.string
            number = line.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise Refusal("invalid_setting", f"Line {number} of {path} is not NAME=value. Correct it.")
        if line.key:
            values[line.key] = line.value or ""
    return values


def given() -> Values:
    """Settings from the command line or the environment. An empty one clears what .env has."""
    return {name: value.strip() for name, value in os.environ.items() if name in _KNOWN - _OWN}


def parse(values: Mapping[str, str]) -> Config:
    for name in values.keys() - _KNOWN:
        guess = difflib.get_close_matches(name.upper(), _KNOWN, n=1, cutoff=0)[0]
        raise Refusal("invalid_setting", f".env sets {name}, which is not a setting. Did you mean {guess}?")
    fields = {name.removeprefix("LABHOUR_").lower(): value for name, value in values.items() if value}
    try:
        return Config(**fields)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        name, rule = f"LABHOUR_{str(first['loc'][0]).upper()}", first["msg"].removeprefix("Value error, ")
        raise Refusal("invalid_setting", f"{name}: {rule}. Correct it, then run `make up`.") from None


def completed(values: Mapping[str, str]) -> Values:
    """With the name and secrets of a new class where they are missing, and what follows from the rest."""
    fresh = {
        "LABHOUR_CLASS": f"labhour-{secrets.token_hex(4)}",
        "LABHOUR_KEY": new_instructor_key(),
        "LABHOUR_REDIS_PASSWORD": secrets.token_hex(24),
    }
    result = {**values, **{name: values.get(name) or value for name, value in fresh.items()}}
    for name in _names("data", "labs", "models", "upstream_ca", "tls_cert", "tls_key"):
        if path := values.get(name):
            result[name] = str((ROOT / os.path.expanduser(path)).resolve())  # noqa: PTH111
    if values.get("LABHOUR_BIND") == "localhost":
        result["LABHOUR_BIND"] = "127.0.0.1"
    return result | {"LABHOUR_URL": parse(result).local_url("console"), "LABHOUR_HOME": str(ROOT)}


def write(values: Mapping[str, str], path: Path = ENV_FILE) -> None:
    """Comments, and lines that already say the right thing, stay as they are."""
    lines, left = [], dict(values)
    for line in parse_stream(io.StringIO(_text(path))):
        written = line.original.string
        if line.key and line.key in values and line.value != values[line.key]:
            written = written[: len(written) - len(written.lstrip())] + _line(line.key, values[line.key])
        lines.append(written if written.endswith("\n") else f"{written}\n")
        left.pop(line.key or "", None)
    write_private(path, "".join([*lines, *(_line(name, value) for name, value in left.items())]))


def _line(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w./:@+,=-]*", value):
        value = "'{}'".format(value.replace("\\", "\\\\").replace("'", "\\'"))
    return f"{name}={value}\n"


def environment(values: Mapping[str, str]) -> Values:
    """For a program that must see these settings and no others."""
    rest = {
        name: value for name, value in os.environ.items() if not name.startswith(("LABHOUR_", "COMPOSE_"))
    }
    return rest | dict(values)

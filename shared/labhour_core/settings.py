"""The services' settings, read from LABHOUR_* variables. docs/reference/settings.md describes each."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from labhour_core.errors import Refusal
from labhour_core.models.offer import ONLY_UPSTREAM, Offer
from labhour_core.models.prices import listed_price
from labhour_core.models.upstreams import (
    UPSTREAMS,
    CapField,
    ModelsFile,
    Upstream,
    Upstreams,
    Url,
    outbound_proxy,
)

Service = Literal["console", "proxy", "tools"]

Port = Annotated[int, Field(ge=1, le=65535)]


def bracketed(host: str) -> str:
    """As it is written before a port, where an IPv6 address needs brackets."""
    return f"[{host}]" if ":" in host else host


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LABHOUR_", env_ignore_empty=True, frozen=True)

    bind: str = "127.0.0.1"
    console_port: Port = 8000
    proxy_port: Port = 8080
    tools_port: Port = 8765
    public_console_url: Url | None = None
    public_proxy_url: Url | None = None
    public_tools_url: Url | None = None

    upstream_url: Url | None = None
    upstream_key: SecretStr = SecretStr("")
    upstream_model: str = ""
    upstream_slots: Annotated[int, Field(ge=1)] = 8
    upstream_cap_field: CapField | None = None
    upstream_ca: Path | None = None
    models: Path | None = None

    labs: Path | None = None

    # Set by compose.yaml and by `labhour serve`.
    key: SecretStr = SecretStr("")
    """The instructor's key. Only the console has it."""
    has_upstream: bool = False
    """For the console, which is not told the upstream's address."""
    wired_offer: Offer | None = None
    wired_upstreams: SecretStr = SecretStr("")
    """Only the proxy has these."""
    redis_url: SecretStr = SecretStr("")
    blobs: Path | None = None
    """The folder for what is large and never changes."""
    proxy_host: str = "127.0.0.1"
    tools_host: str = "127.0.0.1"
    """With proxy_host, where the console finds the others."""
    sandbox_socket: Path | None = None
    repository: str = ""
    """Where students can install this labhour from, if that is known."""

    @classmethod
    def from_env(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            mistakes = [
                f"LABHOUR_{str(item['loc'][0]).upper()}: {item['msg'].removeprefix('Value error, ')}"
                for item in error.errors()
            ]
            raise Refusal("invalid_setting", "; ".join(mistakes)) from None

    @cached_property
    def models_file(self) -> ModelsFile | None:
        if self.models and self.upstream_url:
            message = "LABHOUR_MODELS and LABHOUR_UPSTREAM_URL are both set. Leave one of them empty."
            raise Refusal("invalid_setting", message)
        return ModelsFile.read(self.models) if self.models else None

    @cached_property
    def offer(self) -> Offer:
        """The class's live models, in whichever form they were set."""
        if self.wired_offer is not None:
            return self.wired_offer
        if self.models_file:
            return self.models_file.offer
        one = self.upstream_url or self.has_upstream
        priced = listed_price(self.upstream_url or "", self.upstream_model)
        return Offer.of_one(self.upstream_model, self.upstream_slots, priced) if one else Offer()

    def upstreams(self, variables: Mapping[str, str]) -> Upstreams:
        """`variables` hold the keys that the models file names, and HTTPS_PROXY."""
        if wired := self.wired_upstreams.get_secret_value():
            return UPSTREAMS.validate_json(wired)
        if self.models_file:
            return self.models_file.with_keys(variables)
        if not self.upstream_url:
            return {}
        only = Upstream(
            url=self.upstream_url,
            key=self.upstream_key.get_secret_value().strip(),
            key_env="LABHOUR_UPSTREAM_KEY",
            cap_field=self.upstream_cap_field,
            proxy=outbound_proxy(self.upstream_url, variables),
        )
        return {ONLY_UPSTREAM: only}

    def port(self, service: Service) -> int:
        return {"console": self.console_port, "proxy": self.proxy_port, "tools": self.tools_port}[service]

    def address(self, service: Service, reached_as: str) -> str:
        """A service's URL for a client whose Host header was `reached_as`."""
        public: str | None = getattr(self, f"public_{service}_url")
        host = urlsplit(f"//{reached_as}").hostname or "127.0.0.1"
        return public or f"http://{bracketed(host)}:{self.port(service)}"

    def session_urls(self, session_id: str, reached_as: str) -> dict[str, str]:
        return {
            "base_url": f"{self.address('proxy', reached_as)}/v1",
            "tools_url": f"{self.address('tools', reached_as)}/s/{session_id}",
        }

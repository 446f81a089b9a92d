"""The services' settings, read from LABHOUR_* variables. docs/reference/settings.md describes each."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from labhour_core.errors import Refusal

Service = Literal["console", "proxy", "tools"]


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    return url.rstrip("/")


Url = Annotated[str, AfterValidator(_http_url)]
Port = Annotated[int, Field(ge=1, le=65535)]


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
    upstream_cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None

    labs: Path | None = None

    # Set by compose.yaml and by `labhour serve`.
    key: SecretStr = SecretStr("")
    """The instructor's key. Only the console has it."""
    has_upstream: bool = False
    """For the console, which is not told the upstream's address."""
    redis_url: SecretStr = SecretStr("")
    blobs: Path | None = None
    """The folder for what is large and never changes."""
    proxy_host: str = "127.0.0.1"
    tools_host: str = "127.0.0.1"
    """With proxy_host, where the console finds the others."""
    sandbox_socket: Path | None = None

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

    def port(self, service: Service) -> int:
        return {"console": self.console_port, "proxy": self.proxy_port, "tools": self.tools_port}[service]

    def address(self, service: Service, reached_as: str) -> str:
        """A service's URL for a client whose Host header was `reached_as`."""
        public: str | None = getattr(self, f"public_{service}_url")
        host = urlsplit(f"//{reached_as}").hostname or "127.0.0.1"
        return public or f"http://{f'[{host}]' if ':' in host else host}:{self.port(service)}"

    def session_urls(self, session_id: str, reached_as: str) -> dict[str, str]:
        return {
            "base_url": f"{self.address('proxy', reached_as)}/v1",
            "tools_url": f"{self.address('tools', reached_as)}/s/{session_id}",
        }

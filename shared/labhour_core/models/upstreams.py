"""The file that LABHOUR_MODELS names. docs/reference/models.md describes it.

It is read once, by whoever starts the services. Each is given the Offer, and only the proxy the Upstreams.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictBool, TypeAdapter, model_validator

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import plain_text, read_doc, read_file
from labhour_core.inputs.tables import Table, parse_toml, validated
from labhour_core.models.offer import LIVE, Kind, LiveModel, Offer, PerMillion, Price, Tier
from labhour_core.models.prices import listed_price

MOST_UPSTREAMS = 16
MOST_MODELS = 64
LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
DOCKER_HOST = "host.docker.internal"
_PER = "_per_million"
_WRITE_OVER_INPUT = Decimal("1.25")
_NOT_PASSABLE = (
    *("model", "models", "stream", "stream_options", "store", "n", "n_cmpl", "n_predict", "thinking"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "service_tier", "speed", "inference_geo"),
)


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must start with http:// or https:// and name a host")
    return url.rstrip("/")


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._/-]{0,63}", name):
        raise ValueError("a name has up to 64 letters, digits and . _ / -")
    return name


def _variable(name: str) -> str:
    # The value is not repeated, since the usual slip is to write the key itself here.
    if not re.fullmatch("[A-Z_][A-Z0-9_]{0,63}", name):
        raise ValueError("must be the name of a variable in .env, such as CAMPUS_KEY, and not the key itself")
    if name.startswith("LABHOUR_") and name != "LABHOUR_UPSTREAM_KEY":
        raise ValueError("must not start with LABHOUR_")
    return name


def _passable(field: str) -> str:
    if not re.fullmatch(r"\w{1,64}", field, re.ASCII):
        raise ValueError("must be the name of a field of the request, such as chat_template_kwargs")
    if field in _NOT_PASSABLE:
        raise ValueError(f"{field} would let a student choose the model, the cap on output or the price")
    return field


Url = Annotated[str, AfterValidator(_http_url)]
Name = Annotated[str, AfterValidator(_name)]
CapField = Literal["max_tokens", "max_completion_tokens"]
Auth = Literal["bearer", "x-api-key", "api-key"]


class _Server(Table):
    """What is None is found out by the proxy."""

    url: Url
    cap_field: CapField | None = None
    auth: Auth | None = None
    stream_options: StrictBool | None = None
    apis: Annotated[tuple[Literal["chat", "responses", "messages"], ...], Field(min_length=1)] | None = None
    pass_fields: Annotated[tuple[Annotated[str, AfterValidator(_passable)], ...], Field(max_length=64)] = ()


class Upstream(_Server):
    key: str = Field("", repr=False)
    key_env: str | None = None
    proxy: str | None = Field(None, repr=False)
    """The HTTP proxy through which it is reached. Its address may hold a password."""


Upstreams = dict[str, Upstream]
UPSTREAMS = TypeAdapter(Upstreams)


class _UpstreamTable(_Server):
    key_env: Annotated[str, AfterValidator(_variable)] | None = None
    slots: Annotated[int, Field(strict=True, ge=1, le=4096)] = 8


class _RatesTable(Table):
    input_per_million: PerMillion | None = None
    output_per_million: PerMillion | None = None
    cached_input_per_million: PerMillion | None = None
    cache_write_per_million: PerMillion | None = None
    cache_write_1h_per_million: PerMillion | None = None

    def rates(self, kind: Kind) -> dict[str, Any]:
        """Those that are not given are the dearest that providers ask."""
        usual = self.input_per_million or 0
        written = float(Decimal(str(usual)) * _WRITE_OVER_INPUT) if kind == "chat" else usual
        rates = {"output": 0, "cached_input": usual, "cache_write": written}
        return rates | {
            name.removesuffix(_PER): rate for name, rate in self if name.endswith(_PER) and rate is not None
        }


class _TierTable(_RatesTable):
    above: Annotated[int, Field(strict=True, ge=1, le=10**8)]
    input_per_million: PerMillion
    output_per_million: PerMillion


class _ModelTable(_RatesTable):
    upstream: str
    model: Annotated[str, Field(max_length=200)] | None = None
    kind: Kind = "chat"
    tiers: Annotated[tuple[_TierTable, ...], Field(max_length=8)] = ()
    context_length: Annotated[int, Field(strict=True, ge=64, le=10**8)] | None = None

    @model_validator(mode="after")
    def _priced_wholly_or_not_at_all(self) -> Self:
        given = {field for field in self.model_fields_set if field.endswith(_PER)}
        needed = {"input_per_million"} | ({"output_per_million"} if self.kind == "chat" else set())
        if (given or self.tiers) and needed - given:
            raise ValueError(f"a price needs {' and '.join(sorted(needed - given))} too")
        return self

    def offered(self, name: str, url: str) -> LiveModel:
        model = name if self.model is None else self.model
        price, source = self._own_price() or listed_price(url, model) or (None, "")
        return LiveModel(
            name=name,
            upstream=self.upstream,
            model=model,
            kind=self.kind,
            price=price,
            price_source=source,
            context_length=self.context_length,
        )

    def _own_price(self) -> tuple[Price, str] | None:
        if self.input_per_million is None:
            return None
        tiers = [Tier(above=tier.above, **tier.rates(self.kind)) for tier in self.tiers]
        price = Price(**self.rates(self.kind), tiers=tuple(sorted(tiers, key=lambda tier: tier.above)))
        return price, "the models file"


class ModelsFile(Table):
    upstreams: Annotated[dict[Name, _UpstreamTable], Field(min_length=1, max_length=MOST_UPSTREAMS)]
    models: Annotated[dict[Name, _ModelTable], Field(min_length=1, max_length=MOST_MODELS)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, model in self.models.items():
            if name in (LIVE, "fixture"):
                raise ValueError(f"models.{name}: that name is labhour's own, so choose another")
            if model.upstream not in self.upstreams:
                raise ValueError(f"models.{name}.upstream: must be one of {', '.join(self.upstreams)}")
        return self

    @classmethod
    def read(cls, path: Path) -> "ModelsFile":
        try:
            text = read_doc(read_file(path), str(path), plain_text).value
        except Unchecked as cause:
            raise Refusal("invalid_setting", f"LABHOUR_MODELS: {cause.message}") from None
        return validated(cls, parse_toml(text, "invalid_setting", str(path)), "invalid_setting", str(path))

    @property
    def offer(self) -> Offer:
        models = tuple(
            table.offered(name, self.upstreams[table.upstream].url) for name, table in self.models.items()
        )
        return Offer(models=models, slots={name: table.slots for name, table in self.upstreams.items()})

    def with_keys(self, variables: Mapping[str, str]) -> Upstreams:
        found = {}
        for name, table in self.upstreams.items():
            key = variables.get(table.key_env or "", "").strip()
            if table.key_env and not key:
                message = f"The upstream {name} needs its key. Put {table.key_env}=... in .env."
                raise Refusal("invalid_setting", message)
            proxy = outbound_proxy(table.url, variables)
            found[name] = Upstream(**table.model_dump(exclude={"slots"}), key=key, proxy=proxy)
        return found


def outbound_proxy(url: str, variables: Mapping[str, str]) -> str | None:
    """What HTTPS_PROXY, HTTP_PROXY and NO_PROXY say of this address. This machine is reached directly."""
    parts = urlsplit(url)

    def variable(name: str) -> str:
        return (variables.get(name) or variables.get(name.upper()) or "").strip()

    proxy = variable(f"{parts.scheme}_proxy")
    if not proxy or parts.hostname in (*LOOPBACK, DOCKER_HOST):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(parts.netloc, {"no": variable("no_proxy")}):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(ValueError):
        if _http_url(proxy).startswith("http://"):
            return proxy
    raise Refusal(
        "invalid_setting", f"{parts.scheme.upper()}_PROXY must be like http://proxy.example.edu:3128."
    )


def wiring(offer: Offer, upstreams: Upstreams) -> dict[str, str]:
    """The offer is for every service, and the upstreams for the proxy alone."""
    return {
        "LABHOUR_WIRED_OFFER": offer.model_dump_json(),
        "LABHOUR_WIRED_UPSTREAMS": UPSTREAMS.dump_json(upstreams).decode(),
    }

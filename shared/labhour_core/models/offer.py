"""The live models that a class offers, with their prices. It holds no address and no key."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from labhour_core.inputs.tables import Table

Kind = Literal["chat", "embeddings"]
PerMillion = Annotated[float, Field(strict=True, ge=0, le=10_000, allow_inf_nan=False)]

LIVE = "live"
"""Stands for the first model that a student may use, and names the only one of LABHOUR_UPSTREAM_URL."""
ONLY_UPSTREAM = "default"


class Usage(NamedTuple):
    input_tokens: int = 0
    """The whole prompt, with what was read from a cache or written to one."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int | None = None
    """The part of those that is kept for an hour or more. None where upstream did not say."""
    reasoning_tokens: int = 0
    """Part of the output."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Rates(Table):
    """In dollars for a million tokens."""

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion
    cache_write: float
    cache_write_1h: float | None = None
    """None is twice the input's."""

    @property
    def hours_write(self) -> float:
        return 2 * self.input if self.cache_write_1h is None else self.cache_write_1h


class Tier(Rates):
    """The rates for the whole of a call whose prompt has more tokens than `above`."""

    above: int


class Price(Rates):
    tiers: tuple[Tier, ...] = ()
    """From the shortest prompts to the longest."""


class LiveModel(Table):
    name: str
    """What students and policies call it."""
    upstream: str
    model: str
    """What its upstream calls it."""
    kind: Kind = "chat"
    price: Price | None = None
    """None is unpriced, which is not free."""
    price_source: str = ""
    context_length: int | None = None


class Offer(Table):
    models: tuple[LiveModel, ...] = ()
    """In the order of the instructor's file."""
    slots: dict[str, int] = Field(default_factory=dict)
    """For each upstream, the calls that the whole class may have there at once."""

    @classmethod
    def of_one(cls, model: str, slots: int, priced: tuple[Price, str] | None = None) -> "Offer":
        price, source = priced or (None, "")
        only = LiveModel(name=LIVE, upstream=ONLY_UPSTREAM, model=model, price=price, price_source=source)
        return cls(models=(only,), slots={ONLY_UPSTREAM: slots})

    def get(self, name: str) -> LiveModel | None:
        return next((model for model in self.models if model.name == name), None)

"""List prices, from the copy of genai-prices that is installed. Nothing is fetched."""

import re
from datetime import UTC, datetime
from typing import Any

from labhour_core.models.offer import Price, Tier

_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
}
_NEVER_USED = re.compile("search|audio|video|^input_(annotated_)?document")
"""The proxy refuses what these would be paid for."""


def listed_price(url: str, model: str) -> tuple[Price, str] | None:
    """With its source. The provider is known by its address alone: any server may use a model's name."""
    if not (url.startswith("https://") and model):
        return None
    # It takes most of a second, and only whoever starts the services needs it.
    from genai_prices import __version__
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider, info = get_snapshot().find_provider_model(model, None, None, url)
    except LookupError:
        return None
    lists = [{key: rate for key, rate in vars(one).items() if rate is not None} for one in _ever_due(info)]
    # A model that is also paid for in some other way, such as by the request, would be undercharged.
    others = {
        key for one in lists for key in one if key not in _RATES.values() and not _NEVER_USED.search(key)
    }
    if others or not all(_RATES["input"] in one for one in lists):
        return None
    steps = {tier.start for one in lists for rate in one.values() for tier in getattr(rate, "tiers", ())}
    tiers = tuple(Tier(above=above, **_dearest(lists, above + 1)) for above in sorted(steps))
    return Price(
        **_dearest(lists, 0), tiers=tiers
    ), f"genai-prices {__version__}, for {provider.name}'s {info.id}"


def _ever_due(info: Any) -> list[Any]:
    """Today's prices, those for other times of day, and those announced for later: a class runs long."""
    now = datetime.now(UTC)
    if not isinstance(info.prices, list):
        return [info.prices]
    due: list[Any] = []
    for one in info.prices:
        is_begun = (
            one.constraint is None or getattr(one.constraint, "start_date", now.date().max) <= now.date()
        )
        due = [one.prices] if is_begun else [*due, one.prices]
    return due


def _dearest(lists: list[dict[str, Any]], prompt_tokens: int) -> dict[str, Any]:
    found = [_rates(one, prompt_tokens) for one in lists]
    return {name: max(one[name] for one in found) for name in _RATES}


def _rates(listed: dict[str, Any], prompt_tokens: int) -> dict[str, float]:
    rates = {name: _at(listed[key], prompt_tokens) for name, key in _RATES.items() if key in listed}
    usual = rates["input"]
    return {"output": 0, "cached_input": usual, "cache_write": usual, "cache_write_1h": 2 * usual} | rates


def _at(rate: Any, prompt_tokens: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if prompt_tokens > tier.start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))

"""Where a model's price comes from."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price

from labhour_console.operations.room.doctor import _prices
from labhour_core.models.offer import LiveModel, Offer
from labhour_core.models.offer import Usage as Used
from labhour_core.models.prices import listed_price
from labhour_core.settings import Settings
from labhour_store import Settlement
from tests.store.calls import call

OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com/v1"
FILE = f"""
[upstreams]
hosted = {{ url = "{OPENAI}" }}
desk = {{ url = "http://localhost:11434/v1" }}
campus = {{ url = "https://llm.example.edu/v1" }}
[models]
listed = {{ upstream = "hosted", model = "gpt-4.1-mini" }}
unknown = {{ upstream = "hosted", model = "no-such-model" }}
local = {{ upstream = "desk", model = "gpt-4.1-mini" }}
near = {{ upstream = "campus", model = "gpt-4.1-mini" }}
[models.own]
upstream = "hosted"
model = "gpt-4.1-mini"
input_per_million = 1
output_per_million = 2
tiers = [{{ above = 200_000, input_per_million = 4, output_per_million = 6, cache_write_1h_per_million = 9 }}]
"""


def test_a_price_is_the_files_else_the_providers_and_doctor_says_which(tmp_path):
    (path := tmp_path / "models.toml").write_text(FILE)
    settings = Settings(models=path)
    assert [model.name for model in settings.offer.models if model.price] == ["listed", "own"]
    assert Offer.model_validate_json(settings.offer.model_dump_json()) == settings.offer
    _, told = _prices(SimpleNamespace(settings=settings))
    assert "listed, from genai-prices " in told and "gpt-4.1-mini: input 0.4, output 1.6, cached 0.1," in told
    assert "local: unpriced" in told
    assert told.endswith(
        "own, from the models file: input 1, output 2, cached 1, cache write 1.25, an hour's write 2;"
        " above 200,000 tokens, input 4, output 6, cached 4, cache write 5, an hour's write 9."
    )


def test_the_one_model_of_the_settings_is_priced_too():
    [model] = Settings(upstream_url=OPENAI, upstream_model="gpt-4.1-mini").offer.models
    assert model.price.output == 1.6


def test_a_model_that_is_also_paid_by_the_request_stays_unpriced():
    url = "https://api.perplexity.ai"
    assert calc_price(Usage(), "sonar", provider_api_url=url).total_price > 0
    assert listed_price(url, "sonar") is None


@pytest.mark.parametrize(
    ("url", "name", "is_steady"),
    [
        (ANTHROPIC, "claude-sonnet-4-5", True),
        (OPENAI, "gpt-4.1", True),
        (OPENAI, "gpt-5.6", False),
        ("https://api.deepseek.com/v1", "deepseek-chat", False),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-2.5-pro", False),
    ],
)
def test_a_charge_is_never_below_what_the_library_works_out_for_any_time_to_come(
    store, cast, url, name, is_steady
):
    model = LiveModel(name="m", upstream="u", model=name, price=listed_price(url, name)[0])
    cast.exercise(live="all", allowance={"tokens": 10**7}, class_tokens=10**7)
    times = [datetime.now(UTC) + timedelta(hours=hours) for hours in (0, 6, 12, 18, 24 * 100)]
    for prompt in (50_000, 300_000):
        used = Used(prompt, 700, 9000, 5000, 2000 if url == ANTHROPIC else 0)
        call(
            store,
            cast.session(),
            ending=Settlement("ok", used, 1),
            model="m",
            offer=Offer(models=(model,), slots={"u": 1}),
        )
        theirs = Usage(
            input_tokens=prompt,
            output_tokens=700,
            cache_read_tokens=9000,
            cache_write_tokens=5000,
            cache_write_1h_tokens=used.cache_write_1h_tokens,
        )
        bills = [calc_price(theirs, name, provider_api_url=url, genai_request_timestamp=at) for at in times]
        dearest, ours = float(max(bill.total_price for bill in bills)), cast.events("call")[-1]["dollars"]
        assert ours == pytest.approx(dearest) if is_steady else ours >= dearest - 1e-12

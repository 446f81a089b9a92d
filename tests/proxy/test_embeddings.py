"""POST /v1/embeddings: the lexical fixture, and a live model."""

import base64
import math
import struct

import openai
import pytest

from labhour_core.labs.agent_env import agent_variables
from labhour_core.labs.catalog import Catalog
from labhour_proxy.backends.lexical import embed
from labhour_proxy.offline import OfflineModel, create_offline_app
from tests.embedding import PASSAGES, QUESTIONS, found_by_langchain, tiktoken_cache
from tests.proxy.rig import code_of
from tests.proxy.test_upstream import sends

HELLO_WORLD = [15339, 1917]


@pytest.fixture
def proxy(several, upstream, cast):
    cast.exercise(live="all")
    return several


def embeddings(proxy, key, given="hello world", model="fixture", **fields):
    return proxy.post(key, "/v1/embeddings", json={"model": model, "input": given, **fields})


def vectors(reply):
    return [item["embedding"] for item in reply.json()["data"]]


def test_every_form_of_input_and_output_gives_the_same_vector(proxy, key):
    [vector] = vectors(embeddings(proxy, key))
    assert (len(vector), math.hypot(*vector)) == (1536, pytest.approx(1))
    for given in (["hello world"], HELLO_WORLD, [HELLO_WORLD], "Hello,\nWORLDS!"):
        assert vectors(embeddings(proxy, key, given)) == [vector]
    [packed] = vectors(embeddings(proxy, key, encoding_format="base64"))
    assert struct.unpack("<1536f", base64.b64decode(packed)) == pytest.approx(vector)
    assert len(vectors(embeddings(proxy, key, dimensions=8))[0]) == 8


def test_embeddings_cost_tokens_and_no_turn(proxy, cast, store):
    key = cast.session(max_turns=1, local_token_budget=200).api_key
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=key) as client:
        replies = [client.embeddings.create(model="fixture", input=PASSAGES[0]) for _ in range(3)]
    status = store.sessions.status(key)
    assert (status["turns_used"], status["tokens_used"]) == (0, 3 * replies[0].usage.total_tokens)
    assert replies[0].model == "fixture-lexical"
    assert code_of(embeddings(proxy, key, PASSAGES * 9)) == "token_budget_exhausted"
    assert proxy.call(key).ok


@pytest.mark.parametrize("policy", [{"live": "off"}, {"live": "all", "models": ["small"]}])
def test_the_fixture_answers_where_no_live_model_may_be_used(proxy, key, cast, upstream, policy):
    cast.exercise(**policy)
    reply = embeddings(proxy, key, model="text-embedding-3-small")
    assert (reply.headers["X-Labhour-Backend"], reply.json()["model"]) == ("fixture", "fixture-lexical")
    assert not upstream.seen


def test_a_live_model_gets_text_and_is_charged_at_its_price(proxy, key, cast, upstream):
    reply = embeddings(proxy, key, [HELLO_WORLD, [15339]], "text-embedding-ada-002", encoding_format="base64")
    sent = {"model": "embedder", "input": ["hello world", "hello"], "encoding_format": "base64"}
    assert upstream.seen[0].body == sent
    assert [struct.unpack("<2f", base64.b64decode(one)) for one in vectors(reply)] == [(11, 0.5), (5, 0.5)]
    [call] = cast.events("call")
    assert (call["tokens"], call["dollars"]) == (11, pytest.approx(11 * 0.02 / 1e6))


def test_a_live_model_that_fails_is_never_replaced_by_the_fixture(proxy, key, upstream):
    upstream.script = sends({"data": []})
    assert code_of(embeddings(proxy, key, model="live")) == "upstream_error"


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"given": given}
            for given in (None, "", [], [""], [[]], 5, [1.5], [True], [1, "a"], [[-1]], [10**6])
        ),
        {"given": ["a"] * 2049},
        {"dimensions": 0},
        {"dimensions": 4097},
        {"encoding_format": "int8"},
    ],
)
def test_a_malformed_request_is_refused_with_its_field(proxy, key, fields):
    reply = embeddings(proxy, key, **fields)
    assert (reply.status_code, code_of(reply)) == (400, "invalid_request")
    assert reply.json()["error"]["param"] == next(iter(fields)).replace("given", "input")


@pytest.mark.parametrize("text", [" ", "?!", "the", "日本語", "word " * 20_000], ids=range(5))
@pytest.mark.parametrize("dimensions", [1, 2, 1536])
def test_any_text_has_a_unit_vector(text, dimensions):
    assert math.hypot(*embed(text, dimensions)) == pytest.approx(1)


def test_the_offline_proxy_gives_the_same_vectors(proxy, key):
    offline = create_offline_app(OfflineModel(Catalog().get("two-clock"))).test_client()
    assert (
        offline.post("/v1/embeddings", json={"input": PASSAGES}).json
        == embeddings(proxy, key, PASSAGES).json()
    )


def test_langchains_index_works_unmodified(proxy, key, cast, monkeypatch, tmp_path):
    cast.exercise()
    for name, value in (agent_variables(f"{proxy.url}/v1", key, "") | tiktoken_cache(tmp_path)).items():
        monkeypatch.setenv(name, value)
    assert found_by_langchain(QUESTIONS) == PASSAGES

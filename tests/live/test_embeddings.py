"""A real embedding model, which finds by meaning what the lexical fixture cannot."""

import openai
import pytest

from labhour_core.labs.agent_env import agent_variables
from tests.embedding import PARAPHRASES, PASSAGES, found_by_langchain, tiktoken_cache
from tests.proxy.rig import CLASS_KEY, Service

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def proxy(redis_server, embedder_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "models.toml").write_text(
        f'upstreams.desk = {{ url = "{embedder_url}/v1", key_env = "DESK_KEY", slots = 1 }}\n'
        'models.minilm = { upstream = "desk", kind = "embeddings", input_per_million = 0 }\n'
    )
    settings = {"env": {"DESK_KEY": CLASS_KEY}, "models": folder / "models.toml"}
    with Service("proxy", redis_server.db.url, folder, **settings) as proxy:
        yield proxy


def test_langchains_token_arrays_are_embedded_as_their_text(proxy, key, cast, monkeypatch, tmp_path):
    for name, value in (agent_variables(f"{proxy.url}/v1", key, "") | tiktoken_cache(tmp_path)).items():
        monkeypatch.setenv(name, value)
    assert found_by_langchain(PARAPHRASES) == PASSAGES
    assert {call["backend"] for call in cast.events("call")} == {"live"}
    cast.exercise(live="off")
    assert found_by_langchain(PARAPHRASES) != PASSAGES


def test_both_encodings_agree_and_the_ledger_has_the_servers_own_count(proxy, key, cast):
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=key) as client:
        packed = client.embeddings.create(model="minilm", input="hello world")
        plain = client.embeddings.create(model="minilm", input="hello world", encoding_format="float")
    assert len(plain.data[0].embedding) == 384
    assert packed.data[0].embedding == pytest.approx(plain.data[0].embedding, abs=1e-6)
    # Two words, and the two marks that BERT puts around them.
    assert [call["tokens"] for call in cast.events("call")] == [4, 4]


def test_the_doctor_proves_it(proxy, store):
    assert proxy.get("", f"/internal/upstream?token={store.probes.issue()}").json()["status"] == "ok"

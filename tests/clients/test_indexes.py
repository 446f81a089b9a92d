"""LlamaIndex's vector index with every default, on the lexical fixture."""

import json
import subprocess

import pytest

from labhour_core.labs.agent_env import agent_variables
from tests.embedding import PASSAGES, QUESTIONS
from tests.proxy.rig import Service, without_settings

pytestmark = pytest.mark.clients

PROGRAM = f"""
import json
from llama_index.core import Document, VectorStoreIndex

index = VectorStoreIndex.from_documents([Document(text=text) for text in {PASSAGES!r}])
retriever = index.as_retriever(similarity_top_k=1)
print(json.dumps([retriever.retrieve(question)[0].text for question in {QUESTIONS!r}]))
"""


def test_llamaindex_finds_each_passage(python_with, redis_server, cast, store, tmp_path):
    python = python_with("llama-index-core", "llama-index-embeddings-openai")
    cast.exercise()
    key = cast.session().api_key
    with Service("proxy", redis_server.db.url, tmp_path) as proxy:
        env = without_settings() | agent_variables(f"{proxy.url}/v1", key, "")
        ran = subprocess.run([python, "-c", PROGRAM], env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == PASSAGES
    assert store.sessions.status(key)["turns_used"] == 0

"""Passages to index, and what LangChain needs to index them without a network."""

import base64
import hashlib

from labhour_proxy.wire import cl100k

PASSAGES = [
    "Refunds are paid to the original card within five working days of a return.",
    "The east warehouse ships widgets and sprockets every Tuesday morning.",
    "Passwords must be changed each year, and may never be shared with a colleague.",
    "Visitors sign in at the front desk and wear a badge in the building.",
]
QUESTIONS = [
    "How long does a refund take?",
    "When does the warehouse ship a widget?",
    "Can I share my password?",
    "Where does a visitor get a badge?",
]
# The same questions, in words that the passages lack.
PARAPHRASES = [
    "When will I get my money back?",
    "Which weekday do parts leave storage?",
    "Login credential rules",
    "What should guests do on arrival?",
]


def tiktoken_cache(folder):
    """Variables under which tiktoken reads the proxy's copy of its vocabulary, and checks its hash."""
    address = b"https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
    lines = (b"%b %d\n" % (base64.b64encode(cl100k.token_bytes([n])), n) for n in range(cl100k.TOKENS))
    (folder / hashlib.sha1(address).hexdigest()).write_bytes(b"".join(lines))
    return {"TIKTOKEN_CACHE_DIR": str(folder)}


def found_by_langchain(questions):
    """With every default, so it is pointed at the proxy by the environment."""
    from langchain_core.vectorstores import InMemoryVectorStore
    from langchain_openai import OpenAIEmbeddings

    embeddings = OpenAIEmbeddings()
    with embeddings.client._client:
        index = InMemoryVectorStore.from_texts(PASSAGES, embeddings)
        return [index.similarity_search(question, k=1)[0].page_content for question in questions]

import json

import pytest

from labhour_proxy.estimate import estimate_text
from labhour_proxy.wire import Chat, Messages, Responses
from labhour_proxy.wire.base import Dialect
from tests.proxy.samples import SAMPLES

# What samples.py prints: the counts of SmolLM2's tokenizer and of GPT-2's.
REAL = {
    "English": (80, 80),
    "Python": (73, 89),
    "JSON schema": (83, 77),
    "numeric JSON": (1335, 864),
    "digits": (441, 193),
    "spaced digits": (881, 441),
    "UUIDs": (2015, 1483),
    "hashes": (3511, 2400),
    "base64": (2071, 1974),
    "random letters": (1130, 1125),
    "punctuation": (1566, 1606),
    "Chinese": (70, 79),
    "emoji": (180, 120),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_is_at_least_three_quarters_of_a_real_count_and_never_far_above(kind):
    assert 0.75 * max(REAL[kind]) <= estimate_text(SAMPLES[kind]) <= 1.25 * max(REAL[kind])


def test_a_long_text_is_estimated_as_its_parts_would_be():
    parts = list(SAMPLES.values()) * 20
    assert estimate_text("".join(parts)) == pytest.approx(sum(map(estimate_text, parts)), rel=0.25)
    assert estimate_text(SAMPLES["English"] * 1000) == pytest.approx(1000 * REAL["English"][0], rel=0.25)


def assistant(**fields):
    return {"messages": [{"role": "assistant", **fields}]}


SEALED = {
    "OpenAI": (Responses, lambda seal: {"input": [{"type": "reasoning", "encrypted_content": seal}]}),
    "Anthropic": (Messages, lambda seal: assistant(content=[{"type": "thinking", "signature": seal}])),
    "redacted": (Messages, lambda seal: assistant(content=[{"type": "redacted_thinking", "data": seal}])),
    "OpenRouter": (Chat, lambda seal: assistant(reasoning_details=[{"data": seal}, {"signature": seal}])),
    "Gemini": (
        Chat,
        lambda seal: assistant(tool_calls=[{"extra_content": {"google": {"thought_signature": seal}}}]),
    ),
}


@pytest.mark.parametrize(("api", "body"), SEALED.values(), ids=SEALED)
def test_encrypted_reasoning_is_forwarded_and_not_counted_as_text(api, body):
    wire = api(body(SAMPLES["base64"]))
    assert wire.prompt_estimate == api(body("")).prompt_estimate
    assert body(SAMPLES["base64"]).items() <= json.loads(wire.upstream_body("m", 20, Dialect())).items()


def test_the_same_names_in_a_tools_input_are_text():
    call = {"type": "tool_use", "input": {"signature": SAMPLES["base64"]}}
    assert Messages(assistant(content=[call])).prompt_estimate > 1500

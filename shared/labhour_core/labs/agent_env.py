"""The variables that point an agent at labhour, whatever its framework."""

from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decode
from labhour_core.limits import RECORDED_REPLY_CHARS


def agent_variables(base_url: str, api_key: str, tools_url: str) -> dict[str, str]:
    """`base_url` ends in /v1."""
    return {
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_BASE": base_url,
        "OPENAI_API_KEY": api_key,
        # Else the Agents SDK uploads each run's prompts, and the key, to OpenAI.
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": api_key,
        "LABHOUR_TOOLS_URL": tools_url,
    }


def answer_within(printed: str, last_reply: str) -> str:
    """The last line that has text, or the model's last reply, if the output ends with all its lines."""
    lines, reply = _lines(printed), _lines(last_reply)
    if len(last_reply) >= RECORDED_REPLY_CHARS:  # The ledger has only its start.
        start = "\n".join(reply).removesuffix("…").rstrip()
        _, found, rest = "\n".join(["", *lines]).partition(f"\n{start}")
        return start + rest if found else lines[-1].strip()
    whole = len(reply) > 1 and [line.lstrip() for line in lines[-len(reply) :]] == list(
        map(str.lstrip, reply)
    )
    return "\n".join(reply) if whole else lines[-1].strip()


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.strip().split("\n")]


def agent_text(data: bytes) -> str:
    """An answer that is not text is a wrong answer, and no error."""
    try:
        return decode(data, "The answer").strip()
    except Unchecked:
        return data.decode(errors="replace").strip()

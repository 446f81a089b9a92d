"""The variables that point an agent at labhour, whatever its framework."""

from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decode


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


def episode_variables(prompt: str, answer_file: str) -> dict[str, str]:
    """What an episode adds to those. The task's name is not among them."""
    return {"LABHOUR_PROMPT": prompt, "LABHOUR_ANSWER_FILE": answer_file}


def answer_from(written: bytes | None, stdout: bytes) -> str:
    """An agent's answer: its answer file, if it wrote one, or else its output's last line that has text."""
    if written is not None:
        return _text(written).strip()
    last = stdout.rstrip().rpartition(b"\n")[2]
    return _text(last).strip()


def _text(data: bytes) -> str:
    """An answer that is not text is a wrong answer, and no error."""
    try:
        return decode(data, "The answer")
    except Unchecked:
        return data.decode(errors="replace")

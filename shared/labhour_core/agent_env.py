"""The variables that point an agent at labhour, whatever its framework."""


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

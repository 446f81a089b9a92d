"""What is sent upstream in each API in which a model converses."""

from labhour_core.models.conversation import CHAT, MESSAGES, RESPONSES, Json
from labhour_core.models.conversation.messages import MessagesRequestReader
from labhour_proxy.wire.base import Dialect, Wire

_LEAST_THINKING = 1024


class Chat(Wire):
    api, title, path = CHAT, CHAT.title, CHAT.path
    cap_fields = ("max_tokens", "max_completion_tokens")
    forwarded = frozenset(
        {"messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stop", "seed"}
        | {"temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias"}
        | {"logprobs", "top_logprobs", "reasoning_effort", "verbosity"}
    )
    obeyed = frozenset({"stream_options", "n", "modalities"})

    def _added(self, cap: int, dialect: Dialect) -> Json:
        return dialect.added_to_chat(cap, self.stream)


class Responses(Wire):
    api, title, path = RESPONSES, RESPONSES.title, RESPONSES.path
    cap_fields = ("max_output_tokens",)
    least_cap = 16  # OpenAI refuses less.
    forwarded = frozenset(
        {"input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "reasoning"}
        | {"include", "temperature", "top_p", "top_logprobs", "truncation"}
    )

    def _added(self, cap: int, dialect: Dialect) -> Json:
        """Without `store`, students' prompts would stay in the instructor's account."""
        return {"max_output_tokens": cap, "store": False}


class Messages(Wire):
    api, title, path = MESSAGES, MESSAGES.title, MESSAGES.path
    cap_fields = ("max_tokens",)
    forwarded = frozenset(
        {"messages", "system", "tools", "tool_choice", "stop_sequences", "output_config", "cache_control"}
        | {"temperature", "top_p", "top_k"}
    )
    obeyed = frozenset({"thinking"})
    request: MessagesRequestReader

    def _added(self, cap: int, dialect: Dialect) -> Json:
        """A thinking budget must be below the cap. Where none fits, the model answers without."""
        thinking = self.request.thinking
        if self.request.thinking_budget:
            budget = min(max(self.request.thinking_budget, _LEAST_THINKING), cap - 1)
            thinking = thinking | {"budget_tokens": budget} if budget >= _LEAST_THINKING else {}
        return {"max_tokens": cap} | ({"thinking": thinking} if thinking else {})

"""Reading a request: what it says, what cannot be metered or translated, and what hosted APIs refuse."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip
from labhour_core.models.conversation import fields
from labhour_core.models.conversation.parts import (
    Attachment,
    Conversation,
    Message,
    OfferedTool,
    Request,
    Role,
    Thought,
)
from labhour_core.models.conversation.sse import Json
from labhour_core.models.cues import Cue, Demand, after_user

Content = list[str | Attachment]

SEAL = "labhour:"
THOUGHT_FIELDS = ("reasoning_content", "reasoning")
"""Translated reasoning is signed with the seal and one of these, so that it finds its way back."""

_NEVER = ("best_of", "prediction", "audio", "web_search_options", "mcp_servers")
_SEALED = ("signature", "thought_signature", "thought_signatures", "encrypted_content", "data")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")


class RequestReader(ABC):
    """Making one reads the request, or raises a Refusal for what cannot be metered.

    Any other oddity is only noted, since a live model may know forms that we don't.
    """

    history: ClassVar[str] = "messages"
    """The field that holds the conversation."""
    a_call: ClassVar[str]
    a_result: ClassVar[str]
    """What this API calls them."""

    def __init__(self, body: Json) -> None:
        self.body = body
        self.images = 0
        self.not_text: list[tuple[Json, str]] = []
        """Where images and encrypted reasoning stand. Their length says nothing of their cost."""
        self.caches_for_an_hour = False
        self.uncarried: list[str] = []
        """What it holds that Chat Completions has no place for."""
        self._mistake: tuple[str, str] | None = None
        self._messages: list[Message] = []
        self._turn: list[Message] = []
        """What the assistant has said in a row, which is to be one message."""
        self._tools: list[OfferedTool] = []
        self._strict_tools: set[str] = set()
        self._beside_results: set[int] = set()
        """The places of the user's messages that came as part of tools' results."""
        fields.refuse_any(body, _NEVER)
        if (fields.positive(body, "n") or 1) > 1:
            raise fields.unsupported("n", "Ask for one choice at a time.")
        self._note_cache(body)
        self._read()
        self._end_turn()

    @abstractmethod
    def _read(self) -> None: ...

    @abstractmethod
    def options(self) -> Json:
        """All that it asks for beside its messages, its tools and its cap, in Chat Completions' terms."""

    @cached_property
    def conversation(self) -> Conversation:
        choice = self.body.get("tool_choice")
        may_call = "none" not in (choice, fields.dig(choice, "type"))
        return Conversation(tuple(self._messages), tuple(self._tools), may_call)

    def is_strict(self, tool: OfferedTool) -> bool:
        return tool.name in self._strict_tools

    @cached_property
    def cue(self) -> Cue:
        said, result = "", None
        for place, message in enumerate(self._messages):
            if message.role == "tool":
                result = message.words
            elif message.role == "user" and place not in self._beside_results:
                said, result = after_user(said, message.words)
        return Cue(said, result, self.conversation.offered)

    @cached_property
    def demand(self) -> Demand:
        options = self.options()
        choice, form = options.get("tool_choice"), options.get("response_format")
        schema = None
        if fields.dig(form, "type") in ("json_schema", "json_object"):
            schema = fields.dig(form, "json_schema", "schema")
            schema = schema if isinstance(schema, dict) and schema else {"type": "object"}
        tools = {tool.name: tool.parameters for tool in self._tools if tool.name}
        return Demand(tools, choice == "required", fields.text_at(choice, "function", "name") or None, schema)

    def mistake(self) -> Refusal | None:
        """The first thing for which this API's own provider would refuse the request."""
        demand = self.demand
        for tool in self._tools:
            if not _TOOL_NAME.fullmatch(tool.name):
                self._wrong(
                    f"A tool's name may have only letters, digits, _ and -: {_quoted(tool.name)}.", "tools"
                )
        if demand.forced and demand.forced not in demand.tools:
            self._wrong(f"tool_choice names {_quoted(demand.forced)}, which is not in tools.", "tool_choice")
        if demand.required and not demand.tools:
            self._wrong("tool_choice demands a call, and tools has none to call.", "tool_choice")
        self._check_results()
        if self._mistake is None:
            return None
        message = f"{self._mistake[0]} Hosted models refuse such a request, so the scripted model does too."
        return Refusal("invalid_request", message, param=self._mistake[1])

    def _check_results(self) -> None:
        """Each call has one result, and nothing else comes between them."""
        asked: Sequence[Request] = ()
        waiting: Counter[str] = Counter()
        for message in [*self._messages, Message("user")]:
            if message.role != "tool":
                self._note_unanswered([call for call in asked if waiting[call.id]])
                asked, waiting = message.calls, Counter(call.id for call in message.calls)
            elif waiting[message.call_id]:
                waiting[message.call_id] -= 1
            elif message.call_id in waiting:
                self._wrong(f"The call {_quoted(message.call_id)} has two results. Send one for each call.")
            else:
                self._note_orphan(message)

    def _note_orphan(self, result: Message) -> None:
        self._wrong(
            f"The {self.a_result} {_quoted(result.call_id)} answers no call before it. Send the model's own"
            f" {self.a_call} back first, and give each result the id that the model gave its call."
        )

    def _note_unanswered(self, calls: Sequence[Request]) -> None:
        if calls:
            self._wrong(
                f"The call of {_quoted(calls[0].name)} has no result. After the model's {self.a_call},"
                f" send a {self.a_result} {_quoted(calls[0].id)}, and one for each other call."
            )

    def _wrong(self, message: str, param: str = "") -> None:
        self._mistake = self._mistake or (message, param or self.history)

    def _wrong_role(self, role: Any, roles: str) -> None:
        named = clip(compact(role), 40)
        self._wrong(f"A message has the role {named}. It must be {roles}.")
        self.uncarried.append(f"the role {named}")

    def _add(self, role: Role, content: Content, call_id: str = "", failed: bool = False) -> None:
        if self._turn:
            self._end_turn()
        text, parts = joined(content, role)
        self._messages.append(Message(role, text, (), call_id, parts, None, failed))

    def _add_to_turn(self, content: Content, calls: Sequence[Request], thought: Thought | None) -> None:
        text, parts = joined(content, "assistant")
        if parts:
            self.uncarried.append("an image or a file from the assistant")
        self._turn.append(Message("assistant", text, tuple(calls), "", (), thought))

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, []
        if len(turn) > 1:
            text = "\n".join(one.text for one in turn if one.text)
            calls = tuple(call for one in turn for call in one.calls)
            thought = next((one.thought for one in turn if one.thought), None)
            turn = [Message("assistant", text, calls, thought=thought)]
        self._messages += turn

    def _add_tool(self, told: Json, schema_field: str) -> None:
        name = fields.optional(told, "name", str)
        self._tools.append(OfferedTool(name, fields.text_at(told, "description"), told.get(schema_field)))
        if told.get("strict") is True:
            self._strict_tools.add(name)

    def _image(self, url: str, detail: Any, holder: Json, field: str) -> Attachment:
        self.images += 1
        self.not_text += [(holder, field)] if field in holder else []
        return Attachment("image", url, detail if isinstance(detail, str) else "")

    def _note_sealed(self, value: Any) -> None:
        """Encrypted reasoning and signatures, at any depth."""
        if isinstance(value, dict):
            self.not_text += [(value, field) for field in _SEALED if field in value]
            value = list(value.values())
        for inner in value if isinstance(value, list) else ():
            self._note_sealed(inner)

    def _note_cache(self, holder: Json) -> None:
        if "cache_control" in holder and fields.dig(holder, "cache_control", "ttl") not in (None, "5m"):
            self.caches_for_an_hour = True


def joined(content: Content, role: Role) -> tuple[str, tuple[str | Attachment, ...]]:
    """A message's `text` and `parts`. A model's own parts run on, as they did in its stream."""
    if len(content) == 1 and type(content[0]) is str:
        return content[0], ()
    shown = [part if isinstance(part, str) else f"[{part.kind}]" for part in content if part]
    attached = any(isinstance(part, Attachment) for part in content)
    return ("" if role == "assistant" else "\n").join(shown), tuple(content) if attached else ()


def unsealed(seal: Any, text: str) -> Thought | None:
    """Reasoning that came from some other server cannot be read by this one."""
    return next((Thought(field, text) for field in THOUGHT_FIELDS if seal == SEAL + field and text), None)


def as_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else compact(arguments)


def _quoted(text: str) -> str:
    return compact(clip(text, 80))

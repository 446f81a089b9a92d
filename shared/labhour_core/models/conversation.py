"""What a model request says, whichever of the three APIs it is in.

The proxy has checked a request's form before this reads it, or nobody has, so nothing here raises: what is
not understood is left out.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from labhour_core.inputs.jsonio import compact

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
}
_CALLS = ("tool_use", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
_ATTACHED = {"image": "image", "image_url": "image", "input_image": "image"}
_ATTACHED |= {"file": "file", "input_file": "file", "document": "file"}


class Request(NamedTuple):
    """A model's request that a tool be called."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, which should be JSON."""


class Message(NamedTuple):
    role: Role
    text: str = ""
    """An image or a file stands in it as `[image]` or `[file]`."""
    calls: tuple[Request, ...] = ()
    call_id: str = ""
    """Of a tool's result: the call that it answers."""

    def to_chat(self) -> dict[str, Any]:
        """As a message of OpenAI's Chat Completions."""
        shown: dict[str, Any] = {"role": self.role, "content": self.text or (None if self.calls else "")}
        if self.calls:
            shown["tool_calls"] = [
                {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id_, name, arguments in self.calls
            ]
        return shown | ({"tool_call_id": self.call_id} if self.role == "tool" else {})


class OfferedTool(NamedTuple):
    name: str
    description: str = ""
    parameters: Any = None


class Conversation(NamedTuple):
    messages: tuple[Message, ...]
    tools: tuple[OfferedTool, ...] = ()
    may_call: bool = True
    """False where the request's `tool_choice` forbids calls."""

    @property
    def offered(self) -> list[str]:
        """The names of the tools that the model may call."""
        return [tool.name for tool in self.tools] if self.may_call else []

    def to_chat(self) -> dict[str, Any]:
        """As a Chat Completions request, from which `read_request` gives it back."""
        return {
            "messages": [message.to_chat() for message in self.messages],
            "tools": [{"type": "function", "function": tool._asdict()} for tool in self.tools],
            "tool_choice": "auto" if self.may_call else "none",
        }


def read_request(body: Any) -> Conversation:
    body = _object(body)
    system = _text(body.get("system") or body.get("instructions"))
    said = body.get("messages") or body.get("input")
    items = [{"role": "user", "content": said}] if isinstance(said, str) else _objects(said)
    messages = [*([Message("system", system)] if system else []), *_messages(items)]
    choice = body.get("tool_choice")
    tools = tuple(map(_tool, _objects(body.get("tools"))))
    return Conversation(tuple(messages), tools, "none" not in (choice, _object(choice).get("type")))


def read_reply(body: Any) -> Message:
    """The model's message in a whole reply."""
    body = _object(body)
    choices = [_object(choice.get("message")) for choice in _objects(body.get("choices"))[:1]]
    items = [item | {"role": "assistant"} for item in choices or _objects(body.get("output")) or [body]]
    said = _messages(items)
    calls = tuple(call for message in said for call in message.calls)
    return Message("assistant", "\n".join(message.text for message in said if message.text), calls)


def _messages(items: list[dict[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        if item.get("type") in _CALLS and messages and messages[-1].role == "assistant":
            # Responses gives each call an item of its own.
            messages[-1] = messages[-1]._replace(calls=(*messages[-1].calls, _request(item)))
        else:
            messages.extend(_item(item))
    return messages


def _item(item: dict[str, Any]) -> Iterator[Message]:
    kind = item.get("type")
    if kind in _CALLS:
        yield Message("assistant", calls=(_request(item),))
    elif kind in _RESULTS:
        answered = _string(item.get("call_id") or item.get("tool_use_id"))
        yield Message("tool", _text(item.get("output", item.get("content"))), call_id=answered)
    elif kind != "reasoning":
        blocks = _objects(item.get("content"))
        results = [message for block in blocks if block.get("type") in _RESULTS for message in _item(block)]
        calls = [*_objects(item.get("tool_calls")), *(each for each in blocks if each.get("type") in _CALLS)]
        text = _text(item.get("content") or item.get("refusal"))
        yield from results
        if text or not results:
            role = _ROLES.get(_string(item.get("role")), "user")
            yield Message(role, text, tuple(map(_request, calls)), _string(item.get("tool_call_id")))


def _request(call: dict[str, Any]) -> Request:
    called = _object(call.get("function") or call.get("custom")) or call
    arguments = called.get("arguments", called.get("input", ""))
    return Request(
        _string(call.get("call_id") or call.get("id")),
        _string(called.get("name")),
        arguments if isinstance(arguments, str) else compact(arguments),
    )


def _tool(tool: dict[str, Any]) -> OfferedTool:
    told = _object(tool.get("function") or tool.get("custom")) or tool
    parameters = told.get("parameters", told.get("input_schema"))
    return OfferedTool(_string(told.get("name")), _string(told.get("description")), parameters)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    pieces = []
    for part in _objects(content):
        attached = _ATTACHED.get(_string(part.get("type")))
        pieces.append(f"[{attached}]" if attached else _string(part.get("text") or part.get("refusal")))
    return "\n".join(filter(None, pieces))


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

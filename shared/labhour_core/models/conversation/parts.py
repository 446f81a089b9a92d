"""What a model request says, whichever API it is in."""

from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]


class Request(NamedTuple):
    """A model's request that a tool be called."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, which should be JSON."""

    def to_chat(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": self.arguments},
        }


class Attachment(NamedTuple):
    kind: Literal["image", "file"]
    url: str
    """A `data:` URL."""
    note: str = ""
    """An image's `detail`, or a file's name."""


class Thought(NamedTuple):
    """Reasoning that a server gave in Chat Completions, and may need to be given back."""

    field: str
    """That server's name for it."""
    text: str


class Message(NamedTuple):
    role: Role
    text: str = ""
    """An image or a file stands in it as `[image]` or `[file]`."""
    calls: tuple[Request, ...] = ()
    call_id: str = ""
    """Of a tool's result: the call that it answers."""
    parts: tuple[str | Attachment, ...] = ()
    """Only where it has an image or a file: all of its content, in order."""
    thought: Thought | None = None
    failed: bool = False
    """Of a tool's result: it is marked as an error."""

    @property
    def words(self) -> str:
        """Its text, with nothing in the place of what is attached."""
        return "\n".join(part for part in self.parts if isinstance(part, str)) if self.parts else self.text

    def to_chat(self) -> dict[str, Any]:
        """As a message of OpenAI's Chat Completions, in text alone."""
        shown: dict[str, Any] = {"role": self.role, "content": self.text or (None if self.calls else "")}
        if self.calls:
            shown["tool_calls"] = [call.to_chat() for call in self.calls]
        if self.role == "tool":
            shown["tool_call_id"] = self.call_id
        return shown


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
        """As a Chat Completions request, from which `read_request` gives its text back."""
        return {
            "messages": [message.to_chat() for message in self.messages],
            "tools": [{"type": "function", "function": tool._asdict()} for tool in self.tools],
            "tool_choice": "auto" if self.may_call else "none",
        }

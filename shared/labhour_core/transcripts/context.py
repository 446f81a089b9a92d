"""What each request of a session adds to those before it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from labhour_core.inputs.jsonio import canonical
from labhour_core.models.conversation import Api, Message, OfferedTool, read_request
from labhour_core.transcripts.recording import shared_start
from labhour_core.transcripts.replies import loaded


class News(NamedTuple):
    messages: list[Message]
    tools: tuple[OfferedTool, ...] | None
    """None if they are as before."""
    left_out: int
    """How many messages of the request before are not in this one."""


class Context:
    """An agent may trim its history, rewrite it, or keep several. Whatever it sent is news just once."""

    def __init__(self) -> None:
        self._seen: set[Hashable] = set()
        self._body: dict[str, Any] = {}
        self._text = ""
        self._tail = ""
        """What follows the last message in that text, once that is known."""
        self._marks: list[Hashable] = []
        self._reply: Hashable = None
        self._tools: tuple[OfferedTool, ...] = ()

    def read(self, request: str, api: Api) -> News:
        body = self._parsed(request)
        old, self._text = self._text, request
        if (added := self._added_to_the_last(body)) is not None:
            if added and not self._tail:
                tail = old[shared_start(old, request) :]
                self._tail = tail if _inserted(old, request, tail) == added else ""
            kept, left_out = self._marks, 0
            if added:
                said = read_request({api.request_reader.history: added, "tools": body.get("tools")}, api)
            else:
                said = read_request(body, api)._replace(messages=())
            marks = list(map(_mark, said.messages))
            news = [
                one for one, mark in zip(said.messages, marks, strict=True) if not self._is_echo(one, mark)
            ]
        else:
            kept, said = [], read_request(body, api)
            marks = list(map(_mark, said.messages))
            left_out = len(set(self._marks) - set(marks))
            # What follows the model's last reply is new, even if those words were said before.
            after = max(
                (place for place, mark in enumerate(marks) if mark == self._reply), default=len(marks)
            )
            after = len(marks) if marks == self._marks else after
            places = [place for place, mark in enumerate(marks) if place > after or mark not in self._seen]
            news = [said.messages[place] for place in places]
        tools = None if said.tools == self._tools else said.tools
        self._seen.update(marks)
        self._body, self._marks, self._tools = body, kept + marks, said.tools
        return News(news, tools, left_out)

    def _parsed(self, request: str) -> dict[str, Any]:
        """Parsing each request whole would be most of a long session's reading."""
        if added := _inserted(self._text, request, self._tail):
            field = "messages" if self._body.get("messages") else "input"
            return self._body | {field: self._body[field] + added}
        self._tail, body = "", loaded(request)
        return body if isinstance(body, dict) else {}

    def replied(self, message: Message) -> None:
        self._reply = _mark(message)
        self._seen.add(self._reply)

    def _is_echo(self, message: Message, mark: Hashable) -> bool:
        return message.role == "assistant" and mark in self._seen

    def _added_to_the_last(self, body: dict[str, Any]) -> list[Any] | None:
        """The usual case, in which a long history need not be read again."""
        old, new = (one.get("messages") or one.get("input") for one in (self._body, body))
        same_system = all(self._body.get(key) == body.get(key) for key in ("system", "instructions"))
        if same_system and isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
            return new[len(old) :]
        return None


def _inserted(old: str, new: str, tail: str) -> list[Any] | None:
    """The items that `new` has more, if it is `old` with nothing but those put in before the tail."""
    head = len(old) - len(tail)
    if not (tail.startswith("]") and new.endswith(tail) and new.startswith(f"{old[:head]},")):
        return None
    items = loaded(f"[{new[head + 1 : -len(tail)]}]")
    return items if isinstance(items, list) else None


def _mark(message: Message) -> Hashable:
    """The same for a reply and its echo, which a framework may have spelled another way."""
    if message.calls:
        return tuple(
            (call.id, call.name, canonical(loaded(call.arguments or "{}"))) for call in message.calls
        )
    return message.role, message.text.strip(), message.call_id

"""A model's reply, whichever API it is in, and what reads and writes one."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from labhour_core.models.conversation.parts import Message, Request
from labhour_core.models.conversation.requests import THOUGHT_FIELDS, as_text
from labhour_core.models.conversation.sse import Frame, Json
from labhour_core.models.offer import Usage

PieceKind = Literal["text", "refusal", "thought", "call"]
Stop = Literal["end", "cap", "declined", "failed"]

_BELIEVABLE = 10**9


@dataclass
class _Asked:
    id: str
    name: list[str]
    arguments: list[str]


class Reply:
    """What has been said so far."""

    def __init__(self) -> None:
        self.pieces: list[tuple[PieceKind, str]] = []
        """All of the output, as it came."""
        self.stop: Stop | None = None
        """Why it ends, once it has said. A client may take that for its end."""
        self.stop_sequence: str | None = None
        self.thought_field = THOUGHT_FIELDS[0]
        self.counted = Usage()
        """The server's own counts. Each is 0 until it is given."""
        self._asked: dict[Any, _Asked] = {}

    def add(self, kind: PieceKind, piece: Any) -> None:
        if piece:
            if not isinstance(piece, str):
                raise TypeError("output that is not text")
            self.pieces.append((kind, piece))

    def add_call(self, key: Any, call_id: Any, name: Any, arguments: Any) -> None:
        """Begin or continue the tool call that `key` stands for. Its name too may come in pieces."""
        asked = self._asked.get(key) or self._asked.setdefault(key, _Asked("", [], []))
        asked.id = asked.id or (call_id if isinstance(call_id, str) else "")
        self.add("call", name)
        asked.name.append(name or "")
        if arguments is not None:
            asked.arguments.append(as_text(arguments))
            self.add("call", asked.arguments[-1])

    def forget_arguments(self, key: Any) -> None:
        self._asked[key].arguments.clear()

    def forget_output(self) -> None:
        """Before reading a stream's last event, where that repeats the whole reply."""
        self.pieces, self._asked = [], {}

    def count(self, usage: Usage) -> None:
        """Some servers send zeros, which leave earlier counts standing."""
        output = usage.output_tokens or self.counted.output_tokens
        prompt = usage.input_tokens
        if not prompt:
            self.counted = self.counted._replace(output_tokens=output)
            return
        cached = min(usage.cached_tokens, prompt)
        written = min(usage.cache_write_tokens, prompt - cached)
        for_an_hour = usage.cache_write_1h_tokens and min(usage.cache_write_1h_tokens, written)
        self.counted = Usage(
            prompt, output, cached, written, for_an_hour, min(usage.reasoning_tokens, output)
        )

    @property
    def output(self) -> str:
        """All of it in one piece: reasoning, text and calls."""
        return "".join([piece for _, piece in self.pieces])

    @property
    def text(self) -> str:
        return _whole([piece for kind, piece in self.pieces if kind in ("text", "refusal")])

    @property
    def thought(self) -> str:
        return _whole([piece for kind, piece in self.pieces if kind == "thought"])

    @property
    def calls(self) -> tuple[Request, ...]:
        return tuple(
            Request(one.id, _whole(one.name), _whole(one.arguments) or "{}") for one in self._asked.values()
        )

    @property
    def message(self) -> Message:
        return Message("assistant", self.text, self.calls)

    @property
    def declined(self) -> bool:
        return self.stop == "declined" or any(kind == "refusal" for kind, _ in self.pieces)


class ReplyReader(ABC):
    """Adds to a Reply. What is no reply of its API raises one of UNREADABLE."""

    def __init__(self, reply: Reply, request: Json) -> None:
        self.reply = reply
        self.request = request

    @abstractmethod
    def whole(self, body: Json) -> None: ...

    @abstractmethod
    def event(self, frame: Frame) -> bool:
        """Read one event of a stream, and say whether the request asked for it."""

    @staticmethod
    @abstractmethod
    def is_last(frame: Frame) -> bool: ...

    @abstractmethod
    def cut(self, usage: Usage) -> list[Frame]:
        """The events that end the stream so far as if the model had stopped at its cap."""


UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class ReplyWriter(ABC):
    """Writes a reply as its request asked: a stream of events, or one object at the end.

    Text goes out as it is said. Calls go out at the end, each whole before the next, since a server may
    interleave them, or spell a name in pieces, in ways that the other APIs cannot.
    """

    call_prefix: ClassVar[str] = "call"

    def __init__(
        self,
        request: Json,
        model: str,
        prompt_tokens: int,
        split: Callable[[str], Sequence[str]] | None = None,
    ) -> None:
        """`split` breaks a call's arguments into the pieces in which they are streamed."""
        self._request, self._model = request, model
        self._streams = bool(request.get("stream"))
        self._split = split or (lambda text: [text])
        self._frames: list[Frame] = []
        self._begin(prompt_tokens)

    def say(self, kind: PieceKind, piece: str, thought_field: str = THOUGHT_FIELDS[0]) -> None:
        if kind != "call":
            self._say(kind, piece, thought_field)

    def end(self, reply: Reply, usage: Usage) -> None:
        """A call with no id of its own is given one. These sort in order, since smolagents sorts by them."""
        stem, calls = secrets.token_hex(6), dict[str, Request]()
        for place, call in enumerate(reply.calls):
            usable = call.id and call.id not in calls
            call_id = call.id if usable else f"{self.call_prefix}_{stem}{place:04}"
            calls[call_id] = call._replace(id=call_id)
        whole = self._end(reply, list(calls.values()), usage)
        if not self._streams:
            self._frames.append(Frame.of(whole))

    def take(self) -> list[Frame]:
        """What has been written since the last time."""
        frames, self._frames = self._frames, []
        return frames

    @abstractmethod
    def _begin(self, prompt_tokens: int) -> None: ...

    @abstractmethod
    def _say(self, kind: PieceKind, piece: str, thought_field: str) -> None: ...

    @abstractmethod
    def _end(self, reply: Reply, calls: Sequence[Request], usage: Usage) -> Json:
        """Returns the whole reply."""

    @staticmethod
    @abstractmethod
    def usage(usage: Usage) -> Json: ...


def count_of(usage: Any, *fields: str) -> int:
    """The sum of some fields of a server's usage. What is no count is nothing."""
    total = 0
    for field in fields if isinstance(usage, dict) else ():
        count = usage.get(field)
        total += count if type(count) is int and 0 < count < _BELIEVABLE else 0
    return total


def error_in(frame: Frame) -> Any:
    """What an event or a whole reply says went wrong, in any API. None if it is no error."""
    if frame.name == "response.failed":
        response = frame.data.get("response")
        return (response.get("error") if isinstance(response, dict) else None) or frame.name
    return frame.data.get("error") or (frame.data if frame.name == "error" else None)


def _whole(pieces: list[str]) -> str:
    """Join the halves of a surrogate pair that came in two deltas, and replace a lone one."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

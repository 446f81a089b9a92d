"""One request, on its way upstream, and the reply on its way back."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

from msgspec.json import encode

from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.limits import KIB, MODEL_REPLY_BYTES
from labhour_core.models.conversation import CHAT, Api, Conversation, Json, fields
from labhour_core.models.conversation.chat import write_request
from labhour_core.models.conversation.replies import ReplyWriter
from labhour_core.models.conversation.sse import Frame
from labhour_core.models.cues import Demand
from labhour_core.models.offer import Kind
from labhour_proxy.estimate import IMAGE_TOKENS, estimate
from labhour_proxy.wire.tally import Tally


class Dialect(NamedTuple):
    """How an upstream wants its requests."""

    cap_field: str = "max_tokens"
    stream_options: bool = True
    lacks: frozenset[str] = frozenset()
    """The names of the APIs that are translated to Chat Completions for it."""
    passed: frozenset[str] = frozenset()
    """Fields that the instructor lets through."""
    is_gemini: bool = False

    def added_to_chat(self, cap: int, stream: bool) -> Json:
        asks_for_usage = stream and self.stream_options
        return {self.cap_field: cap} | ({"stream_options": {"include_usage": True}} if asks_for_usage else {})


class Metered(ABC):
    """One request in one API, and the reply to it. Making one checks the request, or raises a Refusal."""

    title: ClassVar[str]
    path: ClassVar[str]
    """Below /v1."""
    kind: ClassVar[Kind]
    least_cap: ClassVar[int] = 1
    forwarded: ClassVar[frozenset[str]]
    """The only fields that go upstream, unless the instructor lets more through."""
    obeyed: ClassVar[frozenset[str]] = frozenset()
    """Fields that the proxy acts on itself."""
    cap_fields: ClassVar[tuple[str, ...]] = ()
    """Where a client may put its output cap."""

    stream = False
    max_output: int | None = None
    caches_for_an_hour = False
    said: str
    """The text whose hash the ledger keeps."""
    prompt_estimate: int
    tally: Tally
    dialect: Dialect | None = None
    """That in which it was last sent upstream."""

    def __init__(self, body: Any) -> None:
        if not isinstance(body, dict):
            raise fields.invalid("The request", "one JSON object")
        self.body: Json = body
        self.model: str = fields.optional(body, "model", str) or "default"

    def count_in(self, names: Collection[str]) -> None:
        """Fields that some upstream is given may hold more of the prompt."""
        if more := self._passed(names):
            self.prompt_estimate = self.tally.prompt_estimate = self.prompt_estimate + estimate(encode(more))

    def _passed(self, names: Collection[str]) -> Json:
        return {name: self.body[name] for name in names if name in self.body and name not in self.forwarded}

    def is_translated(self, dialect: Dialect) -> bool:
        return False

    def untranslatable(self, dialect: Dialect) -> Refusal | None:
        return None

    def dropped(self, dialect: Dialect) -> list[str]:
        """The fields that have no effect. Frameworks send null, false or nothing for what they don't use."""
        left = (
            self.body.keys()
            - self.forwarded
            - self.obeyed
            - dialect.passed
            - {"model", "stream", *self.cap_fields}
        )
        if self.is_translated(dialect) and "cache_control" in self.body:
            left.add("cache_control")
        return sorted(
            name for name in left if self.body[name] is not False and self.body[name] not in (None, [], {})
        )

    @property
    @abstractmethod
    def asks_for_much(self) -> bool:
        """Whether a good reply to it could be over `reply_bytes`."""

    @abstractmethod
    def upstream_body(self, model: str, cap: int, dialect: Dialect) -> bytes: ...

    @abstractmethod
    def reply_bytes(self, cap: int) -> int:
        """The most that upstream may send."""

    @abstractmethod
    def read_reply(self, frame: Frame) -> Frame:
        """Tally a whole reply, and give the client's. One without usage is given the estimate."""


class Wire(Metered):
    """An API in which a model converses."""

    kind = "chat"
    api: ClassVar[Api]

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        self.request = request = self.api.request_reader(body)
        self.stream = fields.optional(body, "stream", bool)
        self.max_output = min(filter(None, (fields.positive(body, f) for f in self.cap_fields)), default=None)
        self.said, self.caches_for_an_hour = request.cue.message, request.caches_for_an_hour
        forwarded = {key: body[key] for key in body if key in self.forwarded}
        self._fields = encode(forwarded)
        text = self._text_only(forwarded) if request.not_text else self._fields
        self.prompt_estimate = estimate(text) + request.images * IMAGE_TOKENS
        self.tally = Tally(self.prompt_estimate, request.caches_for_an_hour)
        self._reader = self.api.reply_reader(self.tally, body)
        self._writer: ReplyWriter | None = None
        """Only where the reply is translated."""
        self._pieces_written = self._events_shown = 0

    @property
    def conversation(self) -> Conversation:
        return self.request.conversation

    @property
    def demand(self) -> Demand:
        return self.request.demand

    @property
    def asks_for_much(self) -> bool:
        return bool(self.body.get("logprobs") or self.body.get("top_logprobs"))

    def _text_only(self, forwarded: Json) -> bytes:
        places = self.request.not_text
        kept = [holder[field] for holder, field in places]
        for holder, field in places:
            holder[field] = ""
        text = encode(forwarded)
        for (holder, field), value in zip(places, kept, strict=True):
            holder[field] = value
        return text

    def is_translated(self, dialect: Dialect) -> bool:
        return self.api is not CHAT and self.api.name in dialect.lacks

    def untranslatable(self, dialect: Dialect) -> Refusal | None:
        uncarried = self.request.uncarried if self.is_translated(dialect) else ()
        what = next(
            (clip(one, 100) for one in uncarried if not (one in dialect.passed and one in self.body)), None
        )
        if what is None:
            return None
        message = (
            f"The class's model has no {self.title} API, and the proxy cannot translate {what}"
            " to Chat Completions. Leave it out."
        )
        return Refusal("unsupported_field", message, param=what)

    def upstream_body(self, model: str, cap: int, dialect: Dialect) -> bytes:
        head = ({"model": model} if model else {}) | {"stream": self.stream} | self._passed(dialect.passed)
        if self.is_translated(dialect):
            head |= {name: self.body[name] for name in dialect.passed if name in self.request.uncarried}
            written = write_request(self.request, dialect.is_gemini)
            return encode(head | written | dialect.added_to_chat(cap, self.stream))
        # The forwarded fields were written once already, for the estimate, and are spliced in.
        return b"".join((encode(head | self._added(cap, dialect))[:-1], b",", memoryview(self._fields)[1:]))

    @abstractmethod
    def _added(self, cap: int, dialect: Dialect) -> Json:
        """The cap, and whatever else labhour sends that the client may not have."""

    def reply_bytes(self, cap: int) -> int:
        """Each streamed token comes wrapped in an event of its own."""
        return MODEL_REPLY_BYTES + cap * KIB

    def translate_reply(self, model: str) -> None:
        """What comes is in Chat Completions."""
        self._reader = CHAT.reply_reader(self.tally, {})
        self._writer = self.api.reply_writer(self.body, model, self.prompt_estimate)

    def read_reply(self, frame: Frame) -> Frame:
        self._reader.whole(frame.data)
        if self._writer:
            return self.last_events()[-1]
        if frame.data.get("usage"):
            return frame
        return Frame.of(frame.data | {"usage": self.api.reply_writer.usage(self.tally.usage)})

    def read_event(self, frame: Frame) -> list[Frame]:
        """Tally one event of upstream's stream, and give those that the client is to see for it."""
        shown = self._reader.event(frame)
        return self._translated(self._writer) if self._writer else [frame] * shown

    def is_last(self, frame: Frame) -> bool:
        return self._reader.is_last(frame)

    def last_events(self) -> list[Frame]:
        """What the client has yet to be sent, once upstream has said all."""
        if not self._writer:
            return []
        begun = self._translated(self._writer)
        self._writer.end(self.tally, self.tally.usage)
        return begun + self._writer.take()

    def cut_events(self) -> list[Frame]:
        """End the stream so far as if the model had stopped at its cap."""
        self.tally.stop = "cap"
        return self.last_events() if self._writer else self._reader.cut(self.tally.usage)

    def shown(self, frames: list[Frame]) -> bytes:
        self._events_shown += len(frames)
        return b"".join([frame.event() for frame in frames])

    def error_event(self, refusal: Refusal) -> Frame:
        return self.api.error_event(refusal, self._events_shown)

    def _translated(self, writer: ReplyWriter) -> list[Frame]:
        pieces = self.tally.pieces
        for kind, piece in pieces[self._pieces_written :]:
            writer.say(kind, piece, self.tally.thought_field)
        self._pieces_written = len(pieces)
        return writer.take()

"""What each API's file provides."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from msgspec.json import encode

from labhour_core.errors import Refusal
from labhour_core.limits import KIB, MODEL_REPLY_BYTES
from labhour_core.models.demands import Demand
from labhour_core.models.offer import Kind
from labhour_core.models.scripted import Answer, Cue
from labhour_proxy.estimate import IMAGE_TOKENS, estimate
from labhour_proxy.wire import fields
from labhour_proxy.wire.sse import Frame, Json
from labhour_proxy.wire.tally import Tally

_NEVER = ("best_of", "prediction", "audio", "web_search_options", "mcp_servers")
_SEALED = ("signature", "thought_signature", "thought_signatures", "encrypted_content", "data")


class Dialect(NamedTuple):
    """How an upstream wants the fields that labhour adds to Chat Completions."""

    cap_field: str = "max_tokens"
    stream_options: bool = True


class Metered(ABC):
    """One request in one API, and the reply to it. Making one checks the request, or raises a Refusal."""

    title: ClassVar[str]
    path: ClassVar[str]
    """Below /v1."""
    kind: ClassVar[Kind]
    least_cap: ClassVar[int] = 1

    stream = False
    max_output: int | None = None
    said: str
    """The text whose hash the ledger keeps."""
    prompt_estimate: int
    tally: Tally

    def __init__(self, body: Any) -> None:
        if not isinstance(body, dict):
            raise fields.invalid("The request", "one JSON object")
        self.body: Json = body
        self.model: str = fields.optional(body, "model", str) or "default"

    @abstractmethod
    def upstream_body(self, model: str, cap: int, dialect: Dialect) -> bytes: ...

    @abstractmethod
    def reply_bytes(self, cap: int) -> int:
        """The most that upstream may send."""

    @abstractmethod
    def read_reply(self, frame: Frame) -> Frame:
        """Tally a whole reply. One without usage is given the estimate, since some clients need it."""


class Wire(Metered):
    """An API in which a model converses."""

    kind = "chat"
    forwarded: ClassVar[frozenset[str]]
    """The only fields that go upstream as they came."""
    cap_fields: ClassVar[tuple[str, ...]]
    """Where a client may put its output cap. The first is the one sent upstream."""
    last_events: ClassVar[tuple[str, ...]] = ()

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        fields.refuse_any(body, _NEVER)
        if (fields.positive(body, "n") or 1) > 1:
            raise fields.unsupported("n", "Ask for one choice at a time.")
        self.stream = fields.optional(body, "stream", bool)
        self.max_output = min(filter(None, (fields.positive(body, f) for f in self.cap_fields)), default=None)
        self._images = 0
        self._not_text: list[tuple[Json, str]] = []
        self.cue = self._read_request(body)
        self.said = self.cue.message
        forwarded = {key: body[key] for key in body if key in self.forwarded}
        self._fields = encode(forwarded)
        text = self._text_only(forwarded) if self._not_text else self._fields
        self.prompt_estimate = estimate(text) + self._images * IMAGE_TOKENS
        self.tally = Tally(self.prompt_estimate)
        self.finished = False
        """Whether the stream has said why it stops. A client may take that for its end."""

    @property
    def demand(self) -> Demand:
        """Only a scripted model asks."""
        return self._read_demand(self.body)

    def _note_image(self, holder: Json, field: str) -> None:
        self._images += 1
        self._not_text += [(holder, field)] if field in holder else []

    def _note_sealed(self, value: Any) -> None:
        """Encrypted reasoning and signatures, at any depth. Their length says nothing of their cost."""
        if isinstance(value, dict):
            self._not_text += [(value, field) for field in _SEALED if field in value]
            value = list(value.values())
        for inner in value if isinstance(value, list) else ():
            self._note_sealed(inner)

    def _text_only(self, forwarded: Json) -> bytes:
        kept = [holder[field] for holder, field in self._not_text]
        for holder, field in self._not_text:
            holder[field] = ""
        text = encode(forwarded)
        for (holder, field), value in zip(self._not_text, kept, strict=True):
            holder[field] = value
        return text

    def upstream_body(self, model: str, cap: int, dialect: Dialect) -> bytes:
        """The forwarded fields were written once already, for the estimate, and are spliced in."""
        ours = {"stream": self.stream, **self._added(cap, dialect)}
        head = encode({"model": model, **ours} if model else ours)
        return b"".join((head[:-1], b",", memoryview(self._fields)[1:]))

    @abstractmethod
    def _added(self, cap: int, dialect: Dialect) -> Json:
        """The cap, and whatever else labhour sends that the client may not have."""

    def reply_bytes(self, cap: int) -> int:
        """Each streamed token comes wrapped in an event of its own."""
        return MODEL_REPLY_BYTES + cap * KIB

    def is_last(self, frame: Frame) -> bool:
        return frame.name in self.last_events

    def read_reply(self, frame: Frame) -> Frame:
        self._read_output(frame.data)
        if frame.data.get("usage"):
            self._read_usage(frame.data["usage"])
            return frame
        return Frame.of(frame.data | {"usage": self._usage(self.tally.output_tokens)})

    @classmethod
    def error_body(cls, refusal: Refusal) -> Json:
        """OpenAI's shape."""
        kinds = {401: "authentication_error", 429: "rate_limit_error"}
        kind = kinds.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
        # The SDKs show only the message, so it names the code too.
        error = {"message": f"{refusal.message} [{refusal.code}]", "type": kind, "code": refusal.code}
        return {"error": {"param": None} | refusal.details | error}

    @abstractmethod
    def error_event(self, refusal: Refusal) -> Frame:
        """An event on which this API's SDK raises."""

    @abstractmethod
    def _read_request(self, body: Json) -> Cue:
        """Refuse what cannot be metered, and note images and whatever is sealed."""

    @abstractmethod
    def _read_demand(self, body: Json) -> Demand:
        """After `_read_request`. Refuses nothing, since a live model may know forms that we don't."""

    @abstractmethod
    def _read_output(self, reply: Json) -> None: ...

    @abstractmethod
    def _read_usage(self, usage: Json) -> None: ...

    @abstractmethod
    def _usage(self, output_tokens: int) -> Json: ...

    @abstractmethod
    def read_event(self, frame: Frame) -> bool:
        """Tally one event of a stream, and say whether the client is to see it."""

    @abstractmethod
    def cut_events(self) -> list[Frame]:
        """End the stream so far as if the model had stopped at its cap."""

    @abstractmethod
    def scripted_reply(self, answer: Answer, tokens: int, capped: bool) -> Json: ...

    @abstractmethod
    def scripted_events(self, reply: Json) -> Iterator[Frame]:
        """The stream that adds up to a scripted reply."""


def call_ids(prefix: str, answer: Answer) -> list[str]:
    """They sort in the order of the calls, since smolagents joins parallel results sorted by id."""
    stem = secrets.token_hex(6)
    return [f"{prefix}_{stem}{index:04}" for index in range(len(answer.calls))]


def deltas(text: str) -> list[str]:
    """Scripted text in the pieces in which it is streamed."""
    return re.findall(r"\s*\S{1,16}|\s+", text)

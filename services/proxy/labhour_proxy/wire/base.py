"""What each API's file provides."""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from labhour_core.endings import Demand
from labhour_core.errors import Refusal
from labhour_core.jsonio import compact
from labhour_core.script import Answer, Turn
from labhour_proxy.estimate import IMAGE_TOKENS, estimate, estimate_text
from labhour_proxy.wire import fields
from labhour_proxy.wire.sse import Frame, Json
from labhour_proxy.wire.tally import Tally

_NEVER = ("best_of", "prediction", "audio", "web_search_options", "mcp_servers")
# Non-ASCII stays as it is: escapes would be estimated as digits.
_write = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Wire(ABC):
    """One request in one API, and the reply to it. Making one checks the request, or raises a Refusal."""

    title: ClassVar[str]
    path: ClassVar[str]
    """Below /v1."""
    forwarded: ClassVar[frozenset[str]]
    """The only fields that go upstream as they came."""
    cap_fields: ClassVar[tuple[str, ...]]
    """Where a client may put its output cap. The first is the one sent upstream."""
    least_cap: ClassVar[int] = 1
    last_events: ClassVar[tuple[str, ...]] = ()

    def __init__(self, body: Any) -> None:
        if not isinstance(body, dict):
            raise fields.invalid("The request", "one JSON object")
        fields.refuse_any(body, _NEVER)
        if (fields.positive(body, "n") or 1) > 1:
            raise fields.unsupported("n", "Ask for one choice at a time.")
        self.model: str = fields.optional(body, "model", str) or "default"
        self.stream: bool = fields.optional(body, "stream", bool)
        self.max_output = min(filter(None, (fields.positive(body, f) for f in self.cap_fields)), default=None)
        self._images: list[str] = []
        self.turn = self._read_request(body)
        self.demand = self._read_demand(body)
        self._fields = _write({key: body[key] for key in body if key in self.forwarded}).encode()
        images = sum(IMAGE_TOKENS - estimate_text(image) for image in self._images)
        self.prompt_estimate = estimate(self._fields) + images
        self.tally = Tally(self.prompt_estimate)
        self.finished = False
        """Whether the stream has said why it stops. A client may take that for its end."""

    def upstream_body(self, model: str, cap: int, chat_cap_field: str) -> bytes:
        """The forwarded fields were written once already, for the estimate, and are spliced in."""
        ours = {"stream": self.stream, **self._limits(cap, chat_cap_field)}
        head = compact({"model": model, **ours} if model else ours).encode()
        return b"%b,%b" % (head[:-1], self._fields[1:])

    def _limits(self, cap: int, chat_cap_field: str) -> Json:
        return {self.cap_fields[0]: cap}

    def is_last(self, frame: Frame) -> bool:
        return frame.name in self.last_events

    def read_reply(self, frame: Frame) -> Frame:
        """Tally a whole reply. One without usage is given the estimate, since some clients need it."""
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
    def _read_request(self, body: Json) -> Turn:
        """Refuse what cannot be metered, and note each inline image in `_images`."""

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

"""OpenAI's Embeddings."""

import base64
from array import array
from collections.abc import Sequence
from typing import Any

from msgspec.json import encode

from labhour_core.limits import EMBEDDING_DIMENSIONS, EMBEDDING_INPUTS, EMBEDDINGS_REPLY_BYTES
from labhour_core.models.conversation import Json, fields
from labhour_core.models.conversation.replies import count_of
from labhour_core.models.conversation.sse import Frame
from labhour_core.models.offer import Usage
from labhour_proxy.estimate import estimate_text
from labhour_proxy.wire import cl100k
from labhour_proxy.wire.base import Dialect, Metered
from labhour_proxy.wire.tally import Tally

_INPUT = f"a string, a list of token numbers, or a list of 1 to {EMBEDDING_INPUTS:,} of either"


class Embeddings(Metered):
    title = "Embeddings"
    path = "/embeddings"
    kind = "embeddings"
    forwarded = frozenset({"input", "encoding_format", "dimensions"})
    asks_for_much = True

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        self.texts = _texts(body.get("input"))
        self.dimensions = fields.positive(body, "dimensions")
        if (self.dimensions or 0) > EMBEDDING_DIMENSIONS:
            raise fields.invalid("dimensions", f"at most {EMBEDDING_DIMENSIONS:,}")
        self._form = fields.optional(body, "encoding_format", str) or "float"
        if self._form not in ("float", "base64"):
            raise fields.invalid("encoding_format", "float or base64")
        self.said = "\n".join(self.texts)
        self.prompt_estimate = max(estimate_text(self.said), len(self.texts))
        self.tally = Tally(self.prompt_estimate)

    def upstream_body(self, model: str, cap: int, dialect: Dialect) -> bytes:
        body = {
            "model": model,
            "input": self.texts,
            "encoding_format": self._form,
            "dimensions": self.dimensions,
        }
        return encode({key: value for key, value in body.items() if value} | self._passed(dialect.passed))

    def reply_bytes(self, cap: int) -> int:
        return EMBEDDINGS_REPLY_BYTES

    def read_reply(self, frame: Frame) -> Frame:
        """Some servers ignore `encoding_format`, and some give no usage."""
        items, usage = frame.data["data"], frame.data.get("usage") or {}
        if len(items) != len(self.texts):
            raise ValueError("not one vector for each input")
        self.tally.count(Usage(count_of(usage, "prompt_tokens") or count_of(usage, "total_tokens")))
        unpacked = [item for item in items if isinstance(item["embedding"], list) and self._form == "base64"]
        for item in unpacked:
            item["embedding"] = self.written(item["embedding"])
        return frame if usage and not unpacked else self._frame(frame.data)

    def written(self, vector: Sequence[float]) -> str | Sequence[float]:
        return base64.b64encode(array("f", vector)).decode() if self._form == "base64" else vector

    def reply_of(self, model: str, vectors: Sequence[object]) -> Frame:
        data = [{"object": "embedding", "index": at, "embedding": one} for at, one in enumerate(vectors)]
        return self._frame({"object": "list", "model": model, "data": data})

    def _frame(self, reply: Json) -> Frame:
        reply = reply | {"usage": dict.fromkeys(("prompt_tokens", "total_tokens"), self.tally.usage.tokens)}
        return Frame(encode(reply), reply)


def _texts(given: Any) -> list[str]:
    one = isinstance(given, str) or (isinstance(given, list) and given and type(given[0]) is int)
    items = [given] if one else given
    if not isinstance(items, list) or not 0 < len(items) <= EMBEDDING_INPUTS:
        raise fields.invalid("input", _INPUT)
    if not all(item and isinstance(item, str | list) for item in items):
        raise fields.invalid("input", f"{_INPUT}, and none may be empty")
    try:
        return [item if isinstance(item, str) else cl100k.decode(item) for item in items]
    except ValueError:
        raise fields.invalid("input", "text, or token numbers of OpenAI's cl100k_base") from None

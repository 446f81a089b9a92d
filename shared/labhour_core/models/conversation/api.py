"""What each API's file provides."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.models.conversation.replies import ReplyReader, ReplyWriter
from labhour_core.models.conversation.requests import RequestReader
from labhour_core.models.conversation.sse import Frame, Json

ApiName = Literal["chat", "responses", "messages"]


class Api(NamedTuple):
    name: ApiName
    title: str
    path: str
    """Below /v1."""
    request_reader: type[RequestReader]
    reply_reader: type[ReplyReader]
    reply_writer: type[ReplyWriter]
    error_body: Callable[[Refusal], Json]
    error_event: Callable[[Refusal, int], Frame]
    """An event on which this API's SDK raises, given how many came before it."""


def openai_error(refusal: Refusal) -> Json:
    kinds = {401: "authentication_error", 429: "rate_limit_error"}
    kind = kinds.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    # The SDKs show only the message, so it names the code too.
    error = {"message": f"{refusal.message} [{refusal.code}]", "type": kind, "code": refusal.code}
    return {"error": {"param": None} | refusal.details | error}

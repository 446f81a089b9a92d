"""The three APIs in which a model converses. Each has one file, with its only reader and its only writer.

The proxy, the scripted model and transcripts all use these. What they read into and write from is in
parts.py, requests.py and replies.py, and is the same whatever the API.
"""

from contextlib import suppress
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.models.conversation.api import Api
from labhour_core.models.conversation.chat import CHAT, read_calls
from labhour_core.models.conversation.messages import MESSAGES
from labhour_core.models.conversation.parts import Conversation, Message, OfferedTool, Request
from labhour_core.models.conversation.responses import RESPONSES
from labhour_core.models.conversation.sse import Json

__all__ = [
    "API_AT",
    "CHAT",
    "MESSAGES",
    "RESPONSES",
    "Api",
    "Conversation",
    "Json",
    "Message",
    "OfferedTool",
    "Request",
    "read_calls",
    "read_request",
]

API_AT = {api.path: api for api in (CHAT, RESPONSES, MESSAGES)}


def read_request(body: Any, api: Api) -> Conversation:
    """Of a request that the proxy has let in. Any other is an empty conversation."""
    with suppress(Refusal):
        return api.request_reader(body if isinstance(body, dict) else {}).conversation
    return Conversation(())

"""A world's scripted model as a backend. The tool server runs it: this process holds the upstream's key."""

import json
from contextlib import closing
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.labs.demands import as_demanded
from labhour_core.labs.scripted import Answer, ToolCall
from labhour_core.settings import Settings, bracketed
from labhour_proxy.backends import Frames, fixture
from labhour_proxy.backends.transport import TRANSPORT_ERRORS, Transport
from labhour_proxy.errors import upstream_error
from labhour_proxy.wire import Wire
from labhour_store import Call, Store

_NO_TASK: Any = {
    "text": "This scripted fixture model has no task to work on. Start your agent with `labhour eval`.",
    "calls": [],
    "tools": [],
}


class WorldModel:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._tools = Transport(f"http://{bracketed(settings.tools_host)}:{settings.tools_port}", None, None)

    def frames(self, call: Call, wire: Wire) -> Frames:
        request = compact(wire.conversation.to_chat()).encode()
        said = self._ask(call.session, request) if call.episode else _NO_TASK
        answer = Answer(said["text"], tuple(ToolCall(*wish) for wish in said["calls"]))
        yield from fixture.spoken(
            as_demanded(answer, wire.demand, said["tools"]), wire, call.max_output_tokens
        )

    def _ask(self, session_id: str, request: bytes) -> Any:
        headers = {"Authorization": f"Bearer {self._store.episodes.ticket(session_id)}"}
        path = f"/v1/episodes/{session_id}/script"
        try:
            with closing(self._tools.send("POST", path, headers, request)) as reply:
                status, said = reply.status_code, json.loads(b"".join(reply.packets()))
        except TRANSPORT_ERRORS:
            message = "The tool server, which runs this lab's scripted model, cannot be reached. Try again."
            raise upstream_error(message, retry=True) from None
        if status != 200:
            raise Refusal(said["error"], said["message"], status)
        return said

"""A call's request and reply, kept whole for its session's transcript."""

import logging
from contextlib import closing

from pydantic_core import to_json

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.models.conversation import CHAT
from labhour_core.transcripts.replies import reply_without_secrets
from labhour_proxy.relay import Pieces
from labhour_proxy.wire import Metered, Wire
from labhour_store import Call
from labhour_store.blobs.transcripts import Transcripts, Whose

log = logging.getLogger(__name__)


class Tape:
    """It does nothing unless the exercise has `record = "full"`."""

    def __init__(self, transcripts: Transcripts, call: Call, wire: Metered) -> None:
        self._transcripts = transcripts
        self._call = call
        self._wire = wire
        self._sent: list[bytes] = []
        self._refusal: Refusal | None = None

    def listen(self, pieces: Pieces) -> Pieces:
        return self._copied(pieces) if self._call.record else pieces

    def keep(self, end: bytes, interruption: Refusal | None) -> str | None:
        """What the call's event is to say of its transcript."""
        if not self._call.record:
            return None
        try:
            return self._keep(end, interruption or self._refusal)
        except Exception:
            # The call has yet to be settled, which matters more.
            log.exception("a call's words were not kept")
            return "lost"

    def _keep(self, end: bytes, refusal: Refusal | None) -> str:
        call, wire, status = self._call, self._wire, 200
        if refusal and self._sent and isinstance(wire, Wire):
            end = wire.error_event(refusal).event()
        elif refusal:
            api = wire.api if isinstance(wire, Wire) else CHAT
            status, end = refusal.status, compact(api.error_body(refusal)).encode()
        sent = b"".join([*self._sent, end]).decode(errors="replace")
        return self._transcripts.record(
            Whose(call.exercise, call.student, call.session, call.attempt),
            {"path": wire.path, "status": status, "reply": reply_without_secrets(sent, wire.tally.output)},
            to_json(wire.body).decode(),
        )

    def _copied(self, pieces: Pieces) -> Pieces:
        try:
            with closing(pieces):
                for piece in pieces:
                    self._sent.append(piece)
                    yield piece
        except Refusal as refusal:
            self._refusal = refusal
            raise

"""A call's request and reply, kept whole for its session's transcript."""

from contextlib import closing

from pydantic_core import to_json

from labhour_core.errors import Refusal
from labhour_core.jsonio import compact
from labhour_core.transcripts.replies import reply_without_secrets
from labhour_proxy.relay import Pieces
from labhour_proxy.wire import Metered, Wire
from labhour_store import Call
from labhour_store.transcripts import Transcripts, Whose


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
        call, wire = self._call, self._wire
        if not call.record:
            return None
        status, refusal = 200, interruption or self._refusal
        if refusal and self._sent and isinstance(wire, Wire):
            end = wire.error_event(refusal).event()
        elif refusal:
            status, end = (
                refusal.status,
                compact((wire if isinstance(wire, Wire) else Wire).error_body(refusal)).encode(),
            )
        reply = reply_without_secrets(
            b"".join([*self._sent, end]).decode(errors="replace"), wire.tally.output
        )
        return self._transcripts.record(
            Whose(call.exercise, call.student, call.session, call.attempt),
            {"path": wire.path, "status": status, "reply": reply},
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

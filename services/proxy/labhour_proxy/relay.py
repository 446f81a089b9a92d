"""A backend's frames on their way to the client: tallied, cut at the cap, and their end held back."""

import logging
import time
from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import Literal
from wsgiref.types import WSGIApplication

from flask import Response

from labhour_core.errors import Refusal
from labhour_core.models.conversation.replies import UNREADABLE
from labhour_core.models.conversation.sse import Frame
from labhour_proxy.backends import Frames
from labhour_proxy.errors import broke_off, upstream_error
from labhour_proxy.wire import Metered, Wire
from labhour_web.direct import json_reply

log = logging.getLogger(__name__)

Pieces = Generator[bytes, None, None]


class Relay:
    def __init__(self, wire: Metered, cap: int) -> None:
        self._wire = wire
        self._cut_at = cap + cap // 10 + 8
        self.outcome: Literal["ok", "truncated", "upstream_error", "rejected"] = "upstream_error"
        self._started = time.monotonic()
        self.refusal: Refusal | None = None
        self.was_cut = False
        self.end = b""
        """What tells the client that the reply is over. It must not leave before the call is settled."""

    @property
    def elapsed_ms(self) -> float:
        return (time.monotonic() - self._started) * 1000

    def forward(self, frames: Frames) -> Pieces:
        """Yield all that comes before `end`, or raise a Refusal."""
        try:
            with closing(frames):
                if isinstance(self._wire, Wire) and self._wire.stream:
                    yield from self._stream(self._wire, frames)
                else:
                    whole = self._wire.read_reply(next(frames))
                    if self._wire.tally.stop == "failed":
                        raise broke_off()
                    self.end, self.outcome = whole.raw, "ok"
        except Refusal as refusal:
            self.refusal = refusal
            if refusal.status in (400, 413, 422):
                self.outcome = "rejected"
            raise
        except UNREADABLE as error:
            log.warning("upstream reply unreadable", extra={"fields": {"cause": type(error).__name__}})
            message = f"The model's server sent no valid {self._wire.title} reply. Tell your instructor."
            raise upstream_error(message, retry=False) from None

    def _stream(self, wire: Wire, frames: Frames) -> Pieces:
        held: list[Frame] = []
        tally = wire.tally
        for frame in frames:
            held += wire.read_event(frame)
            if wire.is_last(frame):
                break
            if tally.stop:
                continue
            if tally.exceeds(self._cut_at):
                self.end = wire.shown(held + wire.cut_events())
                self.outcome, self.was_cut = "truncated", True
                return
            if held:
                self.outcome = "truncated"  # However it fails from here on.
                sent, held = wire.shown(held), []
                yield sent
        else:
            tally.stop = tally.stop or "failed"
        if tally.stop == "failed":
            raise broke_off()
        self.end, self.outcome = wire.shown(held + wire.last_events()), "ok"


def http_reply(wire: Metered, pieces: Pieces) -> WSGIApplication:
    """A Refusal before the first piece is an HTTP error. After it, only an event can carry one."""
    first = next(pieces)
    if not (isinstance(wire, Wire) and wire.stream):
        return json_reply(first)

    def rest() -> Pieces:
        try:
            yield from pieces
        except Refusal as refusal:
            yield wire.error_event(refusal).event()

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    reply = Response(chain([first], rest()), headers=headers, content_type="text/event-stream; charset=utf-8")
    reply.call_on_close(pieces.close)
    return reply

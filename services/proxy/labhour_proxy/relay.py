"""A backend's frames on their way to the client: tallied, cut at the cap, and their end held back."""

import logging
from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import Literal

from flask import Response

from labhour_core.errors import Refusal
from labhour_proxy.backends import Frames
from labhour_proxy.errors import broke_off, upstream_error
from labhour_proxy.wire import Wire

log = logging.getLogger(__name__)

Pieces = Generator[bytes, None, None]


class Relay:
    def __init__(self, wire: Wire, cap: int) -> None:
        self._wire = wire
        self._cut_at = cap + cap // 10 + 8
        self.outcome: Literal["ok", "truncated", "upstream_error"] = "upstream_error"
        self.end = b""
        """What tells the client that the reply is over. It must not leave before the call is settled."""

    def forward(self, frames: Frames) -> Pieces:
        """Yield all that comes before `end`, or raise `upstream_error`."""
        try:
            with closing(frames):
                if self._wire.stream:
                    yield from self._stream(frames)
                else:
                    self.end, self.outcome = self._wire.read_reply(next(frames)).raw, "ok"
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            log.warning("upstream reply unreadable", extra={"fields": {"cause": type(error).__name__}})
            message = f"The model's server sent no valid {self._wire.title} reply. Tell your instructor."
            raise upstream_error(message, retry=False) from None

    def _stream(self, frames: Frames) -> Pieces:
        wire = self._wire
        held: list[bytes] = []
        for frame in frames:
            shown, last = wire.read_event(frame), wire.is_last(frame)
            if shown:
                held.append(frame.event())
            if last:
                break
            if wire.tally.exceeds(self._cut_at) and not wire.finished:
                held += [event.event() for event in wire.cut_events()]
                self.end, self.outcome = b"".join(held), "truncated"
                return
            if held and not wire.finished:
                self.outcome = "truncated"  # However it fails from here on.
                yield held.pop()
        else:
            if not wire.finished:
                raise broke_off()
        self.end, self.outcome = b"".join(held), "ok"


def http_reply(wire: Wire, pieces: Pieces) -> Response:
    """A Refusal before the first piece is an HTTP error. After it, only an event can carry one."""
    first = next(pieces)
    if not wire.stream:
        return Response(first, content_type="application/json")

    def rest() -> Pieces:
        try:
            yield from pieces
        except Refusal as refusal:
            yield wire.error_event(refusal).event()

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    reply = Response(chain([first], rest()), headers=headers, content_type="text/event-stream; charset=utf-8")
    reply.call_on_close(pieces.close)
    return reply

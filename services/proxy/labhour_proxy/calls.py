"""The life of a call: parse, admit, forward, settle."""

import hashlib
import time

from flask import Response, after_this_request, request

from labhour_core.catalog import Catalog
from labhour_core.errors import Refusal
from labhour_core.limits import KIB, MODEL_REQUEST_BYTES
from labhour_core.offer import Offer, Usage
from labhour_core.script import fault_of
from labhour_proxy.backends import Frames, fixture
from labhour_proxy.backends.live import Upstream
from labhour_proxy.relay import Pieces, Relay, http_reply
from labhour_proxy.watch import Watch
from labhour_proxy.wire import Wire
from labhour_store import Ask, Call, Ending, Outcome, Store
from labhour_web.app import bearer_key, note, read_utf8_json

_READ_ON_TRUST_BYTES = 64 * KIB


class Calls:
    def __init__(self, store: Store, catalog: Catalog, upstream: Upstream | None, offer: Offer) -> None:
        self._store = store
        self._catalog = catalog
        self._upstream = upstream
        self._offer = offer

    def serve(self, api: type[Wire]) -> Response:
        key = bearer_key()
        wire = self.parse(api, key)
        return http_reply(wire, self._life(wire, key))

    def _life(self, wire: Wire, key: str) -> Pieces:
        with Watch(request.environ["gunicorn.socket"]) as watch:
            call = self._admit(wire, key)
            relay, started = Relay(wire, call.max_output_tokens), time.monotonic()
            try:
                watch.set_deadline(call.timeout_seconds)
                yield from watch.send(relay.forward(self._backend(call, wire)))
            finally:
                watch.stop()
                self._store.calls.settle(call.id, _ending(wire, watch.outcome or relay.outcome, started))
        # Only now, so that a client which calls in sequence never finds its last call still in flight.
        yield relay.end

    def parse(self, api: type[Wire], key: str) -> Wire:
        """A large body is not read for a stranger or a flood. A refused request counts as a call."""
        if (request.content_length or MODEL_REQUEST_BYTES) > _READ_ON_TRUST_BYTES:
            self._store.calls.screen(key, min(request.content_length or 0, MODEL_REQUEST_BYTES))
        try:
            wire = api(read_utf8_json(MODEL_REQUEST_BYTES))
            if wire.model.startswith("fixture:"):
                fault_of(self._catalog.get(self._store.sessions.lab(key)).spec, wire.model)
        except Refusal as refusal:
            self._store.calls.refuse(key, refusal)
            raise
        return wire

    def _admit(self, wire: Wire, key: str) -> Call:
        ask = Ask(
            key=key,
            model=wire.model,
            prompt_tokens=wire.prompt_estimate,
            max_output=wire.max_output,
            min_output=wire.least_cap,
            prompt_sha256=hashlib.sha256(wire.turn.message.encode()).hexdigest(),
            offer=self._offer,
        )
        call = self._store.calls.admit(ask)
        note(student=call.student, backend=call.backend)

        @after_this_request
        def name_backend(reply: Response) -> Response:
            reply.headers["X-Labhour-Backend"] = call.backend
            return reply

        return call

    def _backend(self, call: Call, wire: Wire) -> Frames:
        if call.backend == "live" and self._upstream:
            return self._upstream.frames(wire, call.max_output_tokens, request.headers)
        return fixture.frames(self._catalog.get(call.lab).spec, wire, call.max_output_tokens)


def _ending(wire: Wire, outcome: Outcome, started: float) -> Ending:
    """An upstream that failed and gave nothing billed nothing. One that we hung up on has read the prompt."""
    tally = wire.tally
    produced = tally.has_output or outcome in ("ok", "disconnected")
    usage = Usage(tally.prompt_tokens, tally.output_tokens) if produced or outcome == "timed_out" else Usage()
    elapsed_ms = (time.monotonic() - started) * 1000
    return Ending(outcome, usage, elapsed_ms, tally.text, tally.tool_calls, produced)

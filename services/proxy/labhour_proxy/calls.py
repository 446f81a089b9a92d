"""The life of a call: parse, admit, forward, settle."""

import hashlib
from contextlib import suppress
from wsgiref.types import WSGIApplication

from werkzeug.datastructures import EnvironHeaders
from werkzeug.wsgi import get_content_length

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog
from labhour_core.limits import KIB, MODEL_REQUEST_BYTES
from labhour_core.models.offer import Offer, Usage
from labhour_core.models.scripted import fault_of, holds
from labhour_proxy.backends import Frames, fixture, lexical
from labhour_proxy.backends.faults import UpstreamFault
from labhour_proxy.backends.live import Live
from labhour_proxy.backends.world import WorldModel
from labhour_proxy.relay import Pieces, Relay, http_reply
from labhour_proxy.tape import Tape
from labhour_proxy.watch import Cause, Watch
from labhour_proxy.wire import Embeddings, Metered, Wire
from labhour_store import Ask, Call, Failure, Settlement, Store, StoreError
from labhour_web.app import add_header, bearer_key, note, read_utf8_json
from labhour_web.direct import current_environ

_READ_ON_TRUST_BYTES = 64 * KIB


class Gateway:
    def __init__(self, store: Store, catalog: Catalog, live: Live, world: WorldModel, offer: Offer) -> None:
        self._store = store
        self._catalog = catalog
        self._live = live
        self._world = world
        self._offer = offer

    def serve(self, api: type[Metered]) -> WSGIApplication:
        key = bearer_key()
        wire = self.parse(api, key)
        return http_reply(wire, self._life(wire, key))

    def _life(self, wire: Metered, key: str) -> Pieces:
        ask = self._ask(wire, key)
        with Watch(current_environ()["gunicorn.socket"]) as watch:
            call = self._store.calls.admit(ask)
            while True:
                relay, pause = Relay(wire, call.max_output_tokens), None
                tape = Tape(self._store.transcripts, call, wire)
                try:
                    watch.set_deadline(call.timeout_seconds)
                    yield from watch.send(tape.listen(relay.forward(self._backend(call, wire))))
                    break
                except UpstreamFault as fault:
                    if (pause := fault.hold_seconds) is None:
                        raise
                finally:
                    if pause is None:
                        watch.stop()
                        ending, kept = (
                            _ending(wire, watch.outcome, relay),
                            tape.keep(relay.end, watch.refusal()),
                        )
                        self._store.calls.settle(call.id, ending._replace(transcript=kept))
                watch.clear_deadline()
                call = self._store.calls.defer(ask, pause)
        # Only now, so that a client which calls in sequence never finds its last call still in flight.
        yield relay.end

    def parse(self, api: type[Metered], key: str) -> Metered:
        """A large body is not read for a stranger or a flood. A refused request counts as a call."""
        length = get_content_length(current_environ())
        if (length or MODEL_REQUEST_BYTES) > _READ_ON_TRUST_BYTES:
            self._store.calls.screen(key, min(length or 0, MODEL_REQUEST_BYTES))
        try:
            wire = api(read_utf8_json(MODEL_REQUEST_BYTES))
            if wire.kind == "chat" and wire.model.startswith("fixture:"):
                fault_of(self._catalog.get(self._store.sessions.lab(key)).spec, wire.model)
        except Refusal as refusal:
            self._store.calls.refuse(key, refusal)
            raise
        return wire

    def _ask(self, wire: Metered, key: str) -> Ask:
        return Ask(
            key=key,
            model=wire.model,
            kind=wire.kind,
            prompt_tokens=wire.prompt_estimate,
            max_output=wire.max_output,
            min_output=wire.least_cap,
            prompt_sha256=_prompt_hash(wire),
            offer=self._offer,
        )

    def _backend(self, call: Call, wire: Metered) -> Frames:
        note(student=call.student, backend=call.backend)
        add_header("X-Labhour-Backend", call.backend)
        self._find_prompt(call, wire)
        if call.backend == "live" and call.model:
            add_header("X-Labhour-Model", call.model.name)
            return self._live.frames(
                call.model, wire, call.max_output_tokens, EnvironHeaders(current_environ())
            )
        if isinstance(wire, Embeddings):
            return lexical.frames(wire)
        assert isinstance(wire, Wire)
        lab = self._catalog.get(call.lab).spec
        if lab.is_world:
            return self._world.frames(call, wire)
        return fixture.frames(lab, wire, call.max_output_tokens)

    def _find_prompt(self, call: Call, wire: Metered) -> None:
        """A message that holds the lab's prompt is recorded as that prompt, however a framework wraps it."""
        with suppress(Refusal, StoreError):  # A live call needs no lab.
            prompt = self._catalog.get(call.lab).spec.prompt if wire.kind == "chat" else ""
            if prompt and holds(wire.said, prompt):
                wire.said = prompt


def _prompt_hash(wire: Metered) -> str:
    return hashlib.sha256(wire.said.encode()).hexdigest()


def _ending(wire: Metered, interruption: Cause | None, relay: Relay) -> Settlement:
    """An upstream that failed and gave nothing billed nothing. One that we hung up on has read the prompt."""
    tally, outcome, fault = wire.tally, interruption or relay.outcome, relay.fault
    produced = tally.has_output or outcome in ("ok", "disconnected")
    usage = tally.usage if produced or outcome == "timed_out" else Usage()
    failure = Failure(fault.complaint.status or None, fault.complaint.code, fault.lasting) if fault else None
    return Settlement(
        outcome,
        usage,
        relay.elapsed_ms,
        tally.text,
        tally.tool_calls,
        produced,
        failure=failure,
        prompt_sha256=_prompt_hash(wire),
    )

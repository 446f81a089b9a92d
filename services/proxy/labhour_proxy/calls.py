"""The life of a call: parse, admit, forward, settle."""

import hashlib
import re
from contextlib import suppress
from functools import partial
from itertools import count
from wsgiref.types import WSGIApplication

from werkzeug.datastructures import EnvironHeaders
from werkzeug.wsgi import get_content_length

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog
from labhour_core.labs.scripted import fault_of, holds
from labhour_core.limits import KIB, MODEL_REQUEST_BYTES
from labhour_core.models.offer import Offer
from labhour_proxy.backends import Frames, fixture, lexical
from labhour_proxy.backends.faults import Busy
from labhour_proxy.backends.live import Live
from labhour_proxy.backends.world import WorldModel
from labhour_proxy.endings import ending
from labhour_proxy.relay import Pieces, Relay, http_reply
from labhour_proxy.tape import Tape
from labhour_proxy.watch import Watch
from labhour_proxy.wire import Embeddings, Metered, Wire
from labhour_store import Ask, Call, Store, StoreError
from labhour_web.app import add_header, bearer_key, note, read_utf8_json
from labhour_web.direct import current_environ

_READ_ON_TRUST_BYTES = 64 * KIB
_LONGEST_GUESSED_PAUSE_SECONDS = 16
_NAMED_DROPS = 20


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
        try:
            return http_reply(wire, self._life(wire, key))
        finally:
            _say_how_it_was_sent(wire)

    def _life(self, wire: Metered, key: str) -> Pieces:
        ask = self._ask(wire, key)
        with Watch(current_environ()["gunicorn.socket"]) as watch:
            call = self._store.calls.admit(ask)
            for sends in count():
                relay, pause = Relay(wire, call.max_output_tokens), None
                tape = Tape(self._store.transcripts, call, wire)
                try:
                    watch.set_deadline(call.timeout_seconds, may_repeat=call.backend != "live")
                    yield from watch.send(tape.listen(relay.forward(self._backend(call, wire))))
                    break
                except Busy as busy:
                    pause = (
                        min(2**sends, _LONGEST_GUESSED_PAUSE_SECONDS)
                        if busy.seconds is None
                        else busy.seconds
                    )
                finally:
                    if pause is None:
                        watch.stop()
                        ended = ending(call, wire, watch, relay, partial(self._is_hasty, call))
                        kept = tape.keep(relay.end, watch.refusal())
                        ended = ended._replace(transcript=kept, prompt_sha256=_prompt_hash(wire))
                        self._store.calls.settle(call.id, ended)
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
        wire.count_in(self._live.passed_fields)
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
            caches_for_an_hour=wire.caches_for_an_hour,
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

    def _is_hasty(self, call: Call) -> bool:
        with suppress(Refusal, StoreError):
            policy = self._store.exercises.get(call.exercise).policy
            usual = self._catalog.get(call.lab).spec.envelope.under(call.exercise, policy)
            return bool(call.timeout_seconds < usual["timeout_seconds"])
        return False

    def _find_prompt(self, call: Call, wire: Metered) -> None:
        """A message that holds the lab's prompt is recorded as that prompt, however a framework wraps it."""
        with suppress(Refusal, StoreError):  # A live call needs no lab.
            prompt = self._catalog.get(call.lab).spec.prompt if wire.kind == "chat" else ""
            if prompt and holds(wire.said, prompt):
                wire.said = prompt


def _prompt_hash(wire: Metered) -> str:
    return hashlib.sha256(wire.said.encode()).hexdigest()


def _say_how_it_was_sent(wire: Metered) -> None:
    if wire.dialect and wire.is_translated(wire.dialect):
        add_header("X-Labhour-Translated", "chat")
    if dropped := wire.dialect and wire.dropped(wire.dialect):
        names = (re.sub(r"[^A-Za-z0-9_.-]", "?", name[:64]) for name in dropped[:_NAMED_DROPS])
        add_header("X-Labhour-Dropped", ", ".join(names))

"""The class's upstreams: passed through or translated, and never quoted where they might name a key."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

import gevent
from werkzeug.datastructures import Headers

from labhour_core.errors import Refusal
from labhour_core.limits import KIB, MODEL_REPLY_BYTES
from labhour_core.models.conversation import CHAT
from labhour_core.models.conversation.replies import error_in
from labhour_core.models.conversation.sse import Frame, read_frames
from labhour_core.models.offer import LiveModel, Usage
from labhour_core.settings import Settings
from labhour_proxy.backends import Frames, faults, manners
from labhour_proxy.backends.faults import Complaint, Rejection, UpstreamFault, UpstreamRefusal
from labhour_proxy.backends.manners import Manners
from labhour_proxy.backends.transport import TRANSPORT_ERRORS, Transport, UpstreamReply
from labhour_proxy.errors import broke_off, upstream_error
from labhour_proxy.wire import Messages, Metered, Wire

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 0.05
_MOST_SENDS = 6
_GREETING_TOKENS = 16
_ANTHROPIC_HEADERS = {"anthropic-version": "2023-06-01", "anthropic-beta": ""}
# A gateway stopped waiting for the model behind it, which may go on to the end.
_GAVE_UP = (504, 524)


def greeting(api: type[Metered], stream: bool = False) -> Metered:
    """The least request that any model takes."""
    said = [{"role": "user", "content": "Hi"}] if issubclass(api, Wire) else "Hi"
    return api({"messages": said, "input": said, "stream": stream})


class Live:
    def __init__(self, settings: Settings) -> None:
        self._upstreams = settings.upstreams(os.environ)
        self._transports = {
            name: Transport(upstream.url, upstream.proxy, settings.upstream_ca)
            for name, upstream in self._upstreams.items()
        }
        self._manners = {
            model.name: Manners.guessed(self._upstreams[model.upstream]) for model in settings.offer.models
        }
        self.passed_fields = {name for upstream in self._upstreams.values() for name in upstream.pass_fields}

    def frames(self, model: LiveModel, wire: Metered, cap: int, client_headers: Headers) -> Frames:
        """In Chat Completions if the call was translated. Raises UpstreamRefusal where upstream said why."""
        upstream, is_first = self._upstreams[model.upstream], True
        try:
            with closing(self._accepted(model, wire, cap, client_headers)) as reply:
                packets = _packets(reply, wire.reply_bytes(cap), not wire.stream, wire.asks_for_much)
                for frame in read_frames(packets) if wire.stream else [Frame.parse(b"".join(packets))]:
                    if error_in(frame):
                        wire.tally.billable = not is_first
                        complaint = Complaint.read(200, frame.data, upstream.key)
                        raise faults.reported(complaint, upstream.key_env or "its key", is_first)
                    if isinstance(wire, Wire):
                        if is_first and wire.dialect and wire.is_translated(wire.dialect):
                            wire.translate_reply(model.model or model.name)
                        if wire.is_last(frame):
                            _drain(packets)
                    is_first = False
                    yield frame
        except UpstreamRefusal as fault:
            status, code, said, _ = fault.complaint
            # Unless it is the instructor's to mend, what upstream said may quote a student's prompt.
            cause = said if fault.lasting or not status else None
            fields = {"model": model.name, "upstream_status": status, "upstream_code": code, "cause": cause}
            log.warning("upstream failed", extra={"fields": fields})
            raise

    def listed(self, model: LiveModel) -> str:
        """The models that its upstream says it has, or nothing."""
        key = self._upstreams[model.upstream].key
        try:
            headers = self._manners[model.name].auth_header(None, key)
            with closing(self._send(model, "GET", "/models", headers)) as reply:
                listed = json.loads(b"".join(_packets(reply, MODEL_REPLY_BYTES)))["data"]
            return faults.safe(", ".join(str(one["id"]) for one in listed), key)
        except (UpstreamFault, ValueError, LookupError, TypeError):
            return ""

    def _accepted(self, model: LiveModel, wire: Metered, cap: int, client_headers: Headers) -> UpstreamReply:
        """A reply that begins with 200. A call is sent again only to mend what labhour itself chose."""
        upstream, tried = self._upstreams[model.upstream], [self._manners[model.name]]
        cap = manners.fitted_cap(wire, cap, model.context_length)
        for _ in range(_MOST_SENDS):
            now = tried[-1]
            if untranslatable := wire.untranslatable(now.dialect):
                # It is the student's to mend only if Chat Completions would have done.
                if len(tried) > 1 and self._greet(model, wire, now):
                    break
                self._keep(model, now)
                raise untranslatable
            wire.dialect = now.dialect
            reply = self._post(model, wire, cap, now, client_headers)
            if reply.status_code == 200:
                if len(tried) > 1:
                    self._keep(model, now)
                return reply
            wire.tally.billable = reply.status_code in _GAVE_UP
            with closing(reply):
                complaint = Complaint.read(reply.status_code, _start_of(reply), upstream.key)
            # Some of Anthropic's betas take another kind of key.
            if complaint.is_doubtful or (complaint.status == 401 and "anthropic-beta" in client_headers):
                complaint = self._confirmed(model, wire, now, complaint)
            if (mended := now.mended(upstream, wire, complaint)) and mended not in tried:
                tried.append(mended)
            elif field := now.refused_field(wire, complaint):
                raise manners.our_fault(field, self._confirmed(model, wire, tried[0], complaint))
            elif smaller := manners.smaller_cap(wire, cap, complaint, model.context_length is not None):
                cap = smaller
            else:
                break
        title = CHAT.title if wire.is_translated(now.dialect) else wire.title
        raise faults.refused(complaint, title, upstream.key_env or "its key", reply.header)

    def _keep(self, model: LiveModel, worked: Manners) -> None:
        self._manners[model.name] = self._manners[model.name].taught(worked)

    def _confirmed(self, model: LiveModel, wire: Metered, now: Manners, complaint: Complaint) -> Complaint:
        """What upstream says to a greeting. If it takes that, the request was at fault, and pays for it."""
        if of_the_greeting := self._greet(model, wire, now):
            return of_the_greeting
        wire.tally.count(Usage(_GREETING_TOKENS, wire.least_cap if wire.kind == "chat" else 0))
        raise Rejection(complaint)

    def _greet(self, model: LiveModel, like: Metered, now: Manners) -> Complaint | None:
        hello = greeting(type(like), like.stream)
        with closing(self._post(model, hello, hello.least_cap, now, Headers())) as reply:
            if reply.status_code == 200:
                return None
            complaint = Complaint.read(
                reply.status_code, _start_of(reply), self._upstreams[model.upstream].key
            )
        return None if complaint.message.startswith(faults.CAP_REACHED) else complaint

    def _post(
        self, model: LiveModel, wire: Metered, cap: int, now: Manners, client: Headers
    ) -> UpstreamReply:
        translated = wire.is_translated(now.dialect)
        passed = _ANTHROPIC_HEADERS.items() if isinstance(wire, Messages) and not translated else ()
        headers = {name: value for name, usual in passed if (value := client.get(name, usual))}
        headers |= now.auth_header(wire, self._upstreams[model.upstream].key)
        body = wire.upstream_body(model.model, cap, now.dialect)

        def on_sent() -> None:
            wire.tally.billable = True

        return self._send(model, "POST", CHAT.path if translated else wire.path, headers, body, on_sent)

    def _send(
        self,
        model: LiveModel,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        on_sent: Callable[[], None] | None = None,
    ) -> UpstreamReply:
        try:
            return self._transports[model.upstream].send(method, path, headers, body, on_sent)
        except TRANSPORT_ERRORS as error:
            raise faults.unreachable(error, bool(self._upstreams[model.upstream].proxy)) from None


def _packets(
    reply: UpstreamReply, limit: int, whole: bool = False, asked_for: bool = False
) -> Iterator[bytes]:
    """The body as it arrives. Unless it must be `whole`, a broken connection is only an early end."""
    try:
        for packet in reply.packets():
            limit -= len(packet)
            if limit < 0 and asked_for:
                raise Refusal("request_rejected", "The model's reply is too large. Ask for less.")
            if limit < 0:
                raise upstream_error("The model's reply is too large. Tell your instructor.", retry=False)
            yield packet
    except TRANSPORT_ERRORS:
        if whole:
            raise broke_off() from None


def _start_of(reply: UpstreamReply) -> bytes:
    """Enough of an error's body to tell its cause."""
    body = b""
    for packet in _packets(reply, MODEL_REPLY_BYTES):
        body += packet
        if len(body) > 64 * KIB:
            break
    return body


def _drain(packets: Iterator[bytes]) -> None:
    """Read a finished stream's last bytes, so that its connection can be used again."""
    with gevent.Timeout(_DRAIN_SECONDS, False):  # type: ignore[arg-type]
        for _ in packets:
            pass

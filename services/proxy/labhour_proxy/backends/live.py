"""The class's upstreams: passed through, and never quoted where they might name a key."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import closing

import gevent
from werkzeug.datastructures import Headers

from labhour_core.limits import KIB, MODEL_REPLY_BYTES
from labhour_core.models.offer import LiveModel
from labhour_core.settings import Settings
from labhour_proxy.backends import Frames, faults, manners
from labhour_proxy.backends.faults import Complaint, UpstreamFault
from labhour_proxy.backends.manners import Manners
from labhour_proxy.backends.transport import TRANSPORT_ERRORS, Transport, UpstreamReply
from labhour_proxy.errors import broke_off, upstream_error
from labhour_proxy.wire import Messages, Metered, Wire
from labhour_proxy.wire.sse import Frame, read_frames

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 0.05
_MOST_SENDS = 5
_ANTHROPIC_HEADERS = {"anthropic-version": "2023-06-01", "anthropic-beta": ""}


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

    def frames(self, model: LiveModel, wire: Metered, cap: int, client_headers: Headers) -> Frames:
        """Raises UpstreamFault where upstream said why."""
        upstream = self._upstreams[model.upstream]
        try:
            with closing(self._accepted(model, wire, cap, client_headers)) as reply:
                packets = _packets(reply, wire.reply_bytes(cap), whole=not wire.stream)
                for frame in read_frames(packets) if wire.stream else [Frame.parse(b"".join(packets))]:
                    if frame.data.get("error") or frame.name in ("error", "response.failed"):
                        complaint = Complaint.read(200, frame.data, upstream.key)
                        raise faults.reported(complaint, upstream.key_env or "its key")
                    if isinstance(wire, Wire) and wire.is_last(frame):
                        _drain(packets)
                    yield frame
        except UpstreamFault as fault:
            status, code, said = fault.complaint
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
        """A reply that begins with 200. A call is sent again only to mend what labhour itself put in it."""
        upstream, tried = self._upstreams[model.upstream], [self._manners[model.name]]
        passed = _ANTHROPIC_HEADERS.items() if isinstance(wire, Messages) else ()
        headers = {name: value for name, usual in passed if (value := client_headers.get(name, usual))}
        cap = manners.fitted_cap(wire, cap, model.context_length)
        for _ in range(_MOST_SENDS):
            now = tried[-1]
            body = wire.upstream_body(model.model, cap, now.dialect)
            reply = self._send(model, "POST", wire.path, headers | now.auth_header(wire, upstream.key), body)
            if reply.status_code == 200:
                if len(tried) > 1:
                    self._manners[model.name] = now
                return reply
            with closing(reply):
                complaint = Complaint.read(reply.status_code, _start_of(reply), upstream.key)
            if (mended := now.mended(upstream, wire, complaint)) and mended not in tried:
                tried.append(mended)
            elif field := now.refused_field(wire, complaint):
                raise manners.our_fault(field, complaint)
            elif smaller := manners.smaller_cap(wire, cap, complaint, model.context_length is not None):
                cap = smaller
            else:
                break
        raise faults.refused(complaint, wire.title, upstream.key_env or "its key", reply.header)

    def _send(
        self, model: LiveModel, method: str, path: str, headers: Mapping[str, str], body: bytes = b""
    ) -> UpstreamReply:
        try:
            return self._transports[model.upstream].send(method, path, headers, body)
        except TRANSPORT_ERRORS as error:
            raise faults.unreachable(error, bool(self._upstreams[model.upstream].proxy)) from None


def _packets(reply: UpstreamReply, limit: int, *, whole: bool = False) -> Iterator[bytes]:
    """The body as it arrives. Unless it must be `whole`, a broken connection is only an early end."""
    try:
        for packet in reply.packets():
            limit -= len(packet)
            if limit < 0:
                raise upstream_error("The model's reply is too large. Ask for less.", retry=False)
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

"""The class's upstream: passed through, never retried, and never quoted where it might name the key."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import gevent
import urllib3
from urllib3.exceptions import HTTPError
from werkzeug.datastructures import Headers

from labhour_core.errors import Refusal
from labhour_core.limits import KIB, MODEL_REPLY_BYTES
from labhour_core.settings import Settings
from labhour_core.text import clip
from labhour_proxy.backends import Frames
from labhour_proxy.errors import broke_off, upstream_error
from labhour_proxy.wire import Messages, Wire
from labhour_proxy.wire.sse import Frame, read_frames

log = logging.getLogger(__name__)

# Under the shortest timeout_seconds of the default bands, so that an upstream that is down says so.
_CONNECT_SECONDS = 4
_PROBE_SECONDS = 8
_DRAIN_SECONDS = 0.05
_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
# smolagents sleeps for a minute on an error whose text holds one of these.
_SOUNDS_LIKE_429 = re.compile("429|rate.limit|too many requests", re.IGNORECASE)


class Upstream:
    def __init__(self, url: str, settings: Settings) -> None:
        parts = urlsplit(url)
        self._path, self._query = parts.path.rstrip("/"), f"?{parts.query}" if parts.query else ""
        self._key = settings.upstream_key.get_secret_value().strip()
        self._model = settings.upstream_model
        at_openai = (parts.hostname or "").endswith(_OPENAI_HOSTS)
        usual_field = "max_completion_tokens" if at_openai else "max_tokens"
        self._cap_field = settings.upstream_cap_field or usual_field
        self._headers = {"Content-Type": "application/json", "User-Agent": "labhour"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
        timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=None)
        self._pool = urllib3.connection_from_url(
            url, maxsize=settings.upstream_slots + 1, retries=False, timeout=timeout
        )

    def frames(self, wire: Wire, cap: int, client_headers: Headers) -> Frames:
        headers = self._anthropic_headers(client_headers) if isinstance(wire, Messages) else self._headers
        body = wire.upstream_body(self._model, cap, self._cap_field)
        with self._request("POST", wire.path, headers, body) as response:
            if response.status != 200:
                raise self._refusal(response, wire)
            # Each streamed token comes wrapped in an event of its own.
            packets = _packets(response, MODEL_REPLY_BYTES + cap * KIB, whole=not wire.stream)
            for frame in read_frames(packets) if wire.stream else [Frame.parse(b"".join(packets))]:
                if frame.data.get("error") or frame.name in ("error", "response.failed"):
                    raise upstream_error("The model's server reported an error. Try again.", retry=True)
                if wire.is_last(frame):
                    _drain(packets)
                yield frame

    def probe(self) -> tuple[bool, str]:
        """Whether upstream lists its models for our key, and what to tell the instructor."""
        late = upstream_error("The upstream did not answer in time.", retry=True)
        headers = self._anthropic_headers(Headers())
        try:
            with gevent.Timeout(_PROBE_SECONDS, late), self._request("GET", "/models", headers) as response:
                if response.status != 200:
                    setting = "KEY" if response.status in (401, 403) else "URL, which ends in /v1"
                    return (
                        False,
                        f"The upstream answered {response.status}. Check LABHOUR_UPSTREAM_{setting}.",
                    )
                listed = json.loads(b"".join(_packets(response, MODEL_REPLY_BYTES)))["data"] or []
                names = [str(model["id"]) for model in listed]
        except Refusal:
            return False, "The upstream cannot be reached. Check LABHOUR_UPSTREAM_URL and docs/upstreams.md."
        except (ValueError, LookupError, TypeError):
            return (
                False,
                "The upstream sent no list of models. Check LABHOUR_UPSTREAM_URL, which ends in /v1.",
            )
        spellings = {self._model, f"{self._model}:latest", f"models/{self._model}"}
        # A server of one model, such as llama.cpp, needs no name.
        if spellings.intersection(names) or (len(names) == 1 and not self._model):
            return True, f"The upstream serves {self._model or self._safe(names[0])}."
        offered = self._safe(", ".join(names)) or "none"
        return False, f"Set LABHOUR_UPSTREAM_MODEL to a model that the upstream lists: {offered}."

    def _anthropic_headers(self, client_headers: Headers) -> dict[str, str]:
        headers = {
            "x-api-key": self._key,
            "anthropic-version": client_headers.get("anthropic-version", "2023-06-01"),
            "anthropic-beta": client_headers.get("anthropic-beta", ""),
        }
        return self._headers | {name: value for name, value in headers.items() if value}

    @contextmanager
    def _request(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        target = self._path + path + self._query
        try:
            response = self._pool.urlopen(
                method, target, body, headers, redirect=False, assert_same_host=False, preload_content=False
            )
        except (HTTPError, ValueError) as error:
            # Only the type: the text of an error about a header quotes the header.
            log.warning("upstream unreachable", extra={"fields": {"cause": type(error).__name__}})
            message = "The model's server cannot be reached. Try again, then tell your instructor."
            raise upstream_error(message, retry=True) from None
        try:
            yield response
        finally:
            # A reply that was read to its end has given its connection back. Any other is hung up on.
            response.close()
            response.release_conn()

    def _refusal(self, response: urllib3.BaseHTTPResponse, wire: Wire) -> Refusal:
        status = response.status
        if status in (404, 405, 501):
            message = (
                f"The class's upstream lacks the {wire.title} API, or the model that your instructor named."
                " Try another API, or the model `fixture`."
            )
            return upstream_error(message, retry=False, upstream_status=status)
        if status in (400, 413, 422):
            reason = self._safe(_reason(b"".join(_packets(response, 64 * KIB))))
            shown = "see upstream_message in this error's body" if _SOUNDS_LIKE_429.search(reason) else reason
            message = f"The model's server refused this request, so change it: {shown}"
            return upstream_error(message, retry=False, upstream_status=status, upstream_message=reason)
        if status in (408, 409, 429) or status >= 500:
            message = "The model's server is busy or failing. Try again shortly."
            return upstream_error(message, retry=True, upstream_status=status)
        message = "The model's server turned the class away. Ask your instructor to run `labhour doctor`."
        return upstream_error(message, retry=False, upstream_status=status)

    def _safe(self, text: str) -> str:
        """Upstream's words, unless they hold any stretch of the key."""
        stretches = (self._key[start : start + 8] for start in range(max(1, len(self._key) - 7)))
        quotes_key = self._key and any(stretch in text for stretch in stretches)
        return "(withheld, since it quotes the class's key)" if quotes_key else clip(text, 1000)


def _packets(response: urllib3.BaseHTTPResponse, limit: int, *, whole: bool = False) -> Iterator[bytes]:
    """The body as it arrives. Unless it must be `whole`, a broken connection is only an early end."""
    try:
        while packet := response.read1(64 * KIB):
            limit -= len(packet)
            if limit < 0:
                raise upstream_error("The model's reply is too large. Ask for less.", retry=False)
            yield packet
    except HTTPError:
        if whole:
            raise broke_off() from None


def _reason(body: bytes) -> str:
    """The message of an error in OpenAI's or Anthropic's shape, or else the whole body."""
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return body.decode(errors="replace")


def _drain(packets: Iterator[bytes]) -> None:
    """Read a finished stream's last bytes, so that its connection can be used again."""
    with gevent.Timeout(_DRAIN_SECONDS, False):  # type: ignore[arg-type]
        for _ in packets:
            pass

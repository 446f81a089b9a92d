"""`replay --then-live`: the record until the first difference, and a real session from there on."""

import io
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import requests
from werkzeug.wrappers import Request, Response

from labhour.client import Session
from labhour.offline.replaying import Expected, Player, as_recorded, replay_apps
from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.values import differences
from labhour_core.models.conversation import CHAT
from labhour_core.transcripts.recording import CallStep, Recording, ToolStep
from labhour_core.transcripts.replies import loaded

_SECONDS = (5, 3600)  # to connect, and for a reply: the session has its own limit on that
_OF_ONE_HOP = {"host", "connection", "keep-alive", "content-length", "transfer-encoding", "date", "server"}
_NOT_SENT_ON = {*_OF_ONE_HOP, "authorization", "x-api-key", "accept-encoding"}
_NOT_SENT_BACK = {*_OF_ONE_HOP, "content-encoding"}

Begin = Callable[[Sequence[int]], Session]
"""Takes the places, among the recorded model calls, of those that were replayed."""


class _Live(NamedTuple):
    session: Session | None = None
    failure: Refusal | Unchecked | None = None


class GoingOn:
    def __init__(self, recording: Recording, begin: Begin) -> None:
        self.player = Player(recording, lambda: None, repeats_refusal=False)
        self._begin = begin
        self._played: list[Expected] = []
        self._live: _Live | None = None
        self._lock = threading.Lock()

    def apps(self) -> tuple[WSGIApplication, WSGIApplication]:
        model, tools = replay_apps(self.player)
        return partial(self._answer, model), partial(self._answer, tools)

    def session(self) -> Session:
        """The real one. It is begun now, if the agent never left the record."""
        with self._lock:
            self._live = self._live or self._go_live()
        if self._live.failure:
            raise self._live.failure
        assert self._live.session
        return self._live.session

    def _answer(
        self, recorded: WSGIApplication, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        request = Request(environ)
        body = request.get_data()
        with self._lock:
            if self.player.departure is None:
                read_again = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
                reply = Response.from_app(recorded, environ | read_again, buffered=True)
                # A request that differs is sent on whole, even a batch of which some calls matched.
                if self.player.departure is None:
                    self._played = list(self.player.played)
                    return reply(environ, start_response)
        try:
            reply = _sent_on(request, body, self.session())
        except (Refusal, Unchecked) as cause:
            error = compact(CHAT.error_body(Refusal(cause.code, cause.message)))
            status = 503 if isinstance(cause, Unchecked) else 400
            reply = Response(error, status, content_type="application/json")
        return reply(environ, start_response)

    def _go_live(self) -> _Live:
        recording = self.player.recording
        if departure := self.player.departure:
            output.warn(f"labhour: going on live from {departure.text}")
        try:
            session = self._begin([one.number - 1 for one in self._played if isinstance(one.step, CallStep)])
            # A frozen tool has no state to bring up to date.
            for one in self._played if recording.episode else ():
                if isinstance(one.step, ToolStep):
                    _make_again(one.step, recording, session)
        except (Refusal, Unchecked) as cause:
            return _Live(failure=cause)
        return _Live(session)


def _make_again(step: ToolStep, recording: Recording, session: Session) -> None:
    route = next(tool.route for tool in recording.tools or () if tool.name == step.name)
    with closing(_send("POST", session.tools_url + route, session, data=compact(step.args))) as made:
        same = made.status_code == step.status and not differences(
            as_recorded(loaded(made.text)), step.result
        )
    if not same:
        message = f"{step.name} no longer answers as recorded. Run the task whole, with `eval --again`."
        raise Refusal("replay_differs", message)


def _sent_on(request: Request, body: bytes, session: Session) -> Response:
    to_the_model = request.path.startswith("/v1/")
    url = (session.base_url.removesuffix("/v1") if to_the_model else session.tools_url) + request.path
    headers = {name: value for name, value in request.headers if name.lower() not in _NOT_SENT_ON}
    real = _send(request.method, url, session, params=request.query_string, data=body, headers=headers)
    kept = [(name, value) for name, value in real.headers.items() if name.lower() not in _NOT_SENT_BACK]
    reply = Response(real.iter_content(None), real.status_code, kept)
    reply.call_on_close(real.close)
    return reply


def _send(method: str, url: str, session: Session, **options: Any) -> requests.Response:
    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {session.api_key}"
        return request

    try:
        return requests.request(
            method, url, auth=authorize, stream=True, timeout=_SECONDS, allow_redirects=False, **options
        )
    except requests.RequestException:
        raise Unchecked("stack_unreachable", "The class does not answer. Check that it is up.") from None

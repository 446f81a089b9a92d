"""An offline episode's steps, written down as a class's transcript has them."""

import threading
import time
from collections.abc import Iterator
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wrappers import Response

from labhour.offline.replaying import as_recorded
from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_secrets
from labhour_core.limits import OFFLINE_SESSION_CHARS
from labhour_core.transcripts.recording import CallStep, Edit, RecordedRequest, RefusalStep, Step, ToolStep
from labhour_core.transcripts.replies import reply_without_secrets
from labhour_episodes.steps import Executed, Reply
from labhour_proxy.wire import Metered


class _Exchange:
    """A reply as it leaves. Its end is sent only once its call is settled."""

    def __init__(self) -> None:
        self.began_ms = now_ms()
        self.status = 200
        self.sent: list[bytes] = []
        self.said = ""


class OfflineTape:
    """Its user adds one step at a time."""

    def __init__(self) -> None:
        self._steps: list[tuple[Step, _Exchange | None]] = []
        self._thread = threading.local()
        self._last_id = self._last_request = ""
        self._room = OFFLINE_SESSION_CHARS

    def listening_to(self, model: WSGIApplication) -> WSGIApplication:
        def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
            exchange = self._thread.exchange = _Exchange()
            with Response.from_app(model, environ) as reply:
                exchange.status = reply.status_code
                start_response(reply.status, reply.headers.to_wsgi_list())
                for piece in reply.iter_encoded():
                    exchange.sent.append(piece)
                    yield piece

        return app

    def call(self, wire: Metered, reply: Reply) -> None:
        exchange, request = self._thread.exchange, without_secrets(compact(wire.body))
        exchange.said = wire.tally.output
        edit = Edit.between(self._last_id, self._last_request, request)
        fits = self._fits(len(edit.middle) + len(exchange.said))
        step = CallStep(
            id=str(len(self._steps)),
            at_ms=now_ms(),
            ms=now_ms() - exchange.began_ms,
            gap="" if fits else "too_long",
            model=wire.model,
            backend="fixture",
            tokens=reply.tokens,
            prompt_tokens=wire.tally.usage.input_tokens,
            text=without_secrets(reply.text),
            asked=tuple(RecordedRequest(name=one.name, args=as_recorded(one.args)) for one in reply.asked),
            path=wire.path,
            request=edit if fits else None,
        )
        self._last_id, self._last_request = step.id, request
        self._steps.append((step, exchange if fits else None))

    def tool(self, made: Executed, began_ms: int) -> None:
        step = ToolStep(name=made.name, status=made.status, at_ms=now_ms(), ms=now_ms() - began_ms)
        words = as_recorded({"args": made.args, "result": made.result})
        kept = words if self._fits(len(compact(words))) else {"gap": "too_long"}
        self._steps.append((step.model_copy(update=kept), None))

    def refusal(self, said: Refusal) -> None:
        last = self._steps[-1][0] if self._steps else None
        count = 1
        if isinstance(last, RefusalStep) and last.code == said.code:
            count += last.count
            self._steps.pop()
        step = RefusalStep(
            at_ms=now_ms(), code=said.code, count=count, status=said.status, message=said.message
        )
        self._steps.append((step, None))

    def steps(self) -> tuple[Step, ...]:
        return tuple(_answered(step, exchange) if exchange else step for step, exchange in self._steps)

    def _fits(self, chars: int) -> bool:
        self._room -= chars
        return self._room >= 0


def now_ms() -> int:
    return int(time.time() * 1000)


def _answered(step: Step, exchange: _Exchange) -> Step:
    reply = reply_without_secrets(b"".join(exchange.sent).decode(errors="replace"), exchange.said)
    outcome = "ok" if exchange.status == 200 else "rejected" if exchange.status < 500 else "upstream_error"
    return step.model_copy(update={"status": exchange.status, "reply": reply, "outcome": outcome})

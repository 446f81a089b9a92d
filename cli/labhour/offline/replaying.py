"""A recording's model and tools, served on this machine. Nothing here speaks to a class."""

import json
import re
import threading
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.redaction import without_secrets
from labhour_core.inputs.text import clip
from labhour_core.inputs.values import differences
from labhour_core.labs.agent_env import agent_variables
from labhour_core.labs.lab import Tool
from labhour_core.limits import MODEL_REQUEST_BYTES
from labhour_core.transcripts.comparing import excerpts
from labhour_core.transcripts.recording import GAPS, CallStep, Recording, RefusalStep, ToolStep
from labhour_core.transcripts.replies import is_stream, loaded, plain_json
from labhour_proxy.errors import handle_errors
from labhour_proxy.wire import APIS, Messages
from labhour_proxy.wire.models import model_list
from labhour_tools.fixtures import FAULTS, ToolResult
from labhour_tools.routes import WorldScope, tools_app
from labhour_web.app import base_app, read_utf8_json

# Frameworks fill these anew for each run, and no model reads them.
_INCIDENTAL = ("metadata", "prompt_cache_key", "safety_identifier", "user")


class Expected(NamedTuple):
    step: CallStep | ToolStep
    number: int
    """Of the call that it is, or that it follows."""
    request: str

    @property
    def name(self) -> str:
        if isinstance(self.step, CallStep):
            return f"call {self.number}"
        return f"the call of {self.step.name} " + (
            f"after call {self.number}" if self.number else "at the start"
        )

    @property
    def target(self) -> str:
        return f"/v1{self.step.path}" if isinstance(self.step, CallStep) else self.step.name

    @property
    def body(self) -> Any:
        return _comparable(loaded(self.request)) if isinstance(self.step, CallStep) else self.step.args


class Departure(NamedTuple):
    """The first request that differs from the record."""

    at: str
    path: str
    recorded: str
    sent: str

    @property
    def text(self) -> str:
        where = f" ({self.path})" * bool(self.path)
        return (
            f"{self.at}, which differs from the record{where}:\n"
            f"  recorded  {self.recorded}\n  sent      {self.sent}"
        )


class Player:
    """Hands out each recorded step once, in order, unless the agent may have several calls under way."""

    def __init__(
        self, recording: Recording, on_departure: Callable[[], None], *, repeats_refusal: bool = True
    ) -> None:
        if recording.episode and recording.episode.continues:
            message = f"This session began as a replay of {recording.episode.continues}. Replay that one."
            raise Refusal("not_recorded", message)
        self.recording = recording
        self.left: list[Expected] = []
        self.played: list[Expected] = []
        self.departure: Departure | None = None
        self._on_departure = on_departure
        self._lock = threading.Lock()
        self._last_refusal: RefusalStep | None = None
        calls = 0
        for step, request in recording.with_requests():
            if step.gap:
                message = f"This session cannot be replayed, since some of it was not kept. {GAPS[step.gap]}"
                raise Refusal("not_recorded", message)
            self._last_refusal = step if repeats_refusal and isinstance(step, RefusalStep) else None
            if not isinstance(step, RefusalStep):
                calls += isinstance(step, CallStep)
                self.left.append(Expected(step, calls, request))
        self.steps = len(self.left)
        made = [one.step for one in self.left if isinstance(one.step, CallStep)]
        overlapped = any(later.began_ms - later.queued_ms < one.at_ms - 1 for one, later in pairwise(made))
        # Which of its threads comes first is chance, though no two of their calls met in this run.
        self._in_any_order = overlapped or recording.envelope.get("max_in_flight", 1) != 1

    def take(self, target: str, body: Any) -> Expected:
        with self._lock:
            if self.departure is None:
                due = self.due()
                for expected in due:
                    if expected.target == target and not differences(expected.body, body):
                        self.left.remove(expected)
                        self.played.append(expected)
                        return expected
                # The request that was refused is not in the record, so any that comes in its place is.
                if not due and (last := self._last_refusal):
                    raise Refusal(last.code, last.message or last.code, last.status, retry=False)
                self.departure = _departure(due, target, body)
                self._on_departure()
        raise Refusal(
            "replay_differs", "This request is not the one in the recording, so the replay stopped."
        )

    def due(self) -> list[Expected]:
        if self._in_any_order or not self.left:
            return list(self.left)
        first = self.left[0]
        return [
            one
            for one in self.left
            if one is first
            or one.step.began_ms < first.step.at_ms - 1
            or (one.number == first.number and one.step.kind == first.step.kind == "tool")
        ]


def _departure(due: list[Expected], target: str, body: Any) -> Departure:
    sent = f"{target} {clip(plain_json(body), 160)}"
    if not due:
        return Departure("the end", "", "nothing more", sent)
    alike = [(differences(one.body, body), one) for one in due if one.target == target]
    if not alike:
        return Departure(due[0].name, "", f"{due[0].target} {clip(plain_json(due[0].body), 160)}", sent)
    (first, *_), nearest = min(alike, key=lambda pair: len(pair[0]))
    return Departure(nearest.name, first.path, *excerpts(first.one, first.other))


def _comparable(body: Any) -> Any:
    return (
        {key: value for key, value in body.items() if key not in _INCIDENTAL}
        if isinstance(body, dict)
        else body
    )


def as_recorded(value: Any) -> Any:
    return json.loads(without_secrets(compact(value)))


def replay_variables(recording: Recording, url: str) -> dict[str, str]:
    prompt = {"LABHOUR_PROMPT": recording.episode.prompt} if recording.episode else {}
    return agent_variables(f"{url}/v1", "replay", url) | {"LABHOUR_SESSION": "replay"} | prompt


def replay_apps(player: Player) -> tuple[WSGIApplication, WSGIApplication]:
    """The model and the tools."""

    def run_tool(name: str, args: Any) -> ToolResult:
        step = player.take(name, as_recorded(args)).step
        assert isinstance(step, ToolStep)
        return ToolResult(step.status, step.result)

    served = [Tool.model_construct(**tool.model_dump()) for tool in player.recording.tools or ()]
    tools = tools_app(lambda _: _Tools(served, run_tool), lambda: None)

    def without_faults(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if player.recording.episode is None:
            # What a planted fault did to a frozen tool is in the record.
            environ["PATH_INFO"] = re.sub(f"^/faults/({'|'.join(FAULTS)})(?=/)", "", environ["PATH_INFO"])
        return tools(environ, start_response)

    return _model_app(player), without_faults


class _Tools(WorldScope):
    def offered(self) -> list[Tool]:
        return [tool for tool in self.served if tool.offered]


def _model_app(player: Player) -> Flask:
    app = base_app("proxy", lambda: None)
    handle_errors(app)
    calls = [step for step in player.recording.steps if isinstance(step, CallStep)]

    def answer(path: str) -> Response:
        expected = player.take(path, _comparable(as_recorded(read_utf8_json(MODEL_REQUEST_BYTES))))
        step = expected.step
        assert isinstance(step, CallStep)
        # An SDK is to try again just where it did, and need not wait first.
        again = any(one.request == expected.request for one in player.due())
        headers = {
            "X-Labhour-Backend": step.backend,
            "x-should-retry": str(again).lower(),
            "retry-after-ms": "1",
        }
        kind = "text/event-stream; charset=utf-8" if is_stream(step.reply) else "application/json"
        return Response(step.reply.encode(errors="replace"), step.status, headers, content_type=kind)

    for api in APIS:
        app.add_url_rule(f"/v1{api.path}", api.title, partial(answer, f"/v1{api.path}"), methods=["POST"])

    @app.post("/v1/messages/count_tokens")
    def count_tokens() -> dict[str, int]:
        return {"input_tokens": Messages(read_utf8_json(MODEL_REQUEST_BYTES)).prompt_estimate}

    @app.get("/v1/models")
    def models() -> Any:
        return model_list(list(dict.fromkeys(step.model for step in calls)) or ["fixture"])

    @app.get("/v1/session")
    def session() -> dict[str, int]:
        waiting, envelope = {id(one.step) for one in player.left}, player.recording.envelope
        made = [step for step in calls if id(step) not in waiting]
        turns, tokens = sum(step.path != "/embeddings" for step in made), sum(step.tokens for step in made)
        return {
            "turns_used": turns,
            "turns_left": max(envelope.get("max_turns", 0) - turns, 0),
            "tokens_used": tokens,
            "tokens_left": max(envelope.get("local_token_budget", 0) - tokens, 0),
            "in_flight": 0,
        }

    @app.delete("/v1/session")
    def close() -> dict[str, str]:
        return {"status": "closed"}

    return app

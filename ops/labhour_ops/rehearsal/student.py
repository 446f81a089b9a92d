"""One simulated student at work on one lab."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.text import decode
from labhour_core.labs.catalog import Lab
from labhour_core.results.events import Event, read_event
from labhour_core.results.verdict import Verdict
from labhour_grader.checking.alone import run_alone
from labhour_grader.formats import traces
from labhour_ops.rehearsal.client import Client

Json = dict[str, Any]

_SECONDS = 120


class StudentAgent:
    """Talks to the scripted model and the frozen tools under one session."""

    def __init__(self, http: requests.Session, client: Client, session: Any, lab: Lab) -> None:
        self._http = http
        self._client = client
        self._session = session
        self._lab = lab
        self._spec = lab.spec

    def ask(self, text: str = "", fault: str = "") -> list[tuple[str, Any]]:
        """The tool calls with which the model answers the text, or else the lab's prompt."""
        return _calls(self._chat([{"role": "user", "content": text or self._spec.prompt}], fault))

    def work(self, fault: str = "") -> None:
        """Ask, execute each call, and let the model have the last word."""
        messages: list[Json] = [{"role": "user", "content": self._spec.prompt}]
        messages.append(self._chat(messages, fault))
        for call, (name, args) in zip(messages[1].get("tool_calls") or (), _calls(messages[1]), strict=True):
            result = self.use(name, args)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
        if len(messages) > 2:
            self._chat(messages, fault)

    def use(self, name: str, args: Any, fault: str = "") -> Any:
        """The tool's reply. A tool that the server does not have is refused here."""
        tool = self._spec.tool(name)
        if tool is None or tool.route is None:
            return {"error": "unknown_tool"}
        prefix = f"/faults/{fault}" if fault else ""
        return self._post(f"{self._session.tools_url}{prefix}{tool.route}", args)[1]

    def turn(self) -> Json:
        """As `labhour trace` gives it, like `run` and `clock_lines`."""
        return traces.turn(self._events(), self._spec)

    def run(self) -> Json:
        return traces.run(self._events(), self._spec)

    def clock_lines(self) -> list[Json]:
        def shape_of(payload: Any) -> Verdict:
            return run_alone(self._lab, "shape", {"payload": ("payload", json.dumps(payload).encode())})

        return traces.clock_lines(self._events(), self._spec, shape_of)

    def _events(self) -> list[Event]:
        return [read_event(fields) for fields in self._client.session_events(self._session.session_id)]

    def _chat(self, messages: list[Json], fault: str) -> Json:
        tools = [
            {"type": "function", "function": {"name": tool.wire_name, "parameters": tool.parameters}}
            for tool in self._spec.tools
            if tool.offered
        ]
        body = {"model": f"fixture:{fault}" if fault else "fixture", "messages": messages, "tools": tools}
        status, reply = self._post(f"{self._session.base_url}/chat/completions", body)
        if status != 200:
            raise Refusal(reply["error"]["code"], reply["error"]["message"], status)
        return dict(reply["choices"][0]["message"])

    def _post(self, url: str, body: Any) -> tuple[int, Any]:
        headers = {"Authorization": f"Bearer {self._session.api_key}"}
        try:
            # Any `auth` keeps requests from putting a login from ~/.netrc over the header.
            reply = self._http.post(url, json=body, headers=headers, auth=lambda same: same, timeout=_SECONDS)
            return reply.status_code, reply.json()
        except requests.RequestException:
            address = "/".join(url.split("/")[:3])
            raise Unchecked("stack_unreachable", f"{address} does not answer as labhour does.") from None


def _calls(message: Json) -> list[tuple[str, Any]]:
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


class SimulatedStudent:
    """`files` begin as the starter. What a student would type by hand is copied from the lab's reference."""

    def __init__(self, client: Client, number: int, lab: Lab, exercise_id: str) -> None:
        self.client = client
        self.number = number
        self.lab = lab
        self.exercise_id = exercise_id
        self.prompt = lab.spec.prompt
        self.files = lab.files("starter")
        self.envelope = lab.spec.envelope.under(exercise_id, lab.spec.policy)

    @contextmanager
    def agent(self, **limits: Any) -> Iterator[StudentAgent]:
        session = self.client.open_session(self.envelope | limits)
        with requests.Session() as http:
            yield StudentAgent(http, self.client, session, self.lab)
        self.client.close_session(session)

    def copy_answers(self, *prefixes: str) -> None:
        """The reference's files whose paths begin so, with today's id in place of the offline one."""
        offline_id = rf"(?<![\w-]){re.escape(self.lab.spec.offline_exercise_id)}(?![\w-])".encode()
        for name, data in self.lab.files("private/reference").items():
            if name.startswith(prefixes):
                self.files[name] = re.sub(offline_id, self.exercise_id.encode(), data)

    def gate(self, name: str, **paths: str) -> Verdict:
        """One gate under the lab's rules, with the path of each of its inputs."""
        return run_alone(self.lab, name, {key: (path, self.files.get(path)) for key, path in paths.items()})

    def text(self, name: str) -> str:
        return decode(self.files[name], name)

    def load(self, name: str) -> Any:
        return parse(self.text(name), name)

    def write(self, name: str, text: str) -> None:
        self.files[name] = text.encode()

    def save(self, name: str, *values: Any) -> None:
        """One line of JSON for each value."""
        self.write(name, "".join(f"{json.dumps(value)}\n" for value in values))

    def replace(self, name: str, old: str, new: str) -> None:
        self.write(name, self.text(name).replace(old, new))

"""One simulated student at work on one lab."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from labhour.client import Client, Json, Session
from labhour.traces import events_of
from labhour_core.catalog import Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.events import Event
from labhour_core.jsonio import parse
from labhour_core.lab import Tool
from labhour_core.text import decode

_SECONDS = 120


class Agent:
    """Talks to the scripted model and the frozen tools under one session."""

    def __init__(self, http: requests.Session, session: Session, lab: Lab) -> None:
        self.session_id = session.session_id
        self._http = http
        self._session = session
        self._spec = lab.spec

    def ask(self, text: str = "", fault: str = "") -> list[tuple[str, Any]]:
        """The tool calls with which the model answers the text, or else the lab's prompt."""
        return _calls(self._chat([{"role": "user", "content": text or self._spec.prompt}], fault))

    def work(self, fault: str = "") -> None:
        """Ask, execute each call, and let the model have the last word."""
        messages: list[Json] = [{"role": "user", "content": self._spec.prompt}]
        messages.append(self._chat(messages, fault))
        for call, (name, args) in zip(messages[1].get("tool_calls") or (), _calls(messages[1]), strict=True):
            tool = self._spec.tool(name)
            result = self.use(tool, args) if tool else {"error": "unknown_tool"}
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
        if len(messages) > 2:
            self._chat(messages, fault)

    def use(self, tool: Tool, args: Any, fault: str = "") -> Any:
        prefix = f"/faults/{fault}" if fault else ""
        return self._post(f"{self._session.tools_url}{prefix}{tool.route}", args)[1]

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


class Desk:
    """`files` begin as the starter. What a student would type by hand is copied from the lab's reference."""

    def __init__(self, client: Client, number: int, lab: Lab, exercise_id: str) -> None:
        self.client = client
        self.number = number
        self.lab = lab
        self.exercise_id = exercise_id
        self.files = lab.files("starter")
        self.envelope = lab.spec.envelope.under(exercise_id, lab.spec.policy)

    @contextmanager
    def agent(self, **limits: Any) -> Iterator[Agent]:
        session = self.client.open_session(self.envelope | limits)
        with requests.Session() as http:
            yield Agent(http, session, self.lab)
        self.client.close_session(session)

    def events(self, agent: Agent) -> list[Event]:
        return events_of(self.client, agent.session_id)

    def copy_answers(self, *prefixes: str) -> None:
        reference = self.lab.files("private/reference")
        self.files |= {name: data for name, data in reference.items() if name.startswith(prefixes)}

    def text(self, name: str) -> str:
        return decode(self.files[name], name)

    def load(self, name: str) -> Any:
        return parse(self.text(name), name)

    def save(self, name: str, *values: Any) -> None:
        """One line of JSON for each value."""
        self.files[name] = "".join(f"{json.dumps(value)}\n" for value in values).encode()

    def replace(self, name: str, old: str, new: str) -> None:
        self.files[name] = self.text(name).replace(old, new).encode()

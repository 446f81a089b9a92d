"""Recordings made by hand, a step at a time, with the mock upstream's replies."""

import json

from labhour_core.transcripts.recording import CallStep, Edit, Recording, RefusalStep, ServedTool, ToolStep
from labhour_core.transcripts.story import tell
from tests import mock_upstream

TOOLS = tuple(ServedTool(name=name, route=f"/{name}") for name in ("get", "put"))


class Session:
    """An agent's side of Chat Completions. `messages` may be changed between calls, as an agent might."""

    def __init__(self, prompt="Do it."):
        self.messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
        self.steps = []

    def call(self, text="", *calls, ending=None, **fields):
        request = json.dumps({"model": "m", "messages": self.messages})
        reply, _ = mock_upstream.chat({}, [text], calls)
        [choice] = reply["choices"]
        choice["finish_reason"] = ending or choice["finish_reason"]
        for call in choice["message"].get("tool_calls", ()):
            call["id"] += f"_{id(self)}_{len(self.steps)}"
        self.asked = choice["message"].get("tool_calls", [])
        self.messages = [*self.messages, choice["message"]]
        whole = {"path": "/chat/completions", "request": Edit("", 0, request, 0), "reply": json.dumps(reply)}
        return self._add(CallStep, tokens=18, prompt_tokens=11, **whole | fields)

    def execute(self, name, args, result):
        return self._add(ToolStep, name=name, args=args, result=result)

    def give(self, content, place=0):
        self.messages.append({"role": "tool", "tool_call_id": self.asked[place]["id"], "content": content})
        return self

    def say(self, text):
        self.messages.append({"role": "user", "content": text})
        return self

    def use(self, name, args, result):
        """A turn that goes as it should."""
        return self.call("", (name, args)).execute(name, args, result).give(json.dumps(result))

    def refuse(self, code):
        return self._add(RefusalStep, code=code)

    def recording(self, **fields):
        return Recording(labhour_recording=1, session="s" * 32, tools=TOOLS, steps=self.steps, **fields)

    def story(self, **fields):
        return tell(self.recording(**fields))

    def marks(self, **fields):
        return [(turn.number, mark.code) for turn in self.story(**fields).turns for mark in turn.all_marks]

    def _add(self, kind, **fields):
        self.steps.append(kind(at_ms=100 * len(self.steps), **fields))
        return self

"""What `lab.toml` may say."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from labhour_shared.envelope import LIMITS
from labhour_shared.models import Table
from labhour_shared.policy import Policy, Positive

Milliseconds = Annotated[int, Field(strict=True, ge=0, le=60_000)]
JsonObject = dict[str, JsonValue]

_RESERVED_ROUTES = ("s", "faults", "mcp", "healthz", "v1")


def wire_name(name: str) -> str:
    """A tool's name as the model APIs accept it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class Block(Table):
    minutes: Positive
    title: str


class StarterEnvelope(Table):
    """What `labhour start` writes, after clamping each limit to the exercise's bands."""

    write: bool = True
    """False where writing an envelope is the lesson."""
    max_turns: Positive = 12
    local_token_budget: Positive = 30_000
    timeout_seconds: Positive = 60
    max_in_flight: Positive = 1

    def under(self, exercise_id: str, policy: Policy) -> dict[str, Any]:
        bands = policy.bands.model_dump()
        limits = {key: min(max(getattr(self, key), bands[key][0]), bands[key][1]) for key in LIMITS}
        return {"exercise_id": exercise_id, **limits}


class Reply(Table):
    when: JsonObject = Field(default_factory=dict)
    """Arguments that must all be equal. An empty table matches every call."""
    status: Annotated[int, Field(strict=True, ge=200, le=599)] = 200
    body: JsonValue


class Tool(Table):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    description: str = ""
    route: Annotated[str, Field(pattern=r"^/$|^(/[A-Za-z0-9_-]+)+$")] | None = None
    """None for a tool that the student's agent runs itself."""
    offered: bool = True
    """False for a route that no model is told of."""
    parameters: JsonObject
    """A JSON Schema, Draft 2020-12."""
    replies: tuple[Reply, ...] = ()
    """The first that matches answers."""
    slow_ms: Milliseconds = 1200
    """The delay under /faults/slow/."""

    @property
    def wire_name(self) -> str:
        return wire_name(self.name)

    @model_validator(mode="after")
    def _route_can_answer(self) -> Self:
        if self.route is None:
            return self
        if self.route.split("/")[1] in _RESERVED_ROUTES:
            raise ValueError(f"route {self.route} is the tool server's own")
        if not self.replies or self.replies[-1].when:
            raise ValueError("replies must end with one that has no `when`, for all other calls")
        return self


class Rule(Table):
    """One answer of the scripted model to the last user message."""

    contains: str = ""
    """`{prompt}` stands for the lab's prompt. Empty matches every message."""
    ignore_case: bool = False
    tool: str | None = None
    args: JsonObject = Field(default_factory=dict)
    """A value that is exactly `{message}` becomes the user's message."""
    text: str = ""


class Fault(Table):
    """How `fixture:<name>` departs from the script. A key that is absent changes nothing."""

    delay_ms: Milliseconds = 0
    tool: str | None = None
    args: JsonObject | None = None
    """Replaces the arguments whole."""
    calls: Annotated[int, Field(strict=True, ge=0, le=16)] = 1
    """How many times the tool call is made."""
    text: str | None = None
    """Replaces the text that follows a tool result."""


class Script(Table):
    rules: tuple[Rule, ...] = ()
    """The first that matches answers."""
    after_tool: str = "The tool answered: {result}"
    otherwise: str = "This is the lab's scripted fixture model. It knows only the lab's prompt: {prompt}"
    faults: dict[Annotated[str, Field(pattern=r"^[a-z0-9_-]+$")], Fault] = Field(default_factory=dict)


class Packet(Table):
    files: Annotated[tuple[str, ...], Field(min_length=1)]
    """Paths in the student's folder. `*` matches within one name."""


class Check(Table):
    gate: str
    files: dict[str, str] = Field(default_factory=dict)
    """For each of the gate's inputs, its path in the packet."""
    options: dict[str, Any] = Field(default_factory=dict)


class LabFile(Table):
    format: Literal[1] = 1
    title: str
    prompt: Annotated[str, Field(min_length=1)]
    pairs: bool = False
    timetable: tuple[Block, ...] = ()
    policy: Policy = Policy()
    envelope: StarterEnvelope = StarterEnvelope()
    tools: tuple[Tool, ...] = ()
    model: Script = Script()
    packet: Packet
    checks: Annotated[tuple[Check, ...], Field(min_length=1)]

    def tool(self, name: str) -> Tool | None:
        """The tool with this name or wire name."""
        return next((tool for tool in self.tools if name in (tool.name, tool.wire_name)), None)

    @model_validator(mode="after")
    def _tools_agree(self) -> Self:
        for index, tool in enumerate(self.tools):
            for earlier in self.tools[:index]:
                if tool.wire_name == earlier.wire_name or (tool.route and tool.route == earlier.route):
                    raise ValueError(f"tools[{index}]: has the name or route of {earlier.name}")
        for index, rule in enumerate(self.model.rules):
            if rule.tool is not None and self.tool(rule.tool) is None:
                raise ValueError(f"model.rules[{index}].tool: no tool is named {rule.tool}")
        return self

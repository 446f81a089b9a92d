"""What `lab.toml` may say."""

import re
from collections.abc import Container
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from labhour_core.course.envelope import LIMITS
from labhour_core.course.policy import Policy, Positive
from labhour_core.inputs.tables import Table
from labhour_core.labs.paths import SWEEP, PathPattern, RelativePath, glob
from labhour_core.labs.rubric import Rubric

Milliseconds = Annotated[int, Field(strict=True, ge=0, le=60_000)]
JsonObject = dict[str, JsonValue]
Points = Annotated[float, Field(strict=True, ge=0, le=10_000)]

PRIVATE = "private/"

RESERVED_ROUTES = ("s", "faults", "mcp", "healthz", "v1")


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
    max_turns: Positive | None = None
    local_token_budget: Positive | None = None
    """Where these two are None, the policy's `default_envelope` has them."""
    timeout_seconds: Positive = 60
    max_in_flight: Positive = 1

    def under(self, exercise_id: str, policy: Policy) -> dict[str, Any]:
        bands = policy.bands.model_dump()
        wanted = policy.default_envelope.model_dump() | self.model_dump(exclude_none=True)
        limits = {key: min(max(wanted[key], bands[key][0]), bands[key][1]) for key in LIMITS}
        return {"exercise_id": exercise_id, **limits}


class FrozenReply(Table):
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
    replies: tuple[FrozenReply, ...] = ()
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
        if self.route.split("/")[1] in RESERVED_ROUTES:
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


class PlantedFault(Table):
    """How `fixture:<name>` departs from the script. A key that is absent changes nothing."""

    delay_ms: Milliseconds = 0
    tool: str | None = None
    args: JsonObject | None = None
    """Replaces the arguments whole."""
    calls: Annotated[int, Field(strict=True, ge=0, le=16)] = 1
    """How many times the tool call is made."""
    text: str | None = None
    """Replaces the text that follows a tool result."""


class ModelScript(Table):
    rules: tuple[Rule, ...] = ()
    """The first that matches answers."""
    after_tool: str = "The tool answered: {result}"
    otherwise: str = "This is the lab's scripted fixture model. It knows only the lab's prompt: {prompt}"
    faults: dict[Annotated[str, Field(pattern=r"^[a-z0-9_-]+$")], PlantedFault] = Field(default_factory=dict)


class Packet(Table):
    files: Annotated[tuple[PathPattern, ...], Field(min_length=1)]
    """Paths in the student's folder. `*` matches within one name, and `**` any number of them."""
    folders: tuple[RelativePath, ...] = ()
    """Where else a file that is named without a folder may stand."""
    compared: tuple[PathPattern, ...] | None = None
    """The files in which copies are looked for. By default, all but JSON files and negative controls."""

    def places(self, path: str) -> list[str]:
        return [path] if "/" in path else [path, *(f"{folder}/{path}" for folder in self.folders)]

    def find(self, path: str, present: Container[str]) -> str | None:
        """The first of a file's places that a packet has."""
        return next((place for place in self.places(path) if place in present), None)

    def wants(self, path: str) -> bool:
        return any(glob(place).fullmatch(path) for file in self.files for place in self.places(file))

    def reaches(self, folder: str) -> bool:
        """Whether it could want a file below this folder, whose path ends in a slash."""
        depth = folder.count("/")
        for steps in (place.split("/") for file in self.files for place in self.places(file)):
            above = steps[: steps.index(SWEEP) + 1] if SWEEP in steps else steps[:-1]
            if above and glob("/".join(above[:depth])).fullmatch(folder[:-1]):
                return True
        return False

    def without_sweeps(self) -> Self:
        """The files that it names with no `**`."""
        return self.model_copy(update={"files": tuple(one for one in self.files if SWEEP not in one)})


class Controls(Table):
    """Files broken on purpose, on which the check's gate must fail."""

    files: Annotated[dict[str, RelativePath], Field(min_length=1)]
    """The inputs that a control replaces. Paths with the same name in place of `*` are one control."""
    count: Annotated[int, Field(strict=True, ge=1, le=10)] = 1
    """How many a packet needs, each failing with a different code."""

    @model_validator(mode="after")
    def _paths_fit_count(self) -> Self:
        stars = {path.count("*") for path in self.files.values()}
        if stars != {1} and (stars != {0} or self.count > 1):
            raise ValueError("each path in files needs one *, or none has any and count is 1")
        return self


class Check(Table):
    gate: str
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    points: Points | None = None
    files: dict[str, RelativePath] = Field(default_factory=dict)
    """For each input that the student supplies, its path in the packet."""
    lab_files: dict[str, RelativePath] = Field(default_factory=dict)
    """For each input that the lab supplies, its path below starter/, or one that begins private/."""
    options: JsonObject = Field(default_factory=dict)
    options_file: RelativePath | None = None
    """A TOML or JSON file under private/. It may be written `options = "private/…"`."""
    hints: dict[str, str] = Field(default_factory=dict)
    """This lab's own hints, by code."""
    controls: Controls | None = None

    @model_validator(mode="before")
    @classmethod
    def _options_may_be_a_path(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("options"), str):
            return given | {"options": {}, "options_file": given["options"]}
        return given

    @model_validator(mode="after")
    def _options_file_is_private(self) -> Self:
        if self.options_file and not self.options_file.startswith(PRIVATE):
            raise ValueError(f"a file of options stands under {PRIVATE}, and {self.options_file} does not")
        return self


# Not `{0,99}`: pydantic's engine would compile 99 copies of Unicode's `\w`, which takes megabytes.
Needs = tuple[Annotated[str, Field(max_length=100, pattern=r"^[A-Za-z0-9][\w.-]*$")], ...]
"""Packages that the sandbox must have, by their names on PyPI or in `import`."""
Tolerance = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]


class Agent(Table):
    """How the server runs a student's agent in a world."""

    command: Annotated[tuple[Annotated[str, Field(pattern=r"^[^\x00]+$")], ...], Field(min_length=1)] = (
        "python",
        "agent.py",
    )
    files: Annotated[tuple[PathPattern, ...], Field(min_length=1)] = (SWEEP,)
    """What is uploaded from the student's folder."""
    seconds: Annotated[int, Field(strict=True, ge=1, le=600)] = 60
    """For an episode, less its time in the class's queue."""
    needs: Needs = ()

    @property
    def scripts(self) -> list[str]:
        """The files that the command names."""
        return [word.removeprefix("./") for word in self.command if word.endswith((".py", ".sh"))]

    @property
    def entry_points(self) -> list[str]:
        """The files that the command could mean: by their paths, or as a module after `-m`."""
        modules = [word.replace(".", "/") for flag, word in pairwise(self.command) if flag == "-m"]
        paths = [word.removeprefix("./") for word in self.command]
        return [*paths, *(module + end for module in modules for end in (".py", "/__main__.py"))]


class SandboxTable(Table):
    """A patch that the server applies and runs, once the checks pass."""

    patch: RelativePath
    """Its path in the packet."""
    files: Annotated[tuple[RelativePath, ...], Field(min_length=1)]
    """The files below starter/ that it is applied to, the visible tests among them."""
    tests: tuple[RelativePath, ...] = ()
    """Those of `files` that are run, with unittest or pytest."""
    cases: RelativePath = "private/hidden_cases.json"
    """The hidden cases, in the lab's folder."""
    tolerance: Tolerance = 0
    """How far a number in a case's answer may be from the one expected."""
    hidden_tests: tuple[RelativePath, ...] = ()
    """Test files under private/."""
    needs: Needs = ()
    hint: str = ""
    """What a student is told when a hidden case or test fails."""
    seconds: Annotated[int, Field(strict=True, ge=1, le=10)] = 5
    points: Points | None = None


class LabFile(Table):
    """A packet lab has a packet, and checks or marking. A world lab has none: its tasks are in Python."""

    format: Literal[1] = 1
    title: str
    prompt: Annotated[str, Field(min_length=1)] = ""
    pairs: bool = False
    offline_exercise_id: str = "offline"
    """The id that gates expect where no exercise.json names today's."""
    timetable: tuple[Block, ...] = ()
    policy: Policy = Policy()
    envelope: StarterEnvelope = StarterEnvelope()
    tools: tuple[Tool, ...] = ()
    model: ModelScript = ModelScript()
    packet: Packet = Packet.model_construct(files=())
    checks: Annotated[tuple[Check, ...], Field(min_length=1)] = ()
    sandbox: SandboxTable | None = None
    agent: Agent | None = None
    marking: Rubric | None = None
    needs: Needs = ()
    """Also taken in `[agent]` and `[sandbox]`, since TOML gives a key to the table above it."""

    @property
    def is_world(self) -> bool:
        """Told from lab.toml alone, since a student's machine has no private files."""
        return not self.checks and "packet" not in self.model_fields_set

    @property
    def all_needs(self) -> list[str]:
        parts = (self, self.agent, self.sandbox)
        return list(dict.fromkeys(name for part in parts if part for name in part.needs))

    def worth(self, part: Check | SandboxTable) -> float:
        """0 for a part that is required, as all are until one is given points. Then the others have 1."""
        pointed = any(one and one.points is not None for one in (*self.checks, self.sandbox))
        return float(pointed) if part.points is None else part.points

    def tool(self, name: str) -> Tool | None:
        """The tool with this name or wire name."""
        return next((tool for tool in self.tools if name in (tool.name, tool.wire_name)), None)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = self.model_fields_set
        if given & {"packet", "checks"}:
            by_hand = self.marking and not given & {"checks", "sandbox"}
            needed = ("packet",) if by_hand else ("prompt", "packet", "checks")
            if missing := [key for key in needed if key not in given]:
                raise ValueError("; ".join(f"{key}: Field required" for key in missing))
        elif misplaced := sorted(given & {"tools", "model", "sandbox"}):
            raise ValueError(
                f"{misplaced[0]}: it needs [packet] and [[checks]]. A lab without them is a world, which "
                "has its tools and its model in private/world.py"
            )
        return self

    @model_validator(mode="after")
    def _a_world_has_room(self) -> Self:
        if self.is_world:
            self.__dict__["policy"] = self.policy.for_a_world()
        return self

    @model_validator(mode="after")
    def _agent_is_the_packet(self) -> Self:
        if self.agent is None:
            return self
        if not self.is_world:
            raise ValueError("agent: only a world can have it, and a lab with [packet] is not one")
        self.__dict__["packet"] = Packet(files=self.agent.files)
        for script in self.agent.scripts:
            if not self.packet.wants(script):
                raise ValueError(f"agent.command: {script} is not in agent.files")
        return self

    @model_validator(mode="after")
    def _marking_adds_up(self) -> Self:
        if (rubric := self.marking) is None:
            return self
        is_scored = self.is_world or bool(self.checks)
        if is_scored and "automatic" not in rubric.model_fields_set:
            raise ValueError("marking.automatic: say how many points the automatic score is worth, even if 0")
        if rubric.automatic and not is_scored:
            raise ValueError(
                "marking.automatic: it must be 0, since the lab has no [[checks]] to earn it. "
                "A world has no [packet]: its report is among the files of [agent]"
            )
        for index, item in enumerate(rubric.items):
            if unasked := [path for path in item.files if "*" not in path and not self.packet.wants(path)]:
                raise ValueError(f"marking.items[{index}].files: {unasked[0]} is not among those handed in")
        if "points" not in self.policy.model_fields_set:
            self.__dict__["policy"] = self.policy.model_copy(update={"points": rubric.total})
        return self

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

    @model_validator(mode="after")
    def _packet_has_what_is_checked(self) -> Self:
        named = {"sandbox.patch": self.sandbox.patch} if self.sandbox else {}
        for index, check in enumerate(self.checks):
            named |= {f"checks[{index}].files.{name}": path for name, path in check.files.items()}
            for name, path in check.controls.files.items() if check.controls else ():
                named[f"checks[{index}].controls.files.{name}"] = path
        for key, path in named.items():
            if not self.packet.wants(path):
                raise ValueError(f"{key}: {path} is not in packet.files")
        return self

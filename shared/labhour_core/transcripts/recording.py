"""A session as the console hands it out, and as `labhour replay --save` keeps it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

from labhour_core.labs.lab import Tool
from labhour_core.limits import TRANSCRIPT_READ_CHARS

Gap = Literal["", "hashes", "quota", "disk", "gone", "too_long"]

GAPS: Mapping[Gap, str] = {
    "hashes": "This exercise kept only hashes of prompts then.",
    "quota": "This student's transcripts in this exercise had reached their limit.",
    "disk": "The class's disk was too full for it.",
    "gone": "It was purged, or was lost in a crash.",
    "too_long": "The session is too long to be read whole.",
}
"""Why a step's words are not in the recording."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Edit(NamedTuple):
    """A text, as what to put between the head and the tail of an earlier one."""

    base: str
    """The id of the earlier text, or empty."""
    head: int
    middle: str
    tail: int

    @classmethod
    def between(cls, base: str, old: str, new: str) -> "Edit":
        head = shared_start(old, new)
        tail = shared_start(old[head:][::-1], new[head:][::-1])
        return cls(base, head, new[head : len(new) - tail], tail)

    def applied_to(self, old: str) -> str:
        return old[: self.head] + self.middle + old[len(old) - self.tail :]


def shared_start(one: str, other: str) -> int:
    """How many characters two texts begin with alike. By halves, since Python loops slowly."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one.startswith(other[low:middle], low) else (low, middle - 1)
    return low


class _Step(_Part):
    id: str = ""
    at_ms: int = 0
    """When it ended."""
    ms: float = 0
    gap: Gap = ""

    @property
    def began_ms(self) -> float:
        return self.at_ms - self.ms


class RecordedRequest(_Part):
    name: str
    args: Any = None


class CallStep(_Step):
    kind: Literal["call"] = "call"
    model: str = ""
    backend: str = ""
    outcome: str = "ok"
    queued_ms: float = 0
    tokens: int = 0
    prompt_tokens: int | None = None
    prompt_sha256: str = ""
    text: str = ""
    asked: tuple[RecordedRequest, ...] = ()
    """With `text`, what the ledger has of the reply. Only a step with a gap needs them."""
    path: str = ""
    """Below /v1."""
    request: Edit | None = None
    status: Annotated[int, Field(ge=200, le=599)] = 200
    reply: str = ""
    """As it was sent: one JSON object, or server-sent events."""


class ToolStep(_Step):
    kind: Literal["tool"] = "tool"
    name: str
    args: Any = None
    status: Annotated[int, Field(ge=200, le=599)] = 200
    result: Any = None


class RefusalStep(_Step):
    kind: Literal["refusal"] = "refusal"
    code: str
    count: int = 1
    status: Annotated[int, Field(ge=400, le=599)] = 400
    message: str = ""


Step = Annotated[CallStep | ToolStep | RefusalStep, Field(discriminator="kind")]


class ServedTool(_Part):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    route: str
    offered: bool = True

    @classmethod
    def of(cls, tools: Iterable[Tool]) -> tuple["ServedTool", ...]:
        return tuple(cls.model_validate(tool, from_attributes=True) for tool in tools if tool.route)


class _ShownCheck(_Part):
    name: str
    earned: float
    possible: float


class _ShownGrade(_Part):
    task: str
    verdict: str
    score: float | None
    checks: list[_ShownCheck]


class EpisodeRecord(_Part):
    prompt: str = ""
    answer: str | None = None
    grade: dict[str, Any] | None = None
    """As in `labhour eval --json`. None until the episode is graded."""
    changes: tuple[tuple[str, str, str], ...] = ()
    """Each place in the state that changed, with its value before and after."""
    continues: str = ""
    """The session from whose record its first model calls were answered. They are not among its steps."""

    @field_validator("grade")
    @classmethod
    def _can_be_shown(cls, grade: dict[str, Any] | None) -> dict[str, Any] | None:
        if grade is not None:
            _ShownGrade.model_validate(grade, strict=True)
        return grade


class Recording(_Part):
    labhour_recording: Literal[1]
    session: str = ""
    student: str = ""
    exercise: str = ""
    lab: str = ""
    began_ms: int = 0
    over: bool = True
    envelope: dict[str, Any] = {}
    tools: tuple[ServedTool, ...] | None = None
    """Those that the tool server had for this session, if that is known."""
    episode: EpisodeRecord | None = None
    steps: tuple[Step, ...] = ()

    def with_requests(self) -> Iterator[tuple[CallStep | ToolStep | RefusalStep, str]]:
        """Each step, and a call's request written out. One that cannot be is given a gap."""
        bases = {step.request.base for step in self.steps if isinstance(step, CallStep) and step.request}
        texts, left = {"": ""}, TRANSCRIPT_READ_CHARS
        for step in self.steps:
            if not isinstance(step, CallStep) or step.gap:
                yield step, ""
            elif left <= 0 or step.request is None or step.request.base not in texts:
                yield step.model_copy(update={"gap": "gone" if left > 0 else "too_long"}), ""
            else:
                text = step.request.applied_to(texts[step.request.base])
                texts |= {step.id: text} if step.id and step.id in bases else {}
                left -= len(text)
                yield step, text

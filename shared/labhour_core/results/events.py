"""The ledger's events, a class for each kind. docs/reference/ledger.md says what the fields mean.

A new field is one line, with the default that older events read as. A new kind is a class, and its place
in `_KINDS`. An event keeps the fields that its class does not name, so an older command loses nothing of a
newer server's.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

Milliseconds = int | float


class _Recorded(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Event(_Recorded):
    kind: str
    at: str
    student: str | None = None
    exercise: str | None = None
    session: str = ""
    """Empty outside a session."""
    attempt: str | None = None
    """Its session's, if that is an episode of one."""
    id: str = ""
    simulated: bool = False

    @property
    def at_ms(self) -> int:
        return round(datetime.fromisoformat(self.at).timestamp() * 1000)

    @property
    def place(self) -> tuple[int, ...]:
        """Sorts events as the ledger has them."""
        return tuple(map(int, self.id.split("-")))

    def to_json(self) -> dict[str, Any]:
        """What was recorded, and no default."""
        fields = self.model_dump(exclude_unset=True)
        last = {name: fields.pop(name) for name in ("id", "simulated") if name in fields}
        return fields | last


class SessionEvent(Event):
    envelope: dict[str, Any] = {}
    lab_sha256: str | None = None
    task: str | None = None


class RefusalEvent(Event):
    envelope: dict[str, Any] | None = None
    codes: list[str]
    count: int = 1


class AskedCall(_Recorded):
    name: str
    args: Any = None
    clipped: bool = False


class CallEvent(Event):
    outcome: str = "ok"
    blame: str | None = None
    """For an outcome other than `ok`: `request`, `upstream` or `labhour`. 0.2 did not record it."""
    tool_calls: list[AskedCall] = []
    reply: str = ""
    allowance_turn: bool = False
    backend: str = ""
    model: str = ""
    prompt_sha256: str = ""
    t_generate_ms: Milliseconds = 0
    t_queue_ms: Milliseconds = 0
    tokens: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    dollars: int | float | None = None
    """None is unpriced, which is not free."""
    upper_bound: bool = False
    """Upstream gave no usage, so `dollars` is the most that the call could have cost."""
    allowance_dollars: int | float | None = None
    """The student's part of `dollars`, if that is not all of it."""
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    live_model: str | None = None
    embeddings: bool = False
    session_turn: bool = True
    upstream_status: int | None = None
    upstream_code: str | None = None
    upstream_lasting: bool = False
    transcript: str | None = None
    """Under `record = "full"`: the id of its words in the transcript, or else `quota` or `disk`."""


class ToolEvent(Event):
    name: str = ""
    args: Any = None
    clipped: bool = False
    status: int = 0
    t_execute_ms: Milliseconds = 0
    transcript: str | None = None
    result: Any = None
    call_sha256: str | None = None
    """The blob with a world's call whole, where `result` is left out."""


class FaultEvent(Event):
    """What the stack or the lab did to an episode."""

    blame: str = ""
    code: str = ""
    message: str = ""


class EpisodeEvent(Event):
    task: str = ""
    verdict: str = ""
    score: float | None = None
    reasons: list[str] = []
    answer: str = ""


class SubmissionEvent(Event):
    packet_sha256: str = ""
    submission: str = ""
    ran_on: str | None = None
    purpose: str = "grade"


class AttemptEvent(Event):
    """One for each member of the team, against whom the attempt counts."""

    submission: str = ""
    returned: bool = False
    """It counts no longer, since the agent crashed in its probe."""


class ChoiceEvent(Event):
    """A student named the upload that counts."""

    submission: str = ""


class AppealEvent(Event):
    """A student asked for another look at their grade."""

    text: str = ""


class VerdictEvent(Event):
    verdict: str = ""
    score: float | None = None
    evidence: str | None = None
    packet_sha256: str | None = None
    lab_sha256: str | None = None
    reasons: list[str] = []
    failed_gates: list[str] = []
    grading: int = 1
    submission: str = ""


class InstructorEvent(Event):
    by: str = ""
    action: str = ""

    @property
    def details(self) -> Mapping[str, Any]:
        """What was changed, which each action names in its own way."""
        return self.model_extra or {}

    @property
    def why(self) -> str:
        return str(self.details.get("reason") or "")


_KINDS: dict[str, type[Event]] = {
    "session": SessionEvent,
    "refusal": RefusalEvent,
    "call": CallEvent,
    "tool": ToolEvent,
    "fault": FaultEvent,
    "episode": EpisodeEvent,
    "attempt": AttemptEvent,
    "choice": ChoiceEvent,
    "appeal": AppealEvent,
    "submission": SubmissionEvent,
    "verdict": VerdictEvent,
    "instructor": InstructorEvent,
}


def read_event(fields: Mapping[str, Any]) -> Event:
    """From an event's public JSON. Anything else is a KeyError, TypeError or ValueError."""
    return _KINDS.get(fields["kind"], Event).model_validate(fields)

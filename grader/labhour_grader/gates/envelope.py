"""An envelope is for today's exercise and within its bands."""

from collections.abc import Iterator
from typing import Any

from labhour_core.course.envelope import FIELDS, HINTS, check_envelope
from labhour_core.inputs.jsonio import parse
from labhour_core.results.events import SessionEvent
from labhour_core.results.verdict import Verdict
from labhour_grader.claims import Claim, Claimed, Unspent
from labhour_grader.gate import Docs, Gate, NoOptions, Setting


def run(docs: Docs, options: NoOptions, setting: Setting) -> Verdict:
    where, envelope = docs["envelope"]
    return check_envelope(envelope, setting.exercise_id, setting.policy.bands.model_dump(), where)


def claims(docs: Docs, options: NoOptions, record: Claimed) -> Iterator[Claim]:
    def limits(envelope: Any) -> Any:
        return [envelope.get(field) for field in FIELDS] if isinstance(envelope, dict) else None

    opened = Unspent(limits(event.envelope) for event in record.events if isinstance(event, SessionEvent))
    where, envelope = docs["envelope"]
    yield opened.claim(limits(envelope), where, "a session under this envelope")


GATE = Gate(run, NoOptions, {"envelope": parse}, hints=HINTS, claims=claims)

"""Recomputing every counter from the ledger, one student at a time, while the class runs."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from labhour_core.course.envelope import LIMITS
from labhour_core.models.money import nanodollars
from labhour_core.results.events import (
    AppealEvent,
    AttemptEvent,
    CallEvent,
    EpisodeEvent,
    Event,
    InstructorEvent,
    SessionEvent,
    SubmissionEvent,
    ToolEvent,
    VerdictEvent,
)
from labhour_store.calls.spending import BILLED
from labhour_store.connection import Connection
from labhour_store.keys import key
from labhour_store.ledger import Ledger
from labhour_store.work.marks import RECORDED

_METER = ("turns", "tokens", "held_turns", "held_tokens")
_LIVE_METER = (*_METER, "nanodollars", "held_nanodollars")
_ACCOUNT = (
    *_LIVE_METER,
    "extra_nanodollars",
    "extra_turns",
    "extra_tokens",
    "extension_minutes",
    "volunteer",
    "attempts",
    "extra_attempts",
)
_FOR_ATTEMPTS, _FOR_STAFF = "allowance for attempts", "final runs and baselines"
_SCORE = "score in millionths"
_RIGHTS = "checksum of role and sections"
_VERDICTS = ("pass", "fail", "error")

Counters = Counter[tuple[str, str]]
"""By whose counter it is, and its name."""


class Mismatch(NamedTuple):
    counter: str
    stored: int
    expected: int


class Audit(NamedTuple):
    events: int
    counters: int
    mismatches: list[Mismatch]


def audit(db: Connection, ledger: Ledger) -> Audit:
    events, counters, mismatches = 0, 0, []
    trails = {tuple(trail.split(":", 1)) for trail in db.redis.smembers(key("trails"))}
    roll = db.redis.lrange(key("roll"), 0, -1)
    accounts = {
        (exercise, student) for exercise in db.redis.lrange(key("exercises"), 0, -1) for student in roll
    }
    for exercise, student in sorted(trails | accounts):
        found = db.decide("audit_student", {"exercise": exercise, "student": student})
        stored = _stored(found)
        expected = _recomputed(ledger.trail(exercise, student, found["length"]), found["running"].values())
        stored["ledger", "events"] = found["length"]
        names = sorted(stored.keys() | expected.keys())
        mismatches += [
            Mismatch(f"{student} in {exercise}, {name[0]}: {name[1]}", stored[name], expected[name])
            for name in names
            if stored[name] != expected[name]
        ]
        events, counters = events + found["length"], counters + len(names)
    totals = [Mismatch(*row) for row in db.decide("audit_class", {})]
    return Audit(
        events, counters + len(totals), mismatches + [row for row in totals if row.stored != row.expected]
    )


def _number(fields: Mapping[str, str], name: str) -> int:
    """No counter is ever negative, so -1 stands for anything that is not a count."""
    text = fields.get(name, "0")
    return int(text) if text.isdecimal() else -1


def _stored(found: Mapping[str, Any]) -> Counters:
    stored: Counters = Counter({("allowance", name): _number(found["account"], name) for name in _ACCOUNT})
    account, course = found["account"], found.get("course", {})
    stored.update({("bill", name): _number(account, name) for name in account if name.startswith("model:")})
    for whose, family in ((_FOR_ATTEMPTS, "attempt_account"), (_FOR_STAFF, "staff_account")):
        stored.update({(whose, name): _number(found[family], name) for name in _LIVE_METER})
    stored["course", "is capped"] = int("cap_nanodollars" in course)
    stored["course", "cap_nanodollars"] = _number(course, "cap_nanodollars")
    if found["override"]:
        _note_override(stored, json.loads(found["override"])["score"])
    if found["comment"]:
        stored["comment", "checksum"] = _checksum(found["comment"])
    for mark in json.loads(found["marks"] or "[]"):
        _note_mark(stored, mark)
    for said in json.loads(found["appeal"] or "[]"):
        stored["appeal", "checksum"] += _checksum(said["state"] + said["text"])
    for comment in json.loads(found["line_comments"] or "[]"):
        _note_line_comment(stored, comment)
    for member in map(json.loads, found.get("staff", {}).values()):
        stored[f"staff {member['id']}", _RIGHTS] = _rights(member) if member["key_digest"] else 0
    for session_id, session in found["sessions"].items():
        stored.update(
            {(f"session {session_id}", name): _number(session, name) for name in (*_METER, *LIMITS)}
        )
    for session_id, episode in found["episodes"].items():
        score = json.loads(episode["grade"])["score"] if episode["grade"] else None
        counts = {"seeds": int(episode["seeded"]), "calls": episode["calls"], _SCORE: _millionths(score)}
        stored.update({(f"session {session_id}", name): count for name, count in counts.items()})
    for submission_id, submission in found["submissions"].items():
        whose = f"submission {submission_id}"
        stored.update({(whose, "submitted"): 1, (whose, "gradings"): submission["gradings"]})
        stored.update({(whose, name): int(submission["verdict"] == name) for name in _VERDICTS})
    return stored


def _recomputed(events: Iterator[Event], running: Iterable[Mapping[str, Any]]) -> Counters:
    expected: Counters = Counter()
    for event in events:
        expected["ledger", "events"] += 1
        _apply(expected, event)
    for lease in running:
        allowance = _meter_of(lease.get("attempt"))
        for whose in [f"session {lease['session']}", *([allowance] if lease["backend"] == "live" else [])]:
            expected[whose, "held_turns"] += "embeddings" not in lease
            expected[whose, "held_tokens"] += lease["held_tokens"]
        expected[allowance, "held_nanodollars"] += lease.get("held_nanodollars", 0)
    return expected


def _millionths(score: float | None) -> int:
    return round((score or 0) * 10**6)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _rights(member: Mapping[str, Any]) -> int:
    return _checksum(json.dumps([member["role"], member["sections"]]))


def _note_override(counters: Counters, score: float | None) -> None:
    counters["override", "is set"], counters["override", _SCORE] = int(score is not None), _millionths(score)


def _note_mark(counters: Counters, mark: Mapping[str, Any]) -> None:
    whose = f"mark for {mark['item']} in {mark['upload'] or 'no upload'}"
    counters[whose, "checksum"] = _checksum(json.dumps([mark[name] for name in RECORDED]))


def _note_line_comment(counters: Counters, comment: Mapping[str, Any]) -> None:
    whose = "comment on {path}:{cell}:{line} in {upload}".format_map(comment)
    counters[whose, "checksum"] = (
        _checksum(f"{comment['marker']} {comment['text']}") if comment["text"] else 0
    )


def _meter_of(attempt: str | None) -> str:
    return "allowance" if attempt is None else _FOR_STAFF if "-" in attempt else _FOR_ATTEMPTS


def _charge(expected: Counters, event: CallEvent) -> None:
    expected[f"session {event.session}", "turns"] += event.session_turn
    expected[f"session {event.session}", "tokens"] += event.tokens
    if event.backend != "live":
        return
    allowance, money = _meter_of(event.attempt), nanodollars(event.dollars or 0)
    expected[allowance, "turns"] += event.allowance_turn
    expected[allowance, "tokens"] += event.tokens
    own = money if event.allowance_dollars is None else nanodollars(event.allowance_dollars)
    expected[allowance, "nanodollars"] += own
    if event.live_model:
        unpriced = event.tokens if event.dollars is None else 0
        billed = (1, event.input_tokens, event.output_tokens, event.cached_tokens, money, unpriced)
        for what, amount in zip(BILLED, (*billed, money * event.upper_bound), strict=True):
            expected["bill", f"model:{event.live_model}:{what}"] += amount or 0


def _apply(expected: Counters, event: Event) -> None:
    session = f"session {event.session}"
    match event:
        case SessionEvent():
            expected.update({(session, limit): event.envelope[limit] for limit in LIMITS})
            expected.update({(session, "seeds"): 1} if event.lab_sha256 else {})
        case ToolEvent() if expected[session, "seeds"]:
            expected[session, "calls"] += 1
        case EpisodeEvent():
            expected[session, _SCORE] = _millionths(event.score)
        case AttemptEvent():
            expected["allowance", "attempts"] += -1 if event.returned else 1
        case InstructorEvent(action="grant_attempt"):
            expected["allowance", "extra_attempts"] += 1
        case CallEvent():
            _charge(expected, event)
        case SubmissionEvent():
            expected[f"submission {event.submission}", "submitted"] += 1
        case VerdictEvent():
            submission = f"submission {event.submission}"
            expected[submission, "gradings"] += 1
            for name in _VERDICTS:
                expected[submission, name] = int(event.verdict == name)
        case InstructorEvent(action="top_up"):
            expected["allowance", "extra_turns"] += event.details["turns"]
            expected["allowance", "extra_tokens"] += event.details["tokens"]
            expected["allowance", "extra_nanodollars"] += nanodollars(event.details.get("dollars", 0))
        case InstructorEvent(action="course_cap"):
            expected["course", "is capped"] = int(event.details["dollars"] is not None)
            expected["course", "cap_nanodollars"] = nanodollars(event.details["dollars"] or 0)
        case InstructorEvent(action="override"):
            _note_override(expected, event.details["score"])
        case InstructorEvent(action="mark"):
            _note_mark(expected, event.details)
        case AppealEvent():
            expected["appeal", "checksum"] += _checksum("open" + event.text)
        case InstructorEvent(action="answer"):
            expected["appeal", "checksum"] += _checksum(event.details["state"] + event.details["text"])
        case InstructorEvent(action="line_comment"):
            _note_line_comment(expected, event.details)
        case InstructorEvent(action="comment"):
            expected["comment", "checksum"] = _checksum(event.details["text"])
        case InstructorEvent(action="staff_add" | "staff_set" | "staff_revoke"):
            rights = 0 if event.details["revoked"] else _rights(event.details)
            expected[f"staff {event.details['staff']}", _RIGHTS] = rights
        case InstructorEvent(action="extend"):
            expected["allowance", "extension_minutes"] = event.details["minutes"]
        case InstructorEvent(action="volunteer"):
            expected["allowance", "volunteer"] = int(event.details["on"])

"""The class's LMS: which course it is, who is who there, and the scores that were sent to it.

    lms                 hash     platform, course, roster (the last sync) and tool_key (encrypted)
    lms_offers          hash     deployment and course id -> a course from which a teacher has launched
    lms_students        hash     S -> their id in the LMS
    lms_sections        hash     S -> the sections that the LMS last gave them
    lms_staff           hash     their id in the LMS -> their id here, and the role that the LMS last gave
    lms_columns         hash     X -> Column
    lms_sent:X          hash     S -> Delivery
    lms_due             zset     X, or nothing for the roster -> when its job is next due
    rate:lms:…          string   a nonce that was used, or a student who has just replaced their key

What is owed to the LMS is the difference between the gradebook and lms_sent. RQ only carries the word to
look, so a job that is lost or repeated loses no score.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from labhour_core.course.lms import COURSES_OFFERED, Delivery, LmsColumn, LmsCourse, Platform, RosterSync
from labhour_core.course.people import StaffRole
from labhour_core.errors import Refusal
from labhour_store.connection import Connection
from labhour_store.keys import digest, key
from labhour_store.ledger import Ledger

if TYPE_CHECKING:
    from rq import Queue

ROSTER = ""
"""In place of an exercise's id, for the job that syncs the roster."""
_MAY_MOVE_A_GRADE = ("verdict", "instructor", "submission", "choice")
_EVENTS = 2000
"""Past this many, comparing every exercise is quicker than reading them."""


class StaffLink(NamedTuple):
    id: str
    role: StaffRole
    listed_as_student: bool = False
    """Moodle's roster cannot tell a non-editing teacher from a student."""


class Lms:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._db = db
        self._redis = db.redis
        self._ledger = ledger

    def platform(self) -> Platform | None:
        text = self._redis.hget(key("lms"), "platform")
        return Platform.model_validate_json(text) if text else None

    def course(self) -> LmsCourse | None:
        text = self._redis.hget(key("lms"), "course")
        return LmsCourse.model_validate_json(text) if text else None

    def register(self, platform: Platform) -> None:
        def attempt(change: Any) -> None:
            old = self.platform()
            if old and self.course() and (old.issuer, old.client_id) != (platform.issuer, platform.client_id):
                message = "This class is joined to a course under another registration. Disconnect it first."
                raise Refusal("lms_connected", message, 409)
            change.multi()
            change.hset(key("lms"), "platform", platform.model_dump_json()).delete(key("lms_offers"))
            self._ledger.note(change, "lms_register", issuer=platform.issuer, client_id=platform.client_id)

        self._redis.transaction(attempt, key("lms"))

    def disconnect(self) -> None:
        """Students, staff and the tool's key stay."""
        sent = [key("lms_sent", one) for one in self._redis.lrange(key("exercises"), 0, -1)]
        change = self._redis.pipeline().hdel(key("lms"), "platform", "course", "roster")
        families = ("offers", "students", "sections", "staff", "columns", "due")
        change.delete(*(key(f"lms_{name}") for name in families), *sent)
        self._ledger.note(change, "lms_disconnect")
        change.execute()

    def tool_key(self) -> str:
        return str(self._redis.hget(key("lms"), "tool_key") or "")

    def replace_tool_key(self, old: str, new: str) -> None:
        """Unless another process just has."""

        def attempt(change: Any) -> None:
            if self.tool_key() == old:
                change.multi()
                change.hset(key("lms"), "tool_key", new)

        self._redis.transaction(attempt, key("lms"))

    def offers(self) -> dict[str, LmsCourse]:
        found = self._redis.hgetall(key("lms_offers"))
        return {name: LmsCourse.model_validate_json(text) for name, text in sorted(found.items())}

    def offer(self, course: LmsCourse) -> None:
        """The newest always has a place, so that others' launches cannot crowd out the right one."""
        name = digest(json.dumps([course.deployment, course.id]))
        others = [other for other in self._redis.hkeys(key("lms_offers")) if other != name]
        change = self._redis.pipeline().hdel(key("lms_offers"), "", *others[COURSES_OFFERED - 1 :])
        change.hset(key("lms_offers"), name, course.model_dump_json()).execute()

    def accept(self, offer: str) -> LmsCourse:
        def attempt(change: Any) -> LmsCourse:
            if self.course() or (course := self.offers().get(offer)) is None:
                raise Refusal(
                    "unknown_course", "That course is not on offer. Open the link in it again.", 404
                )
            change.multi()
            change.hset(key("lms"), "course", course.model_dump_json()).delete(key("lms_offers"))
            change.zadd(key("lms_due"), {ROSTER: 0})
            self._ledger.note(change, "lms_course", course=course.id, title=course.title)
            return course

        course: LmsCourse = self._redis.transaction(attempt, key("lms"), value_from_callable=True)
        return course

    def update_course(self, old: LmsCourse, new: LmsCourse) -> None:
        def attempt(change: Any) -> None:
            if self.course() == old:
                change.multi()
                change.hset(key("lms"), "course", new.model_dump_json())

        self._redis.transaction(attempt, key("lms"))

    def is_first_use(self, what: str, seconds: int) -> bool:
        """True once in that time, whoever else asks at the same moment."""
        return bool(self._redis.set(key("rate", "lms", digest(what)), 1, nx=True, ex=seconds))

    def users(self) -> dict[str, str]:
        """Each student's id in the LMS."""
        return dict(self._redis.hgetall(key("lms_students")))

    def knows(self, student: str) -> bool:
        return bool(self._redis.hexists(key("lms_students"), student))

    def link_students(self, users: Mapping[str, str]) -> None:
        """One who is already linked stays so."""
        if users:
            change = self._redis.pipeline()
            for student, user in users.items():
                change.hsetnx(key("lms_students"), student, user)
            self._ledger.note(change, "lms_link", students=len(users))
            change.execute()

    def sections(self, student: str) -> tuple[str, ...]:
        return tuple(json.loads(self._redis.hget(key("lms_sections"), student) or "[]"))

    def note_sections(self, student: str, sections: Sequence[str]) -> None:
        self._redis.hset(key("lms_sections"), student, json.dumps(sections))

    def forget(self, student: str) -> None:
        """If the LMS still lists them, its next sync enrols them afresh."""
        change = self._redis.pipeline().hdel(key("lms_students"), student).hdel(key("lms"), "roster")
        change.hdel(key("lms_sections"), student)
        for exercise in self._redis.lrange(key("exercises"), 0, -1):
            change.hdel(key("lms_sent", exercise), student)
        change.execute()

    def staff(self) -> dict[str, StaffLink]:
        found = self._redis.hgetall(key("lms_staff"))
        return {user: StaffLink(*json.loads(text)) for user, text in found.items()}

    def link_staff(self, user: str, link: StaffLink) -> None:
        self._redis.hset(key("lms_staff"), user, json.dumps(link))

    def last_sync(self) -> RosterSync | None:
        text = self._redis.hget(key("lms"), "roster")
        return RosterSync.model_validate_json(text) if text else None

    def note_sync(self, sync: RosterSync) -> None:
        self._redis.hset(key("lms"), "roster", sync.model_dump_json())

    def column(self, exercise: str) -> LmsColumn | None:
        text = self._redis.hget(key("lms_columns"), exercise)
        return LmsColumn.model_validate_json(text) if text else None

    def set_column(self, exercise: str, column: LmsColumn | None) -> None:
        if column:
            self._redis.hset(key("lms_columns"), exercise, column.model_dump_json())
        else:
            self._redis.hdel(key("lms_columns"), exercise)

    def deliveries(self, exercise: str) -> dict[str, Delivery]:
        found = self._redis.hgetall(key("lms_sent", exercise))
        return {student: Delivery.model_validate_json(text) for student, text in found.items()}

    def note_deliveries(self, exercise: str, deliveries: Mapping[str, Delivery]) -> None:
        """Nothing is kept for a student who was erased meanwhile, or once the LMS is disconnected."""
        if linked := {one: each.model_dump_json() for one, each in deliveries.items() if self.knows(one)}:
            self._redis.hset(key("lms_sent", exercise), mapping=linked)

    def look_at(self, exercises: Iterable[str], when: int = 0) -> None:
        """Have their jobs run by then."""
        if due := dict.fromkeys(exercises, when):
            self._redis.zadd(key("lms_due"), due, lt=True)

    def changed_since(self, event_id: str | None) -> tuple[set[str], str]:
        """The exercises in which a grade may have changed after that event, and the latest event."""
        last = self._ledger.last_id()
        events = self._redis.xrange(key("ledger"), f"({event_id}", last, count=_EVENTS) if event_id else []
        changed = {fields["exercise"] for _, fields in events if fields["kind"] in _MAY_MOVE_A_GRADE}
        if event_id is None or "" in changed or len(events) == _EVENTS:
            changed = set(self._redis.lrange(key("exercises"), 0, -1))
        return changed, last

    @cached_property
    def queue(self) -> "Queue":
        from rq import Queue
        from rq.serializers import JSONSerializer

        return Queue("lms", self._db.jobs, serializer=JSONSerializer)

    def enqueue_due(self, job: str, seconds: int) -> None:
        for exercise in self._redis.zrangebyscore(key("lms_due"), 0, self._db.now()):
            self._redis.zrem(key("lms_due"), exercise)
            self.queue.enqueue(job, exercise, job_timeout=seconds, result_ttl=0, failure_ttl=60)

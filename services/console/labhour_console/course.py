"""What every operation works on: the course, and who is asking."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

from flask import current_app, g
from pydantic_core import CoreSchema, core_schema
from tzlocal import get_localzone_name

from labhour_core.errors import Refusal
from labhour_core.people import Principal
from labhour_core.settings import Settings
from labhour_store import Store
from labhour_store.labs import Labs
from labhour_store.students import Student


@dataclass(frozen=True, eq=False)
class Course:
    settings: Settings
    store: Store
    catalog: Labs
    asker: Principal | None = None

    @property
    def principal(self) -> Principal:
        if self.asker is None:
            raise Refusal("invalid_key", "Sign in first.", 401)
        return self.asker

    def seen_by(self, principal: Principal | None) -> "Course":
        return replace(self, asker=principal)

    def zone(self) -> ZoneInfo:
        """The one that the instructor set, or else this machine's."""
        return ZoneInfo(self.store.room.switches().timezone or get_localzone_name() or "UTC")

    def students(self) -> list[Student]:
        """Those whom the principal looks after, in the roster's order."""
        return [one for one in self.store.students.all() if self.principal.looks_after(one.sections)]

    def student_ids(self) -> list[str]:
        """Of `students`. For the whole class, it reads nothing but the ids."""
        if self.principal.is_among("staff of every section"):
            return self.store.students.ids()
        return [one.id for one in self.students()]

    def may_read(self, team: Sequence[str]) -> bool:
        """The work of these students."""
        return self.principal.may_read({one.id: one.sections for one in self.store.students.some(team)})

    def may_read_work(self, exercise: str, student: str) -> bool:
        """What this student did in this exercise, which a partner shares."""
        return self.may_read(self.store.exercises.team(exercise, student))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        """As an operation's argument, it is taken as it is and never built from JSON."""
        return core_schema.is_instance_schema(cls)


def current_course() -> Course:
    """The running app's, as this request's principal sees it."""
    found: Course = current_app.extensions["labhour"]
    return found.seen_by(g.get("principal"))

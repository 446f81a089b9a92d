"""What every operation works on: the course, and who is asking."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

from flask import current_app, g
from pydantic_core import CoreSchema, core_schema
from tzlocal import get_localzone_name

from labhour_core.course.people import Principal
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip
from labhour_core.settings import Settings
from labhour_store import Store
from labhour_store.people.students import Student
from labhour_store.work.labs import Labs


@dataclass(frozen=True, eq=False)
class Course:
    settings: Settings
    store: Store
    catalog: Labs
    asker: Principal | None = None
    section: str = ""
    """The one that lists of students are narrowed to, if any."""

    @property
    def principal(self) -> Principal:
        if self.asker is None:
            raise Refusal("invalid_key", "Sign in first.", 401)
        return self.asker

    def seen_by(self, principal: Principal | None) -> "Course":
        store = self.store.for_students if principal and principal.is_student else self.store
        return replace(self, asker=principal, store=store)

    def zone(self) -> ZoneInfo:
        """The one that the instructor set, or else this machine's."""
        return ZoneInfo(self.store.room.switches().timezone or get_localzone_name() or "UTC")

    def students(self) -> list[Student]:
        """Those whom the principal looks after, in the roster's order."""
        own = [one for one in self.store.students.all() if self.principal.looks_after(one.sections)]
        return [one for one in own if self.section in one.sections] if self.section else own

    def student_ids(self) -> list[str]:
        """Of `students`. For the whole class, it reads nothing but the ids."""
        return self.store.students.ids() if self.is_whole else [one.id for one in self.students()]

    @property
    def is_whole(self) -> bool:
        """Whether `students` is everyone."""
        return not self.section and self.principal.is_among("staff of every section")

    def sections(self) -> list[str]:
        """Those of the roster that the principal looks after."""
        named = {section for one in self.store.students.all() for section in one.sections}
        return sorted((one for one in named if self.principal.looks_after([one])), key=str.casefold)

    def section_named(self, typed: str) -> str:
        """As the roster spells it."""
        sections, plain = self.sections(), " ".join(typed.split()).casefold()
        for section in [typed] if typed in sections else sections:
            if section == typed or section.casefold() == plain:
                return section
        known = f"There are: {', '.join(sections)}." if sections else "Import a roster with a Section column."
        raise Refusal("unknown_section", f"No section is named {clip(typed, 100)!r}. {known}", 404)

    def narrowed(self, section: str) -> "Course":
        """To one section. An empty name changes nothing."""
        return replace(self, section=self.section_named(section)) if section else self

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

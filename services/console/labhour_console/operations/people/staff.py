"""Adding and revoking TAs and instructors. A key is shown once, when it is made."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.people.roster import Filled
from labhour_core.course.people import StaffRole
from labhour_core.errors import Refusal
from labhour_core.limits import SECTIONS_NAMED
from labhour_store.people.staff import Member

Sections = Annotated[tuple[Filled, ...], Field(max_length=SECTIONS_NAMED)]


@dataclass(frozen=True)
class Added:
    id: str
    name: str
    role: StaffRole
    key: str


@dataclass(frozen=True)
class ListedMember:
    id: str
    name: str
    role: StaffRole
    sections: tuple[str, ...]
    revoked: bool


@operation("instructor")
def add_staff(course: Course, *, id: Filled, name: Filled, role: StaffRole, sections: Sections = ()) -> Added:
    """With `sections`, a TA sees and helps only the students in those."""
    return Added(
        id, name, role, course.store.staff.add(Member(id, name, role, _known(course, role, sections)))
    )


@operation("instructor")
def list_staff(course: Course) -> list[ListedMember]:
    return [_listed(one) for one in course.store.staff.all()]


@operation("instructor")
def set_staff(
    course: Course, *, id: str, role: StaffRole, sections: Sections = (), reason: Remark = ""
) -> ListedMember:
    """They keep their key."""
    known = _known(course, role, sections)
    return _listed(course.store.staff.update(id, lambda old: replace(old, role=role, sections=known), reason))


@operation("instructor")
def revoke_staff(course: Course, *, id: str, reason: Remark = "") -> ListedMember:
    return _listed(course.store.staff.revoke(id, reason))


def _known(course: Course, role: StaffRole, sections: tuple[str, ...]) -> tuple[str, ...]:
    if sections and role != "ta":
        raise Refusal("invalid_request", "Only a TA can be limited to some sections.")
    return tuple(dict.fromkeys(map(course.section_named, sections)))


def _listed(member: Member) -> ListedMember:
    return ListedMember(member.id, member.name, member.role, member.limited_to, member.revoked)

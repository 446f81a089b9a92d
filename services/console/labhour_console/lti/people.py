"""Who someone in the LMS is here: a student, who may have come from a file, or a member of staff."""

import html
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pylti1p3.names_roles import NamesRolesProvisioningService

from labhour_console.auth import principal_of_staff
from labhour_console.course import Course
from labhour_console.lti import services, tool
from labhour_console.lti.claims import LmsPerson
from labhour_console.rosters import RosterRow
from labhour_console.rosters.merge import Merged
from labhour_core.course.lms import RosterSync
from labhour_core.course.people import OWNER_ID, STACK_ID, Principal, Role, StaffRole
from labhour_core.course.rehearsal import is_simulated, real
from labhour_core.errors import Refusal
from labhour_core.limits import ROSTER_ROWS
from labhour_store import Store
from labhour_store.keys import digest
from labhour_store.people.lms import StaffLink
from labhour_store.people.staff import Member
from labhour_store.people.students import Student

_LISTED = 50


class Place(NamedTuple):
    role: Role
    listed_as_student: bool = False
    """Though on the staff."""


def _made_id(person: LmsPerson) -> str:
    return f"lms-{digest(person.user)[:12]}"


def _row(person: LmsPerson) -> RosterRow:
    email = person.email if "@" in person.email else None
    student_id = person.number or person.login or email or _made_id(person)
    return RosterRow(student_id, person.full_name or student_id, email, person.login or None, {}, 0)


def enrol(store: Store, people: Sequence[LmsPerson]) -> tuple[int, list[str]]:
    """Link each to their student, who is enrolled if need be. Gives how many were, and why any could not be.

    A student from a file keeps the file's id, name and sections.
    """
    links: dict[str, str] = {}
    clashes: list[str] = []

    def merge(enrolled: list[Student]) -> list[Student]:
        links.clear()
        clashes.clear()
        users, known, new = store.lms.users(), Merged(real(enrolled)), list[Student]()
        linked = {users[one.id] for one in enrolled if one.id in users}
        for person in people:
            if person.user in linked:
                continue
            row = _row(person)
            matches = known.matching(row)
            student = matches[0] if matches else Student(row.id, row.name, row.email, row.login)
            if len(matches) > 1:
                clashes.append(
                    f"{row.name} matches several students: {', '.join(sorted(m.id for m in matches))}."
                )
            elif student.id in links or (matches and student.id in users):
                clashes.append(f"{row.name} matches {student.id}, who is someone else in the LMS.")
            elif is_simulated(student) or (not matches and len(enrolled) + len(new) >= ROSTER_ROWS):
                clashes.append(f"{row.name} has a rehearsal's id, or the class is full.")
            else:
                links[student.id] = person.user
                linked.add(person.user)
                new += [] if matches else [student]
        return new

    added = store.students.enrol(merge)
    store.lms.link_students(links)
    return len(added), clashes


def _linked(store: Store, person: LmsPerson) -> list[Student]:
    return store.students.some([one for one, user in store.lms.users().items() if user == person.user])


def student_of(store: Store, person: LmsPerson) -> Student:
    if not (found := _linked(store, person)):
        store.db.require_space()
        enrol(store, [person])
        if not (found := _linked(store, person)):
            why = "Your id or email in the LMS is another student's here too. Tell your instructor."
            raise Refusal("lti_unmatched", why, 409)
    if not store.students.key_digest(found[0].id):
        raise _revoked()
    if person.sections is not None:
        _follow_sections(store, found[0], person.sections)
    return found[0]


def _follow_sections(store: Store, student: Student, sections: tuple[str, ...]) -> None:
    """Unless an instructor has given them others, on which their closing times may rest."""
    if student.sections != sections and student.sections in ((), store.lms.sections(student.id)):
        store.students.enrol(
            lambda all: [replace(one, sections=sections) for one in all if one.id == student.id]
        )
        store.lms.note_sections(student.id, sections)


def place_of(course: Course, person: LmsPerson) -> Place:
    """The least role that both a launch and the LMS's roster support.

    At a launch Moodle calls managers, administrators and non-editing teachers Instructor, enrolled or not,
    and a teacher who has switched role Learner. Its roster calls a non-editing teacher Learner.
    """
    store, claimed = course.store, person.role
    if claimed is None:
        raise _no_role("A test student or a guest gets no key.")
    if claimed == "student" and person.user in store.lms.users().values():
        return Place("student")
    try:
        listed = next((one.role for one in _members(course) if one.user == person.user), None)
    except services.LmsTrouble as trouble:
        return _place_without_roster(store, person, claimed, trouble)
    if listed is None:
        raise _no_role("The LMS does not list you as one. Ask to be enrolled in the course.")
    if claimed != "student":
        return Place("instructor" if claimed == listed == "instructor" else "ta", listed == "student")
    link = store.lms.staff().get(person.user)
    if listed != "student" or (link and link.listed_as_student and not store.staff.get(link.id).revoked):
        raise _switched()
    return Place("student")


def _place_without_roster(store: Store, person: LmsPerson, claimed: Role, trouble: Refusal) -> Place:
    """Nobody joins the staff, or rises in it, on a launch's word alone. A student need not wait."""
    link = store.lms.staff().get(person.user)
    if claimed == "student":
        if link and not store.staff.get(link.id).revoked:
            raise _switched()
        return Place("student")
    if link:
        return Place("ta" if claimed == "ta" else link.role, link.listed_as_student)
    if _same_member(store, person):
        return Place(claimed)
    why = f"Only the LMS's roster can show that you teach this course. {trouble.message}"
    raise services.LmsTrouble(f"{why} An instructor can also add you on the Staff page, under your email.")


def _no_role(why: str) -> Refusal:
    return Refusal("lti_no_role", f"labhour is for this course's students, TAs and teachers. {why}", 403)


def _switched() -> Refusal:
    return _no_role("You are on its staff, and have come as a student. Return to your own role in the LMS.")


def staff_of(course: Course, person: LmsPerson, role: StaffRole, listed_as_student: bool) -> Principal:
    """A role that an instructor changed here holds until the LMS changes its own."""
    staff, lms = course.store.staff, course.store.lms
    link = lms.staff().get(person.user)
    member = staff.find(link.id) if link else _same_member(course.store, person)
    if member is None:
        wanted = _row(person).id
        taken = wanted.casefold() in (OWNER_ID, STACK_ID) or staff.find(wanted)
        member = Member(_made_id(person) if taken else wanted, person.full_name or wanted, role)
        staff.add(member)
    elif member.revoked:
        raise _revoked()
    elif member.role != role and (link.role != role if link else role == "ta"):
        staff.update(member.id, lambda old: replace(old, role=role), "their role in the LMS")
    lms.link_staff(person.user, StaffLink(member.id, role, listed_as_student))
    # Until they first came, nothing told them from a student.
    for student in _linked(course.store, person):
        if course.store.students.withdraw(student.id, "on the staff in the LMS"):
            lms.forget(student.id)
    return principal_of_staff(course, member.id)


def _same_member(store: Store, person: LmsPerson) -> Member | None:
    """One whom an instructor added by hand, under their id, login or email."""
    names = {name.casefold() for name in (person.number, person.login, person.email, _made_id(person))}
    linked = {link.id for link in store.lms.staff().values()}
    return next(
        (one for one in store.staff.all() if one.id.casefold() in names and one.id not in linked), None
    )


def _revoked() -> Refusal:
    return Refusal("invalid_key", "Your access to this class was revoked. Ask the instructor.", 403)


def sync_roster(course: Course) -> RosterSync:
    """Enrol the course's students. As with a file, no one is removed."""
    store = course.store
    try:
        members = _members(course)
    except services.LmsTrouble as trouble:
        sync = RosterSync(at=store.db.now(), trouble=trouble.message)
    else:
        teaching = _teaching(store, members)
        students = [one for one in members if one.role == "student" and one.user not in teaching]
        added, clashes = enrol(store, students)
        _mend_names(store, students)
        gone = _gone(store, members)[:_LISTED]
        sync = RosterSync(
            at=store.db.now(),
            students=len(students),
            added=added,
            clashes=tuple(clashes[:_LISTED]),
            gone=gone,
        )
    store.lms.note_sync(sync)
    return sync


def _mend_names(store: Store, people: Sequence[LmsPerson]) -> None:
    """Those that were stored as Moodle's roster escapes them."""
    users, names = store.lms.users(), {one.user: one.full_name for one in people}
    store.students.enrol(
        lambda enrolled: [
            replace(one, name=name)
            for one in enrolled
            if one.name != (name := html.unescape(one.name)) == names.get(users.get(one.id, ""))
        ]
    )


def _teaching(store: Store, members: Sequence[LmsPerson]) -> set[str]:
    unmarked = {user for user, link in store.lms.staff().items() if link.listed_as_student}
    return {one.user for one in members if one.role and (one.role != "student" or one.user in unmarked)}


def _members(course: Course) -> list[LmsPerson]:
    ours = course.store.lms.course()
    if ours is None or ours.members_url is None:
        raise services.LmsTrouble("The LMS offers no roster. Allow Names and Roles, and open the link again.")
    registration = tool.registration(course)
    with services.calling(), services.session() as session:
        where = {"context_memberships_url": ours.members_url}
        listing = NamesRolesProvisioningService(services.Connector(registration, session), where)  # type: ignore[arg-type]
        return [LmsPerson.model_validate(member) for member in listing.get_members()]


def _gone(store: Store, members: Sequence[LmsPerson]) -> tuple[str, ...]:
    """Staff first, since their keys matter most."""
    teaching = _teaching(store, members)
    learning, with_keys = {one.user for one in members if one.role == "student"}, store.students.with_keys()
    staff = {link.id for user, link in store.lms.staff().items() if user not in teaching}
    students = [one for one, user in store.lms.users().items() if user not in learning and one in with_keys]
    return (*(one.id for one in store.staff.all() if one.id in staff and not one.revoked), *students)

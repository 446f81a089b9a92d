"""Opening, changing, closing and removing exercises, and who works with whom and until when."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field

from labhour_console import times
from labhour_console.course import Course
from labhour_console.operations import Remark, operation
from labhour_console.operations.work import policies
from labhour_console.operations.work.labs import Lesson, lesson, refuse_route_conflict, usable_lab
from labhour_console.operations.work.pairing import keeping_grades
from labhour_console.operations.work.rubrics import followed
from labhour_console.operations.work.timing import retimed
from labhour_core.course.lateness import Window
from labhour_core.course.policy import Policy
from labhour_core.course.rehearsal import PREFIX, is_simulated, together
from labhour_core.errors import Refusal
from labhour_core.labs.rubric import Rubric
from labhour_grader.witness import why_never_witnessed
from labhour_store.records import removal
from labhour_store.work.exercises import Exercise

PolicyKeys = dict[str, Any]
"""Some keys of a policy, as in TOML."""
Team = list[str]

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_TEAM_SIZE = 6


@dataclass(frozen=True)
class Times:
    opens_at: str | None
    closes_at: str | None


@dataclass(frozen=True)
class Described:
    """An exercise, with its times in the class's zone."""

    id: str
    lab: str
    open: bool
    started_at: str | None
    closes_at: str | None
    timezone: str
    policy: Policy
    simulated: bool
    opens_at: str | None
    late_until: str | None
    """The end of the policy's late days."""
    sections: Mapping[str, Times]
    """Those with times of their own. Where one is None, the class's applies."""
    has_final: bool
    held: bool
    """Its grades wait for staff to release them."""
    marking: Rubric | None


@dataclass(frozen=True)
class Explained(Described):
    """For staff alone."""

    grading: list[str]
    """In a world, sentences on how attempts are graded."""
    unset: list[str]
    """The keys of the policy whose values follow from the rest."""


@dataclass(frozen=True)
class Taught(Lesson, Described):
    pass


@dataclass(frozen=True)
class Extension:
    student: str
    minutes: int
    closes_at: str | None


@dataclass(frozen=True)
class Extended(Extension):
    exercise: str


@dataclass(frozen=True)
class Detailed(Lesson, Explained):
    extensions: list[Extension]
    teams: list[Team]


@dataclass(frozen=True)
class RemovedExercise:
    exercise: str
    students: int
    """Those whose work went with it."""
    in_lms: bool
    """The LMS has a column for it, which stays there."""


def describe(course: Course, exercise: Exercise, zone: ZoneInfo | None = None) -> Described:
    zone = zone or course.zone()
    return Described(
        id=exercise.id,
        lab=exercise.lab,
        open=exercise.open,
        started_at=times.shown(exercise.started_at, zone),
        closes_at=times.shown(exercise.closes_at, zone),
        timezone=zone.key,
        policy=exercise.policy,
        simulated=is_simulated(exercise),
        opens_at=times.shown(exercise.opens_at, zone),
        late_until=times.shown(Window(None, exercise.closes_at).late_until(exercise.policy.late), zone),
        sections={
            name: Times(times.shown(own.opens_at, zone), times.shown(own.closes_at, zone))
            for name, own in exercise.sections.items()
        },
        has_final=exercise.has_final,
        held=exercise.is_held,
        marking=exercise.rubric,
    )


def _explained(course: Course, exercise: Exercise) -> Explained:
    grading = policies.how_graded(course, exercise)
    return Explained(**vars(describe(course, exercise)), grading=grading, unset=sorted(exercise.unset))


def taught(course: Course, exercise: Exercise) -> Taught:
    return Taught(**vars(describe(course, exercise)), **vars(lesson(course, exercise)))


@operation("staff")
def list_exercises(course: Course) -> list[Described]:
    return [describe(course, exercise) for exercise in course.store.exercises.all()]


@operation("staff")
def show_exercise(course: Course, *, exercise: str) -> Detailed:
    """With its lab's title and timetable, its extensions and its pairs."""
    found, zone = followed(course, course.store.exercises.get(exercise)), course.zone()
    accounts = course.store.accounts.some(exercise, course.student_ids())
    extended = [student for student, account in accounts.items() if account.extension_minutes]
    extensions = [
        Extension(student, accounts[student].extension_minutes, times.shown(window.closes_at, zone))
        for student, window in course.store.windows.of(found, extended).items()
    ]
    teams = list_teams(course, exercise=exercise)
    about = vars(_explained(course, found)) | vars(lesson(course, found))
    return Detailed(**about, extensions=extensions, teams=teams)


@operation("instructor")
def open_exercise(
    course: Course,
    *,
    lab: str,
    id: str,
    policy: PolicyKeys | None = None,
    closes_at: str = "",
    opens_at: str = "",
    section: str = "",
) -> Explained:
    """A closed exercise opens again with its policy, counters and grades."""
    check_id(id)
    chosen = usable_lab(course, lab)

    def opened(old: Exercise | None) -> Exercise:
        if old and (old.open or old.lab != lab):
            state = (
                "open; change it with `labhour exercise set`"
                if old.lab == lab
                else f"an exercise of {old.lab}"
            )
            raise Refusal("exercise_exists", f"{id} is already {state}.", 409)
        refuse_route_conflict(course, chosen)
        if old is None:
            policies.require_choice_of_model(course, chosen, policy or {})
        new = policies.settled(
            course, replace(old or policies.fresh(course, id, chosen), open=True), policy or {}
        )
        policies.refuse_ungradable(course, new, old)
        refuse_unpassable(course, new)
        return retimed(course, new, section, opens_at, closes_at)

    return _explained(course, course.store.exercises.put(id, opened, "open"))


@operation("instructor")
def set_exercise(
    course: Course,
    *,
    exercise: str,
    policy: PolicyKeys | None = None,
    closes_at: str = "",
    opens_at: str = "",
    section: str = "",
    restart_timer: bool = False,
    reason: Remark = "",
) -> Explained:
    """`policy` is laid over the present one. The times are as for `retimed`."""

    def change(old: Exercise) -> Exercise:
        if section and (policy or restart_timer):
            raise Refusal(
                "invalid_request", "A section has only times of its own. Change the rest without it."
            )
        new = retimed(course, old, section, opens_at, closes_at)
        if policy:
            new = policies.settled(course, new, policy)
            policies.refuse_ungradable(course, new, old)
        if policy and policy.get("require_witness"):
            refuse_unpassable(course, new)
        return replace(new, started_at=course.store.db.now()) if restart_timer else new

    return _explained(course, course.store.exercises.update(exercise, change, "set", reason))


@operation("instructor")
def close_exercise(course: Course, *, exercise: str, reason: Remark = "") -> Described:
    closed = course.store.exercises.update(exercise, lambda old: replace(old, open=False), "close", reason)
    return describe(course, closed)


@operation("instructor")
def remove_exercise(
    course: Course, *, exercise: str, with_work: bool = False, reason: Remark = ""
) -> RemovedExercise:
    """With its work, grades and events, for good. What it spent still counts towards the course's cap."""
    store = course.store
    students = removal.students_with_work(store, store.exercises.get(exercise).id)
    if students and not with_work:
        message = f"{exercise} has the work of {students} student{'s' * (students != 1)}."
        raise Refusal("exercise_has_work", message, 409)
    close_exercise(course, exercise=exercise, reason=reason)
    in_lms = store.lms.column(exercise) is not None
    removal.remove_exercise(store, exercise, reason)
    return RemovedExercise(exercise, students, in_lms)


@operation("staff")
def extend(
    course: Course,
    *,
    exercise: str,
    student: str,
    minutes: Annotated[int, Field(ge=0, le=525_600)],
    reason: Remark = "",
) -> Extended:
    """The student's closing time is `minutes` later, and so is a partner's. It replaces an earlier one."""
    found = course.store.exercises.get(exercise)
    course.store.accounts.extend(exercise, course.store.students.get(student).id, minutes, reason)
    closes_at = course.store.windows.get(found, student).closes_at
    return Extended(student, minutes, times.shown(closes_at, course.zone()), exercise)


@operation("staff")
def list_teams(course: Course, *, exercise: str) -> list[Team]:
    teams = course.store.exercises.teams(course.store.exercises.get(exercise).id, course.student_ids())
    return [team for student, team in teams.items() if team[1:] and student == next(filter(teams.get, team))]


@operation("instructor")
def pair(
    course: Course,
    *,
    exercise: str,
    students: Annotated[list[str], Field(min_length=1, max_length=_TEAM_SIZE)],
    reason: Remark = "",
) -> list[Team]:
    """These students work together in this exercise. One student alone leaves their pair."""
    team = [course.store.students.get(student).id for student in dict.fromkeys(students)]
    with keeping_grades(course.store, course.store.exercises.get(exercise)):
        course.store.exercises.form_teams(exercise, [team], reason)
    return list_teams(course, exercise=exercise)


@operation("instructor")
def pair_the_rest(course: Course, *, exercise: str, reason: Remark = "") -> list[Team]:
    """Pair all who are alone, within sections and in the roster's order. An odd one joins the last pair."""
    found = course.store.exercises.get(exercise)

    def pairs(paired: Mapping[str, Sequence[str]]) -> list[Team]:
        with_keys, alone = course.store.students.with_keys(), dict[frozenset[str], list[str]]()
        for one in course.students():
            if together(one, found) and one.id in with_keys and one.id not in paired:
                alone.setdefault(frozenset(one.sections), []).append(one.id)
        return [team for section in alone.values() for team in _in_twos(section)]

    with keeping_grades(course.store, found):
        course.store.exercises.regroup(exercise, pairs, reason)
    return list_teams(course, exercise=exercise)


def _in_twos(students: list[str]) -> list[Team]:
    teams = [students[place : place + 2] for place in range(0, len(students) - 1, 2)]
    if teams and len(students) % 2:
        teams[-1].append(students[-1])
    return teams


def refuse_unpassable(course: Course, exercise: Exercise) -> None:
    policy = exercise.policy
    if policy.require_witness and (why := why_never_witnessed(course.catalog.get(exercise.lab), policy)):
        raise Refusal(
            "invalid_policy", f"With require_witness nobody could pass {exercise.lab}, since {why}."
        )


def check_id(id: str) -> None:
    if not _ID.fullmatch(id) or is_simulated(id):
        message = f"An id is up to 64 letters, digits, dots, - and _, such as lab-03, and not {PREFIX}…"
        raise Refusal("invalid_exercise_id", message)

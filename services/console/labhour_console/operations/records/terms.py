"""Carrying a course into its next term: exercises, policies and dates, and nothing of any student."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, StrictBool

from labhour_console import times
from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.operations.work import policies
from labhour_console.operations.work.exercises import Described, check_id, describe, refuse_unpassable
from labhour_console.operations.work.labs import usable_lab
from labhour_console.operations.work.rubrics import followed
from labhour_console.operations.work.timing import check_times
from labhour_core.course.lateness import Window
from labhour_core.course.policy import DEFAULT, Cap, DefaultEnvelope, require_prices
from labhour_core.course.rehearsal import real
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import Table, validated
from labhour_core.labs.rubric import Rubric
from labhour_store.work.exercises import Exercise

MOST_EXERCISES = 500
MOST_DAYS = 3660


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("must be a time zone, such as Europe/Lisbon")
    return name


def _on_the_clock(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo or ":" not in text or not 2000 <= moment.year < 2180:
        raise ValueError("must be a time on the class's clock, such as 2027-03-01 14:30")
    return text


Clock = Annotated[str, AfterValidator(_on_the_clock)]


class PlannedTimes(Table):
    opens_at: Clock | None = None
    closes_at: Clock | None = None


class Planned(PlannedTimes):
    id: str
    lab: str
    open: StrictBool = True
    sections: dict[Annotated[str, Field(min_length=1, max_length=200)], PlannedTimes] = Field(
        default_factory=dict
    )
    policy: dict[str, Any] = Field(default_factory=dict)
    marking: Rubric | None = Field(None, exclude_if=lambda value: value is None)


class Plan(Table):
    """The file that `labhour course export` writes."""

    labhour_course: Literal[1, 2]
    """1 is from before any key could be left unset."""
    timezone: Annotated[str, AfterValidator(_known_zone)]
    course_dollars: Cap = "none"
    exercises: Annotated[list[Planned], Field(max_length=MOST_EXERCISES)]


@dataclass(frozen=True)
class ImportedCourse:
    exercises: list[Described]
    warnings: list[str]


@operation("instructor")
def export_course(course: Course) -> Plan:
    zone, cap = course.zone(), course.store.spending.course().cap_nanodollars

    def on_the_clock(window: Window) -> dict[str, Any]:
        shown = {end: times.shown(at, zone) for end, at in window._asdict().items()}
        return {end: text and text[:19].replace("T", " ").removesuffix(":00") for end, text in shown.items()}

    exercises = [
        Planned(
            id=one.id,
            lab=one.lab,
            open=one.open,
            **on_the_clock(Window(one.opens_at, one.closes_at)),
            sections={name: PlannedTimes(**on_the_clock(own)) for name, own in one.sections.items()},
            policy=_written(one),
            marking=one.rubric,
        )
        for one in (followed(course, each) for each in real(course.store.exercises.all()))
    ]
    dollars: Cap = "none" if cap is None else cap / 1e9
    return Plan(labhour_course=2, timezone=zone.key, course_dollars=dollars, exercises=exercises)


def _written(exercise: Exercise) -> dict[str, Any]:
    """Every key, so that an edit of the lab changes none."""
    keys: dict[str, Any] = {"graded_on": DEFAULT, "release": DEFAULT} | exercise.policy.model_dump()
    for path in exercise.unset:
        table, _, key = path.rpartition(".")
        (keys[table] if table else keys)[key] = DEFAULT
    return keys


@operation("instructor")
def import_course(
    course: Course,
    *,
    plan: Any,
    shift_days: Annotated[int, Field(ge=-MOST_DAYS, le=MOST_DAYS)] = 0,
    dry_run: bool = False,
) -> ImportedCourse:
    """All or nothing. A time zone or a cap that this class has set already stays."""
    if not isinstance(plan, dict) or "labhour_course" not in plan:
        raise Refusal("invalid_course_file", "This is not a file that `labhour course export` wrote.")
    read, store = validated(Plan, plan, "invalid_course_file", "The course file"), course.store
    own_zone = store.room.switches().timezone
    zone = ZoneInfo(own_zone or read.timezone)
    exercises = [_exercise(course, one, zone, shift_days, read.labhour_course) for one in read.exercises]
    if twice := [name for name, count in Counter(one.id for one in exercises).items() if count > 1]:
        raise Refusal("invalid_course_file", f"The course file has the exercise {twice[0]} twice.")
    cap = read.course_dollars if store.spending.course().cap_nanodollars is None else "none"
    if cap != "none":
        require_prices(course.settings.offer.models, "model_unpriced")
    store.exercises.add(exercises, "import", dry_run=dry_run)
    if not dry_run and not own_zone:
        store.room.set_timezone(zone.key)
    if not dry_run and cap != "none":
        store.spending.cap_course(cap, "From the course file.")
    return ImportedCourse([describe(course, one, zone) for one in exercises], _warnings(course, exercises))


def _exercise(course: Course, planned: Planned, zone: ZoneInfo, days: int, version: int) -> Exercise:
    def moved(text: str | None) -> int | None:
        """On the clock, so that 14:00 is 14:00 in summer too."""
        at = text and (datetime.fromisoformat(text) + timedelta(days)).replace(tzinfo=zone)
        return int(at.timestamp() * 1000) if at else None

    def window(own: PlannedTimes) -> Window:
        return Window(moved(own.opens_at), moved(own.closes_at))

    try:
        check_id(planned.id)
        lab = usable_lab(course, planned.lab) if planned.open else course.catalog.get(planned.lab)
        exercise = policies.fresh(course, planned.id, lab)
        if planned.marking not in (None, exercise.rubric):
            exercise = replace(exercise, rubric=planned.marking, keeps_rubric=True)
        if version == 1:
            then = {"graded_on": DEFAULT, "default_envelope": DefaultEnvelope().model_dump()}
            exercise = replace(exercise, policy=exercise.policy.overridden(then), unset=frozenset())
        sections = {name: window(own) for name, own in planned.sections.items()}
        exercise = replace(exercise, open=planned.open, **window(planned)._asdict(), sections=sections)
        exercise = policies.settled(course, exercise, planned.policy)
        refuse_unpassable(course, exercise)
        check_times(exercise)
    except Refusal as refusal:
        message = f"Nothing was imported. In the exercise {planned.id[:64]}: {refusal.message}"
        raise Refusal(refusal.code, message, refusal.status) from None
    return exercise


def _warnings(course: Course, exercises: list[Exercise]) -> list[str]:
    now, sections = course.store.db.now(), course.sections()
    found = {
        "These closed before now, so check the shift": [
            one.id for one in exercises if one.closes_at and one.closes_at < now
        ],
        "These were closed, and stay so until `labhour exercise open LAB --id ID`": [
            one.id for one in exercises if not one.open
        ],
        "These have no opening time, so students can see them now": [
            one.id for one in exercises if not one.opens_at
        ],
        "No attempt at these can be graded in this class, and `labhour exercise show` says why": [
            one.id for one in exercises if policies.why_ungradable(course, one)
        ],
        "These keep the file's rubric, and `labhour grades rubric` shows how their lab's differs": [
            one.id for one in exercises if one.keeps_rubric
        ],
        "These sections have times of their own, and are not in the roster": sorted(
            {name for one in exercises for name in one.sections if name not in sections}
        ),
    }
    return [f"{what}: {', '.join(names)}." for what, names in found.items() if names]

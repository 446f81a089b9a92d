"""The labs that can be opened, and what the console shows of each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations.work.agents import refuse_missing_packages
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import Block
from labhour_store import StoreError
from labhour_store.work.exercises import Exercise


@dataclass(frozen=True)
class Lesson:
    title: str
    timetable: Sequence[Block]
    pairs: bool


def lesson(course: Course, exercise: Exercise) -> Lesson:
    """An exercise outlives its lab's folder, so a lab that cannot be read is no error here."""
    with suppress(Refusal):
        spec = course.catalog.get(exercise.lab).spec
        return Lesson(spec.title, spec.timetable, spec.pairs)
    return Lesson(exercise.lab, (), False)


def list_labs(course: Course) -> dict[str, str]:
    """Titles by name. A lab with a mistake is listed too, and opening it says what is wrong."""
    titles = {name: name for name in course.catalog.names()}
    for name in titles:
        with suppress(Refusal):
            titles[name] = course.catalog.get(name).spec.title
    return titles


def usable_lab(course: Course, name: str) -> Lab:
    """A lab with no mistake, no missing package, and no route that means another thing in an open lab."""
    lab = course.catalog.checked(name)
    refuse_route_conflict(course, lab)
    refuse_missing_packages(course, lab)
    return lab


def lab_faults(course: Course) -> list[str]:
    """Of the open labs, for the top of each page that staff see."""
    with suppress(StoreError):
        return list(course.catalog.faults().values()) if course.principal.is_staff else []
    return []


def refuse_route_conflict(course: Course, lab: Lab) -> None:
    own = {tool.route: (tool.name, tool.parameters, tool.replies) for tool in lab.spec.tools if tool.route}
    others = []
    for other in course.store.exercises.open_labs():
        with suppress(Refusal):
            others += [(other, tool) for tool in course.catalog.get(other).spec.tools]
    for other, tool in others:
        if tool.route in own and own[tool.route] != (tool.name, tool.parameters, tool.replies):
            message = (
                f"{lab.name} and the open lab {other} give {tool.route} different meanings. Change one route."
            )
            raise Refusal("route_conflict", message, 409)

"""Changing when an exercise opens and closes, for the class or for one section."""

from collections.abc import Callable
from dataclasses import replace
from zoneinfo import ZoneInfo

from labhour_console import times
from labhour_console.course import Course
from labhour_core.course.lateness import Window
from labhour_core.errors import Refusal
from labhour_core.limits import SECTIONS_NAMED
from labhour_store.work.exercises import Exercise


def retimed(course: Course, exercise: Exercise, section: str, opens_at: str, closes_at: str) -> Exercise:
    """An empty time stays as it is. `none` or `never` removes it, and a section then has the class's."""
    zone, now = course.zone(), course.store.db.now()

    def read(typed: str, old: int | None, parse: Callable[[str, ZoneInfo, int], int]) -> int | None:
        return old if not typed else None if typed in ("none", "never") else parse(typed, zone, now)

    def changed(old: Window) -> Window:
        return Window(
            read(opens_at, old.opens_at, times.parse), read(closes_at, old.closes_at, times.closing)
        )

    if section:
        # One that has left the roster can still lose its times.
        name = section if section in exercise.sections else course.section_named(section)
        sections = {**exercise.sections, name: changed(exercise.sections.get(name, Window()))}
        new = replace(exercise, sections={one: own for one, own in sections.items() if any(own)})
    else:
        own = changed(Window(exercise.opens_at, exercise.closes_at))
        new = replace(exercise, opens_at=own.opens_at, closes_at=own.closes_at)
    check_times(new)
    return new


def check_times(exercise: Exercise) -> None:
    if len(exercise.sections) > SECTIONS_NAMED:
        raise Refusal("invalid_time", f"At most {SECTIONS_NAMED} sections can have times of their own.")
    for section in ("", *exercise.sections):
        own, whom = exercise.for_section(section), section or "the class"
        if own.opens_at and own.closes_at and own.closes_at <= own.opens_at:
            raise Refusal(
                "invalid_time", f"For {whom}, {exercise.id} would close before it opens. Give both times."
            )

"""Totals that are worked out for sorting alone are those of the gradebook's rows."""

from labhour_console.gradebook import gradebook, totals
from labhour_console.operations.work import exercises, marking
from labhour_console.operations.work.browsing import browse
from labhour_store.people.students import Student
from tests.console.clock import DAY_MINUTES
from tests.console.marked import Project


def test_totals_follow_lateness_overrides_and_marks(course, store, hand_in):
    store.students.enrol(lambda _: [Student(f"s{number}", "Test") for number in range(60)])
    late = {"days": 1, "penalty_per_day": 0.1}
    exercises.set_exercise(course, exercise="ex", policy={"points": 20, "late": late})
    for student, minutes in {"s0": 0, "s1": 1, "s2": 2 * DAY_MINUTES, "s3": 0, "s4": 0, "s59": 0}.items():
        hand_in(0.5, minutes, student)
    hand_in("pass", student="s59")
    hand_in("error", student="s5")
    marking.override(course, exercise="ex", student="s3", score=0, reason="copied")
    project = Project(course)
    project.hand_in("s4")
    project.mark_all("s4")

    found = totals(store, course.student_ids(), store.exercises.all())
    book = gradebook(store, course.students(), store.exercises.all())
    assert found == {row.student.id: row.total for row in book.rows}
    ranked = [(row.student.id, row.total) for row in browse(course, sort=":total", descending=True).book.rows]
    assert ranked[:5] == [("s4", 95), ("s59", 20), ("s0", 10), ("s1", 9), ("student", 0)]

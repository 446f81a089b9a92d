"""What a submission means for its student's grade, in words."""

from collections.abc import Iterator

from labhour_console.course import Course
from labhour_console.gradebook import final_grade
from labhour_core.course.lateness import penalty
from labhour_store.work.exercises import Exercise
from labhour_store.work.submissions import Submission


def notes(course: Course, exercise: Exercise, submission: Submission) -> Iterator[str]:
    """For the student who asks, or else for the one who handed it in."""
    if submission.purpose == "try":
        yield "This is practice on the public tasks. It uses no attempt, and changes no grade."
    if submission.purpose in ("try", "baseline"):
        return
    student = course.principal.id if course.principal.is_student else submission.student
    [record] = course.store.results.of(exercise.id, [student])
    own = [one for one in record.results if one.submission == submission.upload]
    if own and (days := record.days_late(own[0])):
        lost, late = penalty(days, exercise.policy.late), f"This is {days} day{'s' * (days > 1)} late"
        if lost is None:
            yield f"{late}, so it counts only if staff give an extension."
        else:
            yield f"{late}. It counts, " + (
                f"less {lost * 100:g}% of its score." if lost else "with no penalty."
            )
    cell = final_grade(course.store, exercise, student)
    if cell.later_work and own and not cell.held:
        yield "Staff have set this grade by hand, so later work does not change it. They are told of it."
    if exercise.counts_one_upload and submission.purpose != "final":
        if submission.purpose == "kept":
            why = (
                "This server runs no agents"
                if course.store.grading.sandbox() == "none"
                else "There are no attempts left"
            )
            yield f"{why}, so this upload is stored and not run."
        yield from _of_the_upload(exercise, submission, cell.counting, record.chosen == cell.counting)


def _of_the_upload(
    exercise: Exercise, submission: Submission, counting: str | None, chosen: bool
) -> Iterator[str]:
    if exercise.has_final and submission.purpose != "kept":
        yield "This score is provisional. The grade comes from a final run on hidden tasks."
    if rubric := exercise.rubric:
        by_hand = (
            f"{rubric.total - rubric.automatic:g} of its {rubric.total:g}" if rubric.automatic else "all its"
        )
        yield f"This is not your grade. Staff give {by_hand} points by hand."
    if counting == submission.id:
        what = "the final run" if exercise.has_final else "marking"
        yield f"This upload counts for {what}" + ("." if chosen else ", as it is the latest.")
    elif submission.ran_on == "laptop" and exercise.has_final:
        yield "Only an agent that is handed in with `labhour submit` can have a final run."
    elif counting and submission.ran_on == "laptop":
        yield f"The upload that staff mark is {counting}."
    elif counting:
        yield f"The upload that counts is {counting}. To change that in time: labhour choose {submission.id}"

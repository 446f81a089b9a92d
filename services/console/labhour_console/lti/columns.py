"""Which column of the LMS's gradebook is an exercise's, and what teachers have changed in it.

A score that comes before any link goes to a column that we add. Moodle and Canvas give every link a column
of its own, asked or not. So when a link comes, the scores move to it, and ours is deleted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from labhour_console.lti.gradebook import LmsGradebook
from labhour_console.lti.services import LmsTrouble
from labhour_core.course.lms import Delivery, LmsColumn, LmsGrade
from labhour_store import Store
from labhour_store.work.exercises import Exercise

GONE = (404, 410)


@dataclass(frozen=True)
class SpareColumn:
    url: str
    kept_because: str = ""
    """Why deleting it could lose a grade that a teacher gave."""


def note_link(store: Store, exercise: str, column_url: str) -> None:
    """From a launch. Of two links, the first keeps the scores."""
    known = store.lms.column(exercise)
    if known is None or not known.of_link:
        store.lms.set_column(exercise, LmsColumn(url=column_url, of_link=True))
        store.lms.look_at([exercise])


def choose(store: Store, book: LmsGradebook, exercise: Exercise, *, may_add: bool) -> list[SpareColumn]:
    """Notes the exercise's column. Gives those that a link's has made spare, with their edits noted."""
    try:
        listed = book.columns(exercise)
    except LmsTrouble:
        if store.lms.column(exercise.id) is None:
            raise
        return []
    column = store.lms.column(exercise.id)
    if column is None and not listed and may_add:
        listed = [book.add_column(exercise)]
    best = max(listed, key=lambda one: bool(one.link), default=None)
    if best and (column is None or (best.link and not column.of_link)):
        store.lms.set_column(exercise.id, column := LmsColumn(url=best.url, of_link=bool(best.link)))
    if not (column and column.of_link):
        return []
    spare = [one.url for one in listed if not one.link and not _is_same(one.url, column.url)]
    if column.doubled and not spare:
        store.lms.set_column(exercise.id, column.model_copy(update={"doubled": ""}))
    return [_examined(store, book, exercise, url) for url in spare]


def _is_same(url: str, other: str) -> bool:
    """An LMS may have several host names."""
    return urlsplit(url).path == urlsplit(other).path


def _examined(store: Store, book: LmsGradebook, exercise: Exercise, url: str) -> SpareColumn:
    try:
        grades = book.grades(url)
    except LmsTrouble as trouble:
        return SpareColumn(url, trouble.message)
    if grades is None:
        return SpareColumn(
            url, "The LMS does not let labhour read grades, so one may have been edited there."
        )
    _compare(store, exercise, url, grades)
    if grades.keys() - set(store.lms.users().values()):
        return SpareColumn(url, "It has a grade for someone who is not a student here.")
    if (column := store.lms.column(exercise.id)) and url not in column.emptied:
        if not _are_accounted_for(store, exercise, grades):
            return SpareColumn(url, "It has a grade that is not labhour's.")
        store.lms.set_column(exercise.id, column.model_copy(update={"emptied": (*column.emptied, url)}))
    return SpareColumn(url)


def _are_accounted_for(store: Store, exercise: Exercise, grades: Mapping[str, LmsGrade]) -> bool:
    """Where scores have gone elsewhere since, an old one of ours looks the same as a teacher's."""
    noted = {one.user: one.instead or one for one in store.lms.deliveries(exercise.id).values()}
    return all(
        user in noted and grade.agrees_with(noted[user].points, noted[user].out_of)
        for user, grade in grades.items()
    )


def note_edits(store: Store, book: LmsGradebook, exercise: Exercise) -> None:
    """Once a teacher has edited a grade, Moodle answers each later score with 200 and shows the teacher's."""
    if (column := store.lms.column(exercise.id)) is None:
        return
    try:
        grades = book.grades(column.url)
    except LmsTrouble as trouble:
        if trouble.answered not in GONE:
            raise
        store.lms.set_column(exercise.id, None)
        grades = {}
    if grades is not None:
        _compare(store, exercise, column.url, grades)


def _compare(store: Store, exercise: Exercise, url: str, grades: Mapping[str, LmsGrade]) -> None:
    before, changed = store.lms.deliveries(exercise.id), {}
    for student, user in store.lms.users().items():
        nothing = Delivery(points=None, out_of=exercise.policy.points, user=user, column=url, at=0, sent=True)
        last, theirs = before.get(student, nothing), grades.get(user, LmsGrade())
        instead = None if theirs.agrees_with(last.points, last.out_of) else theirs
        if last.sent and _is_same(last.column, url) and instead != last.instead:
            changed[student] = last.model_copy(update={"instead": instead})
    store.lms.note_deliveries(exercise.id, changed)


def remove(
    store: Store,
    book: LmsGradebook,
    exercise: Exercise,
    spare: Sequence[SpareColumn],
    waiting: Mapping[str, Delivery],
) -> None:
    """Once the link's column has all that it will take, and every grade that a teacher gave."""
    if not spare or not all(one.trouble for one in waiting.values()):
        return
    has_some = any(one.sent for one in store.lms.deliveries(exercise.id).values())
    stuck = next((one.trouble for one in waiting.values() if one.instead or not has_some), "")
    reasons = [stuck or one.kept_because or _deleted(book, one.url) for one in spare]
    if column := store.lms.column(exercise.id):
        store.lms.set_column(exercise.id, column.model_copy(update={"doubled": max(reasons)}))


def _deleted(book: LmsGradebook, url: str) -> str:
    """Gives why not."""
    try:
        book.delete_column(url)
    except LmsTrouble as trouble:
        return trouble.message
    return ""

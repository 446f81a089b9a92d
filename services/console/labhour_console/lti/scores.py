"""Keeping one column of the LMS's gradebook equal to an exercise's scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from labhour_console import gradebook
from labhour_console.course import Course
from labhour_console.lti import columns, services, tool
from labhour_console.lti.gradebook import LmsGradebook
from labhour_console.lti.services import LmsTrouble
from labhour_core.course.lms import Delivery, LmsCourse
from labhour_store import Store
from labhour_store.work.exercises import Exercise
from labhour_store.work.results import Result

_FIRST_WAIT_MS = 2000
_LONGEST_WAIT_MS = {"outage": 5 * 60_000, "refusal": 60 * 60_000}
_BATCH = 200
"""Scores in one job, so that other exercises get their turn."""
_SENT = {"sent": True, "new_submission": False, "tries": 0, "trouble": "", "retry_at": 0}


def owed(store: Store, exercise: Exercise) -> dict[str, Delivery]:
    """The scores that the LMS has not been given. An `error` has no score, so none is ever owed for it."""
    if exercise.is_held:
        return {}
    # Taken before the scores are read: an LMS drops a score that is older than the one it has.
    now, users, column = store.db.now(), store.lms.users(), store.lms.column(exercise.id)
    before, cells = store.lms.deliveries(exercise.id), gradebook.column(store, exercise, list(users))
    url, found = column.url if column else "", {}
    for student, cell in cells.items():
        last = before.get(student)
        if cell.points is None and last is None:
            continue
        new = Delivery(
            points=cell.points, out_of=exercise.policy.points, user=users[student], column=url, at=now
        )
        if last is None or _content(last) != _content(new):
            found[student] = new
        elif url not in ("", last.column):
            # What a teacher put in the column that it leaves goes along.
            edit = last.instead if last.instead and last.instead.points is not None else None
            found[student] = new.model_copy(update={"instead": edit})
        elif not last.sent:
            found[student] = last.model_copy(update={"at": now})
    return {
        one.student: _dated(found[one.student], before.get(one.student), cells[one.student], one.results)
        for one in store.results.of(exercise.id, list(found))
    }


def _content(delivery: Delivery) -> object:
    return delivery.user, None if delivery.points is None else (delivery.points, delivery.out_of)


def _dated(new: Delivery, last: Delivery | None, cell: gradebook.Cell, results: Sequence[Result]) -> Delivery:
    """A score dates from the first work that earned it. An override changes no date."""
    earned = {one.score for one in results if one.submission == cell.submission}
    date = next((one.submitted_at for one in results if one.score in earned), None)
    date = next((one.submitted_at for one in results if one.submission == cell.counting), date)
    if cell.overridden and last and last.submitted_at:
        date = last.submitted_at
    if new.points is None or date is None:
        return new.model_copy(update={"submitted_at": None, "new_submission": False})
    told = last and (last.column, last.submitted_at, last.new_submission) == (new.column, date, False)
    return new.model_copy(update={"submitted_at": date, "new_submission": not told})


def send_scores(course: Course, ours: LmsCourse, exercise: Exercise) -> None:
    """Send what is due, note how each went and what the LMS now shows, and say when to look again."""
    store, lms = course.store, course.store.lms
    waiting = owed(store, exercise)
    if _due(store, waiting) or any(one.sent for one in lms.deliveries(exercise.id).values()):
        with services.session() as session:
            book = LmsGradebook(services.Connector(tool.registration(course), session), ours)
            waiting = _bring_level(store, book, exercise, waiting)
    if waiting:
        lms.look_at([exercise.id], min(one.retry_at for one in waiting.values()))


def _bring_level(
    store: Store, book: LmsGradebook, exercise: Exercise, waiting: dict[str, Delivery]
) -> dict[str, Delivery]:
    """Gives the scores that still wait."""
    due = _due(store, waiting)
    try:
        spare = columns.choose(store, book, exercise, may_add=bool(due))
    except LmsTrouble as trouble:
        return waiting | _failed(store, exercise, due, trouble)
    if (column := store.lms.column(exercise.id)) is None:
        return waiting
    sent = store.lms.deliveries(exercise.id)
    if spare or any(one.column != column.url for one in (*waiting.values(), *sent.values())):
        waiting = owed(store, exercise)
    waiting = _send_each(store, book, exercise, waiting)
    # Until a look succeeds, the last one stands. Every exercise is looked at every few minutes.
    with suppress(LmsTrouble):
        columns.note_edits(store, book, exercise)
    columns.remove(store, book, exercise, spare, waiting)
    return waiting


def _due(store: Store, waiting: Mapping[str, Delivery]) -> dict[str, Delivery]:
    now = store.db.now()
    return dict([pair for pair in waiting.items() if pair[1].retry_at <= now][:_BATCH])


def _send_each(
    store: Store, book: LmsGradebook, exercise: Exercise, waiting: Mapping[str, Delivery]
) -> dict[str, Delivery]:
    """Gives those that still wait."""
    left, due = dict(waiting), _due(store, waiting)
    for student, delivery in list(due.items()):
        # Noted first, since we may die after the LMS has it and before we know.
        store.lms.note_deliveries(exercise.id, {student: delivery})
        try:
            book.send(delivery)
        except LmsTrouble as trouble:
            if trouble.of_all:
                return left | _failed(store, exercise, due, trouble)
            if trouble.answered in columns.GONE:
                store.lms.set_column(exercise.id, None)
            left |= _failed(store, exercise, {student: delivery}, trouble)
        else:
            store.lms.note_deliveries(exercise.id, {student: delivery.model_copy(update=_SENT)})
            del left[student]
        del due[student]
    return left


def _failed(
    store: Store, exercise: Exercise, tried: Mapping[str, Delivery], trouble: LmsTrouble
) -> dict[str, Delivery]:
    """Notes why, and when each is tried next."""
    now, longest = store.db.now(), _LONGEST_WAIT_MS["refusal" if trouble.answered else "outage"]
    failed = {
        student: one.model_copy(
            update={
                "tries": one.tries + 1,
                "trouble": trouble.message,
                "retry_at": now + min(_FIRST_WAIT_MS << min(one.tries, 20), longest),
            }
        )
        for student, one in tried.items()
    }
    store.lms.note_deliveries(exercise.id, failed)
    return failed

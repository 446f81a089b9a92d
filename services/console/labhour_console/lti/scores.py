"""Keeping a column of the LMS's gradebook equal to an exercise's scores."""

from collections.abc import Mapping
from typing import Any

from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem

from labhour_console import gradebook
from labhour_console.course import Course
from labhour_console.lti import services, tool
from labhour_console.lti.services import LmsTrouble
from labhour_core.course.lms import Delivery, LmsColumn, LmsCourse
from labhour_store import Store
from labhour_store.ledger import iso
from labhour_store.work.exercises import Exercise

_FIRST_WAIT_MS = 2000
_LONGEST_WAIT_MS = {"outage": 5 * 60_000, "refusal": 60 * 60_000}
_BATCH = 200
"""Scores in one job, so that other exercises get their turn."""


def line_item(exercise: Exercise) -> LineItem:
    item = LineItem().set_label(exercise.id).set_score_maximum(exercise.policy.points)
    return item.set_tag(f"labhour:{exercise.id}").set_resource_id(exercise.id)


def note_link(store: Store, exercise: str, column_url: str) -> None:
    """A link's own column takes the place of one that we added. Of two links, the first keeps the scores."""
    known = store.lms.column(exercise)
    if known is None or not known.of_link:
        store.lms.set_column(exercise, LmsColumn(url=column_url, of_link=True))
        store.lms.look_at([exercise])


def owed(store: Store, exercise: Exercise) -> dict[str, Delivery]:
    """The scores that the LMS does not have. An `error` has no score, so none is ever owed for it."""
    # Taken before the scores are read: an LMS drops a score that is older than the one it has.
    now, users, column = store.db.now(), store.lms.users(), store.lms.column(exercise.id)
    before, found = store.lms.deliveries(exercise.id), {}
    for student, cell in gradebook.column(store, exercise, list(users)).items():
        last = before.get(student)
        if cell.points is None and last is None:
            continue
        url = column.url if column else ""
        new = Delivery(
            points=cell.points, out_of=exercise.policy.points, user=users[student], column=url, at=now
        )
        if last is None or _content(last) != _content(new) or (last.sent and url not in ("", last.column)):
            found[student] = new
        elif not last.sent:
            found[student] = last.model_copy(update={"at": now})
    return found


def _content(delivery: Delivery) -> object:
    return delivery.points, delivery.out_of, delivery.user


def send_scores(course: Course, ours: LmsCourse, exercise: Exercise) -> None:
    """Send what is due, note how each went, and say when to look again."""
    store, lms = course.store, course.store.lms
    waiting, now = owed(store, exercise), store.db.now()
    due = dict([pair for pair in waiting.items() if pair[1].retry_at <= now][:_BATCH])
    later = [one.retry_at for student, one in waiting.items() if student not in due]
    if due:
        with services.session() as session:
            grades = _service(services.Connector(tool.registration(course), session), ours)
            try:
                _send_each(store, grades, exercise, due, later)
            except LmsTrouble as trouble:
                later += _note_failures(store, exercise, due, trouble)
    if later:
        lms.look_at([exercise.id], min(later))


def _service(connector: services.Connector, ours: LmsCourse) -> AssignmentsGradesService:
    scopes = [scope for scope in ours.scopes if scope.startswith((tool.SCORE, tool.COLUMNS))]
    endpoint: Any = {"scope": scopes, "lineitems": ours.columns_url}
    return AssignmentsGradesService(connector, endpoint)


def _send_each(
    store: Store,
    grades: AssignmentsGradesService,
    exercise: Exercise,
    due: dict[str, Delivery],
    later: list[int],
) -> None:
    """Each leaves `due` once it is settled. Trouble that is not one student's own is raised."""
    if not grades.can_put_grade():
        raise LmsTrouble(
            "The LMS takes no scores. Allow Assignment and Grade Services, and open the link again."
        )
    url = _column(store, grades, exercise)
    for student in list(due):
        delivery = due[student] = due[student].model_copy(update={"column": url})
        # Noted first, since we may die after the LMS has it and before we know.
        store.lms.note_deliveries(exercise.id, {student: delivery})
        try:
            with services.calling():
                grades.put_grade(_grade(delivery), LineItem().set_id(url))
        except LmsTrouble as trouble:
            if not trouble.answered:
                raise
            if trouble.answered in (404, 410):  # The column may have been deleted.
                store.lms.set_column(exercise.id, None)
            later += _note_failures(store, exercise, {student: delivery}, trouble)
        else:
            done = {"sent": True, "tries": 0, "trouble": "", "retry_at": 0}
            store.lms.note_deliveries(exercise.id, {student: delivery.model_copy(update=done)})
        del due[student]


def _column(store: Store, grades: AssignmentsGradesService, exercise: Exercise) -> str:
    if known := store.lms.column(exercise.id):
        return known.url
    if not (grades.can_read_lineitem() and grades._service_data["lineitems"]):
        raise LmsTrouble(
            f"The LMS has no column for {exercise.id}. Add a graded link to it, and open that once."
        )
    wanted = line_item(exercise)
    with services.calling():
        item = grades.find_lineitem_by_tag(wanted.get_tag() or "")
        if item is None and not grades.can_create_lineitem():
            raise LmsTrouble(f"The LMS lets labhour add no column. Add a graded link to {exercise.id}.")
        item = item or grades.create_lineitem(wanted)
        column = LmsColumn(url=item.get_id() or "", of_link=bool(item.get_resource_link_id()))
    store.lms.set_column(exercise.id, column)
    store.lms.look_at([exercise.id])  # If it is a new one, it lacks the scores that went to the old.
    return column.url


def _grade(delivery: Delivery) -> Grade:
    grade = Grade().set_user_id(delivery.user).set_timestamp(iso(delivery.at))
    if delivery.points is None:
        return grade.set_activity_progress("Initialized").set_grading_progress("NotReady")
    grade.set_score_given(delivery.points).set_score_maximum(delivery.out_of)
    return grade.set_activity_progress("Completed").set_grading_progress("FullyGraded")


def _note_failures(
    store: Store, exercise: Exercise, tried: Mapping[str, Delivery], trouble: LmsTrouble
) -> list[int]:
    """Gives the times of their next tries."""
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
    return [one.retry_at for one in failed.values()]

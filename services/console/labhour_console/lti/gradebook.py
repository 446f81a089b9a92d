"""The LMS's gradebook, through its Assignment and Grade Services. Each call may raise LmsTrouble."""

from typing import Any

from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem
from pylti1p3.utils import add_param_to_url

from labhour_console.lti import services, tool
from labhour_console.lti.claims import ListedColumn, ListedGrade
from labhour_console.lti.services import LmsTrouble
from labhour_core.course.lms import Delivery, LmsCourse, LmsGrade
from labhour_store.ledger import iso
from labhour_store.work.exercises import Exercise

_CANVAS_SUBMISSION = "https://canvas.instructure.com/lti/submission"
_PAGE = "1000"
"""Unless it is asked for more, Canvas lists ten at a time."""


def line_item(exercise: Exercise) -> LineItem:
    item = LineItem().set_label(exercise.id).set_score_maximum(exercise.policy.points)
    return item.set_tag(_tag(exercise)).set_resource_id(exercise.id)


def _tag(exercise: Exercise) -> str:
    return f"labhour:{exercise.id}"


class LmsGradebook:
    def __init__(self, connector: services.Connector, ours: LmsCourse) -> None:
        self._connector, self._columns_url = connector, ours.columns_url
        self._scopes = [
            one for one in ours.scopes if one.startswith((tool.SCORE, tool.COLUMNS, tool.RESULTS))
        ]
        endpoint: Any = {"scope": self._scopes, "lineitems": ours.columns_url}
        self._service = AssignmentsGradesService(connector, endpoint)

    def columns(self, exercise: Exercise) -> list[ListedColumn]:
        """Those that we added for it, or that a link to it brought."""
        if not (self._columns_url and self._service.can_read_lineitem()):
            return []
        with services.calling():
            listed = map(ListedColumn.model_validate, self._listed(self._columns_url, "lineitemcontainer"))
            return [one for one in listed if one.tag == _tag(exercise)]

    def add_column(self, exercise: Exercise) -> ListedColumn:
        if not (self._columns_url and self._service.can_create_lineitem()):
            raise LmsTrouble(
                f"The LMS lets labhour add no column. Add a graded link to {exercise.id}, and open that once."
            )
        with services.calling():
            added = self._service.create_lineitem(line_item(exercise))
            return ListedColumn.model_validate_json(added.get_value())

    def delete_column(self, url: str) -> None:
        with services.calling():
            self._connector.delete(self._scopes, url)

    def grades(self, url: str) -> dict[str, LmsGrade] | None:
        """What stands in a column, by the LMS's id for each user. None if we may not see."""
        if not self._service.can_read_grades():
            return None
        with services.calling():
            results = self._listed(self._service._add_url_path_ending(url, "results"), "resultcontainer")
            return {
                one.user: LmsGrade(points=one.points, out_of=one.out_of or 1)
                for one in map(ListedGrade.model_validate, results)
                if one.points is not None
            }

    def send(self, delivery: Delivery) -> None:
        if not self._service.can_put_grade():
            raise LmsTrouble(
                "The LMS takes no scores. Allow Assignment and Grade Services, and open the link again."
            )
        try:
            with services.calling():
                self._service.put_grade(_grade(delivery), LineItem().set_id(delivery.column))
        except LmsTrouble as trouble:
            if trouble.answered == 422 and "concluded" in trouble.message:
                raise LmsTrouble(trouble.message, answered=422, of_all=True) from None
            if trouble.answered != 422 or not delivery.new_submission:
                raise
            # Canvas may have no attempt left for work that labhour took. It still takes the grade.
            self.send(delivery.model_copy(update={"new_submission": False}))

    def _listed(self, url: str, kind: str) -> list[object]:
        first, accept = add_param_to_url(url, "limit", _PAGE), f"application/vnd.ims.lis.v2.{kind}+json"
        found: list[object] = []
        for page in self._connector.get_paginated_data(self._scopes, first, accept=accept):
            if not isinstance(page["body"], list):
                raise TypeError
            found += page["body"]
        return found


def _grade(delivery: Delivery) -> Grade:
    """Unless it is told otherwise, Canvas takes each score for new work, handed in now."""
    grade = Grade().set_user_id(delivery.user).set_timestamp(iso(delivery.at))
    grade.set_extra_claims({_CANVAS_SUBMISSION: {"new_submission": delivery.new_submission}})
    if delivery.submitted_at is not None:
        grade.set_submitted_at(iso(delivery.submitted_at))
    score = delivery.instead or delivery
    if score.points is None:
        return grade.set_activity_progress("Initialized").set_grading_progress("NotReady")
    grade.set_score_given(score.points).set_score_maximum(score.out_of)
    return grade.set_activity_progress("Completed").set_grading_progress("FullyGraded")

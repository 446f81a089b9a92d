"""All that can be done to a course. The JSON API and the pages both call these, so neither can do more."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from pydantic import StringConstraints, ValidationError, validate_call

from labhour_console.course import Course
from labhour_core.course.people import Audience
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import explain
from labhour_core.limits import REASON_CHARS
from labhour_store.ledger import acting_as

PAGE = 60

Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=REASON_CHARS)]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=REASON_CHARS)]

P = ParamSpec("P")
R = TypeVar("R")
Operation = Callable[Concatenate[Course, P], R]


def operation(audience: Audience) -> Callable[[Operation[P, R]], Operation[P, R]]:
    """Declare who may call a function, and hold every caller to it.

    The arguments are checked against their annotations, converting a form's text, or `invalid_request`.
    Those named `student` and `students` are ids, which a TA may give only for their own sections.
    The ledger has what the function changes under the caller's id.
    """

    def declare(function: Operation[P, R]) -> Operation[P, R]:
        checked = validate_call(function)
        positions = list(signature(function).parameters)[1:]

        @wraps(function)
        def call(course: Course, /, *args: P.args, **kwargs: P.kwargs) -> R:
            course.principal.require(audience)
            _require_own_students(course, dict(zip(positions, args, strict=False)) | kwargs)
            try:
                with acting_as(course.principal.id):
                    return checked(course, *args, **kwargs)
            except ValidationError as error:
                raise Refusal("invalid_request", explain(error)) from None

        call.audience = audience  # type: ignore[attr-defined]
        return call

    return declare


def audience_of(declared: Callable[..., Any]) -> Audience:
    audience: Audience = declared.audience  # type: ignore[attr-defined]
    return audience


def _require_own_students(course: Course, arguments: Mapping[str, Any]) -> None:
    if course.principal.is_among("staff of every section"):
        return
    several = arguments.get("students")
    named = [arguments.get("student"), *(several if isinstance(several, list | tuple) else ())]
    for student in named:
        if isinstance(student, str) and student and not course.may_read([student]):
            raise Refusal("other_section", f"No student in your sections has the id {student!r}.", 403)

"""All that can be done to a class. The JSON API and the pages both call these, so neither can do more."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeVar

from pydantic import InstanceOf, StringConstraints, ValidationError, validate_call

from labhour_console.classroom import Classroom
from labhour_core.errors import Refusal
from labhour_core.models import explain

Json = dict[str, Any]
Room = InstanceOf[Classroom]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]

P = ParamSpec("P")
R = TypeVar("R")


def operation(function: Callable[P, R]) -> Callable[P, R]:
    """Check the arguments against their annotations, converting a form's text. Else `invalid_request`."""
    checked = validate_call(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return checked(*args, **kwargs)
        except ValidationError as error:
            raise Refusal("invalid_request", explain(error)) from None

    return call

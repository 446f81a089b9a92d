"""What an LMS says of a launch and of a person."""

import html
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from labhour_core.course.lms import Address, LmsCourse, Name
from labhour_core.course.people import Role
from labhour_core.inputs.text import printable

_LTI = "https://purl.imsglobal.org/spec/lti/claim/"
_GRADES = "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint"
_MEMBERS = "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice"
_DEEP_LINK = "https://purl.imsglobal.org/spec/lti-dl/claim/deep_linking_settings"
_IN_COURSE = re.compile(r"(?:http://purl\.imsglobal\.org/vocab/lis/v2/membership(?:/(\w+))?#)?(\w+)")
_TEST_USER = "http://purl.imsglobal.org/vocab/lti/system/person#TestUser"
_VARIABLE = re.compile(r"\$\{?[A-Za-z]\w*(\.\w+)+\}?")
_ENTITY = re.compile(r"&#?\w{1,32};")
_SECTIONS = 20


def _as_meant(text: str) -> str:
    """Canvas leaves a variable that has no value as it is, and Moodle's roster is escaped for HTML."""
    text = " ".join(_ENTITY.sub(lambda found: html.unescape(found[0]), text).split())
    return "" if _VARIABLE.fullmatch(text) else printable(text)[:200]


def _sections(said: Any) -> tuple[str, ...] | None:
    """Canvas gives a list, as JSON in a string."""
    with suppress(ValidationError):
        names = _NAMES.validate_json(said) if isinstance(said, str) else _NAMES.validate_python(said)
        return tuple(dict.fromkeys(filter(None, names)))[:_SECTIONS]
    return None


# An LMS sends null or nothing for what it does not know.
Text = Annotated[
    str, BeforeValidator(lambda value: "" if value is None else value), AfterValidator(_as_meant)
]
_NAMES = TypeAdapter(list[Text])
MaybeAddress = Annotated[Address | None, BeforeValidator(lambda value: value or None)]


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class _Claims(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class LmsPerson(_Claims):
    """From a launch, or from the list of a course's members."""

    user: Name = Field(validation_alias=AliasChoices("sub", "user_id"))
    roles: list[str] = Field(validation_alias=AliasChoices(f"{_LTI}roles", "roles"))
    status: Text = ""
    name: Text = ""
    given_name: Text = ""
    family_name: Text = ""
    email: Text = ""
    number: Text = Field(
        "", validation_alias=AliasChoices(AliasPath(f"{_LTI}lis", "person_sourcedid"), "lis_person_sourcedid")
    )
    """The institution's id."""
    login: Text = Field(
        "", validation_alias=AliasChoices(AliasPath(f"{_LTI}ext", "user_username"), "ext_user_username")
    )
    sections: Annotated[tuple[str, ...] | None, BeforeValidator(_sections)] = _at(f"{_LTI}custom", "sections")
    """None where the LMS does not say."""

    @property
    def full_name(self) -> str:
        return self.name or f"{self.given_name} {self.family_name}".strip()

    @property
    def role(self) -> Role | None:
        """In this course. A role at the institution or in the LMS at large counts for nothing."""
        if _TEST_USER in self.roles or self.status not in ("", "Active"):
            return None
        found = [match.groups() for match in map(_IN_COURSE.fullmatch, self.roles) if match]
        # Canvas calls a TA an Instructor too.
        if any(name.startswith(("TeachingAssistant", "Grader")) for _, name in found):
            return "ta"
        names = {principal or name for principal, name in found}
        return "instructor" if "Instructor" in names else "student" if "Learner" in names else None


class Launch(_Claims):
    kind: Literal["LtiResourceLinkRequest", "LtiDeepLinkingRequest"] = Field(
        validation_alias=f"{_LTI}message_type"
    )
    deployment: Name = Field(validation_alias=f"{_LTI}deployment_id")
    course_id: Name = Field(validation_alias=AliasPath(f"{_LTI}context", "id"))
    title: Text = _at(f"{_LTI}context", "title", default="")
    exercise: Text = _at(f"{_LTI}custom", "exercise", default="")
    members_url: MaybeAddress = _at(_MEMBERS, "context_memberships_url")
    columns_url: MaybeAddress = _at(_GRADES, "lineitems")
    column_url: MaybeAddress = _at(_GRADES, "lineitem")
    scopes: tuple[str, ...] = _at(_GRADES, "scope", default=())
    return_url: MaybeAddress = _at(_DEEP_LINK, "deep_link_return_url")
    return_data: Any = _at(_DEEP_LINK, "data")

    @property
    def is_choosing(self) -> bool:
        return self.kind == "LtiDeepLinkingRequest"

    def course(self, teacher: str, known: LmsCourse | None = None) -> LmsCourse:
        """Not every launch names every service, so what it leaves out stays as it was `known`."""
        known = known or LmsCourse(deployment=self.deployment, id=self.course_id, teacher=teacher)
        said = {"title": self.title, "members_url": self.members_url, "columns_url": self.columns_url}
        said_too = {"scopes": tuple(sorted(self.scopes))}
        return known.model_copy(update={name: value for name, value in (said | said_too).items() if value})


class ListedColumn(_Claims):
    """From the list of the course's columns that are labhour's."""

    url: Address = Field(validation_alias="id")
    tag: Text = ""
    link: Text = Field("", validation_alias="resourceLinkId")


class ListedGrade(_Claims):
    user: Name = Field(validation_alias="userId")
    points: float | None = Field(None, validation_alias="resultScore", allow_inf_nan=False)
    out_of: float | None = Field(None, validation_alias="resultMaximum", allow_inf_nan=False)

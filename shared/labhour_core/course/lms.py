"""The course system (LMS) that a class is joined to by LTI 1.3, and the limits on what it sends."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from labhour_core.limits import KIB, MIB

LAUNCH_BYTES = 64 * KIB
LAUNCH_SECONDS = 300  # from the click in the LMS to its launch
LMS_REPLY_BYTES = 8 * MIB
LMS_REPLY_SECONDS = 20
LMS_PAGES = 200  # of one list
COURSES_OFFERED = 10
_ROUNDING = 0.0051  # an LMS may keep only two decimals


def private_address(url: str) -> str:
    """Tokens and grades travel to it."""
    parts = urlsplit(url)
    local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (parts.hostname and (parts.scheme == "https" or local)):
        raise ValueError("must be an address that begins with https://")
    return url


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255)]
Address = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[!-~]*$"),
    AfterValidator(private_address),
]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Platform(Stored):
    """What the LMS shows once the tool is registered in it."""

    issuer: Address
    client_id: Name
    login_url: Address
    token_url: Address
    keys_url: Address


class LmsCourse(Stored):
    """One course of the LMS, as its launches describe it."""

    deployment: Name
    id: Name
    title: str = ""
    teacher: str = ""
    """Whose launch offered it."""
    members_url: Address | None = None
    columns_url: Address | None = None
    scopes: tuple[str, ...] = ()
    """What may be done with its grades."""


class LmsColumn(Stored):
    """Where an exercise's scores go in the LMS's gradebook."""

    url: Address
    of_link: bool
    """False for one that we added because no link had any."""
    emptied: tuple[str, ...] = ()
    """The columns that it replaces, in which every grade was found to be ours or is on its way here."""
    doubled: str = ""
    """Why the column that we added before the link's came is still there."""


class LmsGrade(Stored):
    """What the LMS's gradebook has for a student, in its column's own points."""

    points: float | None = None
    out_of: float = 1

    def agrees_with(self, points: float | None, out_of: float) -> bool:
        if self.points is None or points is None:
            return self.points is points
        return abs(self.points - points / out_of * self.out_of) <= _ROUNDING


class Delivery(Stored):
    """The latest try at sending one student's score."""

    points: float | None
    """None takes back a score."""
    out_of: float
    user: str
    column: str
    at: int
    sent: bool = False
    tries: int = 0
    """Those that failed, in a row."""
    trouble: str = ""
    retry_at: int = 0
    submitted_at: int | None = None
    """When the work was handed in. None for a score that rests on no work."""
    new_submission: bool = False
    """The column has yet to be told of that work."""
    instead: LmsGrade | None = None
    """What the LMS showed afterwards, if not this score: a teacher has changed it there."""


class RosterSync(Stored):
    at: int
    trouble: str = ""
    students: int = 0
    added: int = 0
    clashes: tuple[str, ...] = ()
    """Why each of some members could not be enrolled."""
    gone: tuple[str, ...] = ()
    """The ids of those who have a key here, and whom the LMS no longer lists."""

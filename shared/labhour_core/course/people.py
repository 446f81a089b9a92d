"""Who is asking, and what their role lets them do. Whatever is not granted here is refused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from labhour_core.errors import Refusal

StaffRole = Literal["ta", "instructor"]
Role = Literal["student", StaffRole]
Audience = Literal["signed in", "student", "staff", "staff of every section", "instructor"]
"""Who may call an operation or see a page."""

OWNER_ID = "instructor"
"""The id of whoever holds LABHOUR_KEY."""
STACK_ID = "labhour"
"""The ledger's `by` for a change that no person made."""
BASELINE_ID = "labhour:baseline"
"""Stands for the student, in what staff enter on a leaderboard."""

_ROLES: Mapping[Audience, Collection[Role]] = {
    "signed in": ("student", "ta", "instructor"),
    "student": ("student",),
    "staff": ("ta", "instructor"),
    "staff of every section": ("ta", "instructor"),
    "instructor": ("instructor",),
}


@dataclass(frozen=True)
class Principal:
    id: str
    role: Role
    key_digest: str = ""
    """Of the key that was shown. What was opened with it ends with it."""
    every_section: bool = False
    sections: frozenset[str] = frozenset()
    """Those whose students a TA looks after, unless `every_section`."""

    @classmethod
    def owner(cls, key_digest: str = "") -> "Principal":
        return cls(OWNER_ID, "instructor", key_digest, every_section=True)

    @property
    def is_student(self) -> bool:
        return self.is_among("student")

    @property
    def is_staff(self) -> bool:
        return self.is_among("staff")

    @property
    def is_instructor(self) -> bool:
        return self.is_among("instructor")

    def is_among(self, audience: Audience) -> bool:
        return self.role in _ROLES[audience] and (self.every_section or audience != "staff of every section")

    def require(self, audience: Audience) -> None:
        if not self.is_among(audience):
            raise self._refusal(audience)

    def looks_after(self, sections: Collection[str]) -> bool:
        """Whether this is staff for a student who is in these sections."""
        return self.is_staff and (self.every_section or not self.sections.isdisjoint(sections))

    def may_read(self, team: Mapping[str, Collection[str]]) -> bool:
        """The work of a team, which is given as each member's id and sections."""
        return self.id in team if self.is_student else any(map(self.looks_after, team.values()))

    def _refusal(self, audience: Audience) -> Refusal:
        if audience == "student":
            whose = "the instructor's" if self.is_instructor else "a TA's"
            message = (
                f"This needs a student's key, and you are signed in with {whose}. "
                "To try a lab yourself, add yourself to the roster."
            )
            return Refusal("student_only", message, 403)
        if self.is_student:
            message = (
                "This needs the instructor's key, and you are signed in with a student's. "
                "If you are the instructor, sign out first (`labhour logout`)."
            )
        elif audience == "instructor":
            message = "Only an instructor may do this, and you are signed in as a TA."
        else:
            message = "This reaches every section, and you are a TA for only some. Ask an instructor."
        return Refusal("instructor_only", message, 403)

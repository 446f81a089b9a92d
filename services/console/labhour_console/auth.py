"""Who is asking."""

import hmac
from typing import NamedTuple

from labhour_console.classroom import Classroom
from labhour_core.errors import Refusal
from labhour_store.keys import digest
from labhour_store.students import Holder


class Viewer(NamedTuple):
    holder: Holder | None
    """None for the instructor."""

    @property
    def student(self) -> str | None:
        return self.holder.student if self.holder else None


def viewer_of_key(room: Classroom, key: str) -> Viewer:
    return viewer_of_digest(room, digest(key))


def viewer_of_digest(room: Classroom, key_digest: str) -> Viewer:
    """Or `invalid_key`. A browser's login holds the digest, so it ends when its key does."""
    if hmac.compare_digest(key_digest, digest(room.settings.key.get_secret_value())):
        return Viewer(None)
    return Viewer(room.store.students.holder_of(key_digest))


def require_instructor(viewer: Viewer) -> None:
    if viewer.holder:
        message = (
            "This needs the instructor's key, and you are signed in with a student's. "
            "If you are the instructor, sign out first (`labhour logout`)."
        )
        raise Refusal("instructor_only", message, 403)


def require_student(viewer: Viewer) -> Holder:
    if not viewer.holder:
        message = (
            "This needs a student's key, and you are signed in with the instructor's. "
            "To try a lab yourself, add yourself to the roster."
        )
        raise Refusal("student_only", message, 403)
    return viewer.holder

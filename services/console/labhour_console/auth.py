"""Whose key this is."""

import hmac

from labhour_console.course import Course
from labhour_core.people import Principal
from labhour_store.keys import digest


def principal_of_key(course: Course, key: str) -> Principal:
    return principal_of_digest(course, digest(key))


def principal_of_digest(course: Course, key_digest: str) -> Principal:
    """Or `invalid_key`. A browser's login holds the digest, so it ends when its key does."""
    if hmac.compare_digest(key_digest, digest(course.settings.key.get_secret_value())):
        return Principal.owner(key_digest)
    return Principal(course.store.students.holder_of(key_digest).student, "student", key_digest)

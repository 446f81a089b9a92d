"""Whose key this is."""

import hmac

from labhour_console.course import Course
from labhour_core.course.people import Principal
from labhour_store.keys import digest


def principal_of_key(course: Course, key: str) -> Principal:
    return principal_of_digest(course, digest(key))


def principal_of_digest(course: Course, key_digest: str) -> Principal:
    """Or `invalid_key`. A browser's login holds the digest, so it ends when its key does."""
    if is_owners(course, key_digest):
        return Principal.owner(key_digest)
    if member := course.store.staff.holder_of(key_digest):
        return member.principal()
    return Principal(course.store.students.holder_of(key_digest).student, "student", key_digest)


def principal_of_student(course: Course, student: str) -> Principal:
    """For someone whom the LMS vouches for. `invalid_key` if their key was revoked."""
    return principal_of_digest(course, course.store.students.key_digest(student))


def principal_of_staff(course: Course, member: str) -> Principal:
    """As `principal_of_student`."""
    return principal_of_digest(course, course.store.staff.get(member).key_digest)


def is_owners(course: Course, key_digest: str) -> bool:
    return hmac.compare_digest(key_digest, digest(course.settings.key.get_secret_value()))

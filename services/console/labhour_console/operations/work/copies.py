"""Submissions that are the lab's reference, or someone else's. Only staff see this, and no grade does."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_core.errors import Refusal
from labhour_grader.copies import reference_digests
from labhour_store.work.copies import Digested

_NAMED = 20


@dataclass(frozen=True)
class Match:
    student: str
    name: str
    submission: str


@dataclass(frozen=True)
class Copy(Match):
    files: list[str]
    reference: bool
    """It has the lab's reference solution."""
    others: int
    """How many other students have the same. Who copied whom, or whether anyone did, is not known."""
    same_as: list[Match]
    """Some of them, from the caller's sections."""


@dataclass(frozen=True)
class CopyReport:
    exercise: str
    copies: list[Copy]


@operation("staff")
def copies(course: Course, *, exercise: str) -> CopyReport:
    """One row for each flagged submission, but for those that repeat the student's earlier one."""
    store, found = course.store, course.store.exercises.get(exercise)
    reference: set[str] = set()
    with suppress(Refusal):
        reference = set(reference_digests(course.catalog.get(found.lab)).values())
    everyone = store.copies.of(found.id, store.students.ids())
    distinct = list({(one.student, frozenset(one.digests.values())): one for one in everyone}.values())
    by_digest = defaultdict(list)
    for one in distinct:
        for digest in set(one.digests.values()):
            by_digest[digest].append(one)
    names = {one.id: one.name for one in course.students()}
    rows = []
    for one in (one for one in distinct if one.student in names):
        is_reference = bool(reference) and reference <= set(one.digests.values())
        others = {other.student: other for other in _alike(one, by_digest)}
        shared = {digest for other in others.values() for digest in other.digests.values()}
        shared |= reference if is_reference else set()
        if files := sorted(path for path, digest in one.digests.items() if digest in shared):
            named = [
                Match(who, names[who], other.submission) for who, other in others.items() if who in names
            ]
            own = one.student, names[one.student], one.submission
            rows.append(Copy(*own, files, is_reference, len(others), named[:_NAMED]))
    return CopyReport(found.id, rows)


def _alike(one: Digested, by_digest: Mapping[str, Sequence[Digested]]) -> Iterator[Digested]:
    """Those of non-partners that are all within this one, or hold all of it. A file added hides nothing."""
    own = set(one.digests.values())
    for other in (other for digest in sorted(own) for other in by_digest[digest]):
        theirs = set(other.digests.values())
        is_partner = other.student in one.team or one.student in other.team
        if not is_partner and (own <= theirs or theirs <= own):
            yield other

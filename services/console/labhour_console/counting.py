"""Which of a team's uploads counts, and which marks stand for it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Literal, NamedTuple

from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal
from labhour_core.labs.rubric import Item, plain
from labhour_store import Store
from labhour_store.work.exercises import Exercise
from labhour_store.work.marks import Mark
from labhour_store.work.results import Record, Result

Doubt = Literal["files_changed", "reweighted"]


class Slot(NamedTuple):
    """One item of one team's."""

    item: Item
    mark: Mark | None = None
    doubt: Doubt | None = None
    """Why the mark is only a proposal."""

    @property
    def points(self) -> float | None:
        return None if self.mark is None or self.doubt else self.mark.points


class Marked(NamedTuple):
    record: Record
    counting: Result | None
    slots: list[Slot]
    """In the rubric's order."""

    @property
    def upload(self) -> str:
        return self.counting.submission if self.counting else ""

    @property
    def is_too_late(self) -> bool:
        return bool(self.slots) and self.counting is None and any(one.upload for one in self.record.results)


def counting_upload(record: Record, policy: Policy) -> Result | None:
    """The one that the team named. Else its latest that was on time, and else its latest in the late days."""
    uploads = [one for one in record.results if one.upload and record.days_late(one) <= policy.late.days]
    chosen = [one for one in uploads if one.submission == record.chosen]
    on_time = [one for one in uploads if not record.days_late(one)]
    return (chosen or on_time or uploads)[-1] if uploads else None


def marked(store: Store, exercise: Exercise, students: Sequence[str]) -> Iterator[Marked]:
    """For each student in turn."""
    records, items = (
        list(store.results.of(exercise.id, students)),
        exercise.rubric.items if exercise.rubric else (),
    )
    holders = {*students, *(one.author for record in records for one in record.results)} if items else ()
    given, digests = store.marks.given(exercise.id, list(holders)), cache(partial(_digests, store))

    def is_unchanged(item: Item, upload: str, since: str) -> bool:
        before, now = digests(since), digests(upload)
        if before is None or now is None:
            return False
        paths = list(filter(item.rests_on, before | now)) or list(before | now)
        return all(before.get(path) == now.get(path) for path in paths)

    def slot(item: Item, upload: str, marks: Sequence[Mark]) -> Slot:
        standing = next((one for one in marks if one.upload == upload), None) or next(
            (one for one in marks if is_unchanged(item, upload, one.upload)), None
        )
        if (mark := standing or next(iter(marks), None)) is None or mark.points is None:
            return Slot(item, mark)
        return Slot(
            item, mark, "reweighted" if mark.out_of != item.points else None if standing else "files_changed"
        )

    for record in records:
        team = Marked(record, counting_upload(record, exercise.policy) if items else None, [])
        by_item = _newest_first(record, given) if given else {}
        team.slots.extend(slot(item, team.upload, by_item.get(plain(item.name), ())) for item in items)
        yield team


def _newest_first(record: Record, given: Mapping[str, Sequence[Mark]]) -> dict[str, list[Mark]]:
    """By item. A partner may also hold marks for work that is not this student's."""
    own = {(record.student, ""), *((one.author, one.submission) for one in record.results)}
    held = (mark for holder in sorted({one for one, _ in own}) for mark in given.get(holder, ()))
    found: dict[str, list[Mark]] = {}
    for mark in sorted(held, key=lambda one: one.at)[::-1]:
        if (mark.student, mark.upload) in own:
            found.setdefault(plain(mark.item), []).append(mark)
    return found


def _digests(store: Store, upload: str) -> dict[str, str] | None:
    """None where there is no upload, or its files are lost."""
    with suppress(Refusal):
        return store.submissions.digests(store.submissions.get(upload)) if upload else None
    return None
